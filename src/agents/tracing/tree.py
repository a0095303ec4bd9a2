"""Print each finished trace as a tree."""

from __future__ import annotations

import sys
import threading
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TextIO
from weakref import WeakKeyDictionary

from agents._core.pricing import in_dollars
from agents.tracing.genai_messages import output_messages
from agents.tracing.operation import Operation
from agents.tracing.processor_interface import TracingProcessor
from agents.tracing.span_data import (
    AgentSpanData,
    CustomSpanData,
    EmbeddingSpanData,
    FunctionSpanData,
    GenerationSpanData,
    GuardrailSpanData,
    HandoffSpanData,
    SpanData,
)
from agents.tracing.spans import Span
from agents.tracing.traces import Trace
from agents.tracing.util import as_text

MAX_SPANS = 2000
MAX_TEXT = 120

# Branch, last branch, trunk.
_LINES = ("├─ ", "└─ ", "│  ")
_ASCII_LINES = ("|- ", "`- ", "|  ")
# Controls, direction overrides and their kin, surrogates, and line and paragraph separators.
_UNSAFE = ("Cc", "Cf", "Cs", "Zl", "Zp")
_JOINERS = "\u200c\u200d"  # Persian, Indic scripts and emoji are spelt with these.


@dataclass(slots=True)
class _Row:
    text: str
    children: list[_Row] = field(default_factory=list)


@dataclass(slots=True)
class _Tree:
    """Text only, so that an open trace keeps no spans or transcripts alive."""

    top: list[_Row] = field(default_factory=list)
    rows: dict[str | None, _Row] = field(default_factory=dict)
    shown: int = 0
    left_out: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0
    has_unpriced_calls: bool = False


