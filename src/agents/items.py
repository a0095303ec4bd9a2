"""What a run produced, as programs see it in results, events and handoff filters."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeAlias, TypeVar, cast

from agents._core import openai_types
from agents._core.tool_output import to_content
from agents._core.util import Json
from agents.messages import (
    Item,
    Message,
    ProviderItem,
    ToolCall,
    ToolResult,
    from_dict,
    refusal_in,
    text_of,
    to_dict,
)
from agents.usage import Usage

if TYPE_CHECKING:
    from openai.types.responses import (
        ResponseFunctionToolCall,
        ResponseInputItemParam,
        ResponseOutputItem,
        ResponseOutputMessage,  # noqa: F401 - named in a quoted base class
        ResponseReasoningItem,  # noqa: F401
        ResponseStreamEvent,
    )

    from agents.agent import Agent

    TResponseInputItem: TypeAlias = ResponseInputItemParam
    TResponseOutputItem: TypeAlias = ResponseOutputItem
    TResponseStreamEvent: TypeAlias = ResponseStreamEvent
else:
    # Importing openai takes a second, and at run time these serve only as annotations.
    TResponseInputItem = dict[str, Any]
    TResponseOutputItem = TResponseStreamEvent = Any

__all__ = [
    "FinishedCall",
    "HandoffCallItem",
    "HandoffOutputItem",
    "InputItem",
    "ItemHelpers",
    "MCPApprovalRequestItem",
    "MCPApprovalResponseItem",
    "MCPListToolsItem",
    "MessageOutputItem",
    "ModelResponse",
    "ReasoningItem",
    "RunItem",
    "RunItemBase",
    "TResponseInputItem",
    "TResponseOutputItem",
    "TResponseStreamEvent",
    "ToolApprovalItem",
    "ToolCallItem",
    "ToolCallOutputItem",
]

Raw = TypeVar("Raw")


def as_input_items(items: Iterable[Item]) -> list[TResponseInputItem]:
    """Dicts that a program may edit without touching the run's own record."""
    return cast("list[TResponseInputItem]", [_detached(to_dict(item)) for item in items])


def as_openai_item(item: Item) -> Any:
    """An `openai.types` object for what a model makes, and a dict for what it is told."""
    data = _detached(to_dict(item))
    if isinstance(item, ToolResult) or (isinstance(item, Message) and item.role != "assistant"):
        return data
    return openai_types.output_item(data)


def _raw_item(item: Item) -> Any:
    # Only the Responses API gives a call an id beside its call_id, and ChatKit needs one.
    if isinstance(item, ToolCall) and not item.id:
        item = replace(item, id=item.call_id)
    return as_openai_item(item)


def _detached(data: Json) -> Json:
    return {k: copy.deepcopy(v) if isinstance(v, list | dict) else v for k, v in data.items()}


class RunItemBase(Generic[Raw]):
    """An item, and the agent whose turn produced it."""

    type: ClassVar[str]

    def __init__(self, agent: Agent[Any], raw_item: Raw | Item, *, type: str | None = None) -> None:
        if type not in (None, self.type):
            raise ValueError(f"The type of this item is {self.type!r}, not {type!r}.")
        self.agent = agent
        self._source = raw_item

    @cached_property
    def raw_item(self) -> Raw:
        """The item in OpenAI's form. Edits to it show in a later `to_input_list()`."""
        source = self._source
        return cast(Raw, _raw_item(source) if isinstance(source, Item) else source)

    def to_input_item(self) -> TResponseInputItem:
        """The item as input for another run."""
        return as_input_items([self._item()])[0]

    def _item(self) -> Item:
        if isinstance(self._source, Item):
            unread = "raw_item" not in vars(self)
            if unread or self.raw_item == _raw_item(self._source):
                return self._source
        return from_dict(self.raw_item)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(agent={self.agent.name!r}, item={self.to_input_item()!r})"


