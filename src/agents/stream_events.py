"""The events of a streamed run."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from typing_extensions import TypedDict

from agents._core.openai_types import stream_event

if TYPE_CHECKING:
    from openai.types.responses import ResponseFunctionToolCall

    from agents.agent import Agent
    from agents.items import RunItem, TResponseStreamEvent

__all__ = [
    "AgentToolStreamEvent",
    "AgentUpdatedStreamEvent",
    "NestedStreamEvent",
    "RawResponsesStreamEvent",
    "ReplyRestartedStreamEvent",
    "RunItemStreamEvent",
    "StreamEvent",
    "ToolProgressStreamEvent",
]


class RawResponsesStreamEvent:
    """A piece of the model's reply."""

    __slots__ = ("_data",)
    __match_args__ = ("data",)
    type: Literal["raw_response_event"] = "raw_response_event"

    def __init__(self, data: Any) -> None:
        self._data = data

    @property
    def data(self) -> TResponseStreamEvent:
        """The piece as an event of OpenAI's Responses API, whichever API the model speaks."""
        if isinstance(self._data, dict):
            self._data = stream_event(self._data)
        event: TResponseStreamEvent = self._data
        return event

    @property
    def text(self) -> str:
        """The words that this piece adds to the message, if any. It costs less than `data`."""
        get = self._data.get if isinstance(self._data, dict) else partial(getattr, self._data)
        return get("delta", "") if get("type", None) == "response.output_text.delta" else ""

    def __repr__(self) -> str:
        return f"RawResponsesStreamEvent(data={self.data!r})"


ItemEventName: TypeAlias = Literal[
    "message_output_created",
    "reasoning_item_created",
    "tool_called",
    "tool_output",
    "handoff_requested",
    "handoff_occured",
    "mcp_list_tools",
    "mcp_approval_requested",
    "mcp_approval_response",
]


@dataclass
class RunItemStreamEvent:
    """A whole item: a message, a call, a result or a handoff."""

    name: ItemEventName
    item: RunItem
    type: Literal["run_item_stream_event"] = field(default="run_item_stream_event")


@dataclass
class AgentUpdatedStreamEvent:
    """The active agent: the first event of a stream, and one after each handoff."""

    new_agent: Agent[Any]
    type: Literal["agent_updated_stream_event"] = field(default="agent_updated_stream_event")


@dataclass
class ReplyRestartedStreamEvent:
    """The model's reply broke off and is being retried. Discard what was shown of it."""

    error: Exception
    type: Literal["reply_restarted_stream_event"] = field(default="reply_restarted_stream_event")


@dataclass
class ToolProgressStreamEvent:
    """What a tool, at any depth, has said with `ToolContext.report_progress`."""

    call_id: str
    tool_name: str
    message: str
    fraction: float | None = None
    """How much is done, from 0 to 1."""

    type: Literal["tool_progress_stream_event"] = field(default="tool_progress_stream_event")


@dataclass
class NestedStreamEvent:
    """An event of an agent that runs inside a tool or a pattern."""

    event: StreamEvent
    agent: Agent[Any]
    """The active agent of that run."""

    source: tuple[str, ...]
    """The names of the tools and patterns that it is inside, the outermost first."""

    call_id: str
    """The outermost of those calls."""

    type: Literal["nested_stream_event"] = field(default="nested_stream_event")


StreamEvent: TypeAlias = (
    RawResponsesStreamEvent
    | RunItemStreamEvent
    | AgentUpdatedStreamEvent
    | ReplyRestartedStreamEvent
    | ToolProgressStreamEvent
    | NestedStreamEvent
)


class AgentToolStreamEvent(TypedDict):
    """What `as_tool(on_stream=)` is called with."""

    event: StreamEvent
    agent: Agent[Any]
    """The active agent of the nested run."""

    tool_call: ResponseFunctionToolCall | None
    """The call that started it."""
