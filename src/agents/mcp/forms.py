"""Approvals and tools' questions as elicitation forms, whose fields must be flat."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mcp import types

from agents._core.unicode import encodable
from agents._core.util import Json
from agents.items import ToolApprovalItem
from agents.nesting.questions import harmless_schema
from agents.stores import DeferredCall

# A client that accepts every form unread, or fills in the defaults, approves nothing.
_APPROVAL: Json = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Approve", "default": False}},
    "required": ["approve"],
}
_FORMATS = ("email", "uri", "date", "date-time")
_KEYWORDS = {
    "string": ("enum", "minLength", "maxLength", "format"),
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
    "boolean": (),
}


@dataclass(frozen=True)
class Form:
    call_id: str
    message: str
    schema: Json
    is_approval: bool = False
    is_wrapped: bool = False
    """The answer is the one field `answer`, and not the whole form."""

    is_json: bool = False

    def answer_in(self, content: Json) -> Any:
        if not self.is_wrapped:
            return content
        answer = content.get("answer")
        if self.is_json and isinstance(answer, str):
            with suppress(ValueError, RecursionError):
                return json.loads(answer)
        return answer


def approval_form(call: ToolApprovalItem) -> Form:
    message = f"{call.agent.name} needs approval to call {call.name} with {call.arguments}"
    return Form(call.call_id, encodable(message), _APPROVAL, is_approval=True)


def question_form(call: DeferredCall, problem: str = "") -> Form:
    """`problem` is what was wrong with the last answer."""
    message = encodable(f"{problem}\n{call.question}".strip())
    schema = harmless_schema(call.answer_schema or {})
    fields = {name: _field(each) for name, each in schema.get("properties", {}).items()}
    if fields and all(fields.values()):
        form = {"type": "object", "properties": fields, "required": schema.get("required", [])}
        return Form(call.call_id, message, form)
    as_json = {"type": "string", "description": f"JSON that fits {json.dumps(call.answer_schema)}"}
    field = _field(schema)
    form = {"type": "object", "properties": {"answer": field or as_json}, "required": ["answer"]}
    return Form(call.call_id, message, form, is_wrapped=True, is_json=not field)


def accepted(reply: object) -> Json | None:
    """What was filled in, unless the form was declined or dismissed."""
    is_accepted = isinstance(reply, types.ElicitResult) and reply.action == "accept"
    return dict(getattr(reply, "content", None) or {}) if is_accepted else None


def _field(schema: Json) -> Json | None:
    """None if a form has no such field."""
    choices = [each for each in schema.get("anyOf", ()) if each.get("type") != "null"]
    if len(choices) == 1:
        schema = choices[0] | schema
    kind, items = schema.get("type"), schema.get("items", {})
    field = {k: schema[k] for k in ("title", "description", "default") if schema.get(k) is not None}
    if kind == "array" and items.get("type") == "string" and "enum" in items:
        return field | {"type": "array", "items": {"type": "string", "enum": items["enum"]}}
    if not isinstance(kind, str) or kind not in _KEYWORDS:
        return None
    field |= {"type": kind} | {k: schema[k] for k in _KEYWORDS[kind] if k in schema}
    return {k: v for k, v in field.items() if k != "format" or v in _FORMATS}
