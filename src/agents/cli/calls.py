"""Tool calls as the command shows them."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any

from agents._core.util import Json
from agents.cli import terminal
from agents.cli.terminal import brief
from agents.conversation import Conversation
from agents.exceptions import UnresolvedCall
from agents.messages import arguments_value
from agents.stores import PendingApproval


def fields_of(arguments: str) -> list[tuple[str, str]]:
    """Each argument's name, and its value as JSON, which shows where it ends."""
    value = arguments_value(arguments)
    pairs = value.items() if isinstance(value, dict) else [("arguments", value)]
    return [
        (name if name.isidentifier() else repr(name), json.dumps(each, ensure_ascii=False))
        for name, each in pairs
    ]


def inline(arguments: str) -> str:
    return " ".join(f"{name}={value}" for name, value in fields_of(arguments))


def show_doubt(call: UnresolvedCall) -> None:
    _show_whole(f"{call.name} was cut off, and may or may not have taken effect", call.arguments)
    terminal.note((f"It is call {call.call_id}, idempotency key {call.idempotency_key}.", "dim"))


def show_approval(call: PendingApproval) -> None:
    _show_whole(f"{call.agent} needs approval for {call.tool_name}", call.arguments)


async def calls_in_doubt(chat: Conversation[Any]) -> list[UnresolvedCall]:
    """Unlike `chat.unresolved()`, this does not wait for a writer."""
    info = await chat.info()
    return run.open_calls if info and info.in_doubt and (run := await chat.run()) else []


async def warn_of_withdrawing(chat: Conversation[Any]) -> None:
    for waiting in await chat.pending():
        terminal.note((f"This withdraws the call to {waiting.tool_name}.", "yellow"))
    for name in run.approved if (run := await chat.run()) else ():
        said = f"This withdraws the call to {name}. It was approved, but has not run."
        terminal.note((said, "yellow"))


def approval_json(call: PendingApproval) -> Json:
    return asdict(call) | {"arguments": arguments_value(call.arguments)}


def _show_whole(heading: str, arguments: str) -> None:
    """A call that someone must judge, so none of it is left out."""
    terminal.note((brief(heading, 1000), "bold yellow"))
    for name, value in fields_of(arguments):
        terminal.note((f"  {name}: ", "dim"), value)
