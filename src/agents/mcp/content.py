"""Tool results, from MCP's content blocks to what a model is shown, and back."""

from __future__ import annotations

import base64
import json
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from mcp import types

from agents._core.data_urls import data_url
from agents._core.unicode import encodable
from agents._core.util import Json
from agents.messages import Content

_VIEWABLE = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp"})


def output_of(result: types.CallToolResult, prefer_structured: bool) -> str | list[Json]:
    """Text if the result is all text, and otherwise a list of text, images and files."""
    structured = result.structured_content
    if structured is not None and (prefer_structured or not result.content):
        return json.dumps(structured, ensure_ascii=False)
    parts = [_part(block) for block in result.content]
    if structured is not None and not _is_repeated(structured, result.content):
        parts.append({"type": "text", "text": json.dumps(structured, ensure_ascii=False)})
    if all(part["type"] == "text" for part in parts):
        return "\n".join(part["text"] for part in parts)
    return parts


def _is_repeated(structured: Any, blocks: list[types.ContentBlock]) -> bool:
    """Most servers send the same data as text, and some wrap what is not an object in `result`."""
    texts = [block.text for block in blocks if isinstance(block, types.TextContent)]
    values = list(map(_json_or_text, texts))
    forms = [*texts, *values, texts, values]
    return structured in values or any(structured == {"result": form} for form in forms)


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def error_text(result: types.CallToolResult) -> str:
    output = output_of(result, prefer_structured=False)
    if not isinstance(output, str):
        output = "\n".join(part["text"] for part in output if part["type"] == "text")
    return output or "The server gave no reason."


def blocks_of(content: Content) -> list[types.ContentBlock]:
    """What a model would be shown, for an MCP client."""
    return [_text(content)] if isinstance(content, str) else [_block(part) for part in content]


def _part(block: types.ContentBlock) -> Json:
    match block:
        case types.TextContent(text=text):
            return {"type": "text", "text": text}
        case types.EmbeddedResource(resource=types.TextResourceContents(uri=uri, text=text)):
            return {"type": "text", "text": f"[{uri}]\n{text}"}
        case types.EmbeddedResource(resource=types.BlobResourceContents() as blob):
            return _binary(blob.mime_type, blob.blob)
        case types.ImageContent() | types.AudioContent():
            return _binary(block.mime_type, block.data)
    link = block.model_dump_json(by_alias=True, exclude_none=True, exclude={"meta", "icons"})
    return {"type": "text", "text": link}


def _binary(mime_type: str | None, data: str) -> Json:
    url = f"data:{mime_type};base64,{data}"
    if mime_type in _VIEWABLE:
        return {"type": "image", "image_url": url}
    if mime_type == "application/pdf":
        return {"type": "file", "file_data": url, "filename": "result.pdf"}
    if (mime_type or "").startswith(("text/", "application/json")):
        with suppress(ValueError):
            return {"type": "text", "text": base64.b64decode(data).decode("utf-8-sig")}
    # Providers refuse these, and as text they would only fill the model's context.
    return {"type": "text", "text": f"[Left out: {mime_type or 'binary'} data.]"}


def _block(part: Json) -> types.ContentBlock:
    if "text" in part:
        return _text(part["text"])
    name = part.get("filename") or "result"
    source = part.get("image_url") or part.get("file_url") or part.get("file_data")
    if source is None:
        return _text(f"[Left out: {name}, which is a file kept by the model's provider.]")
    url = data_url(source)
    inline = url if url and url.media_type and url.is_base64 else None
    if inline and "image_url" in part:
        return types.ImageContent(mime_type=inline.media_type, data=inline.data)
    if not inline and "file_data" not in part:
        return types.ResourceLink(name=name, uri=source)
    mime_type, data = (inline.media_type, inline.data) if inline else (None, source)
    blob = types.BlobResourceContents(
        uri=f"attachment:{quote(name)}", mime_type=mime_type, blob=data
    )
    return types.EmbeddedResource(resource=blob)


def _text(text: str) -> types.TextContent:
    return types.TextContent(text=encodable(text))
