"""The one loop. Whole, streamed, resumed, nested and stored runs all go through it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, assert_never

from agents._util import immutable, logger, uninterrupted
from agents.capability import StopRun
from agents.engine import decisions, steps
from agents.engine.calls import run_calls
from agents.engine.finish import review_results, stop_with, take_output
from agents.engine.guardrails import tripwire_again
from agents.engine.handoff import hand_off, serve_queue
from agents.engine.model_call import call_model, model_of
from agents.engine.model_turn import ask_model
from agents.engine.records import Blocked, Input, Record, ServerHistory
from agents.engine.request import make_request
from agents.engine.run import Run
from agents.items import as_input_items
from agents.messages import Item, from_input
from agents.models.interface import ModelReply, ModelRequest
from agents.tracing import agent_span
from agents.tracing.scope import run_scope


@immutable
class Opening:
    """How a new run begins."""

    input: str | tuple[Item, ...]
    agent: str
    server: ServerHistory | None = None
    message_id: str | None = None
    restarts: bool = False
    preamble: Sequence[Record] = ()
    """Records that wind up the run before, and are written along with the input."""

    sequel: Sequence[Record] = ()
    """Records that are written with it too, but after it."""

    @classmethod
    def of(cls, input: Any, agent: str, server: ServerHistory | None = None) -> Opening:
        return cls(input if isinstance(input, str) else tuple(from_input(input)), agent, server)


async def drive(run: Run, opening: Opening | None) -> None:
    """Begin a run, or with no `opening` resume one, and go on until it ends or has to wait."""
    config = run.config
    with run_scope(
        workflow_name=config.workflow_name,
        trace_id=config.trace_id,
        group_id=config.group_id,
        metadata=config.trace_metadata,
        disabled=config.tracing_disabled,
        include_content=config.trace_include_sensitive_data,
    ):
        await (_begin(run, opening) if opening else _resume(run))
        try:
            await _loop(run)
        finally:
            if run.session:
                await uninterrupted(run.session.wind_up(run))


async def first_reply_of(run: Run, opening: Opening) -> tuple[ModelRequest, ModelReply]:
    """Begin a run, and go no further than the model's first reply."""
    await _begin(run, opening)
    request = await make_request(run)
    return request, await call_model(run, model_of(run), request)


async def _loop(run: Run) -> None:
    state, activation = run.state, None
    with ExitStack() as agent_scope:
        while step := steps.next_step(state):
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
            await ask_model(run)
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
        case _:
            assert_never(step)


async def _begin(run: Run, opening: Opening) -> None:
    run.roster.agent(opening.agent)  # If it no longer exists, say so before recording anything.
    history = await run.session.history_with(opening.input) if run.session else None
    run_id = os.urandom(16).hex()
    record = Input(
        run_id,
        opening.agent,
        opening.input,
        history,
        opening.server,
        opening.message_id,
        opening.restarts,
    )
    await run.write([*opening.preamble, record, *opening.sequel])
    take_up(run)


async def _resume(run: Run) -> None:
    take_up(run)
    decisions.refuse_doubt(run.state)
    if settled := decisions.expiries(run.state):
        await run.write(settled)


def take_up(run: Run) -> None:
    """Make the state's latest run this one. If it was blocked, say so again."""
    run.has_begun = True
    run.context.turn_input = as_input_items(run.state.run.input_items)
    if isinstance(outcome := run.state.run.outcome, Blocked):
        raise tripwire_again(run, outcome)
