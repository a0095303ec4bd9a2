"""`agents deferred`: the calls that wait for a result, or for the user's answer."""

from __future__ import annotations

import asyncio
from typing import Annotated, Any

import typer

from agents.cli import options
from agents.cli.answers import value_of
from agents.cli.calls import list_calls
from agents.cli.deciding import By, CallId, Resume, settle, user_name
from agents.cli.storage import open_store
from agents.cli.target import load_if_named
from agents.conversation import Conversation
from agents.run_config import DEFAULT_MAX_TURNS


def list_deferred(
    owner: options.OfOwner = None,
    tenant: options.OfTenant = None,
    agent: options.OfAgent = None,
    as_json: options.AsJson = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
) -> None:
    """List the calls that wait for a result or an answer, the oldest first."""

    async def show() -> None:
        async with open_store(store, must_exist=True) as opened:
            waiting = await opened.deferred(owner=owner, tenant=tenant, agent=agent)
        list_calls(
            waiting, as_json, "To go on: agents deferred complete ID CALL RESULT, or answer."
        )

    asyncio.run(show())


def complete(
    id: options.ConversationId,
    call: CallId,
    result: Annotated[str, typer.Argument(metavar="RESULT", help="What the model is told.")],
    by: By = None,
    resume: Resume = None,
    as_json: options.AsJson = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
    model: options.Model = None,
    context: options.Context = None,
    config: options.Config = None,
    max_turns: options.MaxTurns = DEFAULT_MAX_TURNS,
) -> None:
    """Give the result of a call that is deferred, awaits approval or is in doubt."""

    async def give(chat: Conversation[Any]) -> str:
        await chat.complete(call, await _typed(chat, call, result), by=by or user_name())
        return f"Gave {call} its result."

    setup = load_if_named(resume, "--resume", model, context, config, max_turns)
    asyncio.run(settle(give, id, store, setup, as_json))


def answer(
    id: options.ConversationId,
    call: CallId,
    text: Annotated[
        str, typer.Argument(metavar="ANSWER", help="Text, a choice, yes or no, a number, or JSON.")
    ],
    by: By = None,
    resume: Resume = None,
    as_json: options.AsJson = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
    model: options.Model = None,
    context: options.Context = None,
    config: options.Config = None,
    max_turns: options.MaxTurns = DEFAULT_MAX_TURNS,
) -> None:
    """Answer a tool's question to the user."""

    async def give(chat: Conversation[Any]) -> str:
        await chat.answer(call, await _typed(chat, call, text), by=by or user_name())
        return f"Answered {call}."

    setup = load_if_named(resume, "--resume", model, context, config, max_turns)
    asyncio.run(settle(give, id, store, setup, as_json))


async def _typed(chat: Conversation[Any], call_id: str, text: str) -> Any:
    schemas = {call.call_id: call.answer_schema for call in await chat.deferred()}
    return value_of(text, schemas.get(call_id) or {})
