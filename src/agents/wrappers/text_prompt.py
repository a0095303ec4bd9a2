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
from agents.wrappers.call_blocks import CALL, FENCE, RESULT

_HOW_TO_CALL = f"""\
To call a tool, write a block in exactly this form, one for each call, and then stop:

{CALL}
{{"name": "TOOL_NAME", "arguments": {{"PARAMETER": "VALUE"}}}}
{FENCE}

The results come in the next message, in tool_result blocks. Never write those yourself."""


def offered(request: ModelRequest) -> list[Function]:
    if request.settings.tool_choice == "none":
        return []
    name, every = forced_tool(request.settings), list(functions(request))
    return [function for function in every if function.name == name] or every


def as_text(request: ModelRequest, tools: list[Function]) -> ModelRequest:
    sections = [request.instructions, *(_description(request, tools) if tools else ())]
    return replace(
        request,
        history=History.of(_alternating(_messages(request.history))),
        instructions="\n\n".join(filter(None, sections)) or None,
        tools=[tool for tool in request.tools if not isinstance(tool, FunctionTool)],
        handoffs=(),
        settings=replace(request.settings, tool_choice=None, parallel_tool_calls=None),
    )


def _description(request: ModelRequest, tools: list[Function]) -> Iterator[str]:
    listed = (
        _json({"name": tool.name, "description": tool.description, "parameters": tool.parameters})
        for tool in tools
    )
    yield "\n".join(["You have these tools:", *listed])
    yield _HOW_TO_CALL
    settings = request.settings
    if settings.tool_choice == "required" or forced_tool(settings):
        yield "You must call a tool now."
    else:
        yield "When you need no tool, answer in plain text."
    if settings.parallel_tool_calls is False:
        yield "Make only one call at a time."


def _messages(history: History) -> Iterator[Message]:
    names: dict[str, str] = {}
    for item in history:
        match item:
            case Message("assistant"):
                yield Message("assistant", item.text)
            case Message():
                yield item
            case ToolCall(call_id, name, arguments):
                names[call_id] = name
                call = {"name": name, "arguments": json.loads(arguments)}
                yield Message("assistant", _block(CALL, call))
            case ToolResult(call_id, output):
                parts = _parts(output)
                text = "\n".join(part["text"] for part in parts if "text" in part)
                yield Message("user", _block(RESULT, {"name": names.get(call_id), "result": text}))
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


def _block(opener: str, value: Json) -> str:
    """As JSON on one line, a result cannot close its block and pass for something else."""
    return f"{opener}\n{_json(value)}\n{FENCE}"


def _json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)
