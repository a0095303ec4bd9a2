"""The sheet that shows one step in full: for a model call, what it was sent and what it was not."""

from __future__ import annotations

import json
from collections.abc import Sequence

from nicegui import ui

from agents._core.util import Json
from agents.messages import Content, Item, Message, Reasoning, ToolCall, ToolResult
from agents.studio import widgets as w
from agents.studio.steps import ICONS
from agents.studio.wording import dollars, indented, joined, span
from agents.timeline import Step

_DETAILS = {
    "input": "Input",
    "answer": "Answer",
    "arguments": "Arguments",
    "edited": "Changed to",
    "cause": "Cause",
    "result": "Result",
    "given_by": "Result given by",
    "asked_by": "Asked for by",
    "directed_by": "Directed by",
    "by": "Decided by",
    "message": "Told to the agent",
    "mode": "Kind of handoff",
    "call_id": "Call id",
}
_NO_REQUEST = "This call wrote a summary, or its reply was not used. Its request is not kept."


class Inspector:
    def __init__(self) -> None:
        with ui.dialog().props("position=right maximized") as self._dialog:
            self._sheet = w.box("sheet")

    def show(self, step: Step) -> None:
        with self._sheet.clear():
            with w.box(f"line sheet-top {step.kind}"):
                ui.icon(ICONS[step.kind])
                with w.box("grow"):
                    w.text(f"{step.kind.title()}: {step.name}", "wrap", "h2")
                    w.text(_facts(step), "muted small wrap")
                w.badge(step.status)
                w.button("Close", self._dialog.close)
            with w.box("stack sheet-body"):
                (_model_call if step.kind == "model" else _details)(step)
        self._dialog.open()


def _facts(step: Step) -> str:
    usage = step.usage
    cached = usage.input_tokens_details.cached_tokens
    counts = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
    return joined(
        step.agent,
        f"{step.start.astimezone():%d %b %H:%M:%S}",
        span(step.duration),
        counts if usage.total_tokens else "",
        f"{cached:,} cached" if cached else "",
        dollars(usage),
    )


def _details(step: Step) -> None:
    if step.details.get("filtered"):
        w.notice("A filter changed the history. The next model call shows what it hid.", "warn")
    if step.details.get("retried"):
        w.notice("This call was cut off, and then allowed to run again.", "warn")
    if step.kind == "guardrail":
        w.text("It passed." if step.status == "ok" else "It tripped.")
    for key, heading in _DETAILS.items():
        if value := step.details.get(key):
            w.text(heading, tag="h3")
            w.long_text(indented(value), "code")


def _model_call(step: Step) -> None:
    if not step.has_request:
        w.notice(_NO_REQUEST, "busy")
        return
    sent = step.request()
    if sent.hidden:
        with w.box("stack withheld", "section"):
            w.text(f"Not shown to the model ({len(sent.hidden):,})", tag="h3")
            w.latest_of(sent.hidden, _item, 10)
    with w.box("stack sent", "section"):
        w.text("Instructions", tag="h3")
        w.long_text(sent.instructions or "None", "code" if sent.instructions else "muted")
        w.text(f"Tools and handoffs ({len(sent.tools):,})", tag="h3")
        _tools(sent.tools)
        w.text(f"History ({len(sent.history):,})", tag="h3")
        w.latest_of(sent.history, _item, 50)
    w.text("Reply", tag="h3")
    if step.details["text"]:
        _item(Message("assistant", step.details["text"]))
    for call in step.details["calls"]:
        _item(ToolCall("", call["name"], call["arguments"]))


def _tools(tools: Sequence[Json]) -> None:
    for tool in tools:
        with w.box("item", "details"):
            with w.box("clip", "summary"):
                w.text(tool["name"], "mono", "span")
                w.text(f" {tool['description'][:200]}", "muted", "span")
            w.long_text(tool["description"])
            w.long_text(indented(json.dumps(tool["parameters"])), "mono")


def _item(item: Item) -> None:
    match item:
        case Message(role, content):
            heading, body = role, _content(content)
        case ToolCall(call_id, name, arguments):
            heading, body = joined(f"calls {name}", call_id), indented(arguments)
        case ToolResult(call_id, output):
            heading, body = joined("result", call_id), _content(output)
        case Reasoning(text):
            heading, body = "reasoning", text
        case _:
            heading, body = item.type, indented(json.dumps(item.extra))
    with w.box("item"):
        w.text(heading, "muted small wrap")
        w.long_text(body, "" if isinstance(item, Message | Reasoning) else "mono")


def _content(content: Content) -> str:
    """An image or a file is described, and never fetched."""
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text") or json.dumps(part)[:300] for part in content)
