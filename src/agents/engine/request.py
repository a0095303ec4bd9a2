"""Builds a model's request from where things stand."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from agents._core.util import resolved
from agents.engine import capabilities
from agents.engine.learning import sender_of
from agents.engine.records import RequestMade
from agents.engine.run import Run
from agents.engine.settings import chosen_model, provider_inside
from agents.exceptions import UserError
from agents.history import History
from agents.items import as_input_items
from agents.messages import Item, from_input
from agents.models.interface import ModelRequest
from agents.run_config import CallModelData, ModelInputData
from agents.tool import FunctionTool
from agents.tracing import AgentSpanData, get_current_span

if TYPE_CHECKING:
    from agents.engine.offer import Offer


async def make_request(run: Run) -> ModelRequest:
    agent, state, server = run.agent, run.state, run.state.run.input.server
    if server and run.is_guarded:
        raise UserError(
            "Output guardrails cannot take a blocked answer out of a server-managed conversation. "
            "Use a session in place of previous_response_id or conversation_id."
        )
    instructions = await agent.get_system_prompt(run.context)
    offer = await run.offer(renew=True)
    _describe_agent(offer)
    as_history = History.continuing if server else History.of
    history = unedited = as_history(state.unsent) if server else state.view.history()
    if run.config.call_model_input_filter:
        instructions, items = await _filtered(run, instructions, history)
        history = as_history(items)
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
        cache_key=_cache_key(run),
        model_provider=provider_inside(run, chosen_model(run.config, agent)),
        is_nested=run.outer is not None,
        sender=sender_of(run),
    )
    request = await capabilities.on_request(run, request)
    if run.keeps_details and (made := _as_record(request, unedited)) != state.request:
        run.note(made)
    return request


async def as_side_request(run: Run, request: ModelRequest) -> ModelRequest:
    """A request for a summary or a verdict, with no more in it than the run lets a model see."""
    edited = request
    if run.config.call_model_input_filter:
        _, items = await _filtered(run, request.instructions, request.history)
        edited = replace(request, history=History.of(items))
    edited = await capabilities.on_side_request(run, edited)
    # Its instructions and tools are for its own task, so only what it shows is taken.
    settings = replace(edited.settings, tool_choice=request.settings.tool_choice)
    return replace(request, history=edited.history, settings=settings, sender=None)


async def _filtered(
    run: Run, instructions: str | None, history: History
) -> tuple[str | None, list[Item]]:
    assert run.config.call_model_input_filter
    data = ModelInputData(as_input_items(history), instructions)
    given = CallModelData(data, run.agent, run.context.context)
    edited = await resolved(run.config.call_model_input_filter(given))
    if not isinstance(edited, ModelInputData):
        raise UserError("call_model_input_filter must return a ModelInputData.")
    return edited.instructions, from_input(edited.input)


def _as_record(request: ModelRequest, unedited: History) -> RequestMade:
    offered = [
        (tool.name, tool.description, tool.params_json_schema)
        if isinstance(tool, FunctionTool)
        else (tool.name, "", tool.public_definition())
        for tool in request.tools
    ]
    offered += [(h.tool_name, h.tool_description, h.input_json_schema) for h in request.handoffs]
    tools = tuple({"name": n, "description": d, "parameters": p} for n, d, p in offered)
    shown = None if request.history is unedited else tuple(request.history)
    return RequestMade(request.instructions, tools, shown)


def _cache_key(run: Run) -> str:
    """The same throughout a conversation. The model hashes it, as an id may name a customer."""
    server = run.state.run.input.server
    session_id = run.session and run.session.id
    shared = (server and server.conversation_id) or session_id or run.config.group_id
    return str(shared or run.state.run.input.run_id)


def _previous_response_id(run: Run) -> str | None:
    progress = run.state.run
    server = progress.input.server
    if not server or server.conversation_id:
        return None
    ids = (reply.response_id for reply in reversed(progress.replies))
    return next(filter(None, ids), server.previous_response_id)


def _describe_agent(offer: Offer) -> None:
    span = get_current_span()
    if span and span.recording and isinstance(data := span.span_data, AgentSpanData):
        data.tools = [tool.name for tool in offer.tools]
        data.handoffs = [route.agent_name for route in offer.handoffs.values()]
        data.output_type = offer.output.name() if offer.output else "str"
