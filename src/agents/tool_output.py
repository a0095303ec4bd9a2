"""How a tool's return value is shown to the model."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from agents._util import Json, printable
from agents.exceptions import UserError
from agents.messages import Content

__all__ = [
    "CallResult",
    "ToolOutputFileContent",
    "ToolOutputFileContentDict",
    "ToolOutputImage",
    "ToolOutputImageDict",
    "ToolOutputText",
    "ToolOutputTextDict",
]

MAX_RESULT_CHARS = 200_000


@dataclass(kw_only=True)
class ToolOutputText:
    """Text, for a result that is a list of text, images and files."""

    type: Literal["text"] = "text"
    text: str


@dataclass(kw_only=True)
class ToolOutputImage:
    """An image for the model to look at, by URL (a data URL will do) or uploaded file."""

    type: Literal["image"] = "image"
    image_url: str | None = None
    file_id: str | None = None
    detail: Literal["low", "high", "auto"] | None = None

    def __post_init__(self) -> None:
        if not (self.image_url or self.file_id):
            raise UserError("ToolOutputImage needs image_url or file_id.")


@dataclass(kw_only=True)
class ToolOutputFileContent:
    """A file for the model to read, by base64 data, URL or uploaded file."""

    type: Literal["file"] = "file"
    file_data: str | None = None
    file_url: str | None = None
    file_id: str | None = None
    filename: str | None = None

    def __post_init__(self) -> None:
        if not (self.file_data or self.file_url or self.file_id):
            raise UserError("ToolOutputFileContent needs file_data, file_url or file_id.")


@dataclass(frozen=True)
class CallResult:
    """A call's result, given by someone other than its tool."""

    value: Any


class ToolOutputTextDict(TypedDict):
    """`ToolOutputText` as a dict."""

    type: Literal["text"]
    text: str


class ToolOutputImageDict(TypedDict):
    """`ToolOutputImage` as a dict."""

    type: Literal["image"]
    image_url: NotRequired[str]
    file_id: NotRequired[str]
    detail: NotRequired[Literal["low", "high", "auto"]]


class ToolOutputFileContentDict(TypedDict):
    """`ToolOutputFileContent` as a dict."""

    type: Literal["file"]
    file_data: NotRequired[str]
    file_url: NotRequired[str]
    file_id: NotRequired[str]
    filename: NotRequired[str]


_PARTS = {"text": ToolOutputText, "image": ToolOutputImage, "file": ToolOutputFileContent}


def to_content(value: Any, limit: int | None = MAX_RESULT_CHARS) -> Content:
    """Text as it is, images and files as parts, and anything else as JSON."""
    if isinstance(value, str):
        return _capped(str.__str__(value), limit)
    values = value if isinstance(value, list | tuple) else [value]
    if values and all(map(_as_part, values)):
        parts = [part for part in map(_as_part, values) if part]
        return [p | {"text": _capped(p["text"], limit)} if "text" in p else p for p in parts]
    data = to_plain(value)
    return _capped(data if isinstance(data, str) else json.dumps(data, ensure_ascii=False), limit)


def to_plain(value: Any) -> Any:
    """The nearest thing to `value` that JSON can hold. This never fails."""
    import pydantic_core

    try:
        text = pydantic_core.to_json(value, fallback=printable, inf_nan_mode="strings")
        return json.loads(text)
    except (ValueError, RecursionError):  # A cycle, bytes that are not text, a broken serializer.
        return printable(value)


def _capped(text: str, limit: int | None) -> str:
    if limit is None or len(text) <= limit:
        return text
    return f"{text[:limit]}\n[Cut short: this is the first {limit:,} of {len(text):,} characters.]"


def _as_part(value: Any) -> Json | None:
    if isinstance(value, Mapping) and isinstance(kind := value.get("type"), str) and kind in _PARTS:
        try:
            value = _PARTS[kind](**value)
        except (TypeError, UserError):  # Ordinary data that happens to have a "type".
            return None
    if not isinstance(value, ToolOutputText | ToolOutputImage | ToolOutputFileContent):
        return None
    given = {f.name: v for f in fields(value) if (v := getattr(value, f.name)) is not None}
    if not all(isinstance(entry, str) for entry in given.values()):
        return None
    return given | {"type": f"input_{value.type}"}
