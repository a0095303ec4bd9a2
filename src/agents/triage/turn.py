"""What local triage reads from a model's request, and the items that it replies with."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any
from uuid import uuid4

from agents._core.util import Json
from agents.exceptions import ModelBehaviorError
from agents.handoffs import Handoff, way_back_among
from agents.messages import Item, Message, ToolCall, ToolResult, is_from_user, text_of
from agents.models.interface import ModelRequest


def needs_payload(option: Handoff[Any, Any]) -> bool:
    is_humans = option.agent and option.agent.turns_taken_by == "human" and _is_optional(option)
    return bool(option.input_json_schema.get("properties")) and not is_humans


def _is_optional(option: Handoff[Any, Any]) -> bool:
    try:
        return bool(option._validate and option._validate("{}") is not None)
    except ModelBehaviorError:
        return False


def call_to(option: Handoff[Any, Any], payload: Json) -> ToolCall:
    arguments = json.dumps(payload, ensure_ascii=False)
    return ToolCall(f"call_{uuid4().hex[:24]}", option.tool_name, arguments)


def answer(request: ModelRequest, text: str) -> Item:
    """To the agent who is owed a return, if one is, or it would never get the conversation back."""
    way_back = way_back_among(request.handoffs)
    return call_to(way_back, {"result": text}) if way_back else Message("assistant", text)


def wants_typed_output(request: ModelRequest) -> bool:
    if way_back := way_back_among(request.handoffs):
        fields = way_back.input_json_schema.get("properties", {})
        return {name: field.get("type") for name, field in fields.items()} != {"result": "string"}
    return request.output_schema is not None or any(t.name == "final_output" for t in request.tools)


def latest_message(items: list[Item]) -> tuple[str, list[Item]]:
    """The text of the user's latest message, and all that has happened since."""
    for index in reversed(range(len(items))):
        item = items[index]
        if isinstance(item, Message) and is_from_user(item):
            parts = [{"text": item.content}] if isinstance(item.content, str) else item.content
            return "\n".join(part.get("text") or "" for part in parts), items[index + 1 :]
    return "", items


def said_before(items: Sequence[Item]) -> str:
    """What the user's latest message follows: the last words of an agent since the one before."""
    messages = (item for item in reversed(items) if isinstance(item, Message))
    next((each for each in messages if is_from_user(each)), None)
    earlier = takewhile(lambda each: not is_from_user(each), messages)
    return next((each.text for each in earlier if each.role == "assistant" and each.text), "")


def returned_result(request: ModelRequest) -> str | None:
    """As text, the result with which a specialist has just given the conversation back."""
    for exchange in request.history.exchanges[-1:]:
        for item in exchange.items:
            if isinstance(item, ToolResult):
                with suppress(ValueError, RecursionError):
                    match json.loads(text_of(item.output)):
                        case {"returned_from": _, "result": str(result)}:
                            return result
                        case {"returned_from": _, "result": result}:
                            return json.dumps(result, ensure_ascii=False)
    return None
