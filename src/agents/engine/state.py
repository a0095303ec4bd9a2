"""Where things stand, folded from the records one at a time. No I/O and no user code."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from agents._core.util import Json
from agents.engine import records as r
from agents.engine.fields import Entry
from agents.engine.progress import (
    Arrival,
    CallIds,
    Frame,
    Handover,
    Mark,
    NeedsWholeLog,
    OpenCall,
    Path,
    Progress,
    Skipped,
    standing_key,
)
from agents.engine.records import Record, innermost
from agents.engine.turn import Call, Turn
from agents.engine.view import View, tool_use_in, without_unanswered
from agents.messages import ENGINE, Item, Message, ToolCall, ToolResult, note
from agents.usage import Usage

_UNQUEUED = "The handoffs that were queued have been withdrawn, as the user has spoken again."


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

    def call(self, call_id: str) -> Call:
        assert self.turn, "no turn is open"
        return self.turn.calls[call_id]

    def idempotency_key(self, step: str) -> str:
        unique = f"{self.run.input.run_id}:{step}".encode(errors="replace")
        return hashlib.sha256(unique).hexdigest()[:32]

    def inside(self, call_id: str, step: str) -> State:
        """The state of a run nested in a call."""
        nested = self.call(call_id).nested
        return nested.get(step) or nested.setdefault(step, State(self))

    def open_calls(self, path: Path = ()) -> Iterator[OpenCall]:
        """Each call without a result, at any depth."""
        for call in self.turn.unfinished() if self.turn else ():
            yield OpenCall(path, self.agent, call, self.idempotency_key(call.id))
            for step, inner in call.nested.items():
                yield from inner.open_calls((*path, (call.id, step)))

    def apply(self, record: Record) -> None:  # noqa: C901 - one short case for each record
        match record:
            case r.Input():
                self._begin(record)
            case r.Resumed(is_recovery):
                self.run.stopped = None
                self.run.recoveries = self.run.recoveries + 1 if is_recovery else 0
            case r.Stopped():
                self.run.stopped = record
            case r.InputAccepted():
                self.run.accepted = True
                self.transcript += [Entry(self.agent, item) for item in self.run.input_items]
            case r.HandoffAccepted():
                self.run.handed = None
            case r.ModelReplied():
                self._open(record)
                self._spend(record.usage)
                self.run.replies.append(record)
                self.is_fresh, self.run.handed = False, None
                # A reply with no id, such as local triage's, never passed through the provider.
                self.unsent = [] if record.response_id else [*self.unsent, *record.items]
            case r.ModelUsed():
                self._spend(record.usage)
            case r.Dequeued(call):
                del self.queue[:1]
                self.run.outcome = None  # A reader who began at this run knew of no queue.
                self._open(r.ModelReplied(self.agent, (call,), Usage(), {call.call_id: "handoff"}))
                self.unsent.append(call)
            case r.ApprovalRequested(call_id):
                self.call(call_id).approval = record
            case r.ApprovalDecided():
                self._decide(record)
            case r.CallStarted():
                self._start_call(record)
            case r.CallSuspended(call_id):
                self.call(call_id).is_suspended = True
            case r.Noted(call_id, key, value):
                self.call(call_id).notes[key] = value
            case r.RetryAllowed(call_id):
                self.call(call_id).started = None
            case r.CallFinished():
                self._finish_call(record)
            case r.HandedOff():
                self._hand_off(record)
            case r.HistoryShortened(items):
                self.view = View(items, lineage=self.view.lineage)
            case r.Continued(text):
                self._continue(text)
            case r.Answered():
                self._answer(record)
            case r.Blocked():
                self._block(record)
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
                if isinstance(innermost(inner), r.ApprovalDecided):
                    self.call(call_id).is_suspended = False
                    self.call(call_id).decisions_inside += 1

    def _and_outer(self) -> Iterator[State]:
        """What a nested run spends and does counts for each run around it too."""
        yield self
        if self._outer:
            yield from self._outer._and_outer()

    def _spend(self, usage: Usage) -> None:
        for state in self._and_outer():
            state.run.recoveries = 0
            state.run.usage.add(usage)
            state.total_usage.add(usage)

    def _start_call(self, record: r.CallStarted) -> None:
        self.call(record.call_id).started = record
        for state in self._and_outer():
            state.run.tool_calls += 1
            state.total_tool_calls += 1

    def needs_whole_log(self, restarts: bool, drops_unanswered: bool) -> bool:
        """Whether a run that began in this way would need what the snapshot has left out."""
        skipped = self.skipped
        return (restarts and skipped.has_unfiltered) or (
            drops_unanswered and skipped.has_unanswered
        )

    def leave_run(self) -> None:
        """The latest run will never go on, as another message has come."""
        if self.progress:
            self._abandon_turn()
            self._drop_drafts()
            if self.run.is_unchecked:
                self._withdraw_input()

    def _begin(self, record: r.Input) -> None:
        if self.needs_whole_log(record.restarts, record.drops_unanswered):
            raise NeedsWholeLog
        self.leave_run()
        if self.progress and self.run.accepted and not isinstance(self.run.outcome, r.Answered):
            self._drop_queues()
        if record.restarts:
            self._restart()
        if record.drops_unanswered:
            self._drop_unanswered()
        self._move_marks_up()
        self.start(record)

    def start(self, record: r.Input) -> None:
        """Begin a run, for which the way is clear. A snapshot is of the moment before this."""
        self._activate(record.agent)
        self.progress = Progress(record, self._mark(), tuple(self.frames), len(self.handoffs))
        items = self.run.input_items if record.history is None else record.history
        self.view.add_input(items)
        self.unsent = list(items)
        for call in (item for item in items if isinstance(item, ToolCall)):
            self.call_ids.add(call.call_id)

    def _move_marks_up(self) -> None:
        """An agent who would get the present view back need not remember an older one."""
        lineage, now = self.view.lineage, self._mark()
        self.frames = [
            replace(frame, caller=replace(now, agent=frame.caller.agent))
            if frame.caller.view.lineage is lineage
            else frame
            for frame in self.frames
        ]
        if self.unfiltered and self.unfiltered.view.lineage is lineage:
            self.unfiltered = None

    def _drop_queues(self) -> None:
        """What was queued for a message that has been overtaken may no longer be wanted."""
        if self.queue or any(frame.queued for frame in self.frames):
            self._say(note(_UNQUEUED))
        self.queue = []
        self.frames = [replace(frame, queued=()) for frame in self.frames if frame.returns]

    def _restart(self) -> None:
        self._drop_queues()
        if self.unfiltered and self.unfiltered.view.lineage is not self.view.lineage:
            self.view = self.view_since(self.unfiltered)
        self.unfiltered = None

    def _drop_unanswered(self) -> None:
        """From the present view, and from each that a return or a restart would bring back."""
        unanswered = self.transcript[self.answered :]
        # If dropping was tried already and did not help, no result is above suspicion.
        is_retry = self.progress and self.run.input.drops_unanswered and not self.run.replies
        latest = self.latest_turn.calls.keys() if self.latest_turn else set()
        taken = set() if is_retry else self.call_ids.known.keys() - latest

        def cleaned(view: View) -> View:
            return View(without_unanswered(view.items, unanswered, taken), lineage=view.lineage)

        def moved_up(mark: Mark) -> Mark:
            view = cleaned(self.view_since(mark))
            return Mark(mark.agent, view, len(view.items), len(self.transcript))

        self.view = cleaned(self.view)
        self.frames = [replace(frame, caller=moved_up(frame.caller)) for frame in self.frames]
        self.unfiltered = self.unfiltered and moved_up(self.unfiltered)

    def _block(self, record: r.Blocked) -> None:
        turn = self.turn
        if record.stage == "output" and turn and not turn.unfinished():
            turn.withhold_results(turn.calls.values())  # The output was made from them.
        self._abandon_turn()
        self.run.outcome = record
        if record.stage == "input":
            self._withdraw_input()
        self._drop_drafts()

    def _drop_drafts(self) -> None:
        """The model that made them has no more use for them."""
        self.view, self.run.drafts = self.view.without(self.run.drafts), []

    def _withdraw_input(self) -> None:
        """Make it as if the input had not been sent, but remember what was done about it."""
        run = self.run
        if run.accepted:
            start = run.before.transcript_length
            end = start + len(run.input_items)
            answers, rest = (
                self.transcript[end : self.answered],
                self.transcript[max(end, self.answered) :],
            )
            self.transcript[start:] = [*answers, *tool_use_in(rest)]
            self.answered = min(self.answered, start + len(answers))
        run.accepted = False
        self.frames, self.queue = list(run.frames_before), []
        since = run.handoffs_before
        self.handoffs[since:] = [replace(each, request="") for each in self.handoffs[since:]]
        if self.unfiltered and self.unfiltered.transcript_length > run.before.transcript_length:
            self.unfiltered = None
        self.agent, self.view = run.before.agent, self.view_since(run.before)

    def _continue(self, reminder: str | None) -> None:
        if turn := self.turn:
            is_draft = turn.reply.is_guarded and not turn.calls
            self._close_turn(turn.entries(), [] if is_draft else None)
        if reminder:
            self._say(note(reminder))

    def _open(self, reply: r.ModelReplied) -> None:
        self.turn = self.latest_turn = Turn(reply)
        for call_id in self.turn.calls:
            self.call_ids.add(call_id)
        if self.turn.calls:
            self.run.tool_users.add(reply.agent)

    def _decide(self, decision: r.ApprovalDecided) -> None:
        decided = self.call(decision.call_id)
        if decided.decision and decided.decision.always:
            self.standing.pop(standing_key(self.agent, decided), None)
        decided.decision = decision
        if decision.always:
            self.standing[standing_key(self.agent, decided)] = decision

    def _finish_call(self, record: r.CallFinished) -> None:
        assert self.turn
        call = self.call(record.call_id)
        call.finished, self.run.recoveries = record, 0
        self.run.bounces += record.status == "bounced"
        if call.has_run:
            self._note_progress()
        for state in self._and_outer() if call.role == "tool" else ():
            state.run.calls.append((self.agent, call))
        if record.status == "queued":
            self.queue.append(call.asked)
        if not self.turn.unfinished() and not self.turn.reply.needs_review:
            self._close_turn(self.turn.entries())

    def _hand_off(self, record: r.HandedOff) -> None:
        assert self.turn
        said = [item for item in self.run.input_items if isinstance(item, Message)]
        request = next((item.text for item in reversed(said) if item.role == "user"), "")
        self.handoffs.append(Handover(record, self.call(record.call_id), self.turn.reply, request))
        way = self.call(record.call_id).name
        arrival = Arrival(record.source, way, record.target, record.target_mark)
        self.arrivals.setdefault(record.target, arrival)
        self._close_turn(
            self.turn.entries(record), record.filtered.kept if record.filtered else None
        )
        self._drop_drafts()
        self.run.idle_handoffs.append((record.source, record.target))
        owed = [i for i, frame in enumerate(self.frames) if frame.caller.agent == record.target]
        if record.mode == "returning" or self.queue:
            self.frames.append(Frame(self._mark(), record.mode == "returning", tuple(self.queue)))
            self.queue = []
            self._activate(record.target)
        elif owed:
            self._go_back(owed[-1])
        else:
            self._activate(record.target)
        if record.mode == "return":
            self._note_progress()
        self.run.handed = record
        if record.filtered:
            self.unfiltered = self.unfiltered or self._mark()
            self.view = View(record.filtered.input, record.filtered.shown)

    def _answer(self, record: r.Answered) -> None:
        if self.turn and not record.replaces_reply:
            self._close_turn(self.turn.entries())
        self._abandon_turn()
        if record.message is not None:
            self._say(Message("assistant", record.message, origin=ENGINE))
        self._drop_drafts()
        self.run.answers.append(record)
        self.answered = len(self.transcript)
        if self.skipped.has_unanswered:
            self.skipped = replace(self.skipped, has_unanswered=False)
        # A reader who began at this run does not know all the frames, and so goes by the record.
        has_queue = self.next_in_queue and not record.replaces_reply
        if not (has_queue if record.goes_on is None else record.goes_on):
            self.run.outcome = record
        elif has_queue:
            self._go_back(len(self.frames) - 1)
            self._note_progress()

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

    def _note_progress(self) -> None:
        self.run.idle_handoffs, self.run.bounces = [], 0

    def _mark(self) -> Mark:
        return Mark(self.agent, self.view, len(self.view.items), len(self.transcript))

    def view_since(self, mark: Mark) -> View:
        """What was in view at the mark, and everything that has happened since."""
        since = [entry.item for entry in self.transcript[mark.transcript_length :]]
        return View(mark.view.items[: mark.view_length] + since, lineage=mark.view.lineage)

    def _abandon_turn(self) -> None:
        if turn := self.turn:
            turn.withhold_results(filter(turn.holds, turn.calls.values()))
            self._close(turn.entries_without_answer())

    def _close_turn(self, entries: list[Entry], kept: Sequence[Entry] | None = None) -> None:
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

    def _say(self, message: Message) -> None:
        self._close([Entry(self.agent, message)])
        self.unsent.append(message)
