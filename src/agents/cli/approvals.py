"""`agents approvals`: decide from any process, with or without the team's code."""

from __future__ import annotations

import asyncio
from typing import Annotated, Any

import typer

from agents.cli import options
from agents.cli.calls import list_calls
from agents.cli.deciding import By, CallId, Resume, settle, user_name
from agents.cli.storage import open_store
from agents.cli.target import json_object, load_if_named
from agents.conversation import Conversation
from agents.run_config import DEFAULT_MAX_TURNS

Always = Annotated[
    bool, options.flag("--always", help="The same for its later calls in this conversation.")
]


def list_approvals(
    owner: options.OfOwner = None,
    tenant: options.OfTenant = None,
    agent: options.OfAgent = None,
    as_json: options.AsJson = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
) -> None:
    """List the calls that wait, the oldest first, with all their arguments."""

    async def show() -> None:
        async with open_store(store, must_exist=True) as opened:
            waiting = await opened.approvals(owner=owner, tenant=tenant, agent=agent)
        list_calls(waiting, as_json, "To decide: agents approvals approve ID CALL, or reject.")

    asyncio.run(show())


def approve(
    id: options.ConversationId,
    call: CallId,
    arguments: Annotated[
        str | None, typer.Option(metavar="JSON", help="Run it with these, not the model's.")
    ] = None,
    by: By = None,
    always: Always = False,
    resume: Resume = None,
    as_json: options.AsJson = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
    model: options.Model = None,
    context: options.Context = None,
    config: options.Config = None,
    max_turns: options.MaxTurns = DEFAULT_MAX_TURNS,
) -> None:
    """Let a call run: in the run under way, or when its conversation is next resumed.

    With --resume, --arguments is checked against the tool before anything is
    recorded.
    """
    edited = None if arguments is None else json_object(arguments, "--arguments")

    async def decide(chat: Conversation[Any]) -> str:
        await chat.approve(call, by=by or user_name(), arguments=edited, always=always)
        return f"Approved {call}."

    setup = load_if_named(resume, "--resume", model, context, config, max_turns)
    asyncio.run(settle(decide, id, store, setup, as_json))


def reject(
    id: options.ConversationId,
    call: CallId,
    message: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What the model is told.")
    ] = None,
    by: By = None,
    always: Always = False,
    resume: Resume = None,
    as_json: options.AsJson = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
    model: options.Model = None,
    context: options.Context = None,
    config: options.Config = None,
    max_turns: options.MaxTurns = DEFAULT_MAX_TURNS,
) -> None:
    """Refuse a call."""

    async def decide(chat: Conversation[Any]) -> str:
        await chat.reject(call, by=by or user_name(), message=message, always=always)
        return f"Rejected {call}."

    setup = load_if_named(resume, "--resume", model, context, config, max_turns)
    asyncio.run(settle(decide, id, store, setup, as_json))
