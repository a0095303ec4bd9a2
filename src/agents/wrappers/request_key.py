"""Tells whether two requests ask the same thing."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Iterator

from agents.messages import Item, Message, ProviderItem, ToolCall, ToolResult
from agents.models.encoding import functions, output_format
from agents.models.interface import ModelRequest

_NO_EFFECT_ON_A_REPLY = ("retry", "timeout", "idle_timeout", "include_usage", "preserve_raw_usage")


def request_key(request: ModelRequest, items: Iterable[Item]) -> bytes:
    """A digest of the request, with `items` for its history."""
    settings = request.settings.to_json_dict()
    asked = [
        request.instructions,
        list(functions(request)),
        output_format(request),
        {name: value for name, value in settings.items() if name not in _NO_EFFECT_ON_A_REPLY},
        list(_meanings(items)),
    ]
    return hashlib.sha256(json.dumps(asked, default=repr).encode()).digest()


def _meanings(items: Iterable[Item]) -> Iterator[object]:
    """Without ids and reasoning, which differ between two runs that went the same way."""
    numbers: dict[str, int] = {}
    for item in items:
        match item:
            case Message("assistant") if item.text:
                yield "assistant", item.text
            case Message(role, content):
                yield role, content, {k: v for k, v in item.extra.items() if k != "type"}
            case ToolCall(call_id, name, arguments):
                yield "call", numbers.setdefault(call_id, len(numbers)), name, arguments
            case ToolResult(call_id, output):
                yield "result", numbers.get(call_id), output
            case ProviderItem(kind):
                yield "provider", kind, item.id, item.extra
