"""Carries out a command on a `Conversation`, in such a way that Temporal may try it again."""

from __future__ import annotations

from contextlib import aclosing
from datetime import UTC, datetime
from typing import Any, assert_never

from agents._core.resolution import Resolver
from agents._core.tool_output import to_plain
from agents._core.util import Json
from agents.conversation import Conversation, RunInfo
from agents.conversation.host import hosted
from agents.exceptions import ApprovalNotPendingError, RunCancelledError, UserError
from agents.result import RunResultBase
from agents.temporal.protocol import APPROVALS, RESULT, Command, TemporalResult, resolve_from


async def carry_out(
    chat: Conversation[Any], command: Command, attempt: int, resolver: Resolver | None
) -> Any:
    """The method's result, as plain data."""
    keywords = dict(command["keywords"])
    match method := command["method"]:
        case "send" | "resume":
            return await _run(chat, command, attempt, resolver)
        case "expire":
            will_retry = attempt < command["attempts"] or keywords.get("will_snooze", False)
            is_retry = attempt > 1 or keywords.get("has_snoozed", False)
            if await next_expiry(chat) == 0 or (is_retry and await chat.status() == "running"):
                await hosted(chat, asked_at=0, will_retry=will_retry).resume(resolve=resolver)
        case "approve" | "reject":
            await _decide(chat, method == "approve", keywords, attempt > 1)
        case "cancel":
            return await _cancel(chat, **keywords)
        case "pending":
            return APPROVALS.dump_python(await chat.pending(), mode="json")
        case "unresolved":
            return to_plain(await chat.unresolved())
        case "status":
            return await chat.status()
        case "length":
            return info.record_count if (info := await chat.info()) else 0
        case "open_run":
            run = await chat.run()
            is_over = not run or run.status in ("completed", "blocked") or _was_cancelled(run)
            return run.id if run and not is_over else None
        case _:
            assert_never(method)
    return None


async def next_expiry(chat: Conversation[Any]) -> float | None:
    """Seconds until an approval expires: 0 if one has, and the model has yet to be told."""
    if await chat.status() not in ("running", "paused") or not (run := await chat.run()):
        return None
    now = datetime.now(UTC)
    waits = [(call.expires_at - now).total_seconds() for call in run.approvals if call.expires_at]
    return max(0, min(waits)) if waits else None


async def _run(
    chat: Conversation[Any], command: Command, attempt: int, resolver: Resolver | None
) -> Any:
    keywords, is_retry = dict(command["keywords"]), attempt > 1
    # An earlier attempt may have used the answer and then crashed. Whatever is in doubt now is
    # a new question, even if it is about the same call.
    answer = keywords.pop("resolve", None)
    keywords["resolve"] = resolver if answer is None or is_retry else resolve_from(answer)
    asked_at = keywords.pop("asked_at", 0 if is_retry else None)
    hosted(chat, asked_at=asked_at, will_retry=attempt < command["attempts"])
    id_only = keywords.pop("id_only", False)
    result: RunResultBase
    if command["method"] == "send":  # It has a message_id, so a second attempt resumes the first.
        result = await chat.send(**keywords)
    elif keywords.pop("calls_only", False):
        result = streamed = chat.resume_streamed(**keywords)
        streamed.cancel("after_turn")
        async for _ in streamed.stream_events():
            pass
    else:
        result = await chat.resume(**keywords)
    if not id_only:
        return await _plain_result(chat, result)
    if (run := await chat.run(keywords.get("message_id"))) is None:
        raise UserError(f"Conversation {chat.id!r} was deleted as its run ended.")
    return run.id


async def _plain_result(chat: Conversation[Any], result: RunResultBase) -> Any:
    asked = {item.call_id for item in result.interruptions}
    waiting = [call for call in await chat.pending() if call.call_id in asked] if asked else []
    output = to_plain(result.final_output, redact=True)
    summary = TemporalResult(output, result.last_agent.name, waiting, result.usage)
    return RESULT.dump_python(summary, mode="json")


async def _decide(chat: Conversation[Any], approved: bool, keywords: Json, is_retry: bool) -> None:
    try:
        await (chat.approve if approved else chat.reject)(**keywords)
    except ApprovalNotPendingError:
        if not is_retry:
            raise
        # An earlier attempt may have recorded this very decision, and died before saying so.
        wanted = {"approved": approved, **keywords}.items()
        async with aclosing(chat.events(follow=False)) as events:
            async for event in events:
                if (
                    event.type == "decision"
                    and wanted <= {"by": event.author, **event.data}.items()
                ):
                    return
        raise


async def _cancel(chat: Conversation[Any], grace: float, run_id: str | None = None) -> bool:
    """With `run_id`, an attempt that comes late, or a second time, spares the runs after that."""
    async with aclosing(chat.runs()) as runs:
        is_latest = True
        async for run in runs:
            if run_id in (None, run.id):
                return _was_cancelled(run) or (is_latest and await chat.cancel(grace=grace))
            is_latest = False
    return False


def _was_cancelled(run: RunInfo) -> bool:
    return run.error_code == RunCancelledError.code
