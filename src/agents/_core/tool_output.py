"""How a tool's return value is shown to the model."""

from __future__ import annotations

import io
import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, NotRequired, TypeAlias

from typing_extensions import TypedDict

from agents._core.plain import Converter, as_data_url, media_type
from agents._core.plain import to_plain as to_plain
from agents._core.util import Json, logger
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


ValidToolOutputPydanticModels: TypeAlias = ToolOutputText | ToolOutputImage | ToolOutputFileContent
_PARTS: dict[str, type[ValidToolOutputPydanticModels]] = {
    "text": ToolOutputText,
    "image": ToolOutputImage,
    "file": ToolOutputFileContent,
}


def to_content(value: Any, limit: int | None = MAX_RESULT_CHARS) -> Content:
    """Text as it is, images and files as parts, and anything else as JSON.

    This never fails: the tool has had its effect by now, and the model must not call it again.
    """
    if isinstance(value, str):
        return _capped(str.__str__(value), limit)
    try:
        parts = _parts(value)
    except Exception as error:
        logger.error(
            "A tool's result, a %s, cannot be shown.", type(value).__name__, exc_info=error
        )
        return "The call ran, but its result cannot be shown."
    if isinstance(parts, str):
        return _capped(parts, limit)
    whole = sum(len(part.get("text", "")) for part in parts)
    if limit is None or whole <= limit:
        return parts
    kept, left = [], limit
    for part in parts:
        if "text" not in part:
            kept.append(part)
        elif left >= 0:
            text, left = part["text"][:left], left - len(part["text"])
            kept.append(part | {"text": text + _cut_short(limit, whole) if left < 0 else text})
    return kept


def _parts(value: Any) -> str | list[Json]:
    values = value if isinstance(value, list | tuple) else [value]
    if all(isinstance(each, str) or _as_part(each) for each in values):
        parts = [_as_part(each) or _text(str.__str__(each)) for each in values if each != ""]
        if not all(isinstance(each, str) for each in values):
            return parts
    result = _Result()
    data = result.plain(value)
    if result.withheld:
        logger.error(
            "A tool returned %s, which is not data, so the model is not shown it. Return text, a "
            "dict or a dataclass. To hand off, return the agent and nothing else.",
            ", ".join(sorted(result.withheld)),
        )
        if isinstance(data, str):
            return f"The call ran, but its result is not data, and cannot be shown: {data}"
    if result.attachments and isinstance(data, str):
        return result.attachments
    text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
    return [_text(text), *result.attachments] if result.attachments else text


class _Result(Converter):
    """Takes images and files out of a result, wherever they are, to be sent after its text."""

    def __init__(self) -> None:
        super().__init__(redact=True)
        self.attachments: list[Json] = []

    def special(self, value: Any) -> Any:
        if isinstance(value, ToolOutputText):
            return str(value.text)
        if not isinstance(value, Mapping):
            part = _as_part(value) or _as_media(value)
            return self._attach(part) if part else None
        # Among other data, a dict that only names a file may well be a row of a listing.
        if not isinstance(kind := value.get("type"), str) or kind not in ("image", "file"):
            return None
        own = {f.name for f in fields(_PARTS[kind])}
        part = _as_part({name: value[name] for name in own if name in value}) or {}
        if "file_data" not in part and not part.get("image_url", "").startswith("data:"):
            return None
        rest = self.plain({name: each for name, each in value.items() if name not in own})
        return rest | {kind: self._attach(part)} if rest else self._attach(part)

    def _attach(self, part: Json) -> str:
        self.attachments.append(part)
        return f"[Attachment {len(self.attachments)}]"


def _as_media(value: Any) -> Json | None:
    """The bytes of an image or a PDF, a Pillow image or a Matplotlib figure."""
    if hasattr(type(value), "_repr_png_"):
        value = value._repr_png_()
    elif hasattr(type(value), "savefig"):
        value.savefig(drawn := io.BytesIO(), format="png")
        value = drawn.getvalue()
    if not isinstance(value, bytes | bytearray | memoryview):
        return None
    if not (kind := media_type(data := bytes(value))):
        return None
    if kind.startswith("image/"):
        return {"type": "input_image", "image_url": as_data_url(data)}
    return {"type": "input_file", "file_data": as_data_url(data), "filename": "result.pdf"}


def _text(text: str) -> Json:
    return {"type": "input_text", "text": text}


def _capped(text: str, limit: int | None) -> str:
    if limit is None or len(text) <= limit:
        return text
    return text[:limit] + _cut_short(limit, len(text))


def _cut_short(limit: int, whole: int) -> str:
    return f"\n[Cut short: this is the first {limit:,} of {whole:,} characters.]"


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
