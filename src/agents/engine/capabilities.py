"""Applies capabilities: in order on the way to the model or tool, in reverse on the way back."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from agents._core.tool_output import CallResult
from agents._core.util import resolved
from agents.capability import Capability, StopRun, TurnContext
from agents.engine.records import CallFinished
from agents.engine.run import Run
from agents.engine.run_items import finished_calls
from agents.engine.turn import Call
from agents.exceptions import UserError
from agents.items import FinishedCall
from agents.messages import ToolCall
from agents.models.interface import ModelReply, ModelRequest
from agents.tool_context import ToolContext

T = TypeVar("T")


def rewrites_replies(run: Run) -> bool:
    return any(type(each).on_reply is not Capability.on_reply for each in run.capabilities)


async def on_request(run: Run, request: ModelRequest) -> ModelRequest:
    for each in run.capabilities:
        request = _checked(each, await resolved(each.on_request(_turn(run), request)), ModelRequest)
    return request


async def on_side_request(run: Run, request: ModelRequest) -> ModelRequest:
    """For a summary or a judge. Only the run's own next request can stop the run."""
    for each in (*run.config.capabilities, *run.principal.capabilities):
        with suppress(StopRun):
            edited = await resolved(each.on_request(_turn(run), request))
            request = _checked(each, edited, ModelRequest)
    return request


async def on_reply(run: Run, reply: ModelReply) -> ModelReply:
    spent = reply.usage
    for each in reversed(run.capabilities):
        reply = _checked(each, await resolved(each.on_reply(_turn(run), reply)), ModelReply)
    return reply if reply.usage is spent else replace(reply, usage=spent)


async def on_calls(run: Run, reply: ModelReply) -> tuple[ModelReply, list[CallFinished]]:
    """The reply with its calls as they are to be made, and the results of those that are not."""
    if not run.capabilities:
        return reply, []
    offer, items, answered = await run.offer(), list(reply.items), []
    for index, call in enumerate(items):
        if not isinstance(call, ToolCall) or call.name not in offer.functions:
            continue
        for each in run.capabilities:
            given = await resolved(each.on_call(_turn(run), call))
            if isinstance(given, CallResult):
                limit = run.config.max_tool_result_chars
                answered.append(CallFinished.of(call.call_id, "answered", given.value, limit))
                break
            items[index] = call = replace(_checked(each, given, ToolCall), call_id=call.call_id)
    return replace(reply, items=items), answered


async def on_result(run: Run, context: ToolContext[Any], result: Any) -> Any:
    for each in reversed(run.capabilities):
        result = await resolved(each.on_result(context, result))
    return result


class _LazyTurn(TurnContext[Any]):
    """Parses the calls only for a hook that reads them, as a long run has many."""

    _finished: list[tuple[str, Call]]

    @cached_property
    def calls(self) -> list[FinishedCall]:  # type: ignore[override]
        return finished_calls(self._finished)


def _turn(run: Run) -> TurnContext[Any]:
    """Made anew for each hook, which may change what it is given."""
    shared, progress = run.context, run.state.run
    turn = _LazyTurn(
        shared.context,
        shared.usage,
        shared.turn_input,
        shared.tool_input,
        agent=run.agent,
        turn=len(progress.replies),
        calls=(),
        _earlier=shared._earlier,
    )
    del turn.calls
    turn._finished = list(progress.calls)
    return turn


def _checked(capability: Capability[Any], given: Any, kind: type[T]) -> T:
    if not isinstance(given, kind):
        name = type(capability).__name__
        raise UserError(f"Capability {name} returned {given!r:.100}. Return a {kind.__name__}.")
    return given
