"""One reply of the model, and how far each of its calls has got."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from agents.engine.records import (
    ApprovalDecided,
    ApprovalRequested,
    CallDeferred,
    CallFinished,
    CallStarted,
    Directed,
    HandedOff,
    ModelReplied,
    ResultGiven,
    UndoAsked,
)
from agents.engine.records.fields import Entry
from agents.messages import Content, Item, Reasoning, ToolCall, ToolResult, result_of

if TYPE_CHECKING:
    from agents.engine.state import State

WITHHELD = "The tool ran, but its result was withheld."


@dataclass(slots=True, eq=False)
class Call:
    """A call, and the records about it."""

    asked: ToolCall
    role: Literal["tool", "handoff", "output"]
    approval: ApprovalRequested | None = None
    decision: ApprovalDecided | None = None
    started: CallStarted | None = None
    finished: CallFinished | None = None
    nested: dict[str, State] = field(default_factory=dict)
    notes: dict[str, str | None] = field(default_factory=dict)
    deferred: CallDeferred | None = None
    given: ResultGiven | None = None
    undoes: UndoAsked | None = None
    is_withdrawn: bool = False
    is_suspended: bool = False
    decisions_inside: int = 0

    @property
    def id(self) -> str:
        return self.asked.call_id

    @property
    def name(self) -> str:
        return self.asked.name

    @property
    def arguments(self) -> str:
        """The model's arguments, unless whoever approved the call changed them."""
        return (self.decision and self.decision.arguments) or self.asked.arguments

    @property
    def awaits_approval(self) -> bool:
        return bool(self.approval and not (self.decision or self.given or self.finished))

    @property
    def awaits_result(self) -> bool:
        return bool(self.deferred and not (self.given or self.finished))

    @property
    def is_waiting(self) -> bool:
        """It needs a decision or a result, for itself or for a call nested inside it."""
        is_held_up = self.is_suspended or self.awaits_approval or self.awaits_result
        return is_held_up and not self.is_withdrawn

    @property
    def has_run(self) -> bool:
        """Its tool was entered with arguments that it took, so it may have had an effect."""
        is_invalid = self.finished and self.finished.status == "invalid"
        return bool(self.started and self.started.has_effects and not is_invalid)

    @property
    def in_doubt(self) -> bool:
        """Between steps: it was cut off, and to run it again might repeat a side effect."""
        has_returned = self.finished or self.deferred or self.given
        return bool(self.started and not self.started.repeatable and not has_returned)

    @property
    def owes_rollback(self) -> bool:
        """It is an unfinished transaction, or has one inside."""
        if self.finished or not self.started or not self.nested:
            return False
        inner = (c for run in self.nested.values() if run.turn for c in run.turn.calls.values())
        return self.started.rolls_back or any(call.owes_rollback for call in inner)


class Turn:
    def __init__(self, reply: ModelReplied) -> None:
        self.reply = reply
        self.directed: Directed | None = None
        self.calls = {
            item.call_id: Call(item, reply.roles.get(item.call_id, "tool"))
            for item in reply.items
            if isinstance(item, ToolCall)
        }

    def unfinished(self, role: str | None = None) -> list[Call]:
        return [c for c in self.calls.values() if not c.finished and role in (None, c.role)]

    def with_results(self, results: Iterable[CallFinished]) -> Turn:
        """A copy, as it will be once these results are recorded."""
        turn = Turn(self.reply)
        turn.calls = dict(self.calls)
        for result in results:
            turn.calls[result.call_id] = replace(self.calls[result.call_id], finished=result)
        return turn

    def entries(self, handoff: HandedOff | None = None) -> list[Entry]:
        """The reply and then the results so far, in call order, with the handoff's last.

        A `final_output` call is left out unless it was refused. An output enters the history as a
        message, which any later agent can follow.
        """
        said = self._said(lambda call: call.role != "output" or bool(call.finished))
        entries = [self.entry(self._as_made(item, handoff)) for item in said]
        entries += [self.result(call) for call in self.calls.values() if call.finished]
        return [*entries, self.handoff_result(handoff)] if handoff else entries

    def entries_without_answer(self) -> list[Entry]:
        """What must be kept of a turn that may never close: the calls that have got somewhere."""
        said = list(self._said(lambda call: bool(call.started or call.finished)))
        done = [call for call in self.calls.values() if call.finished and not self.holds(call)]
        entries = self.without_drafts([*map(self.entry, said), *map(self.result, done)])
        return entries if any(isinstance(entry.item, ToolCall) for entry in entries) else []

    def entries_for_callers(self) -> list[Entry]:
        """Of a turn that is still open: less whatever has yet to meet the output guardrails."""
        if not self.reply.is_guarded:
            return self.entries()
        held = {call.id for call in self.calls.values() if self.holds(call)}
        entries = self.without_drafts(self.entries()) if self.calls else []
        return [e for e in entries if not (e.finished and e.finished.call_id in held)]

    def holds(self, call: Call) -> bool:
        """Whether the call's result may be the output, which the guardrails have yet to pass."""
        return call.id in self.reply.held and bool(call.finished and call.finished.status == "ok")

    def without_drafts(self, entries: list[Entry]) -> list[Entry]:
        """Less the attempts at an output that were not taken, and so met no guardrail."""
        if not self.reply.is_guarded:
            return entries
        drafts = {
            call.id
            for call in self.calls.values()
            if call.finished and call.role != "tool" and call.id in self.reply.held
        }
        return [e for e in entries if getattr(e.item, "call_id", None) not in drafts]

    def withhold_results(self, calls: Iterable[Call]) -> None:
        for call in calls:
            if (done := call.finished) and done.status == "ok":
                call.finished = CallFinished(call.id, "blocked", WITHHELD, for_undo=done.for_undo)

    def entry(self, item: Item) -> Entry:
        is_handoff = isinstance(item, ToolCall) and self.calls[item.call_id].role == "handoff"
        return Entry(self.reply.agent, item, is_handoff)

    def result(self, call: Call) -> Entry:
        assert call.finished
        output = call.finished.output
        if call.started and call.arguments != call.asked.arguments:
            output = _after(f"A reviewer changed the arguments to {call.arguments}.\n", output)
        result = result_of(call.asked, output, call.finished.status == "ok")
        return Entry(self.reply.agent, result, finished=call.finished)

    def handoff_result(self, handoff: HandedOff) -> Entry:
        result = ToolResult(handoff.call_id, handoff.output)
        return Entry(handoff.source, result, is_handoff=True, target=handoff.target)

    def _as_made(self, item: Item, handoff: HandedOff | None) -> Item:
        """The target of a handoff is to see the payload that was approved."""
        if handoff and isinstance(item, ToolCall) and item.call_id == handoff.call_id:
            return replace(item, arguments=self.calls[item.call_id].arguments)
        return item

    def _said(self, keeps: Callable[[Call], bool]) -> Iterator[Item]:
        """The reply, less the calls that are not kept and the reasoning that led to them."""
        thoughts: list[Item] = []
        for item in self.reply.items:
            if isinstance(item, Reasoning):
                thoughts.append(item)
                continue
            if not isinstance(item, ToolCall) or keeps(self.calls[item.call_id]):
                yield from (*thoughts, item)
            thoughts = []
        yield from thoughts


def _after(note: str, output: Content) -> Content:
    return (
        note + output
        if isinstance(output, str)
        else [{"type": "input_text", "text": note}, *output]
    )
