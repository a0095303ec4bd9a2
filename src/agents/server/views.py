"""What callers are shown of a run. Reasoning and providers' own fields stay on the server."""

from __future__ import annotations

from agents.engine.fields import Entry
from agents.engine.run_items import as_entry
from agents.engine.state import State
from agents.messages import Message, ToolCall, ToolResult, is_from_user, text_of
from agents.result import RunResultBase, RunResultStreaming
from agents.server import shapes
from agents.server.endpoint import plain
from agents.server.sse import frame
from agents.serving.words import text_delta
from agents.stored.log import approvals_of, status_of
from agents.stores.summary import unexpired
from agents.stream_events import StreamEvent
from agents.tool_output import to_plain


def turn(id: str, result: RunResultBase) -> shapes.Turn:
    approvals = approvals_of(id, result._run.state)
    return shapes.Turn(
        conversation_id=id,
        status="paused" if approvals else "idle",
        agent=result.last_agent.name,
        output=to_plain(result.final_output),
        approvals=approvals,
        usage=shapes.Spent.model_validate(result.usage),
    )


def standing(id: str, state: State) -> shapes.Standing:
    return shapes.Standing(
        conversation_id=id,
        status=status_of(state),
        agent=state.agent,
        approvals=unexpired(approvals_of(id, state)),
        usage=shapes.Spent.model_validate(state.total_usage),
    )


def transcript(state: State) -> shapes.Transcript:
    open_turn = state.turn.entries_without_answer() if state.turn else []
    return shapes.Transcript(items=list(filter(None, map(_item, (*state.transcript, *open_turn)))))


def event_frame(event: StreamEvent, result: RunResultStreaming) -> bytes | None:
    if delta := text_delta(event):
        return frame({"delta": delta}, "text")
    if event.type == "agent_updated_stream_event":
        return frame({"agent": event.new_agent.name}, "agent")
    if event.type == "reply_restarted_stream_event":
        return frame({}, "restart")
    if event.type == "run_item_stream_event":
        item = _item(as_entry(event.item, result._run.roster))
        return frame(plain(item), item.type) if item else None
    return None


def _item(entry: Entry) -> shapes.Item | None:
    item = entry.item
    if entry.target:
        return shapes.HandedOver(source=entry.agent, target=entry.target)
    match item:
        case Message("assistant"):
            return shapes.Said(role=item.role, agent=entry.agent, content=item.text)
        case Message() if is_from_user(item):
            return shapes.Said(role=item.role, agent=None, content=item.content)
        case ToolCall(call_id, name, arguments) if not entry.is_handoff:
            agent = entry.agent
            return shapes.Called(agent=agent, call_id=call_id, tool_name=name, arguments=arguments)
        case ToolResult(call_id, output):
            return shapes.Returned(call_id=call_id, output=text_of(output))
    return None
