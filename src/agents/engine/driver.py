"""The one loop. Whole, streamed, resumed, nested and stored runs all go through it."""

from __future__ import annotations

import os
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, assert_never

from agents._core.masking import masked_input
from agents._core.util import immutable, logger, uninterrupted
from agents.agent import Agent
from agents.capability import StopRun
from agents.engine import decisions, learning, redaction, steps
from agents.engine.calls import run_calls
from agents.engine.finish import review_results, stop_with, take_output
from agents.engine.guardrails import input_guards, rule_on_input, tripwire_again
from agents.engine.handoff import hand_off, redirect, serve_queue
from agents.engine.model_call import call_model, model_of
from agents.engine.model_turn import take_turn
from agents.engine.offer import check_names_for_approval
from agents.engine.progress import items_in
from agents.engine.records import (
    Blocked,
    Input,
    Parked,
    Record,
    Recorded,
    Redacted,
    Resumed,
    Retracted,
    UndoAsked,
    Unqueued,
)
from agents.engine.records.fields import ServerHistory
from agents.engine.replay import standing
from agents.engine.request import make_request
from agents.engine.rollback import give_up
from agents.engine.run import Run
from agents.engine.state import State
from agents.engine.waits import can_be_parked, ready_wait, reopening
from agents.exceptions import UserError
from agents.items import as_input_items
from agents.messages import Item, from_input
from agents.models.interface import ModelReply, ModelRequest
from agents.models.sender import as_trial
from agents.tracing import agent_span
from agents.tracing.scope import run_scope, trace_link


@immutable
class Opening:
    """How a new run begins."""

    input: str | tuple[Item, ...]
    agent: str
    server: ServerHistory | None = None
    message_id: str | None = None
    restarts: bool = False
    drops_unanswered: bool = False
    is_automatic: bool = False
    is_silent: bool = False
    replaces_last: bool = False
    along: tuple[Record, ...] = ()
    """To be recorded with the `Input`."""

    @classmethod
    def of(cls, input: Any, agent: str, server: ServerHistory | None = None) -> Opening:
        return cls(input if isinstance(input, str) else tuple(from_input(input)), agent, server)


async def drive(run: Run, opening: Opening | None, resumed: Resumed | None = None) -> None:
    """Begin a run, or with no `opening` resume one, and go on until it ends or has to wait.

    Args:
        resumed: To be recorded, if there is anything to resume.
    """
    config = run.config
    with run_scope(
        workflow_name=config.workflow_name,
        trace_id=config.trace_id,
        group_id=config.group_id,
        metadata=config.trace_metadata,
        disabled=config.tracing_disabled,
        include_content=config.trace_include_sensitive_data,
        resumes=None if opening else run.state.run.input.trace,
    ):
        if config.needs_approval:
            await check_names_for_approval(run)
        await (begin(run, opening) if opening else _resume(run, resumed))
        try:
            await _loop(run)
        finally:
            if run.session:
                await uninterrupted(run.session.wind_up(run))
    await learning.wind_up(run)


async def first_reply_of(run: Run, opening: Opening) -> tuple[ModelRequest, ModelReply]:
    """Begin a run, and go no further than the model's first reply."""
    await begin(run, opening)
    with as_trial():
        request = await make_request(run)
        return request, await call_model(run, model_of(run), request)


async def _loop(run: Run) -> None:
    state, activation = run.state, None
    with ExitStack() as agent_scope:
        while step := steps.next_step(state):
            run.check_cancelled()
            if run.stop_after_turn and isinstance(step, steps.AskModel):
                return
            if activation != state.activation:
                activation = state.activation
                agent_scope.close()
                agent_scope.enter_context(agent_span(run.agent.name))
                if run.events:
                    run.events.announce(run.agent)
            logger.debug("%s: %s", state.agent, type(step).__name__)
            try:
                await _perform(run, step)
            except StopRun as stop:
                await stop_with(run, stop.final_output)


async def _perform(run: Run, step: steps.Step) -> None:
    match step:
        case steps.AskModel():
            await take_turn(run)
        case steps.RunCalls(calls):
            await run_calls(run, calls)
        case steps.HandOff(call):
            await hand_off(run, call)
        case steps.ServeQueue(queued):
            await serve_queue(run, queued)
        case steps.TakeOutput(call):
            await take_output(run, call)
        case steps.ReviewResults():
            await review_results(run)
        case steps.Redirect():
            await redirect(run)
        case steps.Reopen(call):
            await run.record(reopening(run.state, call))
        case steps.Park(call):
            await run.record(Parked(call.id))
        case _:
            assert_never(step)


