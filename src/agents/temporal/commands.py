"""Carries out a command on a `Conversation`, in such a way that Temporal may try it again."""

from __future__ import annotations

import json
from contextlib import aclosing
from datetime import UTC, datetime
from typing import Any, assert_never

from agents._core.resolution import Resolver
from agents._core.tool_output import to_plain
from agents._core.util import Json
from agents.conversation import Conversation, RunInfo
from agents.conversation.host import hosted, make_way
from agents.exceptions import ApprovalNotPendingError, NotWaitingError, RunCancelledError, UserError
from agents.result import RunResultBase
from agents.temporal.protocol import (
    APPROVALS,
    DEFERRED,
    RESULT,
    Command,
    Read,
    TemporalResult,
    resolve_from,
)

INBOX_SECONDS = 5.0
"""For the sender of a stored message to ask for its run, before the timer does."""


async def carry_out(
    chat: Conversation[Any], command: Command, attempt: int, resolver: Resolver | None
) -> Any:
    """The method's result, as plain data."""
    keywords = dict(command["keywords"])
    match method := command["method"]:
        case "send" | "resume":
            return await _run(chat, command, attempt, resolver)
        case "expire":
            await _expire(chat, command, attempt, resolver)
        case "set_timer":
            pass  # Every queued command does that.
        case "make_way":
            await make_way(chat, **keywords)
        case "approve" | "reject":
            await _decide(chat, method == "approve", keywords, attempt > 1)
        case "complete" | "answer":
            await _give(chat, method == "answer", keywords, attempt > 1)
        case "take":
            await chat.take(**keywords)
        case "post":
            await hosted(chat, asked_at=keywords.pop("asked_at")).post(**keywords)
        case "hand_back" | "transfer":
            await _move(chat, method == "hand_back", keywords, attempt > 1)
        case "cancel":
            return await _cancel(chat, **keywords)
        case "withdraw":
            run = await chat.run()
            return bool(run and run.has_waits and _is_over(run) and await chat.cancel(**keywords))
        case _:
            return await _read(chat, method)
    return None


async def _read(chat: Conversation[Any], method: Read) -> Any:
    match method:
        case "deferred":
            return DEFERRED.dump_python(await chat.deferred(), mode="json")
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
            return run.id if run and not _is_over(run) else None
        case _:
            assert_never(method)


async def seconds_to_timer(chat: Conversation[Any], *, only_future: bool = False) -> float | None:
    """Until the next deadline, or the turn of work left over. 0 if a deadline has passed."""
    seconds = await _seconds_to_deadline(chat)
    if only_future:
        return seconds or None
    if await chat._has_work_left():
        return INBOX_SECONDS if seconds is None else min(seconds, INBOX_SECONDS)
    return seconds


async def _seconds_to_deadline(chat: Conversation[Any]) -> float | None:
    deadline = await chat._next_deadline()
    return max(0, (deadline - datetime.now(UTC)).total_seconds()) if deadline else None


async def _expire(
    chat: Conversation[Any], command: Command, attempt: int, resolver: Resolver | None
) -> None:
    keywords = command["keywords"]
    will_retry = attempt < command["attempts"] or keywords.get("will_snooze", False)
    # An earlier attempt may have recorded that the time ran out, and not yet told the model.
    is_retry = attempt > 1 or keywords.get("has_snoozed", False)
    if (
        await _seconds_to_deadline(chat) == 0
        or await chat._has_work_left()
        or (is_retry and await chat.status() not in ("failed", "cancelled"))
    ):
        await hosted(chat, asked_at=0, will_retry=will_retry).resume(resolve=resolver)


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
    if keywords.get("if_busy") == "reject":  # It has been taken, and so waits for any old claim.
        del keywords["if_busy"]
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
    summary = TemporalResult(output, result.last_agent.name, waiting, result.usage, result.deferred)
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


async def _give(chat: Conversation[Any], is_answer: bool, keywords: Json, is_retry: bool) -> None:
    call_id, value, by = keywords["call_id"], keywords["value"], keywords["by"]
    try:
        await (chat.answer if is_answer else chat.complete)(call_id, value, by=by)
    except NotWaitingError:
        given = await _recorded(chat, "result_given") if is_retry else []
        if not any(
            (each["call_id"], each.get("by")) == (call_id, by)
            and each["value"] is not None
            and json.loads(each["value"]) == value
            for each in given
        ):
            raise


async def _move(chat: Conversation[Any], hands_back: bool, keywords: Json, is_retry: bool) -> None:
    """Each is up to two steps, and an earlier attempt may have died between them."""
    since, to, by = keywords["asked_at"], keywords["to"], keywords["by"]
    if hands_back:
        earlier = await _recorded(chat, "handed_back", since) if is_retry else []
        if not any(each.get("note", "") == keywords["note"] for each in earlier):
            return await chat.hand_back(note=keywords["note"], to=to, by=by)
        by = by or "staff"
    # To repeat a transfer to an agent does nothing, but a human would lose their place.
    if to is not None and not (is_retry and await _recorded(chat, "human_asked", since)):
        await chat.transfer(to, by=by)
    return None


async def _recorded(chat: Conversation[Any], kind: str, since: int = 0) -> list[Json]:
    found = []
    for record in (await chat.export())["records"][since:]:
        while record["kind"] == "nested":
            record = record["record"]
        found += [record] if record["kind"] == kind else []
    return found


async def _cancel(chat: Conversation[Any], grace: float, run_id: str | None = None) -> bool:
    """With `run_id`, an attempt that comes late, or a second time, spares the runs after that."""
    async with aclosing(chat.runs()) as runs:
        is_latest = True
        async for run in runs:
            if run_id in (None, run.id):
                if _was_cancelled(run) and run_id:
                    return True
                return is_latest and await chat.cancel(grace=grace, run_id=run_id)
            is_latest = False
    return False


def _is_over(run: RunInfo) -> bool:
    return run.status in ("completed", "blocked", "with_human") or _was_cancelled(run)


def _was_cancelled(run: RunInfo) -> bool:
    return run.error_code == RunCancelledError.code
