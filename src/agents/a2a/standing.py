"""Where a task stands. It is one run, and then the runs in which what it left waiting went on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from a2a.helpers import new_data_part
from a2a.types import Part, TaskState

from agents._core.failure import public_message_for
from agents.a2a import parts
from agents.conversation import Event, RunInfo
from agents.conversation.events import ParkedCall
from agents.exceptions import UnresolvedToolCallError
from agents.stores import DeferredCall, PendingApproval

_HANDED_BACK = "Our staff have handed back. Send a message, or an empty list of decisions."
_DECIDED = "Decided, and waiting to resume. Send an empty list of decisions to carry on."
_STOPPED = "The run stopped early. Send the same message to carry on."
_FOR_APPROVAL = "This needs the approval of our staff, and has not been done yet."
_FOR_RESULT = "This has been begun, and its result has yet to come."
_FOR_STAFF = "This conversation is with our staff, who will answer."


@dataclass(frozen=True)
class Standing:
    state: TaskState
    said: Sequence[Part] = ()
    waits_for: parts.Awaited | None = None
    """It is working, but no agent is."""


WORKING = Standing(TaskState.TASK_STATE_WORKING)
COMPLETED = Standing(TaskState.TASK_STATE_COMPLETED)


@dataclass(frozen=True)
class Course:
    """The runs of one task, the first being that of its message."""

    runs: list[RunInfo]
    latest: RunInfo | None
    """The conversation's, if calls of the task are parked in it."""

    parked: list[ParkedCall] = field(default_factory=list)
    is_withdrawn: bool = False

    @classmethod
    def of(cls, runs: Sequence[RunInfo]) -> Course:
        """Given the task's run and all those after it, the oldest first."""
        own, place = [runs[0]], 0
        while goes_on_later(run := runs[place]) and place + 1 < len(runs):
            later = list(enumerate(runs))[place + 1 :]
            if not run.left_waiting:  # The agents may have spoken, once staff handed back.
                if runs[place + 1].messages:
                    break
                place += 1
            elif parked := [c for c in runs[-1].parked if c.call_id in run.left_waiting]:
                return cls(own, runs[-1], parked)
            else:
                ends = [(n, e.late_endings.get(id)) for n, e in later for id in run.left_waiting]
                finished = [n for n, ending in ends if ending == "finished"]
                if not finished and any(ending for _, ending in ends):
                    return cls(own, None, is_withdrawn=True)
                place = max(finished, default=len(runs) - 1)
            own.append(runs[place])
        return cls(own, None)

    @property
    def current(self) -> RunInfo:
        return self.runs[-1]

    @property
    def can_resume(self) -> bool:
        """Whether to resume the conversation would carry this task on."""
        return self.current.is_latest or bool(self.parked)

    @property
    def is_running(self) -> bool:
        """Whether a writer, if there is one, is at work on it."""
        if self.latest:
            return self.latest.status == "running" and not (self.approvals or self.deferred)
        return self.current.status == "running"

    @property
    def approvals(self) -> list[PendingApproval]:
        return [*self.current.approvals, *(a for call in self.parked for a in call.approvals)]

    @property
    def deferred(self) -> list[DeferredCall]:
        return [*self.current.deferred, *(d for call in self.parked for d in call.deferred)]

    @property
    def questions(self) -> list[DeferredCall]:
        return [call for call in self.deferred if call.question]

    @property
    def has_approved_calls(self) -> bool:
        return bool(self.current.approved) or any(call.is_decided for call in self.parked)

    def standing(self, *, has_writer: bool, is_with_staff: bool, asks_caller: bool) -> Standing:
        """The first two say how the conversation is now."""
        run = self.current
        if self.is_withdrawn:
            return ended_with("cancelled", "What it waited for was withdrawn.")
        if self.is_running and has_writer:
            return WORKING
        if self.is_running and (self.latest or run).open_calls:
            return ended_with(UnresolvedToolCallError.code)
        if self.parked:
            return self._waiting(asks_caller)
        if run.status == "with_human" and run.answer is None:
            return _with_staff(run, has_writer, is_with_staff)
        if run.status in ("completed", "with_human"):
            return COMPLETED
        is_held = run.error_code == "stopped_after_turn"  # As `calls_only` leaves it.
        if run.status == "superseded" or (is_held and not run.is_latest):
            return ended_with("cancelled", "A later message took over.")
        is_decided = run.status == "running" and (run.approved or run.rejected)
        if run.status == "paused" or is_decided or is_held:
            return self._waiting(asks_caller)
        if run.is_recoverable and not run.open_calls:
            return WORKING
        if run.status == "cancelled":
            return ended_with("cancelled")
        return ended_with(run.error_code) if run.error_code else ended_with("stopped", _STOPPED)

    def _waiting(self, asks_caller: bool) -> Standing:
        scopes = (self.latest or self.current).approval_scopes
        approvals = [  # Unless the caller decides, the calls are the staff's business.
            parts.Approval(
                call_id=call.call_id,
                tool_name=call.tool_name,
                arguments=call.arguments,
                scope=parts.digest(scopes[call.call_id]),
            )
            for call in (self.approvals if asks_caller else ())
        ]
        questions = [
            parts.Question(call_id=c.call_id, question=c.question, answer_schema=c.answer_schema)
            for c in self.deferred
            if c.question and c.answer_schema is not None
        ]
        if approvals or questions:
            listed = "; ".join(f"{each.tool_name} {each.arguments}" for each in approvals)
            lines = [each.question for each in questions[:1]]
            lines += [f"Waiting for approval of: {listed}"] if approvals else []
            said = [parts.text_part("\n".join(lines)), parts.requests_part(approvals, questions)]
            return Standing(TaskState.TASK_STATE_INPUT_REQUIRED, said)
        if self.approvals:
            return Standing(TaskState.TASK_STATE_AUTH_REQUIRED, [parts.text_part(_FOR_APPROVAL)])
        is_decided = self.has_approved_calls or self.current.rejected
        if self.deferred and not is_decided:
            return _working(_FOR_RESULT, "result")
        if self.parked and not is_decided:  # Whoever gave the result is to resume.
            return WORKING
        said = [parts.text_part(_DECIDED), parts.requests_part([], [])]
        return Standing(TaskState.TASK_STATE_INPUT_REQUIRED, said)


