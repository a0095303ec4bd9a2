"""A recording: a header line, and then a line for each request with its reply."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from agents._core.hosted_tools import HostedTool
from agents._core.rows import json_lines
from agents._core.util import Json
from agents.messages import Content, Item, Message, ProviderItem, Reasoning, ToolCall, ToolResult
from agents.models.encoding import functions, output_format
from agents.models.interface import ModelReply, ModelRequest
from agents.testing.files import Format, encoded
from agents.usage import Usage

RECORDING = Format("agents-recording", 1, "Restore it, or record it again with RecordingModel.")

# Named one by one, so that no new setting can bring a secret into a file or spoil old recordings.
_SETTINGS = (
    *("temperature", "top_p", "frequency_penalty", "presence_penalty", "max_tokens"),
    *("tool_choice", "parallel_tool_calls", "reasoning", "verbosity"),
)
_INLINE_FILE = re.compile(r"data:[\w/+.-]*;base64,")


class Shown(TypedDict):
    """An item of the history, without the ids that differ between runs that went the same way."""

    role: str
    """That of a message, or "call", "result" or "provider"."""

    name: NotRequired[str]
    content: Content


class Asked(TypedDict):
    """The parts of a request that a reply depends on, and that hold no keys."""

    instructions: str
    tools: list[Json]
    settings: Json
    history: list[Shown]


@dataclass(frozen=True, slots=True)
class Answer:
    """A `ModelReply`, less the provider's id for the HTTP request."""

    items: list[Annotated[Item, Field(discriminator="kind")]]
    usage: Usage = field(default_factory=Usage)
    finish: Literal["stop", "length", "filtered"] = "stop"
    model: str | None = None
    provider: str | None = None
    response_id: str | None = None
    raw_usage: Json | None = None

    @classmethod
    def of(cls, reply: ModelReply) -> Answer:
        kept: Json = {name: getattr(reply, name) for name in cls.__dataclass_fields__}
        return replace(cls(**kept), items=list(reply.items))

    def to_reply(self) -> ModelReply:
        return ModelReply(**{name: getattr(self, name) for name in self.__dataclass_fields__})

    def rewritten(self, change: Callable[[str], str]) -> Answer:
        """With `change` applied to all that the model wrote."""
        return replace(self, items=[_rewritten(item, change) for item in self.items])


@dataclass(frozen=True, slots=True)
class Recorded:
    model: str
    """The name of the model that was asked."""

    request: Asked
    reply: Answer
    number: int | None = None
    """How many requests came before it, if that is not how many exchanges do."""

    def line(self) -> bytes:
        return encoded(asdict(self, dict_factory=_unless_empty))


def read_recording(path: Path) -> list[tuple[str, Recorded]]:
    """Each exchange, with its place in the file, in the order that they were asked."""
    lines = json_lines(path, RECORDING.remedy)
    place, header = next(lines, (path, None))
    RECORDING.check(header, place)
    found = [(place, RECORDING.parsed(Recorded, data, place)) for place, data in lines]
    numbers = [i if each.number is None else each.number for i, (_, each) in enumerate(found)]
    return [found[i] for i in sorted(range(len(found)), key=numbers.__getitem__)]


def asked_in(request: ModelRequest) -> Asked:
    given = request.settings.to_json_dict()
    settings = {name: given[name] for name in _SETTINGS} | {
        "output_format": output_format(request),
        "previous_response_id": request.previous_response_id,
        "conversation_id": request.conversation_id,
    }
    tools: list[Json] = [
        {"name": each.name, "description": each.description, "parameters": each.parameters}
        for each in functions(request)
    ]
    # The rest of a hosted tool's definition may be another server's key.
    tools += [{"name": tool.name} for tool in request.tools if isinstance(tool, HostedTool)]
    return Asked(
        instructions=request.instructions or "",
        tools=tools,
        settings={name: value for name, value in settings.items() if value is not None},
        history=list(_history(request)),
    )


def with_texts(asked: Asked, change: Callable[[str], str]) -> Asked:
    """With `change` applied to each text, in an order that no file's layout affects."""
    return Asked(
        instructions=change(asked["instructions"]),
        tools=_mapped(asked["tools"], change),
        settings=_mapped(asked["settings"], change),
        history=[
            {**item, "content": _mapped(item["content"], change)} for item in asked["history"]
        ],
    )


def _history(request: ModelRequest) -> Iterator[Shown]:
    names: dict[str, str] = {}
    for item in request.history:
        match item:
            case Message("assistant") if item.text:
                yield Shown(role="assistant", content=item.text)
            case Message(role, content):
                yield Shown(role=role, content=_mapped(content, _unless_a_file))
            case ToolCall(call_id, name, arguments):
                names[call_id] = name
                yield Shown(role="call", name=name, content=arguments)
            case ToolResult(call_id, output):
                content = _mapped(output, _unless_a_file)
                yield Shown(role="result", name=names.get(call_id, ""), content=content)
            case ProviderItem(kind):
                yield Shown(role="provider", name=kind, content="")


def _unless_a_file(text: str) -> str:
    """Each line repeats the history, so an image or a document stands as its digest."""
    if not _INLINE_FILE.match(text):
        return text
    return f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"


def _rewritten(item: Item, change: Callable[[str], str]) -> Item:
    match item:
        case Message():
            item = replace(item, content=_mapped(item.content, change))
        case ToolCall():
            item = replace(item, arguments=change(item.arguments))
        case Reasoning():
            item = replace(item, text=change(item.text))
    return replace(item, extra=_mapped(item.extra, change))


def _mapped(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list | tuple):
        return [_mapped(each, change) for each in value]
    if isinstance(value, dict):
        changed = {key: _mapped(value[key], change) for key in sorted(value, key=str)}
        return {key: changed[key] for key in value}
    return value


def _unless_empty(fields: list[tuple[str, Any]]) -> Json:
    return {name: value for name, value in fields if value is not None and value != {}}
