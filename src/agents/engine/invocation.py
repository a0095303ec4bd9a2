"""Enters a tool, and takes what it returns or raises."""

from __future__ import annotations

import asyncio
from contextlib import nullcontext
from typing import Any

from agents._core.iterators import collected
from agents._core.util import resolved
from agents.engine.nest import GivenUp, Nest, Suspended
from agents.engine.run import Run
from agents.engine.turn import Call
from agents.exceptions import (
    ToolTimeoutError,
)
from agents.models.ban import FailedTest
from agents.tool import DecoratedTool, FunctionTool
from agents.tool_context import ToolContext
from agents.tracing import get_current_span


async def outcome_of(
    tool: FunctionTool, context: ToolContext[Any], nest: Nest
) -> tuple[Any, Exception | None]:
    """What the tool returned or raised, once any runs that it began have come to rest."""
    value, error = None, None
    try:
        value = await _invoke(tool, context)
    except FailedTest as raised:
        nest.interruption = raised
    except Exception as raised:
        if _is_being_cancelled():  # Its clean-up failed, which says nothing of its effect.
            await nest.close(may_finish=False)
            raise asyncio.CancelledError from raised
        error = raised
        if span := get_current_span():
            span.record_exception(raised)
    except BaseException as raised:
        if nest.rollback and isinstance(raised, GivenUp | BaseExceptionGroup):
            await nest.close(may_finish=True)  # Other branches may be rolling back.
            raise GivenUp from None
        if not nest.is_suspended or not isinstance(raised, Suspended | BaseExceptionGroup):
            await nest.close(may_finish=False)
            raise
    await nest.close(may_finish=not isinstance(error, ToolTimeoutError))
    return value, error


async def _invoke(tool: FunctionTool, context: ToolContext[Any]) -> Any:
    seconds = tool.timeout_seconds
    deadline = asyncio.timeout(seconds) if seconds else None
    try:
        async with deadline or nullcontext():
            value = await resolved(tool.on_invoke_tool(context, context.tool_arguments))
            return value if isinstance(tool, DecoratedTool) else await collected(value)
    except TimeoutError as error:
        if seconds and deadline and deadline.expired():
            raise ToolTimeoutError(tool.name, seconds) from error
        raise
    except asyncio.CancelledError as error:
        if _is_being_cancelled():
            raise
        raise RuntimeError("Something that the tool was waiting for was cancelled.") from error


def _is_being_cancelled() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling())


def context_for(run: Run, call: Call, tool: FunctionTool) -> ToolContext[Any]:
    shared = run.context
    return ToolContext(
        shared.context,
        shared.usage,
        turn_input=shared.turn_input,
        tool_input=shared.tool_input,
        tool_name=call.name,
        tool_call_id=call.id,
        tool_arguments=call.arguments,
        idempotency_key=run.state.idempotency_key(call.id),
        agent=run.principal,
        run_config=run.config,
        _validate=tool._validate,
        _earlier=shared._earlier,
    )
