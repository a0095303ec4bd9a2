"""A turn with nobody to prompt: its outcome, its exit code, and what to type next."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import Any

import typer

from agents._core.tool_output import to_plain
from agents._core.util import Json
from agents.cli import terminal
from agents.cli.calls import approval_json, calls_in_doubt, show_approval, show_doubt
from agents.cli.exit_codes import INTERRUPTED, PAUSED
from agents.cli.failures import error_json, may_be_the_messages_fault, report
from agents.cli.live import LiveView
from agents.cli.workspace import Workspace
from agents.conversation import Conversation
from agents.exceptions import RunCancelledError, StoreError, UnresolvedCall
from agents.result import RunResultStreaming
from agents.stores import PendingApproval


async def show_run(
    workspace: Workspace,
    chat: Conversation[Any],
    result: RunResultStreaming,
    as_json: bool,
    is_quiet: bool,
) -> None:
    """Show the turn as it happens. Raises the exit, unless it has an answer."""
    try:
        await LiveView(prints_answer=not as_json, prints_steps=not is_quiet).follow(chat, result)
    except asyncio.CancelledError:
        terminal.note(("\nStopped.", "yellow"))
        await _advise_resuming(workspace, chat)
        raise typer.Exit(INTERRUPTED) from None
    except BrokenPipeError:
        raise
    except Exception as error:
        exit = report(error)
        if as_json:
            status = "cancelled" if isinstance(error, RunCancelledError) else "failed"
            failure = {"status": status, "error": error_json(error)}
            terminal.result_json({"conversation_id": chat.id, **failure})
        if not isinstance(error, StoreError):
            await _advise_resuming(workspace, chat)
        if may_be_the_messages_fault(error):
            command = workspace.command("run", chat.id, "--drop-unanswered", "MESSAGE")
            workspace.advise("If your message is the cause, send another in its place:", command)
        raise exit from None
    waiting = await chat.pending()
    if as_json:
        terminal.result_json(_outcome(chat.id, result, waiting))
    for call in waiting:
        show_approval(call)
        verdicts = (workspace.decision(verdict, call) for verdict in ("approve", "reject"))
        workspace.advise("Run one of these, at any time:", *verdicts)
    if result.interruptions:
        raise typer.Exit(PAUSED)
    if not is_quiet:
        kept = f"Conversation {chat.id}: " if workspace.keeps_anything else ""
        terminal.note((f"{kept}{result.usage}", "dim"))


async def _advise_resuming(workspace: Workspace, chat: Conversation[Any]) -> None:
    with suppress(StoreError):
        info = await chat.info()
        if info is None or info.status == "idle" or info.has_writer:
            return
        if calls := await calls_in_doubt(chat):
            _advise_resolving(workspace, chat.id, calls)
        else:
            workspace.advise(
                "To carry on from here:", workspace.command("run", chat.id, "--resume")
            )


def _advise_resolving(workspace: Workspace, id: str, calls: list[UnresolvedCall]) -> None:
    for call in calls:
        show_doubt(call)
    which = "CALL=" if len(calls) > 1 else ""
    workspace.advise(
        "Find out. Then run it again, skip it, or give the result that it had:",
        *(
            workspace.command("run", id, "--resume", "--resolve", which + answer)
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
