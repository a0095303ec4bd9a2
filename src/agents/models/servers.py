"""The servers that a model's name can point to, as in `ollama/llama3.2`."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Server:
    """Where an OpenAI-compatible API is, and how it differs from OpenAI's."""

    name: str
    base_url: str
    url_variable: str
    """The environment variable that overrides `base_url`."""

    key_variable: str
    """The environment variable with this server's key. No other key is ever sent to it."""

    needs_key: bool = False
    obeys_named_tool_choice: bool = True
    """If not, a tool is forced by offering no other."""


OPENAI = Server(
    "openai", "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY", needs_key=True
)

SERVERS = {
    server.name: server
    for server in (
        Server(
            "ollama",
            "http://127.0.0.1:11434/v1",
            "OLLAMA_BASE_URL",
            "OLLAMA_API_KEY",
            obeys_named_tool_choice=False,
        ),
        Server(
            "llamacpp",
            "http://127.0.0.1:8080/v1",
            "LLAMACPP_BASE_URL",
            "LLAMACPP_API_KEY",
            obeys_named_tool_choice=False,
        ),
        Server("vllm", "http://127.0.0.1:8000/v1", "VLLM_BASE_URL", "VLLM_API_KEY"),
    )
}
"""By prefix. All of them are spoken to in Chat Completions."""
