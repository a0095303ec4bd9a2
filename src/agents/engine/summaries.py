"""Keeps the model's view within a size, and has summaries written."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import takewhile
from operator import eq

from agents.engine.budgets import check_before_model_call
from agents.engine.model_call import call_model, cost_of, model_for
from agents.engine.records import HistoryShortened
from agents.engine.request import as_side_request
from agents.engine.run import Run
from agents.engine.settings import provider_inside, side_model, writes_text
from agents.exceptions import ModelBehaviorError
from agents.history import History
from agents.messages import (
    Item,
    Message,
    ToolCall,
    ToolResult,
    assistant_text,
    is_from_user,
    text_of,
)
from agents.model_settings import ModelSettings
from agents.models.interface import Model, ModelRequest


async def shorten_history(
    run: Run, input_passed: asyncio.Event | None, *, keeps_message: bool = False
) -> None:
    policy, state = run.config.history_policy, run.state
    if not policy or state.run.input.server:
        return
    if not writes_text(run.config.model or run.agent.model):
        return  # It has no context to overflow. The agent that it hands to will see to it.
    history = state.view.history()
    if (shorter := await policy.shorten(history, partial(summarise, run))) is None:
        return
    items, latest = list(shorter), state.view.items[-1:]
    if keeps_message and items and all(map(is_from_user, [items[-1], *latest])):
        items[-1:] = latest  # Its code needs the whole message, and its members cut their own.
    if input_passed:
        await input_passed.wait()  # Or blocked input could come back as part of the new view.
    same = map(eq, reversed(items), reversed(state.view.items))
    keeps = sum(takewhile(bool, same))
    await run.record(HistoryShortened(tuple(items[: len(items) - keeps]), keeps))


async def summarise(
    run: Run, instructions: str, items: Iterable[Item], model: str | Model | None
) -> str:
    """A model's text about some items. It is no turn, but its tokens count."""
    model, settings = (model, ModelSettings()) if model else side_model(run)
    request = ModelRequest(
        history=History.of(items),
        instructions=instructions,
        settings=settings,
        model_provider=provider_inside(run, model),
    )
    request = await as_side_request(run, request)
    transcript = "\n".join(filter(None, map(_line, request.history)))
    request = replace(request, history=History.of([Message("user", transcript)]))
    check_before_model_call(run)
    reply = await call_model(run, model_for(run, model), request)
    await run.record(cost_of(run, reply))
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
