"""Separates the tool calls that a model wrote as JSON blocks from the rest of its text."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from typing import Any

from agents.messages import ToolCall, arguments_text
from agents.wrappers.base import new_call_id

FENCE = "```"
CALL = "```tool_call"
RESULT = "```tool_result"
_JSON = "```json"
_ACTION = "```action"
# Models were trained on the other forms, and fall back on them whatever they are told.
_CLOSERS = {CALL: FENCE, _JSON: FENCE, _ACTION: FENCE, "<tool_call>": "</tool_call>"}
_OPENERS = (*_CLOSERS, RESULT)
_OPENER = re.compile("|".join(_OPENERS))
_UP_TO_CLOSER = {
    closer: re.compile(rf'((?:"(?:[^"\\]|\\.)*"|[^"])*?){closer}', re.DOTALL)
    for closer in _CLOSERS.values()
}
_NAME = re.compile(r'"name"\s*:\s*"([^"]*)"')
_TOOL = re.compile(r"""["']tool["']\s*:\s*["']([^"']*)["']""")
_ARGUMENT_KEYS = ("arguments", "parameters")


def _one_value_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if any(fields[key] is not value and fields[key] != value for key, value in pairs):
        raise ValueError("A key has two values.")
    return fields


_decode = json.JSONDecoder(strict=False, object_pairs_hook=_one_value_each).raw_decode


class CallSplitter:
    """Takes text as it arrives. However that is cut up, the text and calls come out the same."""

    def __init__(self, tools: Collection[str]) -> None:
        self.calls: list[ToolCall] = []
        self._tools = tools
        self._shown: list[str] = []
        self._space = ""
        """Shown only if more text follows."""

        self._unread = ""
        self._opener: str | None = None
        self._has_ended = False

    @property
    def text(self) -> str:
        return "".join(self._shown)

    def feed(self, piece: str) -> str:
        """The text that can be shown now."""
        self._unread += piece
        if self._opener and _CLOSERS[self._opener][-1] not in piece:
            return ""
        return self._read(at_end=False)

    def finish(self) -> str:
        """The text that was held back in case it began a block."""
        return self._read(at_end=True)

    def _read(self, at_end: bool) -> str:
        before = len(self._shown)
        while not self._has_ended and (
            self._read_block(self._opener, at_end) if self._opener else self._read_text(at_end)
        ):
            pass
        if at_end and not self.calls:
            self._shown.append(self._space)
        return "".join(self._shown[before:])

    def _read_text(self, at_end: bool) -> bool:
        text = self._unread
        if not (found := _OPENER.search(text)):
            sure = len(text) if at_end else _start_of_possible_opener(text)
            self._show(text[:sure])
            self._unread = text[sure:]
            return False
        self._show(text[: found.start()])
        self._unread = text[found.end() :]
        if found[0] == RESULT:
            self._has_ended = bool(self.calls)  # It has begun to imagine what its calls return.
            self._show(RESULT)
        else:
            self._opener = found[0]
        return True

    def _read_block(self, opener: str, at_end: bool) -> bool:
        closer = _CLOSERS[opener]
        if found := _UP_TO_CLOSER[closer].match(self._unread):  # One in a JSON string is not it.
            body, closed, rest = found[1], closer, self._unread[found.end() :]
        elif at_end:
            body, closed, rest = self._unread.partition(closer)
        else:
            return False
        self._opener, self._unread = None, rest
        if opener == _ACTION and _is_action(body):
            self.calls += _calls(body, _TOOL, "tool", ("args", *_ARGUMENT_KEYS))
        elif opener == _ACTION or (opener == _JSON and not _is_call(body, self._tools)):
            self._show(opener + body + closed)
        else:
            self.calls += _calls(body, _NAME, "name", _ARGUMENT_KEYS)
        return True

    def _show(self, text: str) -> None:
        if self.calls:  # What follows a call was written without its result.
            return
        if words := text.rstrip():
            self._shown.append(self._space + words)
            self._space = text[len(words) :]
        else:
            self._space += text


def _start_of_possible_opener(text: str) -> int:
    starts = range(max(len(text) - len(RESULT), 0), len(text))
    return next((i for i in starts if any(o.startswith(text[i:]) for o in _OPENERS)), len(text))


def _values(body: str) -> list[Any] | None:
    """The JSON values in a block, one after another or in a list. None if it is not JSON."""
    values: list[Any] = []
    try:
        while body := body.lstrip(", \t\r\n"):
            value, end = _decode(body)
            values += value if isinstance(value, list) else [value]
            body = body[end:]
    except (ValueError, RecursionError):
        return None
    return values or None


def _is_call(body: str, tools: Collection[str]) -> bool:
    """A plain JSON block is a call only if it names a tool, and holds nothing but arguments."""
    if values := _values(body):
        return all(
            isinstance(value, dict)
            and str(value.get("name")) in tools
            and value.keys() <= {"name", *_ARGUMENT_KEYS}
            for value in values
        )
    name = _NAME.match(body.lstrip("[{ \t\r\n"))
    return bool(name and name[1] in tools and any(f'"{key}"' in body for key in _ARGUMENT_KEYS))


def _is_action(body: str) -> bool:
    """Code, such as an `actionscript` block, begins with the same letters."""
    return body.lstrip().startswith(("{", "[")) and bool(_TOOL.search(body))


def _calls(
    body: str, name_pattern: re.Pattern[str], name_key: str, argument_keys: tuple[str, ...]
) -> list[ToolCall]:
    """A block that makes no sense is still a call, so that the model is told what was wrong."""
    values = _values(body)
    if not values or not all(isinstance(value, dict) for value in values):
        name = name_pattern.search(body)
        # The bracket keeps the arguments invalid, so that they cannot be taken for none.
        return [ToolCall(new_call_id(), name[1] if name else "unnamed", f"[{body.strip()}")]
    return [_call(dict(value), name_key, argument_keys) for value in values]


def _call(fields: dict[str, Any], name_key: str, argument_keys: tuple[str, ...]) -> ToolCall:
    name = str(fields.pop(name_key, None) or "unnamed")
    given = [key for key, value in fields.items() if not _is_envelope(key, value)]
    # A key beside the arguments may be one of them, so the tool's own check must see it.
    is_wrapped = len(given) == 1 and given[0] in argument_keys
    return ToolCall(new_call_id(), name, arguments_text(fields[given[0]] if is_wrapped else fields))


def _is_envelope(key: str, value: Any) -> bool:
    """What a model copies from the form that calls have in OpenAI's API."""
    return (key, value) == ("type", "function") or (key == "id" and str(value).startswith("call"))
