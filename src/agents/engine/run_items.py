"""Converts between the log's entries and the `RunItem`s that programs see."""

from __future__ import annotations

from collections.abc import Iterable

from agents.engine.records import CallFinished
from agents.engine.records.fields import Entry
from agents.engine.roster import Roster
from agents.engine.turn import Call
from agents.items import (
    FinishedCall,
    HandoffCallItem,
    HandoffOutputItem,
    InputItem,
    MCPApprovalRequestItem,
    MCPApprovalResponseItem,
    MCPListToolsItem,
    MessageOutputItem,
    ReasoningItem,
    RunItem,
    ToolCallItem,
    ToolCallOutputItem,
)
from agents.messages import (
    Message,
    ProviderItem,
    Reasoning,
    ToolCall,
    ToolResult,
    arguments_value,
    is_mcp_approval,
)


def as_run_item(entry: Entry, roster: Roster) -> RunItem:
    agent, item = roster.agent(entry.agent), entry.item
    match item:
        case Message("assistant"):
            return MessageOutputItem(agent, item)
        case Message():
            return InputItem(agent, item)
        case Reasoning():
            return ReasoningItem(agent, item)
        case ProviderItem("mcp_list_tools"):
            return MCPListToolsItem(agent, item)
        case ToolCall() if is_mcp_approval(item):
            return MCPApprovalRequestItem(agent, item)
        case ToolResult() if is_mcp_approval(item):
            return MCPApprovalResponseItem(agent, item)
        case ToolResult() if entry.target:
            return HandoffOutputItem(agent, item, agent, roster.agent(entry.target))
        case ToolResult(_, output):
            return ToolCallOutputItem(
                agent, item, entry.finished.returned if entry.finished else output
            )
    return HandoffCallItem(agent, item) if entry.is_handoff else ToolCallItem(agent, item)


def finished_calls(calls: Iterable[tuple[str, Call]]) -> list[FinishedCall]:
    return [
        FinishedCall(agent, c.id, c.name, arguments_value(c.arguments), done.status, done.returned)
        for agent, c in calls
        if (done := c.finished)
    ]


def as_entry(run_item: RunItem, roster: Roster) -> Entry:
    item, finished, target = run_item._item(), None, None
    if isinstance(run_item, HandoffOutputItem):
        target = roster.key(run_item.target_agent)
    elif isinstance(run_item, ToolCallOutputItem) and isinstance(item, ToolResult):
        finished = CallFinished(item.call_id, "ok", item.output, True, run_item.output)
    is_handoff = isinstance(run_item, HandoffCallItem | HandoffOutputItem)
    return Entry(roster.key(run_item.agent), item, is_handoff, target, finished)
