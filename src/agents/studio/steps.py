"""A turn as rows on a time axis."""

from __future__ import annotations

from collections.abc import Callable

from nicegui import ui

from agents.studio import widgets as w
from agents.studio.wording import dollars, joined, span, tokens
from agents.timeline import Step, Turn

ICONS = {
    "model": "auto_awesome",
    "tool": "build",
    "guardrail": "shield",
    "handoff": "arrow_forward",
    "approval": "front_hand",
    "run": "account_tree",
}


def show_steps(number: int, turn: Turn, inspect: Callable[[Step], None]) -> None:
    rows = list(turn.walk())

    def offset(step: Step) -> float:
        return max(0.0, (step.start - turn.start).total_seconds())

    # A person may take a day to approve, so the axis leaves out the time when only they had it.
    waits = [(offset(s), offset(s) + (s.duration or 0)) for _, s in rows if s.kind == "approval"]
    waits = _merged(waits)

    def on_axis(seconds: float) -> float:
        return seconds - sum(min(seconds, end) - start for start, end in waits if seconds > start)

    length = max((on_axis(offset(s) + (s.duration or 0)) for _, s in rows), default=0) or 1

    def show_row(row: tuple[int, Step]) -> None:
        depth, step = row
        start, end = on_axis(offset(step)), on_axis(offset(step) + (step.duration or 0))
        with w.box(f"step {step.kind}", "button").on("click", lambda: inspect(step), []):
            with w.box("what").style(f"padding-left: {min(depth, 8) * 14}px"):
                ui.icon(ICONS[step.kind])
                w.text(step.agent if step.kind == "model" else step.name, "clip name", "span")
                if step.status == "ok":
                    w.text(step.name if step.kind == "model" else step.kind, "muted clip", "span")
                else:
                    w.badge(step.status)
            with w.box("track"):
                left = f"min({start / length:.1%}, 100% - 4px)"
                w.box("fill").style(f"margin-left: {left}; width: {(end - start) / length:.1%}")
            took = "" if step.kind == "handoff" else span(step.duration)
            for figure in (took, tokens(step.usage), dollars(step.usage)):
                w.text(figure, "figure muted small")

    with w.box("turn", "section"):
        with w.box("line heading"):
            w.text(str(number), "number")
            heading = "With no new message" if turn.is_automatic else turn.message[:200]
            w.text(heading, "muted clip grow" if turn.is_automatic else "strong clip grow")
            if turn.status != "ok":
                w.badge(turn.status)
            totals = joined(span(turn.duration), tokens(turn.usage), dollars(turn.usage))
            w.text(totals, "figure muted small")
        w.latest_of(rows, show_row)
        if turn.trace_id:
            with w.box("line trace muted small"):
                w.text("Trace")
                w.text(turn.trace_id, "mono clip trace-id")


def _merged(spans: list[tuple[float, float]]) -> list[tuple[float, float]]:
    merged: list[tuple[float, float]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged
