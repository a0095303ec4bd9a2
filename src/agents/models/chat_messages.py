"""Writes a conversation's items as Chat Completions messages."""

from __future__ import annotations

from agents._core.util import Json
from agents.exceptions import UserError
from agents.messages import (
    Content,
    Item,
    Message,
    Reasoning,
    ToolCall,
    ToolResult,
    refusal_in,
    text_of,
)


def chat_messages(items: list[Item]) -> list[Json]:
    """One exchange of a `History`. Any `extra` still on its items came from this same server."""
    messages: list[Json] = []
    attachments: list[Json] = []
    reply: Json | None = None
    for item in items:
        if isinstance(item, ToolResult):
            messages.append(_result(item, attachments))
        elif isinstance(item, Message) and item.role != "assistant":
            messages.append({"role": item.role, "content": _content(item.content)})
        else:
            # Nothing may come between calls and their results, so what follows a call joins it.
            said_twice = reply and reply["content"] and not isinstance(item, ToolCall)
            if reply is None or (said_twice and "tool_calls" not in reply):
                reply = {"role": "assistant", "content": None}
                messages.append(reply)
            _add_to_reply(reply, item)
    if attachments:
        messages.append({"role": "user", "content": attachments})
    return messages


def _add_to_reply(reply: Json, item: Item) -> None:
    if isinstance(item, Reasoning):
        reply |= item.extra
    elif isinstance(item, ToolCall):
        function = {"name": item.name, "arguments": item.arguments}
        call = {**item.extra, "id": item.call_id, "type": "function", "function": function}
        reply.setdefault("tool_calls", []).append(call)
    elif isinstance(item, Message):
        text = item.text or refusal_in(item.content)
        reply["content"] = f"{reply['content']}\n\n{text}" if reply["content"] else text


def _result(result: ToolResult, attachments: list[Json]) -> Json:
    """A tool message holds only text, so images and files follow in a message from the user."""
    text = text_of(result.output)
    if not isinstance(result.output, str):
        text = "\n".join(part["text"] for part in result.output if "text" in part)
        if media := [_part(part) for part in result.output if "text" not in part]:
            attachments += {"type": "text", "text": f"From tool call {result.call_id}:"}, *media
            text = f"{text}\n[The attachments are in the next user message.]".lstrip()
    return {"role": "tool", "tool_call_id": result.call_id, "content": text}


def _content(content: Content) -> Content:
    return content if isinstance(content, str) else [_part(part) for part in content]


def _part(part: Json) -> Json:
    def given(*names: str) -> Json:
        return {name: part[name] for name in names if part.get(name) is not None}

    caching = given("prompt_cache_breakpoint", "cache_control")
    match part.get("type"):
        case "input_text" | "output_text":
            return {"type": "text", "text": part.get("text") or "", **caching}
        case "input_image" if part.get("image_url"):
            image = {"url": part["image_url"], **given("detail")}
            return {"type": "image_url", "image_url": image, **caching}
        case "input_file" if part.get("file_data") or part.get("file_id"):
            return {"type": "file", "file": given("file_data", "file_id", "filename"), **caching}
        case "input_image" | "input_file":
            raise UserError(
                "Chat Completions takes an image by image_url, and a file by file_data or "
                "file_id. Give it that way, or use an OpenAIResponsesModel. A Conversation goes "
                "on without it after send(..., drop_unanswered=True)."
            )
    return part  # Already in this API's form, as audio is.
