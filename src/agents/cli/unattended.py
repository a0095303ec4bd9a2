"""A turn with nobody to prompt: its outcome, its exit code, and what to type next."""

from __future__ import annotations

import asyncio
import shlex
from contextlib import suppress
from typing import Any

import typer

from agents._core.tool_output import to_plain
from agents._core.util import Json
from agents.cli import terminal
from agents.cli.answers import hint_for
from agents.cli.calls import (
    calls_in_doubt,
    may_retry,
    show_approval,
    show_deferred,
    show_doubt,
    waits_json,
)
from agents.cli.exit_codes import INTERRUPTED, PAUSED
from agents.cli.failures import error_json, may_be_the_messages_fault, report
from agents.cli.live import LiveView
from agents.cli.storage import store_words
from agents.cli.terminal import brief
from agents.cli.workspace import Workspace
from agents.conversation import Conversation
from agents.exceptions import (
    MessageQueuedError,
    RunCancelledError,
    StoreError,
    UnresolvedCall,
    WrongOwnerError,
)
from agents.result import RunResultStreaming
from agents.stores import ConversationInfo


async def show_run(
    workspace: Workspace,
    chat: Conversation[Any],
    result: RunResultStreaming,
    as_json: bool,
    is_quiet: bool,
) -> None:
    """Show the turn as it happens. Raises the exit, unless it has an answer."""
    view = LiveView(prints_answer=not as_json, prints_steps=not is_quiet)
    try:
        has_answer = await view.follow(chat, result)
    except MessageQueuedError as queued:
        if as_json:
            outcome = {"status": "queued", "message_id": queued.message_id}
            terminal.result_json({"conversation_id": chat.id, **outcome})
        terminal.note((queued.public_message, "yellow"))
        command = workspace.command("run", chat.id, "--resume")
        workspace.advise("A server on this store does that, and so does:", command)
        raise typer.Exit(PAUSED) from None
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
        if not isinstance(error, StoreError | WrongOwnerError):
            await _advise_resuming(workspace, chat)
        if may_be_the_messages_fault(error):
            command = workspace.command("run", chat.id, "--drop-unanswered", "MESSAGE")
            workspace.advise("If your message is the cause, send another in its place:", command)
        raise exit from None
    info = await chat.info()
    if as_json:
        terminal.result_json(_outcome(chat.id, result, info, await waits_json(chat)))
    if not (has_answer and is_quiet):
        await _show_waits(workspace, chat, info)
    if not has_answer and info and info.status == "cancelled":
        await _advise_resuming(workspace, chat)
    elif not has_answer:
        raise typer.Exit(PAUSED)
    if not is_quiet:
        kept = f"Conversation {chat.id}: " if workspace.keeps_anything else ""
        terminal.note((f"{kept}{result.usage}", "dim"))


async def _show_waits(
    workspace: Workspace, chat: Conversation[Any], info: ConversationInfo | None
) -> None:
    for call in await chat.pending():
        show_approval(call)
        verdicts = (workspace.decision(verdict, call) for verdict in ("approve", "reject"))
        workspace.advise("Run one of these, at any time:", *verdicts)
    for deferred in await chat.deferred():
        show_deferred(deferred)
        verb, word = ("answer", "ANSWER") if deferred.question else ("complete", "RESULT")
        hint = hint_for(deferred.answer_schema or {})
        advice = f"To give its {word.lower()}{hint and f' ({hint})'}, at any time:"
        workspace.advise(advice, workspace.decision(verb, deferred, word))
    if awaits_resume(info):
        command = workspace.command("run", chat.id, "--resume")
        workspace.advise("An approved call, or a stored message, has yet to run:", command)
    if info and info.status == "with_human":
        terminal.note((with_whom(info), "yellow"))
        words = ["agents", "conversations", "messages", *store_words(workspace.location)]
        workspace.advise("To see what they write:", shlex.join([*words, "--", chat.id]))


def awaits_resume(info: ConversationInfo | None) -> bool:
    """A new message is answered before a call that was approved, in case it withdraws it."""
    return bool(info and info.status == "running" and not info.has_writer)


def with_whom(info: ConversationInfo) -> str:
    if info.taken_by:
        return f"This is with {brief(info.taken_by)}, a member of staff."
    return f"This is waiting for a person, in the queue {brief(info.queue or '')}."


async def _advise_resuming(workspace: Workspace, chat: Conversation[Any]) -> None:
    with suppress(StoreError):
        info = await chat.info()
        if info is None or info.status in ("idle", "with_human"):
            return
        if info.has_writer and info.status != "cancelled":
            return
        # Whoever cancelled it may hold the claim for a moment more.
        if calls := await (chat.unresolved() if info.has_writer else calls_in_doubt(chat)):
            _advise_resolving(workspace, info, calls)
        else:
            workspace.advise(
                "To carry on from here:", workspace.command("run", chat.id, "--resume")
            )


def _advise_resolving(
    workspace: Workspace, info: ConversationInfo, calls: list[UnresolvedCall]
) -> None:
    for call in calls:
        show_doubt(call)
    which = "CALL=" if len(calls) > 1 else ""
    again = ["retry"] if may_retry(info) else []
    workspace.advise(
        f"Find out. Then {'run it again, ' * len(again)}skip it, or give the result that it had:",
        *(
            workspace.command("run", info.id, "--resume", "--resolve", which + answer)
            for answer in (*again, "skip", "result:TEXT")
        ),
    )


def _outcome(
    id: str, result: RunResultStreaming, info: ConversationInfo | None, waits: Json
) -> Json:
    usage, status = result.usage, "idle"
    if info and info.status in ("with_human", "cancelled"):
        status = info.status
    elif result.interruptions or any(waits.values()) or awaits_resume(info):
        status = "paused"
    return {
        "conversation_id": id,
        "status": status,
        "agent": result.last_agent.name,
        "output": to_plain(result.final_output),
        "handoffs": [{"source": each.source, "target": each.target} for each in result.handoffs],
        "calls": [to_plain(call, redact=True) for call in result.calls],
        **waits,
        "usage": {
            "requests": usage.requests,
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "cost_usd": None if usage.unpriced_models else usage.cost_usd,
        },
    }
