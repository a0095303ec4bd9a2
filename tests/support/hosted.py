"""Stand-ins for the providers that imitate OpenAI, each at a path of its own, on loopback.

On top of what server.py refuses, each refuses what its provider is reported to. What a provider
would take and silently lose is refused too. The rules are written from those reports, and share
nothing with `agents.models.profiles`. Replies are those of server.py, and are scripted alike.
"""

import json
import re

from aiohttp import test_utils, web

from tests.support import server
from tests.support.anthropic_server import Refused, require


class Asked:
    """A request's body, in the terms that the rules need."""

    def __init__(self, path, body):
        self.path, self.body, self.model = path, body, body.get("model", "")
        self.tools = server.tools_of(body)
        self.history = body.get("messages", body.get("input"))
        self.roles = [item.get("role") for item in self.history]
        self.replies = [item for item in self.history if item.get("role") == "assistant"]
        self.calls = [call for reply in self.replies for call in reply.get("tool_calls", ())]
        self.is_forced = body.get("tool_choice") not in (None, "auto", "none")
        self.effort = body.get("reasoning_effort") or body.get("reasoning", {}).get("effort")
        self.format = body.get("response_format") or body.get("text", {}).get("format") or {}
        self.output = self.format.get("json_schema", self.format)

    def lacks(self, *fields):
        for name in fields:
            require(name not in self.body, f"unknown field {name}")


def nodes(schema):
    if isinstance(schema, dict):
        yield schema
    if isinstance(schema, dict | list):
        for child in schema.values() if isinstance(schema, dict) else schema:
            yield from nodes(child)


def everyone(asked):
    for tool in asked.tools:
        root = tool["parameters"]
        require(root.get("type") == "object", "parameters must be an object")
        require(not root.keys() & {"oneOf", "anyOf", "allOf", "enum", "not"}, "top-level union")
        for node in nodes(root):
            require(node.get("type") != "array" or "items" in node, "array schema missing items")
    for node in nodes([each for each in (*asked.tools, asked.output) if each.get("strict")]):
        require(not re.search(r"\(\?<?[=!]", node.get("pattern", "")), "lookaround in a pattern")
    asked.lacks("prompt_cache_key")


def openai(asked):
    can_stop = asked.model.startswith("gpt-5.6")
    require(asked.effort != "minimal" and (can_stop or asked.effort != "none"), "bad effort")
    if asked.effort != "none":
        asked.lacks("temperature", "top_p", "frequency_penalty")
        require(not (asked.tools and "messages" in asked.body), "tools need the effort 'none'")


def template(asked):
    """What the chat templates of open models do."""
    require(not any("$ref" in node for node in nodes(asked.tools)), "definitions are not shown")
    require("developer" not in asked.roles, "unexpected role")
    require("system" not in asked.roles[1:], "a system message must be at the beginning")
    require(
        "gpt-oss" not in asked.model or asked.effort in (None, "low", "medium", "high"), "effort"
    )


def local(asked):
    template(asked)
    require(not (asked.tools and asked.format), "the grammar allows no tool call")
    if asked.format:
        require("properties" in str(asked.history[0]["content"]), "the schema is never shown")


def cerebras(asked):
    template(asked)
    require(len({bool(tool.get("strict")) for tool in asked.tools}) < 2, "mixed values of strict")
    require(not (asked.tools and asked.format), "tools are incompatible with response_format")
    asked.lacks("store", "verbosity")


def deepseek(asked):
    require("developer" not in asked.roles, "unknown variant `developer`")
    require(asked.format.get("type") != "json_schema", "this response_format is unavailable")
    require(not asked.format or "json" in str(asked.history).lower(), "the prompt must say json")
    if asked.body.get("thinking") != {"type": "disabled"}:
        require(not asked.is_forced, "thinking mode does not support this tool_choice")
        require(all("reasoning_content" in r for r in asked.replies), "pass reasoning_content back")


def gemini(asked):
    asked.lacks("store", "metadata", "frequency_penalty", "verbosity")
    for reply in asked.replies:
        for call in reply.get("tool_calls", ())[:1]:
            require("thought_signature" in str(call.get("extra_content")), "missing signature")


