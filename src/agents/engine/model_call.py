"""Gets a model's reply to a request, and accounts for it."""

from __future__ import annotations

import asyncio
import time
from contextlib import aclosing
from typing import TYPE_CHECKING

from agents.engine.records import ModelUsed
from agents.engine.run import Run
from agents.engine.settings import chosen_model
from agents.exceptions import IncompleteReplyError
from agents.models.adapter import as_native
from agents.models.interface import Model, ModelReply, ModelRequest, ModelTracing, NativeModel
from agents.models.retrying import with_retries
from agents.tracing.model_call import ModelCallSpan
from agents.tracing.scope import tracing_state
from agents.usage import attributed

if TYPE_CHECKING:
    from agents.engine.events import Events


def model_of(run: Run) -> NativeModel:
    return model_for(run, chosen_model(run.config, run.agent))


def model_for(run: Run, chosen: str | Model | None) -> NativeModel:
    model = (
        run.config.model_provider.get_model(chosen) if isinstance(chosen, str | None) else chosen
    )
    recording, captures_content = tracing_state()
    detail = ModelTracing.ENABLED if captures_content else ModelTracing.ENABLED_WITHOUT_DATA
    return as_native(model, detail if recording else ModelTracing.DISABLED)


async def call_model(
    run: Run,
    model: NativeModel,
    request: ModelRequest,
    events: Events | None = None,
    may_show: asyncio.Event | None = None,
) -> ModelReply:
    """The reply, streamed to `events` if there are any, though not before `may_show` is set."""
    name, began = model.name, time.perf_counter()
    with ModelCallSpan(name, run.state.agent, request) as span:
        model = with_retries(model, request.settings)
        reply = await (
            _stream(model, request, events, may_show) if events else model.reply(request)
        )
        usage = attributed(reply.usage, run.state.agent, reply.model or name, reply.provider)
        span.replied(reply, usage)
    run.context.usage.add(usage)
    return ModelReply(  # `replace` would cost as much as all the rest of this function.
        reply.items,
        usage,
        reply.finish,
        reply.model or name,
        reply.provider,
        reply.response_id,
        reply.request_id,
        reply.raw_usage,
        round(time.perf_counter() - began, 6) if run.keeps_details else None,
    )


def cost_of(run: Run, reply: ModelReply) -> ModelUsed:
    """The record of a reply that takes no turn."""
    return ModelUsed(run.state.agent, reply.usage, reply.model, reply.provider, reply.seconds)


async def _stream(
    model: NativeModel, request: ModelRequest, events: Events, may_show: asyncio.Event | None
) -> ModelReply:
    reply = None
    async with aclosing(model.stream(request)) as parts:
        async for part in parts:
            if isinstance(part, ModelReply):
                reply = part
                continue
            if may_show:
                await may_show.wait()
            events.relay(part)
    if reply is None:
        raise IncompleteReplyError(f"The stream of model {model.name} ended without a reply.")
    return reply
