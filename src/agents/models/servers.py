"""The servers that a model's name can point to, as in `ollama/llama3.2`."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal
from urllib.parse import urlsplit

from agents.exceptions import UserError


@dataclass(frozen=True, slots=True)
class Server:
    """Where an API is. What it takes is in `profiles`."""

    name: str
    base_url: str
    url_variable: str
    """The environment variable that overrides `base_url`."""

    key_variable: str
    """The environment variable with this server's key. No other key is ever sent to it."""

    api: Literal["chat", "responses", "messages"] = "chat"
    priced_as: str | None = None
    """Its id in genai-prices, if that is not its name."""

    is_local: bool = False
    """It needs no key, and can say which models it has."""

    needs_url: bool = False
    """Each account has its own address, and `base_url` only shows the form."""

    @property
    def provider(self) -> str:
        return self.priced_as or self.name

    def address(self, given: str | None = None) -> str:
        url = given or os.environ.get(self.url_variable, "").strip()
        return url or ("" if self.needs_url else self.base_url)

    def checked_address(self, url: str) -> str:
        """The API's root. An address with no path gets the usual one."""
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            problem = "The base URL is not valid" if url else "No base URL"
            raise UserError(f"{problem}: set {self.url_variable} to one like {self.base_url}.")
        if self is not OPENAI and not parts.path.strip("/"):
            return parts._replace(path=urlsplit(self.base_url).path).geturl()
        return url

    def key(self, given: str | None = None) -> str:
        return (given or os.environ.get(self.key_variable, "")).strip()

    def checked_key(self, key: str) -> str:
        """Never empty, or a client would look for a key of its own choosing."""
        if not (key or self.is_local):
            raise UserError(
                f"No API key: set {self.key_variable}, or set AGENTS_MODEL to another provider's "
                "model, or to a local one: ollama/NAME, llamacpp/NAME or vllm/NAME."
            )
        if not (key.isascii() and key.isprintable()):
            raise UserError(
                f"The API key has a character that no key has: check {self.key_variable}."
            )
        return key or "none"


def _server(name: str, base_url: str, **differences: Any) -> Server:
    prefix = name.upper()
    return Server(name, base_url, f"{prefix}_BASE_URL", f"{prefix}_API_KEY", **differences)


OPENAI = _server("openai", "https://api.openai.com/v1", api="responses")

SERVERS = {
    server.name: server
    for server in (
        _server("anthropic", "https://api.anthropic.com", api="messages"),
        Server(
            "azure",
            "https://RESOURCE.openai.azure.com/openai/v1",
            "AZURE_OPENAI_ENDPOINT",
            "AZURE_OPENAI_API_KEY",
            api="responses",
            needs_url=True,
        ),
        _server("cerebras", "https://api.cerebras.ai/v1"),
        _server("deepseek", "https://api.deepseek.com/v1"),
        _server("fireworks", "https://api.fireworks.ai/inference/v1"),
        _server(
            "gemini",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            priced_as="google",
        ),
        _server("groq", "https://api.groq.com/openai/v1"),
        _server("mistral", "https://api.mistral.ai/v1"),
        _server("openrouter", "https://openrouter.ai/api/v1"),
        _server("perplexity", "https://api.perplexity.ai/v1", api="responses"),
        _server("together", "https://api.together.xyz/v1"),
        _server("xai", "https://api.x.ai/v1", priced_as="x-ai"),
        _server("llamacpp", "http://127.0.0.1:8080/v1", is_local=True),
        _server("ollama", "http://127.0.0.1:11434/v1", is_local=True),
        _server("vllm", "http://127.0.0.1:8000/v1", is_local=True),
    )
}
"""By prefix."""

_BY_HOST = {urlsplit(s.base_url).netloc: s for s in SERVERS.values() if not s.is_local}


def server_at(host: str) -> Server:
    """Whose service an `openai` client reaches, when a user has pointed it somewhere."""
    return SERVERS["azure"] if host.endswith(".openai.azure.com") else _BY_HOST.get(host, OPENAI)


@lru_cache(maxsize=256)
def server_of(url: str) -> Server:
    """`server_at`, for a whole address that nothing has checked yet."""
    try:
        return server_at(urlsplit(url).netloc)
    except ValueError:
        return OPENAI
