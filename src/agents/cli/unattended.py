"""A turn with nobody to prompt: its outcome, its exit code, and what to type next."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import Any

import typer

from agents._core.tool_output import to_plain
from agents._core.util import Json
from agents.cli import terminal
from agents.cli.calls import approval_json, show_approval, show_doubt
from agents.cli.desk import Desk
from agents.cli.exit_codes import INTERRUPTED, PAUSED
from agents.cli.failures import may_be_the_messages_fault, report, sentence
from agents.cli.live import LiveView
from agents.conversation import Conversation
from agents.exceptions import StoreError, UnresolvedCall
from agents.result import RunResultStreaming
from agents.stores import PendingApproval


async def see_through(
    desk: Desk, chat: Conversation[Any], result: RunResultStreaming, as_json: bool, is_quiet: bool
) -> None:
    """Show the turn as it happens. Raises the exit, unless it has an answer."""
    try:
        await LiveView(prints_answer=not as_json, prints_steps=not is_quiet).follow(result)
    except asyncio.CancelledError:
        terminal.note(("\nStopped.", "yellow"))
        await _advise_resuming(desk, chat)
        raise typer.Exit(INTERRUPTED) from None
    except BrokenPipeError:
        raise
    except Exception as error:
        exit = report(error)
        if as_json:
            failure = {"type": type(error).__name__, "message": sentence(error)}
            terminal.result_json({"conversation_id": chat.id, "status": "failed", "error": failure})
        if not isinstance(error, StoreError):
            await _advise_resuming(desk, chat)
        if may_be_the_messages_fault(error):
            command = desk.command("run", chat.id, "--drop-unanswered", "MESSAGE")
            desk.advise("If your message is the cause, send another in its place:", command)
        raise exit from None
    waiting = await chat.pending()
    if as_json:
        terminal.result_json(_outcome(chat.id, result, waiting))
    for call in waiting:
        show_approval(call)
        verdicts = (desk.decision(verdict, call) for verdict in ("approve", "reject"))
        desk.advise("Run one of these, at any time:", *verdicts)
    if result.interruptions:
        raise typer.Exit(PAUSED)
    if not is_quiet:
        kept = f"Conversation {chat.id}: " if desk.keeps_anything else ""
        terminal.note((f"{kept}{result.usage}", "dim"))


async def _advise_resuming(desk: Desk, chat: Conversation[Any]) -> None:
    with suppress(StoreError):
        if await chat.status() == "idle":
            return
        if calls := await chat.unresolved():
            _advise_resolving(desk, chat.id, calls)
        else:
            desk.advise("To carry on from here:", desk.command("run", chat.id, "--resume"))


def _advise_resolving(desk: Desk, id: str, calls: list[UnresolvedCall]) -> None:
    for call in calls:
        show_doubt(call)
    which = "CALL=" if len(calls) > 1 else ""
    desk.advise(
        "Find out. Then run it again, skip it, or give the result that it had:",
        *(
            desk.command("run", id, "--resume", "--resolve", which + answer)
            for answer in ("retry", "skip", "result:TEXT")
        ),
    )


def _outcome(id: str, result: RunResultStreaming, waiting: list[PendingApproval]) -> Json:
    usage = result.usage
    return {
        "conversation_id": id,
        "status": "paused" if result.interruptions else "idle",
        "agent": result.last_agent.name,
        "output": to_plain(result.final_output),
        "handoffs": [{"source": each.source, "target": each.target} for each in result.handoffs],
        "calls": [to_plain(call, redact=True) for call in result.calls],
        "approvals": [approval_json(call) for call in waiting],
        "usage": {
            "requests": usage.requests,
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "cost_usd": None if usage.unpriced_models else usage.cost_usd,
        },
    }
