"""Rewrites a request with tools as one for a model that has only text."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace

from agents._core.util import Json
from agents.history import History
from agents.messages import Content, Message, ToolCall, ToolResult
from agents.models.encoding import Function, forced_tool, functions
from agents.models.interface import ModelRequest
from agents.tool import FunctionTool
from agents.wrappers.tool_format import (
    UNPARSED,
    ToolFormat,
    call_block,
    describe_blocks,
    result_block,
)

_TRY_AGAIN = "Your reply could not be read, so nothing was run. Write it again."


def offered(request: ModelRequest) -> list[Function]:
    if request.settings.tool_choice == "none":
        return []
    name, every = forced_tool(request.settings), list(functions(request))
    return [function for function in every if function.name == name] or every


def as_text(
    request: ModelRequest, tools: list[Function], format: ToolFormat | None
) -> ModelRequest:
    sections = [request.instructions, *(_description(request, tools, format) if tools else ())]
    return replace(
        request,
        history=History.of(_alternating(_messages(request.history, format))),
        instructions="\n\n".join(filter(None, sections)) or None,
        tools=[tool for tool in request.tools if not isinstance(tool, FunctionTool)],
        handoffs=(),
        settings=replace(request.settings, tool_choice=None, parallel_tool_calls=None),
    )


def _description(
    request: ModelRequest, tools: list[Function], format: ToolFormat | None
) -> Iterator[str]:
    yield format.describe(tools) if format else describe_blocks(tools)
    settings = request.settings
    if settings.tool_choice == "required" or forced_tool(settings):
        yield "You must call a tool now."
    elif format is None:  # Another format may have its own way to answer.
        yield "When you need no tool, answer in plain text."
    if settings.parallel_tool_calls is False:
        yield "Make only one call at a time."


def _messages(history: History, format: ToolFormat | None) -> Iterator[Message]:
    write_call = format.write_call if format else call_block
    write_result = format.write_result if format else result_block
    names: dict[str, str] = {}
    problems: dict[str, str] = {}
    for item in history:
        match item:
            case Message("assistant"):
                yield Message("assistant", item.text)
            case Message():
                yield item
            case ToolCall(call_id, name, arguments) if name == UNPARSED:
                unread = json.loads(arguments)
                problems[call_id] = unread.get("problem", "")
                yield Message("assistant", str(unread.get("written", "")))
            case ToolResult(call_id) if call_id in problems:
                yield Message("user", f"{_TRY_AGAIN} {problems[call_id]}")
            case ToolCall(call_id, name, arguments):
                names[call_id] = name
                yield Message("assistant", write_call(name, json.loads(arguments)))
            case ToolResult(call_id, output):
                parts = _parts(output)
                text = "\n".join(part["text"] for part in parts if "text" in part)
                yield Message("user", write_result(names.get(call_id, ""), text))
                if attachments := [part for part in parts if "text" not in part]:
                    yield Message("user", attachments)


def _alternating(messages: Iterator[Message]) -> list[Message]:
    """Many chat templates refuse two messages in a row from one side."""
    merged: list[Message] = []
    for message in messages:
        if merged and merged[-1].role == message.role:
            first, second = merged[-1].content, message.content
            both_text = isinstance(first, str) and isinstance(second, str)
            content = f"{first}\n\n{second}" if both_text else _parts(first) + _parts(second)
            merged[-1] = Message(message.role, content)
        else:
            merged.append(message)
    return merged


def _parts(content: Content) -> list[Json]:
    return [{"type": "input_text", "text": content}] if isinstance(content, str) else content
