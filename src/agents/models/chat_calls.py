"""Puts streamed tool calls together, whatever a server does to their ids and indexes."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field

from agents._core.util import Json
from agents.messages import ToolCall, arguments_text

_STANDARD_FIELDS = ("id", "index", "type", "function")
_NAME = re.compile(r'(?:"name"\s*:\s*"|<function=)([\w-]+)')


@dataclass(eq=False, slots=True)
class CallDraft:
    """A call, as far as it has arrived."""

    index: object = None
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    extra: Json = field(default_factory=dict)
    """Fields to be echoed, such as Gemini's thought signature."""

    def add(self, fragment: Json) -> None:
        call_id, name, arguments = _fields(fragment)
        self.id = self.id or call_id
        # A name comes once, or again in every fragment, or growing, or in pieces.
        self.name = name if name.startswith(self.name) else self.name + name
        if arguments:
            self.pieces.append(arguments)
        for key, value in fragment.items():
            if key not in _STANDARD_FIELDS and value is not None:
                self.extra[key] = value

    @property
    def arguments(self) -> str:
        return "".join(self.pieces)

    def is_whole(self) -> bool:
        """Whether the arguments so far are a JSON object, so that no more can belong to them."""
        arguments = self.arguments.rstrip()
        try:
            return arguments.endswith("}") and isinstance(json.loads(arguments), dict)
        except ValueError:
            return False

    def to_item(self, origin: str) -> ToolCall:
        arguments = arguments_text(self.arguments)
        return ToolCall(self.id, self.name, arguments, origin=origin, extra=self.extra)


def add_fragment(calls: list[CallDraft], fragment: Json) -> CallDraft:
    """Add a fragment to the call that it continues, or to a new one. Returns that call."""
    call_id, name, arguments = _fields(fragment)
    index = fragment.get("index")
    call = _continued(calls, index, call_id, name)
    if call and arguments.lstrip().startswith("{") and call.is_whole():
        if call.arguments == "{}" and (not name or (call_id and call_id == call.id)):
            call.pieces.clear()  # A placeholder, sent ahead of the real arguments.
        elif call_id == call.id != "" and arguments == call.arguments:
            return call  # The finished call, sent once more. It must not run twice.
        else:
            calls.append(call := CallDraft(index, name="" if name else call.name))
    if call is None:
        calls.append(call := CallDraft(index))
    call.add(fragment)
    return call


def attempted_call(text: str, tool_choice: str | None) -> Json:
    """A call that the server refused, as a fragment for the engine to judge.

    One that makes no sense, or that `tool_choice` forbids, gets arguments that are not JSON.
    """
    with suppress(ValueError, TypeError, LookupError, RecursionError):
        attempt = json.loads(text)
        if tool_choice in (None, "auto", "required", attempt["name"]):
            return {"function": {"name": str(attempt["name"]), "arguments": attempt["arguments"]}}
    name = _NAME.search(text)
    return {"function": {"name": name[1] if name else "unnamed", "arguments": f"[{text}"}}


def _continued(calls: list[CallDraft], index: object, call_id: str, name: str) -> CallDraft | None:
    """The call that a fragment's labels point to."""
    placed = [call for call in calls if index is None or call.index == index]
    if not placed:
        unlabelled = calls and not (call_id or name)
        return calls[-1] if unlabelled and not calls[-1].is_whole() else None
    call = next((call for call in reversed(placed) if call_id and call.id == call_id), placed[-1])
    if not (name and call.name):
        return call
    # A name opens a call. Yet some servers repeat it throughout, and others split it.
    other_id = call_id and call.id and call_id != call.id
    other_name = name != call.name and (call.pieces or index is None)
    return None if other_id or other_name else call


def _fields(fragment: Json) -> tuple[str, str, str]:
    function = fragment.get("function") or {}
    call_id, arguments = fragment.get("id"), function.get("arguments")
    if not isinstance(arguments, str):
        arguments = "" if arguments is None else json.dumps(arguments)
    return "" if call_id is None else str(call_id), function.get("name") or "", arguments
