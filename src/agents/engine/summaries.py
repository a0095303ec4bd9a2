"""Keeps the model's view within a size, and has summaries written."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from functools import partial

from agents.engine.budgets import check_before_model_call
from agents.engine.model_call import call_model, model_for
from agents.engine.records import HistoryShortened, ModelUsed
from agents.engine.run import Run
from agents.exceptions import ModelBehaviorError
from agents.history import History
from agents.messages import Item, Message, ToolCall, ToolResult, assistant_text, text_of
from agents.models.interface import Model, ModelRequest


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
    reply = await call_model(run, model_for(run, model or run.config.model or own), request)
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
