"""A turn as a chat shows it."""

from __future__ import annotations

from collections.abc import Callable

from nicegui import ui

from agents.studio import widgets as w
from agents.studio.steps import ICONS
from agents.studio.wording import indented
from agents.timeline import Step, Turn


def show_turn(turn: Turn, error_code: str | None, inspect: Callable[[Step], None]) -> None:
    def show_step(step: Step) -> None:
        if step.kind == "model":
            _speech(step.agent, step.details["text"])
            return
        with w.box(f"event {step.kind}", "button").on("click", lambda: inspect(step), []):
            ui.icon(ICONS[step.kind])
            has_moved = (step.kind, step.status) == ("handoff", "ok")
            w.text(f"{step.agent} handed off to {step.name}" if has_moved else step.name, "clip")
            if step.status != "ok":
                w.badge(step.status)

    with w.box("bubble mine"):
        w.long_text(turn.message or "(no text)")
    steps = [step for step in turn.steps if _is_worth_telling(step)]
    replies = [step for step in turn.steps if step.kind == "model"]
    is_unchecked = turn.status != "ok" and replies and not replies[-1].details["calls"]
    if turn.status == "blocked" or is_unchecked:  # The timeline has what the user never got.
        steps = [step for step in steps if step not in replies[-1:]]
    w.latest_of(steps, show_step)
    if turn.answer and turn.answer.strip() not in last_words(turn):
        _speech(turn.agent, indented(turn.answer))
    if turn.status == "blocked":
        _ending("A guardrail blocked this turn.", error_code, "bad")
    elif turn.reason:
        _ending(turn.reason, error_code, "bad" if turn.status == "failed" else "warn")


def _ending(why: str, error_code: str | None, tone: str) -> None:
    with w.box(f"line notice ending {tone}").props("role=status"):
        w.text(why, "lines grow")
        if error_code:
            w.text(error_code, "mono error-code")


def last_words(turn: Turn) -> str:
    replies = (step.details["text"] for step in reversed(turn.steps) if step.kind == "model")
    return next(replies, "")


def _is_worth_telling(step: Step) -> bool:
    if step.kind == "model":
        return bool(step.details["text"].strip())
    return step.kind in ("tool", "handoff") or step.status == "blocked"


def _speech(agent: str, words: str) -> None:
    with w.box("bubble theirs"):
        w.text(agent, "speaker")
        w.long_text(words)