async def begin(run: Run, opening: Opening) -> None:
    agent = run.roster.agent(opening.agent)  # If it is gone, say so before recording anything.
    state, before, after = run.state, list[Record](), list[Record]()
    is_checked = False
    if state.progress and opening.is_automatic:
        _refuse_weaker_config(run)
    if state.progress and (
        not state.run.outcome or opening.drops_unanswered or opening.replaces_last
    ):
        decisions.refuse_doubt(state)
        if not opening.is_automatic:
            opening, after = await _check_beforehand(run, agent, opening)
            is_checked = bool(input_guards(run, agent))
        before = await _leave_turn(run, parks=not opening.replaces_last)
    replays: tuple[Recorded, ...] = ()
    if opening.replaces_last:
        await run.write(before)
        before, replays = [Retracted()], standing(state.run)
    next_agent = None if opening.replaces_last else _owed_handoff(run)
    needs_no_check = (
        opening.is_automatic or next_agent or not (run.is_cancelled or input_guards(run, agent))
    )
    record = Input(
        os.urandom(16).hex(),
        opening.agent,
        opening.input,
        await run.session.history_with(opening.input, agent.name) if run.session else None,
        opening.server,
        opening.message_id,
        opening.restarts,
        opening.drops_unanswered,
        () if run.outer else run.config._safeguards(),
        trace=(link := trace_link()),
        team="" if run.outer else run.entry.name,
        is_automatic=opening.is_automatic,
        is_silent=opening.is_silent,
        only_undoes=(is_undo := any(isinstance(each, UndoAsked) for each in opening.along)),
        has_news=is_undo and _has_failed(state),
        next_agent=next_agent,
        replays=replays,
        trace_id=(link or {}).get("id", run.config.trace_id),
        has_waits=bool(state.waits) or any(isinstance(each, Parked) for each in before),
        is_accepted=bool(is_checked or needs_no_check),
    )
    await run.write([*before, record, *after, *opening.along])
    take_up(run)


def _has_failed(state: State) -> bool:
    stopped = state.run.stopped if not state.run.outcome else None
    return state.run.has_news or bool(stopped and stopped.status == "failed")


def _owed_handoff(run: Run) -> tuple[str, str] | None:
    """A tool's choice of agent holds, though its run was overtaken while another call waited."""
    last = run.state.progress
    is_live = last and not (last.stopped and last.stopped.status == "cancelled")
    return last.next_agent if last and is_live and not isinstance(last.outcome, Blocked) else None


async def _leave_turn(run: Run, *, parks: bool) -> list[Record]:
    """The records that end an unfinished run's open turn, for another run to begin."""
    state = run.state
    if state.aside:
        await run.write([Parked(state.aside.call_id)])
    # Code and remote agents take one message at a time, so could not be told of a late result.
    calls = state.turn.unfinished() if state.turn and run.agent.turns_taken_by == "model" else []
    parked = [call.id for call in calls if can_be_parked(call) and (parks or call.has_run)]
    with run.in_earlier_context():
        ended = await give_up(run, "the user sent a new message", sparing=parked)
    return [*map(Parked, parked), *ended]


async def _check_beforehand(
    run: Run, agent: Agent[Any], opening: Opening
) -> tuple[Opening, list[Record]]:
    """A message that takes the place of unfinished work must pass before that is given up."""
    input, id = opening.input, opening.message_id
    run.context.turn_input = as_input_items(items_in(input))
    run.context._earlier = run.state.view.items[:]
    members = [(each, check) for each in agent._first_members() for check in each.input_guardrails]
    ruling = await rule_on_input(run, input_guards(run, agent), input)
    input = masked_input(input, ruling.masks)
    if trip := ruling.trip or (await rule_on_input(run, members, items_in(input))).trip:
        if redacted := redaction.of_queued(run, id, None):
            await run.write([*redacted, Unqueued(id or "")])
        raise trip
    after = (redaction.of_queued(run, id, ruling.masks) or [Redacted()]) if ruling.masks else []
    return replace(opening, input=input), after


async def _resume(run: Run, resumed: Resumed | None) -> None:
    take_up(run)
    if not run.state.run.outcome:
        _refuse_weaker_config(run)
    decisions.refuse_doubt(run.state)
    records = decisions.expiries(run.state)
    # A parked call need not wait for the calls that the latest run is paused on.
    is_ready = not run.state.run.outcome and ready_wait(run.state, may_have_effects=True)
    if resumed and (records or is_ready or steps.next_step(run.state) or run.state.run.stopped):
        records.append(resumed)
    if records:
        await run.write(records)


def _refuse_weaker_config(run: Run) -> None:
    progress, config = run.state.run, run.config
    if not progress.input.safeguards:
        return
    lacking = Counter(progress.input.safeguards) - Counter(config._safeguards())
    if names := [name for name in lacking if name not in config.resume_without]:
        raise UserError(
            f"This run began with a RunConfig that had {', '.join(names)}, and cannot go on "
            "without. Pass that config as run_config=, or on the command line as --config. To "
            f"do without on purpose, set RunConfig(resume_without={names!r})."
        )


def take_up(run: Run) -> None:
    """Make the state's latest run this one. If it was blocked, say so again."""
    run.has_begun = True
    run.context.turn_input = as_input_items(run.state.run.input_items)
    run.context._earlier = run.state.run.earlier_items
    if isinstance(outcome := run.state.run.outcome, Blocked):
        raise tripwire_again(run, outcome)