class TreePrinter(TracingProcessor):
    """Prints each trace when it ends, to `file` or else standard output.

    It shows the first 2,000 spans of a trace, and 120 characters of each name or value.
    """

    def __init__(self, file: TextIO | None = None) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._trees: WeakKeyDictionary[Trace, _Tree] = WeakKeyDictionary()

    def on_trace_start(self, trace: Trace) -> None:
        self._trees[trace] = _Tree()

    def on_span_start(self, span: Span[Any]) -> None:
        if not (span._trace and (tree := self._trees.get(span._trace))):
            return
        row = _Row(f"{_title(span.span_data)}  unfinished")
        with self._lock:
            if tree.shown >= MAX_SPANS:
                tree.left_out += 1
                return
            parent = tree.rows.get(span.parent_id)
            (parent.children if parent else tree.top).append(row)
            tree.rows[span.span_id] = row
            tree.shown += 1

    def on_span_end(self, span: Span[Any]) -> None:
        if not (span._trace and (tree := self._trees.get(span._trace))):
            return
        data, cost = span.span_data, span.cost_usd
        if row := tree.rows.get(span.span_id):
            content = _content(data) if span.captures_content else ()
            row.text = _line(_title(data), span, *_facts(data), _dollars(cost), *content)
        with self._lock:
            tree.cost += cost or 0
            tree.has_unpriced_calls |= cost is None and _has_used_a_model(span)
        if isinstance(data, GenerationSpanData) and data.usage:
            with self._lock:
                tree.input_tokens += data.usage.get("input_tokens") or 0
                tree.output_tokens += data.usage.get("output_tokens") or 0

    def on_trace_end(self, trace: Trace) -> None:
        if not (tree := self._trees.pop(trace, None)):
            return
        total = _tokens({"input_tokens": tree.input_tokens, "output_tokens": tree.output_tokens})
        cost = _dollars(tree.cost)
        if cost and tree.has_unpriced_calls:
            cost = f"at least {cost}"
        if tree.left_out:
            tree.top.append(_Row(f"and {tree.left_out:,} more spans"))
        file = self._file or sys.stdout
        encoding = getattr(file, "encoding", None) or "utf-8"
        style = (
            _LINES if "".join(_LINES).encode(encoding, "replace").find(b"?") < 0 else _ASCII_LINES
        )
        lines = [_line(_safe(trace.name), trace, total, cost), *_draw(tree.top, "", style), ""]
        file.write("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding))
        file.flush()


def _draw(rows: list[_Row], indent: str, style: tuple[str, str, str]) -> Iterator[str]:
    branch, last_branch, trunk = style
    for row in rows:
        last = row is rows[-1]
        yield indent + (last_branch if last else branch) + row.text
        yield from _draw(row.children, indent + ("   " if last else trunk), style)


def _line(title: str, operation: Operation, *details: str) -> str:
    error = f"FAILED: {_safe(operation.error.get('message'))}" if operation.error else ""
    return "  ".join(filter(None, (title, _duration(operation.duration or 0), *details, error)))


def _title(data: SpanData) -> str:
    match data:
        case AgentSpanData():
            return f"agent {_safe(data.name)}"
        case GenerationSpanData():
            return f"model {_safe(data.model or data.response_model or '')}".rstrip()
        case FunctionSpanData():
            return f"tool {_safe(data.name)}"
        case HandoffSpanData():
            return f"handoff {_safe(data.from_agent or '?')} -> {_safe(data.to_agent or '?')}"
        case GuardrailSpanData():
            return f"guardrail {_safe(data.name)}"
        case CustomSpanData():
            return _safe(data.name)
    return _safe(data.type)


def _facts(data: SpanData) -> list[str]:
    match data:
        case GenerationSpanData():
            return [_tokens(data.usage or {})]
        case EmbeddingSpanData():
            texts, tokens = data.data.get("texts", 0), data.data.get("input_tokens")
            return [
                f"{texts:,} text{'' if texts == 1 else 's'}",
                f"{tokens:,} tokens" if tokens else "",
            ]
        case GuardrailSpanData(triggered=True):
            return ["TRIGGERED"]
        case CustomSpanData():
            return [f"{_safe(key)}={_safe(_rounded(value))}" for key, value in data.data.items()]
    return []


def _content(data: SpanData) -> list[str]:
    match data:
        case FunctionSpanData():
            result = "" if data.output is None else f"-> {_safe(data.output)}"
            return [_safe(data.input or ""), result]
        case GenerationSpanData():
            parts = output_messages(data.output or (), None)[0]["parts"]
            said = " ".join(part["content"] for part in parts if part["type"] == "text")
            return [said and f'"{_safe(said)}"']
    return []


def _tokens(usage: Mapping[str, Any]) -> str:
    sent, received = usage.get("input_tokens") or 0, usage.get("output_tokens") or 0
    cached = f" ({usage['cached_tokens']:,} cached)" if usage.get("cached_tokens") else ""
    return f"{sent:,} tokens in{cached}, {received:,} out" if sent or received else ""


def _has_used_a_model(span: Span[Any]) -> bool:
    data = span.span_data
    return span._usage is not None or (isinstance(data, GenerationSpanData) and bool(data.usage))


def _dollars(cost: float | None) -> str:
    return in_dollars(cost) if cost else ""


def _duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1000:.{1 if seconds < 0.01 else 0}f} ms"


def _rounded(value: object) -> object:
    """Scores are easier to compare at four digits, also in a table of them."""
    if isinstance(value, Mapping):
        return {key: _rounded(v) if isinstance(v, float) else v for key, v in value.items()}
    return float(f"{value:.4g}") if isinstance(value, float) and abs(value) < 1 else value


def _safe(value: object) -> str:
    """A short, single line that cannot move the cursor, recolour or reorder the terminal."""
    text = as_text(value)
    if len(text) > MAX_TEXT:
        text = text[: MAX_TEXT - 3] + "..."
    return text if text.isprintable() else "".join(map(_safe_character, text))


def _safe_character(character: str) -> str:
    if unicodedata.category(character) in _UNSAFE and character not in _JOINERS:
        return character.encode("unicode_escape").decode()
    return character
