"""What a new message, a block or a mask takes back. Part of the fold, so with no I/O."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from agents.engine.progress import Mark, NeedsWholeLog, items_in
from agents.engine.records import Answered, Input, Masked, Yielded
from agents.engine.view import View, tool_use_in, without_unanswered
from agents.messages import Item, note

if TYPE_CHECKING:
    from agents.engine.state import State

_UNQUEUED = "The handoffs that were queued have been withdrawn, as the user has spoken again."


def make_way(state: State, record: Input) -> None:
    if state.needs_whole_log(record.restarts, record.drops_unanswered):
        raise NeedsWholeLog
    state.leave_run()
    is_overtaken = state.progress and not (record.is_automatic or state.custody)
    if is_overtaken and state.run.accepted and not isinstance(state.run.outcome, Answered):
        _drop_queues(state)
    if record.restarts:
        _restart(state)
    if record.drops_unanswered:
        _drop_unanswered(state)
    _move_marks_up(state)


def withdraw_input(state: State) -> None:
    """Make it as if the input had not been sent, but remember what was done about it."""
    run, transcript = state.run, state.transcript
    if run.accepted:
        start = run.before.transcript_length
        end = start + len(run.input_items)
        answers, rest = transcript[end : state.answered], transcript[max(end, state.answered) :]
        transcript[start:] = [*answers, *tool_use_in(rest)]
        state.answered = min(state.answered, start + len(answers))
    run.accepted = False
    state.frames, state.queue = list(run.frames_before), []
    since = run.handoffs_before
    state.handoffs[since:] = [replace(each, request="") for each in state.handoffs[since:]]
    if state.unfiltered and state.unfiltered.transcript_length > run.before.transcript_length:
        state.unfiltered = None
    state.agent, state.view = run.before.agent, state.view_since(run.before)


def retract(state: State) -> None:
    run = state.run
    state.leave_run()
    own = {call.id for _, call in run.calls}
    state.fork_calls = [call for call in state.fork_calls if call.id not in own]
    state.answered = min(state.answered, run.before.transcript_length)
    withdraw_input(state)
    run.is_retracted, run.next_agent = True, None
    run.stopped, run.outcome = None, run.outcome or Yielded()


def mask_input(state: State, record: Masked) -> None:
    run, view = state.run, state.view
    items, changes = (
        list(view.items),
        list(zip(run.input_items, items_in(record.input), strict=True)),
    )
    for index, item in record.shown.items():
        if -index <= len(items):  # A reader who began at this run has only the view's end.
            changes.append((items[index], item))
            items[index] = item

    def changed(item: Item) -> Item:
        return next((new for old, new in changes if old == item != new), item)

    count, start = len(view.input), run.before.transcript_length
    produced = [replace(e, item=item) for e, item in zip(view.produced, items[count:], strict=True)]
    state.view = View(items[:count], produced, view.lineage)
    state.transcript[start:] = [replace(e, item=changed(e.item)) for e in state.transcript[start:]]
    state.unsent = [changed(item) for item in state.unsent]
    run.input = replace(run.input, input=record.input, history=record.history)
    since = run.handoffs_before
    state.handoffs[since:] = [replace(each, request=run.request) for each in state.handoffs[since:]]


def _move_marks_up(state: State) -> None:
    """An agent who would get the present view back need not remember an older one."""
    lineage, now = state.view.lineage, state.mark()
    state.frames = [
        replace(frame, caller=replace(now, agent=frame.caller.agent))
        if frame.caller.view.lineage is lineage
        else frame
        for frame in state.frames
    ]
    if state.unfiltered and state.unfiltered.view.lineage is lineage:
        state.unfiltered = None


def _drop_queues(state: State) -> None:
    """What was queued for a message that has been overtaken may no longer be wanted."""
    if state.queue or any(frame.queued for frame in state.frames):
        state.say(note(_UNQUEUED))
    state.queue = []
    state.frames = [replace(frame, queued=()) for frame in state.frames if frame.returns]


def _restart(state: State) -> None:
    _drop_queues(state)
    if state.unfiltered and state.unfiltered.view.lineage is not state.view.lineage:
        state.view = state.view_since(state.unfiltered)
    state.unfiltered = None


def _drop_unanswered(state: State) -> None:
    """From the present view, and from each that a return or a restart would bring back."""
    unanswered = state.transcript[state.answered :]
    # If dropping was tried already and did not help, no result is above suspicion.
    is_retry = state.progress and state.run.input.drops_unanswered and not state.run.replies
    latest = state.latest_turn.calls.keys() if state.latest_turn else set()
    taken = set() if is_retry else state.call_ids.known.keys() - latest

    def cleaned(view: View) -> View:
        return View(without_unanswered(view.items, unanswered, taken), lineage=view.lineage)

    def moved_up(mark: Mark) -> Mark:
        view = cleaned(state.view_since(mark))
        return Mark(mark.agent, view, len(view.items), len(state.transcript))

    state.view = cleaned(state.view)
    state.frames = [replace(frame, caller=moved_up(frame.caller)) for frame in state.frames]
    state.unfiltered = state.unfiltered and moved_up(state.unfiltered)
