"""Folds one run's records into the events that people are shown."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import Literal

from agents._core.util import Json
from agents.conversation.events import Event, RunInfo, event_of, place_of, run_info, status_of_run
from agents.conversation.runs import cancellation
from agents.engine import records as r
from agents.engine.records import Record, innermost
from agents.engine.records.fields import Entry
from agents.engine.state import State
from agents.engine.waits import tell_ending
from agents.messages import ToolCall, ToolResult
from agents.stored.records import following
from agents.stored.summary import moment

_EARLIER = ""
"""In place of the agent of a call that an earlier run made."""


class RunReader:
    """Folds one run's records into events. It does without the runs before."""

    def __init__(self, conversation_id: str, position: int, records: Iterable[Record] = ()) -> None:
        self.state, self.position = State(), position
        self.events: list[Event] = []
        self._id, self._at = conversation_id, 0.0
        self._told: dict[Hashable, tuple[Event, Entry]] = {}
        """Each entry is kept, so that its item's id is not given to another."""

        self._transcript_told, self._was_cancelled = 0, False
        self._asked: dict[str, tuple[str, ToolCall]] = {}
        self._bare_answers: list[Event] = []
        self._is_handed_back = False
        self._undos: set[str] = set()
        self._reopened: dict[str, str] = {}
        self._status: tuple[str, str | None] | None = None
        self._late_endings: dict[str, Literal["finished", "withdrawn"]] = {}
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        if self._was_cancelled:  # Version 1 went on from there with no record of a resume.
            self.state.run.stopped = None
        inner, is_parked = innermost(record), self._is_about_parked_call(record)
        if is_parked:
            self._follow_parked_call(record)
        else:
            with following(self.position):
                self.state.apply(record)
        self._was_cancelled = isinstance(inner, r.ApprovalDecided) and inner.cancels
        if self._was_cancelled:
            self.state.run.stopped = cancellation()
        self._at, first = record.at, len(self.events)

        def tell(event: Event) -> Event:
            self.events.append(replace(event, id=f"{self.position}.{len(self.events) - first}"))
            return self.events[-1]

        if isinstance(record, r.Input):
            data = {"run_id": record.run_id, "message_id": record.message_id}
            tell(Event("run", data, None, moment(record.at)))
            for status in self._about_status(record):
                tell(status)
        for entry in self._late_result(record) if is_parked else self._new_entries(record):
            event = event_of(entry, moment(record.at), self.state.run.visible)
            if event and (is_parked or _key(entry) not in self._told):
                self._told[_key(entry)] = tell(event), entry
        if isinstance(record, r.Answered) and not self._has_told(record, first):
            data = {"role": "assistant", "content": record.text}
            self._bare_answers.append(
                tell(Event("message", data, self.state.agent, moment(record.at)))
            )
        for event in (*self._about_people(record), *self._about_status(record)):
            tell(event)
        self.position += 1

    def entries(self, *, is_latest: bool) -> list[Entry]:
        """What stands of the run: nothing that was blocked, or has yet to be checked."""
        if not is_latest:
            self.state.leave_run()
        turn = self.state.turn
        return [*self.state.transcript, *(turn.entries_without_answer() if turn else ())]

    def transcript(self, *, is_latest: bool) -> list[Event]:
        events = []
        for number, entry in enumerate(self.entries(is_latest=is_latest)):
            if event := event_of(entry, moment(self._at), self.state.run.visible):
                told, _ = self._told.get(_key(entry), (None, None))
                id = told.id if told else f"{self.position - 1}.{len(self.events) + number}"
                events.append(replace(event, id=id, at=(told or event).at))
        late = (event for event, entry in self._told.values() if entry.agent == _EARLIER)
        answers = () if self.state.run.is_retracted else self._bare_answers
        for extra in (*late, *answers, *(event for event in self.events if event.type == "note")):
            place = place_of(extra.id or "")
            events.insert(sum(place_of(each.id or "") < place for each in events), extra)
        return events

    def info(self, *, is_latest: bool, whole: State | None = None) -> RunInfo:
        """`whole` is the state with the calls of earlier runs, of which this knows nothing."""
        shown = (event for event in self.events if event.audience == "everyone")
        return replace(
            run_info(self._id, whole or self.state, moment(self._at), is_latest=is_latest),
            left_waiting=list(self.state.waits),
            late_endings=dict(self._late_endings),
            extras=[
                event
                for event in shown
                if event.type in ("tool_call", "tool_result") or event.data.get("role") == "staff"
            ],
        )

    def _new_entries(self, record: Record) -> Iterator[Entry]:
        transcript, turn = self.state.transcript, self.state.turn
        yield from transcript[self._transcript_told :]
        self._transcript_told = len(transcript)
        if turn and turn.calls and isinstance(record, r.ModelReplied):
            held = {id for id in turn.reply.held if turn.calls[id].role != "tool"}
            # Words beside an attempt at an output are checked along with it.
            yield from () if held else turn.entries_for_callers()
        elif isinstance(record, r.CallFinished) and record.call_id in self._undos:
            yield from self._late_result(record)
        elif turn and isinstance(record, r.CallFinished):
            call = turn.calls[record.call_id]
            yield from [turn.result(call)] if call.role == "tool" and not turn.holds(call) else ()

    def _has_told(self, answer: r.Answered, first: int) -> bool:
        """An answer that is a tool's result is in no message, and the user may not see the tool."""
        said = (n for n, e in enumerate(self.events) if e.data.get("role") == "assistant")
        return not answer.text or any(
            n >= first or self.events[n].data["content"] == answer.text for n in said
        )

    def _is_about_parked_call(self, record: Record) -> bool:
        """One from an earlier run, of which this reader knows nothing."""
        id, turn = getattr(record, "call_id", None), self.state.turn
        is_here = id in self.state.waits or (turn and id in turn.calls)
        return id is not None and not is_here

    def _follow_parked_call(self, record: Record) -> None:
        if isinstance(inner := innermost(record), r.ModelReplied | r.ModelUsed):
            self.state.run.usage.add(inner.usage)
        elif isinstance(record, r.Reopened):
            self._reopened[record.call_id] = record.about
            self.state.run.visible.update([record.call_id] if record.is_visible else [])
        elif isinstance(record, r.Withdrawn):
            self._late_endings.setdefault(record.call_id, "withdrawn")
        elif isinstance(record, r.CallFinished):
            tell_ending(self.state, self._reopened.get(record.call_id, ""), record, record.output)
            self._late_endings.setdefault(record.call_id, "finished")

    def _late_result(self, record: Record) -> Iterator[Entry]:
        if isinstance(record, r.CallFinished):
            yield Entry(_EARLIER, ToolResult(record.call_id, record.output))

    def _about_people(self, record: Record) -> Iterator[Event]:
        at, agent = moment(record.at), self.state.agent
        data: Json
        match inner := innermost(record):
            case r.ModelReplied(by, items):
                self._asked |= {i.call_id: (by, i) for i in items if isinstance(i, ToolCall)}
            case r.Dequeued(call) | r.Reissued(call):
                self._asked[call.call_id] = agent, call
            case r.ApprovalRequested(id) if id in self._asked:
                agent, call = self._asked[id]
                data = {"call_id": id, "tool_name": call.name, "arguments": call.arguments}
                yield Event("approval", data, agent, at, audience="staff")
            case r.ApprovalDecided(id, approved, decider):
                data = {"call_id": id, "approved": approved, "message": inner.message}
                data |= {"arguments": inner.arguments, "always": inner.always}
                yield Event("decision", data, decider, at, audience="staff")
            case r.CallDeferred(id, _, None):
                yield Event("deferred", {"call_id": id}, agent, at, audience="staff")
            case r.CallDeferred(id, _, question, schema):
                data = {"call_id": id, "question": question, "answer_schema": schema}
                yield Event("question", data, agent, at)
            case r.UndoAsked(call, _, _, _, asker):
                data = {
                    "call_id": call.call_id,
                    "tool_name": call.name,
                    "arguments": call.arguments,
                }
                self._undos.add(call.call_id)
                yield Event("tool_call", data, asker or agent, at, audience="staff")
            case r.Retracted():
                yield Event("retracted", {"run_id": self.state.run.input.run_id}, None, at)
            case r.Taken(by):
                yield Event("taken", {}, by, at, audience="staff")
            case r.Posted(by, text, True):
                yield Event("note", {"content": text}, by, at, audience="staff")
            case r.HandedBack(giver, text) if text:
                yield Event("note", {"content": text}, giver, at, audience="staff")

    def _about_status(self, record: Record) -> Iterator[Event]:
        if isinstance(record, r.HumanAsked | r.HandedBack):
            self._is_handed_back = isinstance(record, r.HandedBack)
        status = status_of_run(self.state)
        if status[0] == "with_human" and self._is_handed_back:  # That is how its run had ended.
            status = "completed", None
        if status != self._status:
            self._status = status
            data = {"status": status[0], "error_code": status[1]}
            yield Event("status", data, self.state.agent, moment(record.at))


def _key(entry: Entry) -> Hashable:
    item = entry.item
    return (item.kind, item.call_id) if isinstance(item, ToolCall | ToolResult) else id(item)
