"""Responses-format items as the messages and parts of OpenTelemetry's GenAI conventions."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

from agents._core.util import Json

Item = Mapping[str, Any]


def input_messages(items: Iterable[Item]) -> list[Json]:
    return [{"role": _role(item), "parts": _parts(item)} for item in items]


def output_messages(items: Iterable[Item], finish_reason: str | None) -> list[Json]:
    """One message, since the conventions count a message for each alternative reply."""
    parts = [part for item in items for part in _parts(item)]
    return [{"role": "assistant", "parts": parts, "finish_reason": finish_reason or "unknown"}]


def text_part(text: str) -> Json:
    return {"type": "text", "content": text}


def tool_result(output: object) -> object:
    """The result as it is, unless it is a list of text, image and file parts."""
    if isinstance(output, list) and all(map(_is_input_part, output)):
        return _content_parts(output)
    return output


def _is_input_part(value: object) -> bool:
    return isinstance(value, Mapping) and str(value.get("type")).startswith("input_")


def _role(item: Item) -> str:
    return item.get("role") or ("tool" if item.get("type", "").endswith("_output") else "assistant")


def _parts(item: Item) -> list[Json]:
    match item.get("type", "message"):
        case "message":
            return _content_parts(item.get("content"))
        case "function_call":
            call = {"type": "tool_call", "id": item.get("call_id"), "name": item.get("name")}
            return [call | {"arguments": _arguments(item.get("arguments", ""))}]
        case "function_call_output":
            response = tool_result(item.get("output"))
            return [{"type": "tool_call_response", "id": item.get("call_id"), "response": response}]
        case "reasoning":
            thoughts = item.get("summary") or item.get("content") or ()
            return [{"type": "reasoning", "content": part.get("text")} for part in thoughts]
        case other:
            return [{"type": other}]


def _content_parts(content: str | Iterable[Item] | None) -> list[Json]:
    if isinstance(content, str):
        return [text_part(content)]
    return [_content_part(part) for part in content or ()]


def _content_part(part: Item) -> Json:
    text = part.get("text", part.get("refusal"))
    # Images and files are only named: their bytes would swamp a span.
    return {"type": part.get("type")} if text is None else text_part(text)


def _arguments(text: str) -> object:
    try:
        return json.loads(text)
    except (TypeError, ValueError, RecursionError):
        return text
