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
from agents.messages import Message, ToolCall, ToolResult
from agents.models.interface import ModelReply, ModelRequest
from agents.tool_context import ToolContext

T = TypeVar("T")
Kept = TypeVar("Kept", Message, ToolResult)
_NOT_KEPT = "The call has ended, and its result was not kept."


def rewrites_replies(run: Run) -> bool:
    return bool(run.capabilities and _with(run, "on_reply"))


def edits_output(run: Run) -> bool:
    return bool(run.capabilities and _with(run, "on_end"))


def edits_results(run: Run) -> bool:
    return bool(run.capabilities and _with(run, "on_result"))


def keepers(run: Run) -> list[Capability[Any]]:
    """Those with a say in the history. What a pattern says enters it like any other message."""
    every = [*run.config.capabilities, *run.agent.capabilities]
    is_nested_code = run.agent.turns_taken_by == "code" and run.outer
    if not every or is_nested_code or not run.has_messages:
        return []
    return [each for each in every if type(each).on_history is not Capability.on_history]


def _with(run: Run, method: str) -> list[Capability[Any]]:
    """Those that override it."""
    return [
        c for c in run.capabilities if getattr(type(c), method) is not getattr(Capability, method)
    ]


async def on_start(run: Run) -> None:
    if not (run.state.is_fresh and run.has_messages):
        return
    spoken = map(run.roster.agent, {reply.agent for reply in run.state.run.replies})
    started = {id(each) for agent in spoken for each in run.capabilities_of(agent)}
    for each in run.capabilities:
        if id(each) not in started:
            await resolved(each.on_start(_turn(run)))


async def on_end(run: Run, output: Any) -> Any:
    for each in reversed(_with(run, "on_end")):
        try:
            given, output = output, await resolved(each.on_end(_turn(run), output))
        except StopRun as stop:  # The run is ending anyway, and the others still have their say.
            given, output = None, stop.final_output
        if output is None and given is not None:
            raise UserError(f"Capability {type(each).__name__}'s on_end must return the output.")
    return output


async def for_history(run: Run, item: Kept) -> Kept | None:
    kept: Kept | None = item
    for each in reversed(keepers(run)):
        if kept is not None and (kept := await resolved(each.on_history(_turn(run), kept))):
            _checked(each, kept, type(item))
    return kept


async def words_for_history(run: Run, reply: ModelReply) -> ModelReply:
    """For what is said beside calls. An answer comes to `for_history` once it has passed."""
    if not keepers(run) or not any(isinstance(i, ToolCall) for i in reply.items):
        return reply
    items = [await for_history(run, i) if isinstance(i, Message) else i for i in reply.items]
    return replace(reply, items=[item for item in items if item])


async def result_for_history(run: Run, finished: CallFinished, *, is_output: bool) -> CallFinished:
    if not keepers(run):
        return finished
    kept = await for_history(run, result := ToolResult(finished.call_id, finished.output))
    if kept == result:
        return finished
    output, whole = kept.output if kept else _NOT_KEPT, finished.output if is_output else None
    return replace(finished, output=output, whole=whole, value=finished.returned)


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
                result = CallFinished.of(call.call_id, "answered", given.value, limit)
                answered.append(await result_for_history(run, result, is_output=False))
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