def goes_on_later(run: RunInfo) -> bool:
    """Whether its task may go on in the runs that follow it."""
    if run.left_waiting:
        return run.status != "cancelled"
    return run.status == "with_human" and run.answer is None and not posts_in(run)


def posts_in(run: RunInfo) -> list[Event]:
    return [event for event in run.extras if event.type == "message"]


def ended_with(code: str, words: str | None = None) -> Standing:
    said = words or public_message_for(code)
    told = parts.text_part(said), new_data_part({"error": {"code": code}})
    if code in ("input_blocked", "output_blocked"):
        return Standing(TaskState.TASK_STATE_REJECTED, told)
    if code == "cancelled":
        return Standing(TaskState.TASK_STATE_CANCELED, told)
    return Standing(TaskState.TASK_STATE_FAILED, told)


def _with_staff(run: RunInfo, has_writer: bool, is_with_staff: bool) -> Standing:
    if run.is_latest and is_with_staff:
        return _working(_FOR_STAFF, "staff")
    if posts_in(run):
        return COMPLETED
    if not run.is_latest:
        return Standing(COMPLETED.state, [parts.text_part("It was passed on to our staff.")])
    said = [parts.text_part(_HANDED_BACK), parts.requests_part([], [])]
    return WORKING if has_writer else Standing(TaskState.TASK_STATE_INPUT_REQUIRED, said)


def _working(words: str, waits_for: parts.Awaited) -> Standing:
    said = [parts.text_part(words), parts.awaited_part(waits_for)]
    return Standing(WORKING.state, said, waits_for)
