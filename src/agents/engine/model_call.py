"""Gets a model's reply to a request, and accounts for it."""

from __future__ import annotations

import asyncio
import time
from contextlib import aclosing
from typing import TYPE_CHECKING

from agents.engine.records import Timed
from agents.engine.roster import everyone_behind
from agents.engine.run import Run
from agents.exceptions import IncompleteReplyError, UserError
from agents.model_settings import ModelSettings
from agents.models.adapter import as_native
from agents.models.interface import Model, ModelReply, ModelRequest, ModelTracing, NativeModel
from agents.models.retrying import with_retries
from agents.tracing.model_call import ModelCallSpan
from agents.tracing.scope import tracing_state
from agents.usage import attributed

if TYPE_CHECKING:
    from agents.engine.events import Events


def model_of(run: Run) -> NativeModel:
    agent = run.agent
    override = None if agent._keeps_own_model else run.config.model
    return model_for(run, override or agent.model)


def side_model(run: Run) -> tuple[str | Model | None, ModelSettings]:
    """The language model that writes the run's summaries and verdicts, and its settings."""
    members = (each for each in everyone_behind(run.agent) if not each._keeps_own_model)
    agent = next(members, None)
    model = run.config.model or (agent.model if agent else None)
    if not writes_text(model):
        raise UserError(
            f"Agent {run.agent.name} has no language model to write a summary or a verdict. Give "
            "its model a fallback, or name a model in brief(), RollingSummary or judge()."
        )
    own = (agent.model_settings if agent else ModelSettings()).resolve(run.config.model_settings)
    # Those that say how to reach the provider and what it may keep, and not how to answer.
    names = ("store", "timeout", "retry", "extra_headers", "extra_query", "extra_body")
    return model, ModelSettings(**{name: getattr(own, name) for name in names})


def writes_text(model: str | Model | None) -> bool:
    return bool(getattr(model, "writes_text", True))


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
    if run.agent._is_program and model is run.agent.model:
        return await (_stream(model, request, events, may_show) if events else model.reply(request))
    name, began = model.name, time.perf_counter()
    with ModelCallSpan(name, run.state.agent, request) as span:
        model = with_retries(model, request.settings)
        reply = await (
            _stream(model, request, events, may_show) if events else model.reply(request)
        )
        usage = attributed(reply.usage, run.state.agent, reply.model or name, reply.provider)
        span.replied(reply, usage)
    run.context.usage.add(usage)
    run.note(Timed("model", name, time.perf_counter() - began))
    return ModelReply(  # `replace` would cost as much as all the rest of this function.
        reply.items,
        usage,
        reply.finish,
        reply.model,
        reply.provider,
        reply.response_id,
        reply.request_id,
        reply.raw_usage,
    )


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
