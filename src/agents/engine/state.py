"""Where things stand, folded from the records one at a time. No I/O and no user code."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from agents._core.util import Json
from agents.engine import call_progress, rewind, staff, waits
from agents.engine import records as r
from agents.engine.progress import (
    Arrival,
    Aside,
    CallIds,
    Custody,
    Frame,
    Handover,
    Mark,
    OpenCall,
    Path,
    Progress,
    Skipped,
    Wait,
    items_in,
)
from agents.engine.records import Record, innermost
from agents.engine.records.fields import Entry
from agents.engine.turn import Call, Turn
from agents.engine.view import View
from agents.messages import ENGINE, Item, Message, ToolCall, ToolResult, assistant_text, note
from agents.usage import Usage


class State:
    def __init__(self, outer: State | None = None) -> None:
        self._outer = outer
        self.agent = ""
        self.activation = 0
        """Counts the times that an agent has taken over."""

        self.is_fresh = True
        """The active agent has not been asked anything since it took over."""

        self.progress: Progress | None = None
        self.turn: Turn | None = None
        """The latest turn, while it is open."""

        self.latest_turn: Turn | None = None
        self.view = View()
        self.unfiltered: Mark | None = None
        """The moment before a filter first narrowed the view."""

        self.transcript: list[Entry] = []
        """Every accepted input and closed turn, whatever a filter or window hides."""

        self.answered = 0
        """The transcript's length at the last answer."""

        self.unsent: list[Item] = []
        """What a provider that holds the history has yet to be told."""

        self.waits: dict[str, Wait] = {}
        self.aside: Aside | None = None
        self.inbox: dict[str, r.Queued] = {}
        self.owned: r.Owned | None = None
        self.fork: r.Forked | None = None
        self.fork_calls: list[Call] = []
        """Those that have finished since it became a fork, but for a retracted run's."""

        self.custody: Custody | None = None
        self.frames: list[Frame] = []
        self.queue: list[ToolCall] = []
        self.handoffs: list[Handover] = []
        self.arrivals: dict[str, Arrival] = {}
        self.skipped = Skipped()
        self.total_usage = Usage()
        self.total_tool_calls = 0
        self.budget_errors: list[Exception] = []
        self.context: r.ContextSaved | None = None
        self.context_given: Json | None = None
        """The context's fields as the caller last gave them, before any tool changed them."""

        self.request: r.RequestMade | None = None
        self.session = r.SessionSaved(0)
        self.call_ids: CallIds = outer.call_ids if outer else CallIds()
        self.standing: dict[tuple[str, str], r.ApprovalDecided] = outer.standing if outer else {}
        """Decisions that hold for all of an agent's calls to a tool."""

    @property
    def run(self) -> Progress:
        assert self.progress, "no run has begun"
        return self.progress

    @property
    def holder(self) -> str:
        """The agent who has the conversation, even while another's parked call has its turn."""
        return self.aside.agent if self.aside else self.agent

    def call(self, call_id: str) -> Call:
        if call_id in self.waits:
            return self.waits[call_id].call
        assert self.turn, "no turn is open"
        return self.turn.calls[call_id]

    def idempotency_key(self, step: str) -> str:
        run_id = self.waits[step].run_id if step in self.waits else self.run.input.run_id
        unique = f"{run_id}:{step}".encode(errors="replace")
        return hashlib.sha256(unique).hexdigest()[:32]

    def has_message(self, message_id: str) -> bool:
        """Whether it is in the inbox or the latest run."""
        in_run = [self.run.input.message_id, *(each.message_id for each in self.run.steered)]
        return message_id in self.inbox or message_id in in_run

    def inside(self, call_id: str, step: str) -> State:
        """The state of a run nested in a call."""
        nested = self.call(call_id).nested
        return nested.get(step) or nested.setdefault(step, State(self))

    def open_calls(self, path: Path = (), *, parked: bool = True) -> Iterator[OpenCall]:
        """Each call without a result, at any depth. Those parked from earlier runs come first."""
        wanted = (wait for wait in self.waits.values() if parked and not wait.call.is_withdrawn)
        calls = [(wait.agent, wait.call) for wait in wanted]
        if turn := self.aside.turn if self.aside else self.turn:
            calls += [(turn.reply.agent, call) for call in turn.unfinished()]
        for agent, call in calls:
            yield OpenCall(path, agent, call, self.idempotency_key(call.id))
            for step, inner in call.nested.items():
                yield from inner.open_calls((*path, (call.id, step)))

    def apply(self, record: Record) -> None:  # noqa: C901 - one short case for each record
        match record:
            case r.Input():
                rewind.make_way(self, record)
                self.start(record)
            case r.Resumed(is_recovery):
                self.run.stopped, self.run.is_resumed = None, True
                self.run.recoveries = self.run.recoveries + 1 if is_recovery else 0
            case r.Stopped():
                self.run.stopped = record
            case r.InputAccepted():
                self._accept()
            case r.HandoffAccepted():
                self.run.handed = None
            case r.ModelReplied():
                self._open(record)
                self._spend(record.usage)
                self.run.replies.append(record)
                self.run.visible.update(record.visible)
                self.is_fresh, self.run.handed, self.run.owes_reply = False, None, False
                self.run.has_news = False
                # A reply with no id, such as local triage's, never passed through the provider.
                self.unsent = [] if record.response_id else [*self.unsent, *record.items]
            case r.ModelUsed():
                self._spend(record.usage)
            case r.Dequeued(call):
                del self.queue[:1]
                self.run.outcome = None  # A reader who began at this run knew of no queue.
                self.open_handoff(call)
            case r.Directed():
                staff.direct(self, record)
            case r.Reissued():
                waits.reissue(self, record)
            case r.HandedOff():
                self._hand_off(record)
            case r.HistoryShortened(items, keeps):
                kept = self.view.items[-keeps:] if keeps else []
                self.view = View([*items, *kept], lineage=self.view.lineage)
            case r.Continued(text):
                self._continue(text)
            case r.Answered():
                self._answer(record)
            case r.Blocked():
                self._block(record)
            case r.Masked():
                rewind.mask_input(self, record)
            case r.Redacted():
                self.run.is_redacted = True
            case r.Retracted():
                rewind.retract(self)
            case r.Forked():
                self.fork, self.fork_calls = record, []
            case r.Yielded():
                self.run.outcome = record
                self.mark_answered()
            case r.HumanAsked() | r.Taken() | r.Posted() | r.HandedBack():
                staff.apply(self, record)
            case r.Owned():
                self.owned = record
            case r.Queued(message_id):
                self.inbox[message_id] = record
            case r.Unqueued(message_id):
                self.inbox.pop(message_id, None)
            case r.Steered(message_id, input):
                self.inbox.pop(message_id, None)
                self.run.steered.append(record)
                self.run.owes_reply = True
                self.note_progress()
                for item in items_in(input):
                    self.add_beside_turn(Entry(self.agent, item))
            case r.ContextSaved():
                self.context = record
                if self.context_given is None:
                    self.context_given = record.data
            case r.ContextGiven(data):
                self.context_given = data
            case r.SessionSaved():
                self.session = record
            case r.RequestMade():
                self.request = record
            case r.Nested(call_id, inner, step):
                self.inside(call_id, step).apply(inner)
                if isinstance(innermost(inner), r.ApprovalDecided | r.ResultGiven):
                    self.call(call_id).is_suspended = False
                    self.call(call_id).decisions_inside += 1
            case _:
                call_progress.apply(self, record)

    def and_outer(self) -> Iterator[State]:
        """What a nested run spends and does counts for each run around it too."""
        yield self
        if self._outer:
            yield from self._outer.and_outer()

    def _spend(self, usage: Usage) -> None:
        for state in self.and_outer():
            state.run.recoveries = 0
            state.run.usage.add(usage)
            state.total_usage.add(usage)

    def needs_whole_log(self, restarts: bool, drops_unanswered: bool) -> bool:
        """Whether a run that began in this way would need what the snapshot has left out."""
        skipped = self.skipped
        return (restarts and skipped.has_unfiltered) or (
            drops_unanswered and skipped.has_unanswered
        )

    def leave_run(self) -> None:
        """The latest run will never go on, as another message has come."""
        if self.aside:
            waits.leave_aside(self)
        if self.progress:
            self._abandon_turn()
            self._drop_drafts()
            if self.run.is_unchecked:
                rewind.withdraw_input(self)

    def start(self, record: r.Input) -> None:
        """Begin a run, for which the way is clear. A snapshot is of the moment before this."""
        self._activate(record.agent)
        self.progress = Progress(record, self.mark(), tuple(self.frames), len(self.handoffs))
        self.run.next_agent, self.run.owes_reply = record.next_agent, not record.is_automatic
        self.run.has_news = record.has_news
        self.run.was_queued = self.inbox.pop(record.message_id or "", None) is not None
        items = self.run.input_items if record.history is None else record.history
        self.view.add_input(items)
        self.unsent = list(items)
        for call in (item for item in items if isinstance(item, ToolCall)):
            self.call_ids.add(call.call_id)
        if record.is_accepted:
            self._accept()

    def _accept(self) -> None:
        self.run.accepted = True
        self.transcript += [Entry(self.agent, item) for item in self.run.input_items]

    def _block(self, record: r.Blocked) -> None:
        turn = self.turn
        if record.stage == "output" and turn and not turn.unfinished():
            turn.withhold_results(turn.calls.values())  # The output was made from them.
        self._abandon_turn()
        self.run.outcome = record
        if record.stage == "input":
            rewind.withdraw_input(self)
        self._drop_drafts()

    def _drop_drafts(self) -> None:
        """The model that made them has no more use for them."""
        self.view, self.run.drafts = self.view.without(self.run.drafts), []

    def _continue(self, reminder: str | None) -> None:
        if turn := self.turn:
            is_draft = turn.reply.is_guarded and not turn.calls
            self.close_turn(turn.entries(), [] if is_draft else None)
        if reminder:
            self.say(note(reminder))

    def open_handoff(self, call: ToolCall) -> Turn:
        """A turn for a handoff that no model has just asked for."""
        self._open(r.ModelReplied(self.agent, (call,), Usage(), {call.call_id: "handoff"}))
        self.unsent.append(call)
        assert self.turn
        return self.turn

    def _open(self, reply: r.ModelReplied) -> None:
        self.turn = self.latest_turn = Turn(reply)
        for call_id in self.turn.calls:
            self.call_ids.add(call_id)
        if self.turn.calls:
            self.run.tool_users.add(reply.agent)

    def _hand_off(self, record: r.HandedOff) -> None:
        assert self.turn
        call, by = self.call(record.call_id), self.turn.directed.by if self.turn.directed else None
        self.handoffs.append(Handover(record, call, self.turn.reply, self.run.request, by))
        arrival = Arrival(record.source, call.name, record.target, record.target_mark)
        self.arrivals.setdefault(record.target, arrival)
        self.close_turn(
            self.turn.entries(record), record.filtered.kept if record.filtered else None
        )
        self._drop_drafts()
        self.run.idle_handoffs.append((record.source, record.target))
        owed = [i for i, frame in enumerate(self.frames) if frame.caller.agent == record.target]
        if record.mode == "returning" or self.queue:
            self.frames.append(Frame(self.mark(), record.mode == "returning", tuple(self.queue)))
            self.queue = []
            self._activate(record.target)
        elif owed:
            self._go_back(owed[-1])
        else:
            self._activate(record.target)
        if record.mode == "return":
            self.note_progress()
        self.run.handed = record
        if record.filtered:
            self.unfiltered = self.unfiltered or self.mark()
            self.view = View(record.filtered.input, record.filtered.shown)

    def _answer(self, record: r.Answered) -> None:
        if record.is_reply and self.turn:
            record = replace(record, text=assistant_text(self.turn.reply.items), is_reply=False)
        if self.turn and not record.replaces_reply:
            self.close_turn(self.turn.entries())
        self._abandon_turn()
        if record.message is not None:
            self.say(Message("assistant", record.message, origin=ENGINE))
        self._drop_drafts()
        self.run.answers.append(record)
        self.run.has_news = False
        self.mark_answered()
        # A reader who began at this run does not know all the frames, and so goes by the record.
        has_queue = self.next_in_queue and (record.goes_on or not record.replaces_reply)
        if not (has_queue if record.goes_on is None else record.goes_on):
            self.run.outcome = record
        elif has_queue:
            self._go_back(len(self.frames) - 1)
            self.note_progress()

    def mark_answered(self) -> None:
        self.answered = len(self.transcript)
        if self.skipped.has_unanswered:
            self.skipped = replace(self.skipped, has_unanswered=False)

    @property
    def next_in_queue(self) -> bool:
        """Whether an answer now leads to a queued handoff, and not to the end of the run."""
        return bool(self.frames) and not self.frames[-1].returns

    def _go_back(self, depth: int) -> None:
        frame = self.frames[depth]
        del self.frames[depth:]
        if self.view.lineage is not frame.caller.view.lineage:
            self.view = self.view_since(frame.caller)
        self.queue = list(frame.queued)
        self._activate(frame.caller.agent)

    def _activate(self, agent: str) -> None:
        self.agent, self.is_fresh = agent, True
        self.activation += 1

    def note_progress(self) -> None:
        self.run.idle_handoffs, self.run.bounces = [], 0

    def mark(self) -> Mark:
        return Mark(self.agent, self.view, len(self.view.items), len(self.transcript))

    def view_since(self, mark: Mark, stop: int | None = None) -> View:
        """What was in view at the mark, and all that the transcript has from there to `stop`."""
        since = [entry.item for entry in self.transcript[mark.transcript_length : stop]]
        return View(mark.view.items[: mark.view_length] + since, lineage=mark.view.lineage)

    def _abandon_turn(self) -> None:
        if turn := self.turn:
            turn.withhold_results(filter(turn.holds, turn.calls.values()))
            self._close(turn.entries_without_answer())

    def close_turn(self, entries: list[Entry], kept: Sequence[Entry] | None = None) -> None:
        """The model is shown all the entries. Callers get those kept, less any drafts."""
        assert self.turn
        if self.turn.reply.is_guarded:
            kept = self.turn.without_drafts(list(entries if kept is None else kept))
            shared = [entry.item for entry in kept]
            self.run.drafts += [entry.item for entry in entries if entry.item not in shared]
        self._close(entries, kept)

    def _close(self, entries: list[Entry], kept: Sequence[Entry] | None = None) -> None:
        self.turn = None
        self.view.add(entries)
        self.transcript += entries if kept is None else kept
        self.unsent += [entry.item for entry in entries if isinstance(entry.item, ToolResult)]

    def add_beside_turn(self, entry: Entry) -> None:
        """It goes ahead of any open turn, whose calls must be followed by their results."""
        self.view.add([entry])
        self.transcript.append(entry)
        self.unsent.append(entry.item)

    def say(self, message: Message) -> None:
        self._close([Entry(self.agent, message)])
        self.unsent.append(message)