class _CallItem(RunItemBase[Raw]):
    @property
    def call_id(self) -> str | None:
        """What ties the call to its result."""
        item = self._item()
        return item.call_id if isinstance(item, ToolCall | ToolResult) else item.id

    @property
    def tool_name(self) -> str | None:
        """The name of the tool called, if the item has one."""
        item = self._item()
        if not isinstance(item, ToolCall | ProviderItem):
            return None
        name: str | None = to_dict(item).get("name")
        return name


class MessageOutputItem(RunItemBase["ResponseOutputMessage"]):
    """A message from the model."""

    type: ClassVar[Literal["message_output_item"]] = "message_output_item"


class ReasoningItem(RunItemBase["ResponseReasoningItem"]):
    """The model's thinking."""

    type: ClassVar[Literal["reasoning_item"]] = "reasoning_item"


class InputItem(RunItemBase["TResponseInputItem"]):
    """Something said to the model in mid-run, such as a reminder to give its final output."""

    type: ClassVar[Literal["input_item"]] = "input_item"


class ToolCallItem(_CallItem[Any]):
    """A call to a function tool or a hosted tool."""

    type: ClassVar[Literal["tool_call_item"]] = "tool_call_item"


class ToolCallOutputItem(_CallItem[Any]):
    """The result of a call. `output` is the Python value, and `raw_item` what the model saw."""

    type: ClassVar[Literal["tool_call_output_item"]] = "tool_call_output_item"

    def __init__(
        self, agent: Agent[Any], raw_item: Any, output: Any, *, type: str | None = None
    ) -> None:
        super().__init__(agent, raw_item, type=type)
        self.output = output


class HandoffCallItem(_CallItem["ResponseFunctionToolCall"]):
    """The model's request to hand off."""

    type: ClassVar[Literal["handoff_call_item"]] = "handoff_call_item"


class HandoffOutputItem(_CallItem["TResponseInputItem"]):
    """A handoff that took place."""

    type: ClassVar[Literal["handoff_output_item"]] = "handoff_output_item"

    def __init__(
        self,
        agent: Agent[Any],
        raw_item: Any,
        source_agent: Agent[Any],
        target_agent: Agent[Any],
        *,
        type: str | None = None,
    ) -> None:
        super().__init__(agent, raw_item, type=type)
        self.source_agent = source_agent
        self.target_agent = target_agent


class ToolApprovalItem(_CallItem["ResponseFunctionToolCall"]):
    """A call that waits for someone to approve or reject it."""

    type: ClassVar[Literal["tool_approval_item"]] = "tool_approval_item"

    def __init__(
        self,
        agent: Agent[Any],
        raw_item: Any,
        tool_name: str | None = None,
        *,
        type: str | None = None,
    ) -> None:
        super().__init__(agent, raw_item, type=type)
        self._tool_name = tool_name

    @property
    def tool_name(self) -> str:
        """The same as `name`."""
        return self._tool_name or super().tool_name or ""

    @property
    def call_id(self) -> str:
        """The id to approve or reject."""
        return cast(ToolCall, self._item()).call_id

    @property
    def name(self) -> str:
        """The tool's name."""
        return self.tool_name

    @property
    def arguments(self) -> str:
        """The arguments as JSON text."""
        return cast(ToolCall, self._item()).arguments


class MCPListToolsItem(RunItemBase[Any]):
    """The tools that the server of a `HostedMCPTool` offers."""

    type: ClassVar[Literal["mcp_list_tools_item"]] = "mcp_list_tools_item"


class MCPApprovalRequestItem(_CallItem[Any]):
    """The provider asking whether it may make a call to the server of a `HostedMCPTool`."""

    type: ClassVar[Literal["mcp_approval_request_item"]] = "mcp_approval_request_item"


class MCPApprovalResponseItem(_CallItem[Any]):
    """The answer to an `MCPApprovalRequestItem`."""

    type: ClassVar[Literal["mcp_approval_response_item"]] = "mcp_approval_response_item"


