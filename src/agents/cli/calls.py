"""Tool calls as the command shows them."""

from __future__ import annotations

import json
import shlex
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from agents._core.util import Json
from agents.cli import terminal
from agents.cli.answers import hint_for
from agents.cli.terminal import brief
from agents.conversation import Conversation
from agents.exceptions import RunCancelledError, UnresolvedCall
from agents.messages import arguments_value
from agents.stores import ConversationInfo, DeferredCall, PendingApproval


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


def may_retry(info: ConversationInfo | None) -> bool:
    """A run that someone cancelled stays so, and would withdraw a retry."""
    return not (info and info.error_code == RunCancelledError.code)


def show_deferred(call: DeferredCall) -> None:
    if call.question:
        terminal.note((f"{brief(call.agent)} asks: ", "bold yellow"), call.question)
    else:
        waits = f"{call.tool_name} waits for its result. It is call {call.call_id}."
        terminal.note((brief(waits, 1000), "yellow"))


def list_calls(calls: Sequence[PendingApproval | DeferredCall], as_json: bool, advice: str) -> None:
    if as_json:
        terminal.result_json([call_json(call) for call in calls])
        return
    for call in calls:
        when = f"  asked {terminal.local_time(call.requested_at)}"
        when += f", expires {terminal.local_time(call.expires_at)}" if call.expires_at else ""
        lines: list[list[terminal.Part]] = [
            [(shlex.join([call.conversation_id, call.call_id]), "bold"), (when, "dim")],
            [f"  {call.agent} calls ", (call.tool_name, "cyan")],
        ]
        for name, value in fields_of(call.arguments):
            lines.append([(f"    {name}: ", "dim"), value])
        if isinstance(call, DeferredCall) and call.question:
            hint = hint_for(call.answer_schema or {})
            lines.append([f"  and asks: {call.question}", (hint and f" ({hint})", "dim")])
        for line in lines:
            terminal.out.print(terminal.styled(*line))
    terminal.note((advice if calls else "No call is waiting.", "dim"))


def call_json(call: PendingApproval | DeferredCall) -> Json:
    return asdict(call) | {"arguments": arguments_value(call.arguments)}


async def waits_json(chat: Conversation[Any]) -> Json:
    return {
        "approvals": [call_json(call) for call in await chat.pending()],
        "deferred": [call_json(call) for call in await chat.deferred()],
    }


def _show_whole(heading: str, arguments: str) -> None:
    """A call that someone must judge, so none of it is left out."""
    terminal.note((brief(heading, 1000), "bold yellow"))
    for name, value in fields_of(arguments):
        terminal.note((f"  {name}: ", "dim"), value)
