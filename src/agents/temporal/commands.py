"""Carries out a command on a `Conversation`, in such a way that Temporal may try it again."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, assert_never

from agents._resolution import Resolver
from agents._util import Json
from agents.conversation import Conversation
from agents.exceptions import ApprovalNotPendingError
from agents.result import RunResult
from agents.temporal.protocol import APPROVALS, RESULT, Command, TemporalResult, resolve_from
from agents.tool_output import to_plain


async def carry_out(
    chat: Conversation[Any], command: Command, is_retry: bool, resolver: Resolver | None
) -> Any:
    """The method's result, as plain data."""
    keywords = dict(command["keywords"])
    # An earlier attempt may have used the answer and then crashed. Whatever is in doubt now is
    # a new question, even if it is about the same call.
    answer = keywords.pop("resolve", None)
    resolve = resolver if answer is None or is_retry else resolve_from(answer)
    match method := command["method"]:
        case "send":  # It always has a message_id, so a second attempt resumes the first.
            return await _plain_result(chat, await chat.send(**keywords, resolve=resolve))
        case "resume":
            return await _plain_result(chat, await chat.resume(**keywords, resolve=resolve))
        case "approve" | "reject":
            await _decide(chat, method == "approve", keywords, is_retry)
        case "expire":
            if await chat.status() != "idle":
                await chat.resume(resolve=resolve)
        case "pending":
            return APPROVALS.dump_python(await chat.pending(), mode="json")
        case "unresolved":
            return to_plain(await chat.unresolved())
        case "status":
            return await chat.status()
        case _:
            assert_never(method)
    return None


async def next_expiry(chat: Conversation[Any]) -> float | None:
    """Seconds until an approval expires: 0 if the conversation waits only for expired ones."""
    pending = await chat.pending()
    if not pending:
        return 0 if await chat.status() == "paused" else None
    now = datetime.now(UTC)
    waits = [(call.expires_at - now).total_seconds() for call in pending if call.expires_at]
    return min(waits, default=None)


async def _plain_result(chat: Conversation[Any], result: RunResult) -> Any:
    asked = {item.call_id for item in result.interruptions}
    waiting = [call for call in await chat.pending() if call.call_id in asked] if asked else []
    output = to_plain(result.final_output)
    summary = TemporalResult(output, result.last_agent.name, waiting, result.usage)
    return RESULT.dump_python(summary, mode="json")


async def _decide(chat: Conversation[Any], approved: bool, keywords: Json, is_retry: bool) -> None:
    try:
        await (chat.approve if approved else chat.reject)(**keywords)
    except ApprovalNotPendingError:
        # An earlier attempt may have recorded this very decision, and died before saying so.
        wanted = {"kind": "approval_decided", "approved": approved, **keywords}.items()
        if not (is_retry and any(wanted <= r.items() for r in _records(await chat.export()))):
            raise


def _records(export: Json) -> Iterator[Json]:
    for record in export["records"]:
        while record["kind"] == "nested":
            record = record["record"]
        yield record
