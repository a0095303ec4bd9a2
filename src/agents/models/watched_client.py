"""Calls `create` on an `openai` client that is wrapped, instrumented, subclassed or mocked.

Any other client is handed the encoded request, since `create` walks the whole history each time.
"""

from __future__ import annotations

import json
import sys
from collections.abc import AsyncIterator
from functools import cache, lru_cache
from types import FunctionType, SimpleNamespace
from typing import Any

import httpx2
import openai

from agents._core.util import Json, json_bytes

_CLIENT_METHODS = ("post", "request")
_RESOURCES = (
    ("openai.resources.chat", "AsyncCompletions"),
    ("openai.resources.responses", "AsyncResponses"),
)


def is_customised(client: object) -> bool:
    """Whether this one client does what a copy of it would not."""
    if type(client) not in (openai.AsyncOpenAI, openai.AsyncAzureOpenAI):
        return True
    own = vars(client)  # A resource is here once something has used it.
    if any(name in own for name in _CLIENT_METHODS):
        return True
    resources = [own["chat"].completions] if "chat" in own else []
    resources += [own["responses"]] if "responses" in own else []
    return any(
        not type(each).__module__.startswith("openai.") or "create" in vars(each)
        for each in resources
    )


def is_library_patched() -> bool:
    """Whether an instrumentor or a test has replaced a method that all clients use."""
    methods: list[Any] = [openai.AsyncOpenAI.post, openai.AsyncOpenAI.request]
    for module, name in _RESOURCES:  # They are slow to import, and unpatched until they are.
        if module in sys.modules and (cls := getattr(sys.modules[module], name, None)):
            methods.append(cls.create)
    return not all(map(_is_stock, methods))


def _is_stock(function: Any) -> bool:
    # By `type` and globals, since a wrapper copies the name and a proxy even the `__class__`.
    return type(function) is FunctionType and _is_openais(function)


@lru_cache(maxsize=64)
def _is_openais(function: FunctionType) -> bool:
    return str(function.__globals__.get("__name__")).startswith("openai.")


async def create(client: Any, path: str, url: str, body: bytes, options: Json) -> httpx2.Response:
    """What `create` returns, put back as the server sent it, for the usual readers."""
    fields, known = json.loads(body), _parameters(path)
    arguments = {name: value for name, value in fields.items() if name in known}
    extras = {
        "extra_body": {name: value for name, value in fields.items() if name not in known},
        "extra_headers": options["headers"],
        "extra_query": options["params"],
        "timeout": options["timeout"],
    }
    resource = client.responses if path == "/responses" else client.chat.completions
    result = await resource.create(**arguments, **{k: v for k, v in extras.items() if v})
    request = httpx2.Request("POST", url)
    if fields.get("stream") and hasattr(result, "__aiter__"):
        response = getattr(result, "response", None)
        request_id = isinstance(response, httpx2.Response) and response.headers.get("x-request-id")
        content: Json = {"stream": _Events(result)}
    else:
        request_id = getattr(result, "_request_id", None)
        content = {"content": result.encode() if isinstance(result, str) else _encoded(result)}
    headers = {"x-request-id": request_id} if isinstance(request_id, str) else {}
    return httpx2.Response(200, headers=headers, request=request, **content)


class _Events(httpx2.AsyncByteStream):
    def __init__(self, events: Any) -> None:
        self._events = events
        self._iterator = aiter(events)

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        try:
            event = await anext(self._iterator)
        except openai.APIError as error:
            if error.body is None:
                raise
            event = {"error": error.body}
        return b"data: %s\n\n" % _encoded(event)

    async def aclose(self) -> None:
        if close := getattr(self._iterator, "aclose", None):
            await close()
        if close := getattr(self._events, "close", None):
            await close()


def _encoded(value: Any) -> bytes:
    return json_bytes(_data(value))


def _data(value: Any) -> Any:
    """A mock's reply may be made of namespaces and dicts as well as of `openai.types`."""
    if isinstance(value, openai.BaseModel):
        return value.to_dict(mode="json", warnings=False)
    if isinstance(value, SimpleNamespace):
        value = vars(value)
    if isinstance(value, dict):
        return {name: _data(entry) for name, entry in value.items()}
    return [_data(entry) for entry in value] if isinstance(value, list | tuple) else value


@cache
def _parameters(path: str) -> frozenset[str]:
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

    is_chat = path != "/responses"
    params = CompletionCreateParamsStreaming if is_chat else ResponseCreateParamsStreaming
    return frozenset(params.__annotations__)
