"""Results that come later: deferring a call, giving its result, and withdrawing one that waits."""

from __future__ import annotations

import json
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from agents._core.people import Deferred
from agents._core.tool_output import to_plain
from agents.engine.records import CallDeferred, Record, ResultGiven, Withdrawn
from agents.engine.state import State
from agents.engine.waits import waits_for
from agents.exceptions import InvalidEditError, NotWaitingError, ToolError, UserError
from agents.tool import FunctionTool

if TYPE_CHECKING:
    from agents.stores import DeferredCall
    from agents.tool_context import ToolContext

TIMED_OUT = "Nothing came back in time. What was begun may or may not have taken effect."
_CALL_ID = {
    "type": "object",
    "properties": {"call_id": {"type": "string"}},
    "required": ["call_id"],
}


def deferring(call_id: str, deferred: Deferred) -> CallDeferred:
    from pydantic import TypeAdapter

    schema = TypeAdapter(deferred.answer_type).json_schema() if deferred.question else None
    expires_at = None if deferred.timeout is None else time.time() + deferred.timeout
    return CallDeferred(call_id, expires_at, deferred.question, schema)


def deferred_calls(
    conversation_id: str, state: State, *, parked: bool = True
) -> list[DeferredCall]:
    if not (
        waiting := [each for each in state.open_calls(parked=parked) if each.call.awaits_result]
    ):
        return []
    from agents.stores import DeferredCall  # A run in memory seldom needs the stores.

    return [
        DeferredCall(
            conversation_id,
            found.call.id,
            found.agent,
            found.call.name,
            found.call.arguments,
            datetime.fromtimestamp(asked.at, UTC),
            None if asked.expires_at is None else datetime.fromtimestamp(asked.expires_at, UTC),
            asked.question,
            asked.answer_schema,
        )
        for found in waiting
        if (asked := found.call.deferred)
    ]


def result_given(call_id: str, result: Any, by: str | None) -> ResultGiven:
    if not isinstance(call_id, str) or not isinstance(by, str | None):
        raise UserError("A call's id, and who gave its result, are strings.")
    return ResultGiven(call_id, json.dumps(to_plain(result, redact=True)), by)


def giving(state: State, given: ResultGiven, *, only_answers: bool = False) -> list[Record]:
    """A call takes a result if it is deferred, awaits approval, or is in doubt."""
    found = next((each for each in state.open_calls() if each.call.id == given.call_id), None)
    call = found.call if found and found.call.role == "tool" else None
    asked = call.deferred if call and call.awaits_result else None
    is_open = call and not only_answers and (asked or call.awaits_approval or call.in_doubt)
    if not (found and (is_open or (asked and asked.question))):
        raise NotWaitingError(
            f"Call {given.call_id!r} is not waiting for a result. It may have had one already, "
            "or have been withdrawn."
        )
    if asked and asked.answer_schema:
        _check_answer(json.loads(given.value or "null"), asked.answer_schema)
    return [found.addressed(given)]


def overdue(state: State) -> list[Record]:
    return [
        found.addressed(ResultGiven(found.call.id, None))
        for found in state.open_calls()
        if (asked := found.call.deferred) and found.call.awaits_result
        if asked.expires_at is not None and asked.expires_at <= time.time()
    ]


def withdraw_tool(state: State) -> FunctionTool:
    """Its description is what tells an agent of the calls, whatever it sees of the history."""

    async def withdraw(context: ToolContext[Any], arguments: str) -> str:
        assert context._nest
        run, call_id = context._nest.run, json.loads(arguments).get("call_id")
        if not isinstance(call_id, str) or call_id not in run.state.waits:
            raise ToolError("No call with that id is waiting.")
        call = run.state.waits[call_id].call
        if call.given:
            return "Too late: it has its result, which follows."
        await run.write([Withdrawn(call_id)])
        return "Withdrawn."

    calls = (wait.call for wait in state.waits.values())
    listed = "; ".join(f"{c.name} (call_id {c.id}), for {waits_for(c)}" for c in calls)
    description = (
        "Withdraw an earlier call that is still waiting, only if the user no longer wants it. "
        f"These are waiting: {listed}."
    )
    return FunctionTool(
        "withdraw_call", description, dict(_CALL_ID), withdraw, idempotent=True, _is_inert=True
    )


def _check_answer(answer: Any, schema: dict[str, Any]) -> None:
    from jsonschema import Draft202012Validator, FormatChecker
    from jsonschema.exceptions import best_match

    errors = Draft202012Validator(schema, format_checker=FormatChecker()).iter_errors(answer)
    if error := best_match(errors):
        raise InvalidEditError(f"That answer does not fit the question: {error.message[-200:]}")