def groq(asked):
    template(asked)
    for node in nodes(asked.tools):
        require(node.get("properties") or "required" not in node, "'properties' is missing")
    require(not (asked.format and (asked.tools or asked.body.get("stream"))), "json mode")
    require(all("reasoning_content" not in reply for reply in asked.replies), "unknown property")
    asked.lacks("metadata", "verbosity")


def llamacpp(asked):
    local(asked)
    require(not isinstance(asked.body.get("tool_choice"), dict), "a named choice is ignored")


def mistral(asked):
    asked.lacks("stream_options", "store", "verbosity")
    require("developer" not in asked.roles, "unexpected role")
    require(all(re.fullmatch("[a-zA-Z0-9]{9}", call["id"]) for call in asked.calls), "bad call id")
    require("tool user" not in " ".join(asked.roles), "unexpected role 'user' after role 'tool'")
    require(asked.roles[-1] != "assistant", "expected the last role to be user or tool")
    require(asked.effort in (None, "none", "high"), "bad effort")


def ollama(asked):
    local(asked)
    require(not asked.is_forced, "tool_choice is ignored")


def openrouter(asked):
    for detail in (d for reply in asked.replies for d in reply.get("reasoning_details", ())):
        require(detail["data"] == asked.model, "no endpoint can read this reasoning")
        require("claude" not in asked.model, "the thinking was signed for another prompt")
    require(not ("claude" in asked.model and asked.is_forced), "this model cannot be forced")


def perplexity(asked):
    require(asked.path == "responses", "Chat Completions has closed")
    require("/" in asked.model or (not asked.model and asked.body["preset"]), "unknown model")
    kinds = {item.get("type") for item in asked.history}
    require(kinds <= {"message", "function_call", "function_call_output"}, f"bad items: {kinds}")


def together(asked):
    template(asked)
    require(not ("gpt-oss" in asked.model and asked.is_forced), "this model cannot be forced")


def xai(asked):
    require(asked.effort in (None, "low", "medium", "high"), "bad effort")


RULES = {"azure": openai, "fireworks": template, "vllm": local} | {
    rule.__name__: rule
    for group in [
        (openai, cerebras, deepseek, gemini, groq, llamacpp),
        (mistral, ollama, openrouter, perplexity, together, xai),
    ]
    for rule in group
}


def with_habits(provider, model, text):
    """Adds what this provider alone puts in a reply, whole or streamed."""
    said = {
        "deepseek": {"reasoning_content": "of-deepseek"},
        "groq": {"reasoning": "of-groq"},
        "openrouter": {"reasoning_details": [{"type": "reasoning.encrypted", "data": model}]},
    }
    role, kind = '"role": "assistant"', '"type": "function"'
    if provider in said:
        return text.replace(role, f"{role}, {json.dumps(said[provider])[1:-1]}")
    if provider == "gemini":
        signed = json.dumps({"google": {"thought_signature": "of-gemini"}})
        return text.replace(kind, f'{kind}, "extra_content": {signed}')
    if provider == "perplexity":
        found = '{"type": "search_results", "results": []}'
        return text.replace('"output": [{', f'"output": [{found}, {{')
    return text


class Hosted:
    """Serves each provider at `url(provider)`."""

    async def __aenter__(self):
        app = web.Application()
        app.router.add_post("/{provider}/v1/{path:.*}", self._answer)
        self._server = test_utils.TestServer(app, host="127.0.0.1")
        await self._server.start_server()
        self.script()
        return self

    async def __aexit__(self, *_):
        await self._server.close()

    def url(self, provider):
        return str(self._server.make_url(f"/{provider}/v1"))

    def script(self, *replies):
        """Set the next replies, and forget the requests so far."""
        self.replies, self.requests = list(replies), []

    async def _answer(self, request):
        provider, body = request.match_info["provider"], await request.json()
        self.requests.append(body)
        try:
            fault = server.fault_in(body)
            require(not fault, fault)
            asked = Asked(request.match_info["path"], body)
            everyone(asked)
            RULES[provider](asked)
        except Refused as fault:
            return server.error(400, f"{provider}: {fault}")
        named = {"model": "preset"} | body
        reply = self.replies.pop(0) if self.replies else server.reply_for(named)
        if "error" in reply:
            return web.json_response(reply, status=400)
        text = reply.get("raw") or with_habits(provider, asked.model, server.rendered(reply, named))
        kind = "text/event-stream" if body.get("stream") else "application/json"
        return web.Response(text=text, content_type=kind)