RunItem: TypeAlias = (
    MessageOutputItem
    | ReasoningItem
    | InputItem
    | ToolCallItem
    | ToolCallOutputItem
    | HandoffCallItem
    | HandoffOutputItem
    | ToolApprovalItem
    | MCPListToolsItem
    | MCPApprovalRequestItem
    | MCPApprovalResponseItem
)


CallStatus: TypeAlias = Literal[
    "ok",
    "failed",
    "invalid",
    "blocked",
    "rejected",
    "skipped",
    "answered",
    "bounced",
    "ignored",
    "queued",
    "waiting",
]


@dataclass(frozen=True, slots=True)
class FinishedCall:
    """A tool call that has its result."""

    agent: str
    call_id: str
    name: str
    arguments: Any
    """As plain data, or as the model's text if that is not JSON."""

    status: CallStatus
    """The tool ran if it is "ok" or "failed". A capability gave the result if "answered"."""

    output: Any


@dataclass
class ModelResponse:
    """One reply of a model, as `openai.types` objects."""

    output: list[TResponseOutputItem]
    usage: Usage
    response_id: str | None
    """For `previous_response_id`, where the provider keeps responses."""

    request_id: str | None = None
    """The provider's id for the HTTP request."""

    raw_usage: Json | None = None
    """The usage as the provider sent it, if `ModelSettings.preserve_raw_usage` is set."""

    def to_input_items(self) -> list[TResponseInputItem]:
        """The output as input for another run."""
        return as_input_items(from_dict(item) for item in self.output)


class ItemHelpers:
    """Shortcuts for getting text out of items, and for making items."""

    @staticmethod
    def text_message_output(message: MessageOutputItem) -> str:
        """All the text of a message."""
        item = message._item()
        return item.text if isinstance(item, Message) else ""

    @classmethod
    def text_message_outputs(cls, items: Iterable[RunItem]) -> str:
        """The text of every message among `items`, joined."""
        return "".join(
            cls.text_message_output(item) for item in items if isinstance(item, MessageOutputItem)
        )

    @staticmethod
    def extract_text(message: TResponseOutputItem) -> str | None:
        """All the text of a raw message, or None."""
        return text_of(_parts(message)) or None

    @staticmethod
    def extract_refusal(message: TResponseOutputItem) -> str | None:
        """The refusal in a raw message, or None."""
        return refusal_in(_parts(message)) or None

    @staticmethod
    def extract_last_text(message: TResponseOutputItem) -> str | None:
        """The last part of a raw message, if that is text."""
        return next((part.get("text") for part in _parts(message)[-1:]), None)

    @staticmethod
    def extract_last_content(message: TResponseOutputItem) -> str:
        """The last part of a raw message, whether text or a refusal."""
        return "".join(p.get("text") or p.get("refusal") or "" for p in _parts(message)[-1:])

    @staticmethod
    def input_to_new_input_list(input: str | list[TResponseInputItem]) -> list[TResponseInputItem]:
        """The input as a list of its own."""
        if isinstance(input, str):
            return [{"content": input, "role": "user"}]
        return [_copied(item) for item in input]

    @staticmethod
    def tool_call_output_item(
        tool_call: ResponseFunctionToolCall, output: Any
    ) -> TResponseInputItem:
        """The input item that answers a call."""
        return as_input_items([ToolResult(tool_call.call_id, to_content(output))])[0]


def _copied(value: Any) -> Any:
    """A deep copy. Where pydantic has validated an item, an iterator stands for a list."""
    if isinstance(value, dict):
        return {key: _copied(each) for key, each in value.items()}
    if isinstance(value, list | Iterator):
        return [_copied(each) for each in value]
    return copy.deepcopy(value)


def _parts(raw: Any) -> list[Json]:
    item = from_dict(raw)
    if not isinstance(item, Message):
        return []
    return [{"text": item.content}] if isinstance(item.content, str) else item.content
