"""The language in which a model that has only text is told of tools, and calls them."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from agents._core.util import Json
from agents.exceptions import UserError
from agents.messages import ToolCall, arguments_text
from agents.models.encoding import Function
from agents.wrappers.base import new_call_id
from agents.wrappers.call_blocks import CALL, FENCE, RESULT

__all__ = ["ToolFormat"]

UNPARSED = "_unparsed_reply"
"""A reply that a format refused is a call to this, which is no tool, so that the run goes on."""

_HOW_TO_CALL = f"""\
To call a tool, write a block in exactly this form, one for each call, and then stop:

{CALL}
{{"name": "TOOL_NAME", "arguments": {{"PARAMETER": "VALUE"}}}}
{FENCE}

The results come in the next message, in tool_result blocks. Never write those yourself."""


class ToolFormat(ABC):
    """A format of your own, for `TextToolsModel`."""

    @abstractmethod
    def describe(self, tools: Sequence[Function]) -> str:
        """Instructions on the tools, each with a `name`, `description` and `parameters` schema."""

    @abstractmethod
    def parse(self, reply: str) -> tuple[str, Sequence[tuple[str, Json | str]]]:
        """The text for the user, and each call's name and arguments, as a dict or JSON text.

        A `ValueError` means that the reply is malformed. The model is told it, and tries again.
        """

    @abstractmethod
    def write_call(self, name: str, arguments: Json) -> str:
        """An earlier call, as the model should have written it."""

    def write_result(self, name: str, result: str) -> str:
        """What a call returned. By default, a `tool_result` block."""
        return result_block(name, result)


def describe_blocks(tools: Sequence[Function]) -> str:
    listed = (
        _json({"name": tool.name, "description": tool.description, "parameters": tool.parameters})
        for tool in tools
    )
    return "\n".join(["You have these tools:", *listed, "", _HOW_TO_CALL])


def call_block(name: str, arguments: Json) -> str:
    return _block(CALL, {"name": name, "arguments": arguments})


def result_block(name: str, result: str) -> str:
    return _block(RESULT, {"name": name, "result": result})


class WholeReplySplitter:
    """As `CallSplitter`, for a format that can tell text from calls only once it has them all."""

    def __init__(self, format: ToolFormat) -> None:
        self.text = ""
        self.calls: list[ToolCall] = []
        self._format = format
        self._pieces: list[str] = []

    def feed(self, piece: str) -> str:
        self._pieces.append(piece)
        return ""

    def finish(self) -> str:
        if not (written := "".join(self._pieces)):
            return ""
        try:
            parsed: Any = self._format.parse(written)
        except ValueError as error:
            # In the arguments, where masks and redaction reach it.
            unread = {"written": written, "problem": str(error)}
            self.calls = [ToolCall(new_call_id(), UNPARSED, arguments_text(unread))]
            return ""
        match parsed:
            case (str(text), [*calls]) if all(map(_is_name_and_arguments, calls)):
                self.text = text
                self.calls = [ToolCall(new_call_id(), n, arguments_text(a)) for n, a in calls]
                return text
        raise UserError(
            f"{type(self._format).__name__}.parse returns the text and a list of (name, arguments) "
            f'pairs, as in ("Hello", []), not {parsed!r:.200}.'
        )


def _is_name_and_arguments(call: object) -> bool:
    return isinstance(call, tuple | list) and len(call) == 2 and isinstance(call[0], str)


def _block(opener: str, value: Json) -> str:
    """As JSON on one line, a result cannot close its block and pass for something else."""
    return f"{opener}\n{_json(value)}\n{FENCE}"


def _json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)
