"""A turn as a chat shows it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from nicegui import ui

from agents.conversation import Event
from agents.studio import widgets as w
from agents.studio.review import text_in
from agents.studio.steps import ICONS
from agents.studio.wording import clock, indented, joined
from agents.timeline import Remark, Step, Turn

_ANSWER = "answer"


def show_turn(
    turn: Turn,
    error_code: str | None,
    inspect: Callable[[Step], None],
    messages: Sequence[Event],
    review: Callable[[Event], None],
) -> None:
    """`review` draws what goes under each of the turn's `messages`."""
    events = _events_of_bubbles(turn, messages)

    def add_review(bubble: object) -> None:
        if event := events.get(bubble):
            review(event)

    def show(entry: Step | Remark) -> None:
        if isinstance(entry, Remark):
            _remark(entry)
        elif entry.kind == "model":
            _speech(entry.agent, entry.details["text"])
        else:
            _event(entry, inspect)
        add_review(entry)

    if not turn.is_automatic:
        with w.box("bubble mine"):
            w.long_text(turn.message or "(no text)")
        add_review(turn)
    steps = [step for step in turn.steps if _is_worth_telling(step)]
    replies = [step for step in turn.steps if step.kind == "model"]
    is_unchecked = turn.status != "ok" and replies and not replies[-1].details["calls"]
    if turn.status == "blocked" or is_unchecked:  # The timeline has what the user never got.
        steps = [step for step in steps if step not in replies[-1:]]
    last = max((step.start for step in turn.steps), default=turn.start)
    during = [each for each in turn.remarks if each.at <= last or each.kind == "steered"]
    entries: list[Step | Remark] = [*steps, *during]
    w.latest_of(sorted(entries, key=lambda e: e.at if isinstance(e, Remark) else e.start), show)
    if turn.answer and turn.answer.strip() not in last_words(turn):
        _speech(turn.agent, indented(turn.answer))
    add_review(_ANSWER)
    if turn.status == "blocked":
        _ending("A guardrail blocked this turn.", error_code, "bad")
    elif turn.reason:
        _ending(turn.reason, error_code, "bad" if turn.status == "failed" else "warn")
    if turn.is_redacted and turn.status != "blocked":
        _aside("shield", "A guardrail masked or removed some of this turn's text", "guardrail")
    w.latest_of(turn.remarks[len(during) :], show)


def _events_of_bubbles(turn: Turn, messages: Sequence[Event]) -> dict[object, Event]:
    """By their words, in order. A reply of several messages is one bubble, known by its last."""
    left, found = list(messages), dict[object, Event]()

    def match(bubble: object, role: str, words: str) -> None:
        for event in left:
            said = text_in(event).strip()
            is_ending = role == "assistant" and words.strip().endswith(f"\n\n{said}")
            if event.data["role"] == role and (said == words.strip() or is_ending):
                left.remove(event)
                found[bubble] = event
                return

    if not turn.is_automatic:
        match(turn, "user", turn.message)
    for step in turn.steps:
        if step.kind == "model" and step.details["text"].strip():
            match(step, "assistant", step.details["text"])
    for remark in turn.remarks:
        if role := {"steered": "user", "posted": "staff"}.get(remark.kind):
            match(remark, role, remark.text)
    answers = [event for event in messages if event.data["role"] == "assistant"]
    if turn.answer and answers and answers[-1] in left:  # A pattern or a tool wrote it.
        found[_ANSWER] = answers[-1]
    return found


def show_queued(message: str) -> None:
    with w.box("bubble queued"):
        w.long_text(message or "(no text)")
        w.text("Waits for its turn", "muted small")


def show_progress(message: str, fraction: float | None) -> None:
    with w.box("line progress").props("role=status"):
        w.text(message, "muted small wrap")
        if fraction is not None:
            with w.box("track"):
                w.box("fill").style(f"width: {fraction:.0%}")


def last_words(turn: Turn) -> str:
    replies = (step.details["text"] for step in reversed(turn.steps) if step.kind == "model")
    return next(replies, "")


def _event(step: Step, inspect: Callable[[Step], None]) -> None:
    with w.box(f"event {step.kind}", "button").on("click", lambda: inspect(step), []):
        ui.icon(ICONS[step.kind])
        has_moved = (step.kind, step.status) == ("handoff", "ok")
        words = f"{step.agent} handed off to {step.name}" if has_moved else step.name
        by = step.details.get("by") or step.details.get("given_by")
        if step.status != "ok" and step.kind == "approval":
            w.text(f"{words} was {step.status}" + f" by {by}" * bool(by), "clip")
            return
        w.text(joined(words, f"result from {by}" * bool(by)), "clip")
        if step.status != "ok":
            w.badge(step.status)


def _remark(remark: Remark) -> None:
    by, when = remark.by, clock(remark.at)
    match remark.kind:
        case "steered":
            with w.box("bubble mine"):
                w.long_text(remark.text or "(no text)")
        case "posted":
            _speech(joined(by or "", "staff", when), remark.text, "staff")
        case "note":
            _speech(joined(by or "", "private note", when), remark.text, "note")
        case "human_asked" if by:
            _aside(
                "support_agent",
                f"Put in the queue for {by}" + f": {remark.text}" * bool(remark.text),
            )
        case "taken":
            _aside("support_agent", f"{by} took the conversation")
        case "handed_back":
            _aside("undo", f"{by} handed it back" if by else "Nobody came in time, so it went back")
            if remark.text:
                _speech(joined(by or "", "note for the agent", when), remark.text, "note")


def _aside(icon: str, words: str, tone: str = "warn") -> None:
    with w.box(f"event {tone}"):
        ui.icon(icon)
        w.text(words[:500], "wrap")


def _ending(why: str, error_code: str | None, tone: str) -> None:
    with w.box(f"line notice ending {tone}").props("role=status"):
        w.text(why, "lines grow")
        if error_code:
            w.text(error_code, "mono error-code")


def _is_worth_telling(step: Step) -> bool:
    if step.kind == "model":
        return bool(step.details["text"].strip())
    if step.kind == "handoff":  # A hand back has a line of its own.
        return not (step.details.get("mode") == "return" and step.details.get("directed_by"))
    return step.kind == "tool" or step.status in ("blocked", "approved", "rejected")


def _speech(speaker: str, words: str, kind: str = "theirs") -> None:
    with w.box(f"bubble {kind}"):
        w.text(speaker, "speaker")
        w.long_text(words)
