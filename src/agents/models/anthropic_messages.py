"""Writes a conversation's items as messages of Anthropic's API."""

from __future__ import annotations

import base64
import json
import math
import mimetypes
from urllib.parse import unquote_to_bytes

from agents._core.data_urls import data_url
from agents._core.util import Json
from agents.exceptions import UserError
from agents.messages import (
    Content,
    Item,
    Message,
    ProviderItem,
    Reasoning,
    ToolCall,
    ToolResult,
    refusal_in,
)
from agents.models.encoding import elements

_EMPTY = "(empty)"
_TEXT_TYPES = ("text/", "application/json", "application/xml", "application/yaml")


def encoded_messages(items: list[Item]) -> bytes:
    """One exchange of a `History`. Any `extra` still on its items came from this same server."""
    if items and isinstance(first := items[0], Message) and first.role != "assistant":
        return elements([_spoken(first)])
    said = [block for item in items for block in _reply_blocks(item)]
    # A reply with thinking must come back as it was. Any other ends with its calls.
    if not any(isinstance(item, Reasoning) for item in items):
        said.sort(key=lambda block: block["type"] == "tool_use")
    results = [_result(item) for item in items if isinstance(item, ToolResult)]
    messages = {"assistant": said, "user": results}
    return elements([{"role": role, "content": body} for role, body in messages.items() if body])


def blocks(content: Content) -> list[Json]:
    """Without blank text, which the API refuses."""
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [b for b in map(_block, parts) if b.get("type") != "text" or b["text"].strip()]


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def _spoken(message: Message) -> Json:
    content = blocks(message.content) or [text_block(_EMPTY)]
    if message.role != "user":  # Not every model takes a system message in mid-conversation.
        content = [text_block("<system>"), *content, text_block("</system>")]
    return {"role": "user", "content": content}


def _reply_blocks(item: Item) -> list[Json]:
    if isinstance(item, Reasoning | ProviderItem):
        return [item.extra["block"]] if "block" in item.extra else []
    if isinstance(item, ToolCall):
        return [_call(item)]
    if not isinstance(item, Message):
        return []
    return blocks(item.text or refusal_in(item.content))


def _call(call: ToolCall) -> Json:
    arguments = json.loads(call.arguments, parse_float=_finite)
    return {"type": "tool_use", "id": call.call_id, "name": call.name, "input": arguments}


def _finite(text: str) -> float | str:
    """1e999 is JSON, but the float that it becomes is not."""
    return number if math.isfinite(number := float(text)) else text


def _result(result: ToolResult) -> Json:
    content = blocks(result.output) or [text_block(_EMPTY)]
    return {"type": "tool_result", "tool_use_id": result.call_id, "content": content}


def _block(part: Json) -> Json:
    match part.get("type"):
        case "text" | "input_text" | "output_text":
            block = text_block(part.get("text") or "")
        case "input_image":
            block = {"type": "image", "source": _image_source(part)}
        case "input_file":
            block = _file(part)
        case "input_audio":
            raise UserError("Anthropic's API takes no audio. Give it a transcript.")
        case _:
            return part  # Already in this API's form.
    if part.get("cache_control") or part.get("prompt_cache_breakpoint"):
        block["cache_control"] = part.get("cache_control") or {"type": "ephemeral"}
    return block


def _image_source(part: Json) -> Json:
    url = part.get("image_url")
    if isinstance(url, str) and url.startswith("data:"):
        media_type, data = _inline(url, "")
        return {"type": "base64", "media_type": media_type, "data": data}
    return _reference(url, part)


def _file(part: Json) -> Json:
    name, given = part.get("filename"), part.get("file_data") or part.get("file_url") or ""
    document = {"type": "document", **({"title": name} if name else {})}
    if not (part.get("file_data") or given.startswith("data:")):
        return document | {"source": _reference(given, part)}
    media_type, data = _inline(given, mimetypes.guess_type(name or "")[0] or "application/pdf")
    source = {"type": "base64", "media_type": media_type, "data": data}
    if media_type.startswith("image/"):
        return {"type": "image", "source": source}
    if media_type.startswith(_TEXT_TYPES):
        source = {"type": "text", "media_type": "text/plain", "data": _decoded(data, name)}
    elif media_type != "application/pdf":
        raise UserError(
            f"Anthropic's API reads PDF files, text and images, not {media_type}. "
            f"Convert {name or 'the file'} to one of those."
        )
    return document | {"source": source}


def _reference(url: object, part: Json) -> Json:
    if url and isinstance(url, str):
        return {"type": "url", "url": url}
    if not part.get("file_id"):
        raise UserError(f"An {part['type']} needs a URL as a string, data, or a file_id.")
    return {"type": "file", "file_id": part["file_id"]}


def _inline(given: str, usual_type: str) -> tuple[str, str]:
    """The media type and the base64 of a data URL, or of bare base64."""
    if not (url := data_url(given)):
        return usual_type, "".join(given.split())
    data = url.data if url.is_base64 else base64.b64encode(unquote_to_bytes(url.data)).decode()
    media_type = url.media_type.lower().replace("image/jpg", "image/jpeg")
    return media_type or usual_type, "".join(data.split())


def _decoded(data: str, name: str | None) -> str:
    try:
        raw = base64.b64decode(data, validate=True)
    except ValueError as error:
        raise UserError(f"The file_data of {name or 'a file'} is not base64.") from error
    is_utf16 = raw.startswith((b"\xff\xfe", b"\xfe\xff"))
    try:
        return raw.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:  # As Excel and Notepad have long saved Western text.
        return raw.decode("utf-16" if is_utf16 else "cp1252", errors="replace")
