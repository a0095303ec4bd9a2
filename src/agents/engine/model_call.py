"""Builds a request from where things stand, and gets a model's reply to it."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterable
from contextlib import aclosing
from functools import partial
from typing import TYPE_CHECKING, Any

from agents._util import resolved
from agents.engine import capabilities
from agents.engine.budgets import check_before_model_call
from agents.engine.records import HistoryShortened, ModelUsed, RequestMade, Timed
from agents.engine.run import Run
from agents.exceptions import IncompleteReplyError, ModelBehaviorError, UserError
from agents.history import History
from agents.items import as_input_items
from agents.messages import (
    Item,
    Message,
    ToolCall,
    ToolResult,
    assistant_text,
    from_input,
    text_of,
)
from agents.models.adapter import as_native
from agents.models.interface import Model, ModelReply, ModelRequest, ModelTracing, NativeModel
from agents.models.retrying import with_retries
from agents.run_config import CallModelData, ModelInputData
from agents.tool import FunctionTool
from agents.tracing import AgentSpanData, generation_span, get_current_span
from agents.tracing.metrics import record_model_call
from agents.tracing.scope import tracing_state
from agents.usage import attributed

if TYPE_CHECKING:
    from agents.engine.events import Events
    from agents.engine.offer import Offer


def model_of(run: Run) -> NativeModel:
    agent = run.agent
    return _native(run, agent.model if agent._keeps_own_model else run.config.model or agent.model)


def _native(run: Run, chosen: str | Model | None) -> NativeModel:
    model = (
        run.config.model_provider.get_model(chosen) if isinstance(chosen, str | None) else chosen
    )
    recording, captures_content = tracing_state()
    detail = ModelTracing.ENABLED if captures_content else ModelTracing.ENABLED_WITHOUT_DATA
    return as_native(model, detail if recording else ModelTracing.DISABLED)


async def make_request(run: Run) -> ModelRequest:
    agent, state, server = run.agent, run.state, run.state.run.input.server
    instructions = await agent.get_system_prompt(run.context)
    offer = await run.offer(renew=True)
    _describe_agent(offer)
    as_history = History.continuing if server else History.of
    history = unedited = as_history(state.unsent) if server else state.view.history()
    if (edit := run.config.call_model_input_filter) and not agent._is_program:
        data = ModelInputData(as_input_items(history), instructions)
        edited = await resolved(edit(CallModelData(data, agent, run.context.context)))
        if not isinstance(edited, ModelInputData):
            raise UserError("call_model_input_filter must return a ModelInputData.")
        instructions, history = edited.instructions, as_history(from_input(edited.input))
    request = ModelRequest(
        history=history,
        instructions=instructions,
        tools=offer.tools,
        handoffs=list(offer.handoffs.values()),
        output_schema=None if offer.output_tool else offer.output,
        settings=offer.settings,
        previous_response_id=_previous_response_id(run),
        conversation_id=server.conversation_id if server else None,
        idempotency_key=state.idempotency_key(f"turn {len(state.run.replies)}"),
    )
    request = await capabilities.on_request(run, request)
    if (
        run.keeps_details
        and not agent._is_program
        and (made := _as_record(request, unedited)) != state.request
    ):
        run.note(made)
    return request


def _as_record(request: ModelRequest, unedited: History) -> RequestMade:
    offered = [
        (tool.name, tool.description, tool.params_json_schema)
        if isinstance(tool, FunctionTool)
        else (tool.name, "", tool.definition())
        for tool in request.tools
    ]
    offered += [(h.tool_name, h.tool_description, h.input_json_schema) for h in request.handoffs]
    tools = tuple({"name": n, "description": d, "parameters": p} for n, d, p in offered)
    shown = None if request.history is unedited else tuple(request.history)
    return RequestMade(request.instructions, tools, shown)


def _previous_response_id(run: Run) -> str | None:
    progress = run.state.run
    server = progress.input.server
    if not server or server.conversation_id:
        return None
    ids = (reply.response_id for reply in reversed(progress.replies))
    return next(filter(None, ids), server.previous_response_id)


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
    with generation_span(model=name) as span:
        if span.captures_content:
            span.span_data.instructions = request.instructions
            span.span_data.input = list(map(dict, as_input_items(request.history)))
        model = with_retries(model, request.settings)
        reply = await (
            _stream(model, request, events, may_show) if events else model.reply(request)
        )
        if span.recording:
            _describe_reply(span.span_data, request, reply)
        if span.captures_content:
            span.span_data.output = list(map(dict, as_input_items(reply.items)))
    usage = attributed(reply.usage, run.state.agent, reply.model or name, reply.provider)
    run.context.usage.add(usage)
    record_model_call(usage, name, seconds := time.perf_counter() - began)
    run.note(Timed("model", name, seconds))
    return ModelReply(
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


async def shorten_history(run: Run, input_passed: asyncio.Event | None) -> None:
    policy, state = run.config.history_policy, run.state
    if not policy or state.run.input.server or (run.agent._is_program and not state.is_fresh):
        return
    shorter = await policy.shorten(state.view.history(), partial(summarise, run))
    if shorter is not None:
        if input_passed:
            await input_passed.wait()  # Or blocked input could come back as part of the new view.
        await run.record(HistoryShortened(tuple(shorter)))


async def summarise(
    run: Run, instructions: str, items: Iterable[Item], model: str | Model | None
) -> str:
    """A model's text about some items. It is no turn, but its tokens count."""
    transcript = "\n".join(filter(None, map(_line, items)))
    request = ModelRequest(
        history=History.of([Message("user", transcript)]), instructions=instructions
    )
    check_before_model_call(run)
    own = None if run.agent._keeps_own_model else run.agent.model
    reply = await call_model(run, _native(run, model or run.config.model or own), request)
    await run.record(ModelUsed(run.state.agent, reply.usage, reply.model, reply.provider))
    if not (text := assistant_text(reply.items).strip()):
        raise ModelBehaviorError("The model was asked for a summary, and gave no text.")
    return text


def _line(item: Item) -> str:
    match item:
        case Message(role, content):
            return f"{role}: {text_of(content)}"
        case ToolCall(_, name, arguments):
            return f"assistant calls {name}: {arguments}"
        case ToolResult(_, output):
            return f"result: {text_of(output)}"
    return ""


def _describe_agent(offer: Offer) -> None:
    span = get_current_span()
    if span and span.recording and isinstance(data := span.span_data, AgentSpanData):
        data.tools = [tool.name for tool in offer.tools]
        data.handoffs = [route.agent_name for route in offer.handoffs.values()]
        data.output_type = offer.output.name() if offer.output else "str"


def _describe_reply(data: Any, request: ModelRequest, reply: ModelReply) -> None:
    usage = reply.usage
    data.provider, data.model_config = reply.provider, request.settings.to_traceable_dict()
    data.response_id, data.response_model = reply.response_id, reply.model
    data.finish_reason = reply.finish
    data.usage = {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cached_tokens": usage.input_tokens_details.cached_tokens,
        "cache_write_tokens": usage.input_tokens_details.cache_write_tokens,
        "reasoning_tokens": usage.output_tokens_details.reasoning_tokens,
    }
