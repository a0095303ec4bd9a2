"""Puts a server's requests for input to the user, and calls its tool again with the answers."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias

from mcp import types
from pydantic import ValidationError

from agents._core.util import Json
from agents.exceptions import ToolError
from agents.nesting.journal import Journal
from agents.nesting.questions import ask_user
from agents.tool_context import ToolContext

Round: TypeAlias = Callable[
    [types.InputResponses | None, str | None],
    Awaitable[types.CallToolResult | types.InputRequiredResult],
]

MAX_ROUNDS = 10
_PAUSE_SECONDS = 0.25


async def call_with_questions(
    context: ToolContext[Any], send: Round, *, is_idempotent: bool
) -> types.CallToolResult:
    """Each round's reply is noted, so none is sent again when the tool is entered after a pause."""
    answers: types.InputResponses = {}
    journal, state = Journal(context), None
    for number in range(MAX_ROUNDS):
        if (noted := journal.recall(key := f"input required {number}")) is None:
            await journal.set_repeatable(is_idempotent)  # A crash now leaves the call in doubt.
            if isinstance(reply := await send(answers or None, state), types.CallToolResult):
                return reply
            await journal.note(key, noted := reply.model_dump_json(by_alias=True))
            await asyncio.sleep(0 if reply.input_requests else _PAUSE_SECONDS)
        asked = types.InputRequiredResult.model_validate_json(noted)
        forms = {name: _form_in(each) for name, each in (asked.input_requests or {}).items()}
        await journal.set_repeatable(True)
        answers = {n: await _answer(context, f"{key} {n}", form) for n, form in forms.items()}
        state = asked.request_state
    raise ToolError(f"The server still wanted more input after {MAX_ROUNDS} rounds.")


async def refuse(context: object, params: object) -> types.ErrorData:
    """Before protocol 2026-07-28 a server asks while its call is open, and a run cannot pause."""
    return types.ErrorData(
        code=types.INVALID_REQUEST,
        message="The user can be asked only in an agent's tool call, on protocol 2026-07-28.",
    )


def _form_in(request: types.InputRequest) -> types.ElicitRequestFormParams:
    if not isinstance(request.params, types.ElicitRequestFormParams):
        raise ToolError("The server asked for input of a kind that cannot be given here.")
    return request.params


async def _answer(
    context: ToolContext[Any], key: str, form: types.ElicitRequestFormParams
) -> types.ElicitResult:
    schema: Json = {**form.requested_schema, "type": ["object", "null"]}  # None declines.
    ended = await ask_user(context, key, form.message, schema)
    if ended.status != "ok":
        return types.ElicitResult(action="cancel")
    if ended.output is None:
        return types.ElicitResult(action="decline")
    try:
        return types.ElicitResult(action="accept", content=ended.output)
    except ValidationError:  # It has further fields, which no form can hold.
        return types.ElicitResult(action="cancel")
