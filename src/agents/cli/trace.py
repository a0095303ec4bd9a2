"""A stored conversation as a tree for each turn."""

from __future__ import annotations

from agents._core.pricing import in_dollars
from agents.cli import terminal
from agents.cli.calls import inline
from agents.cli.terminal import Part, brief, symbol
from agents.cli.tree import Branch, draw
from agents.stores import Store
from agents.timeline import Step, Turn, timeline
from agents.usage import Usage, whole_cost

_STYLES = {"model": "blue", "tool": "cyan", "handoff": "magenta", "approval": "yellow"}
_GOOD = ("approved", "answered", "queued")
_OPEN = {"paused": "waiting", "running": "running or cut off"}


async def show_trace(
    store: Store, id: str, *, last: int | None = None, is_full: bool = False
) -> None:
    turns = await timeline(store, id)
    if not turns:
        terminal.note(("Nothing has been said yet.", "dim"))
    for place, turn in enumerate(turns[-last:] if last else turns):
        if place:
            terminal.result("")
        draw(_turn(turn, is_full))


def _turn(turn: Turn, is_full: bool) -> Branch:
    totals = [terminal.local_time(turn.start), _duration(turn.duration), str(turn.usage)]
    heading = ("You:", "bold") if turn.message else ("With no new text:", "dim")
    root = _with_text([heading], [turn.message], is_full)
    root.children = [_step(step, is_full) for step in turn.steps]
    if turn.answer is not None:
        speaker: Part = (f"{brief(turn.agent)}:", "bold green")
        root.children.append(_with_text([speaker], [turn.answer], is_full))
    if turn.reason:
        root.children.append(_with_text([("Why it stopped:", "dim")], [turn.reason], is_full))
    summary = (", ".join(filter(None, totals)), "dim")
    root.children.append(Branch([summary, _status(turn.status)]))
    return root


def _step(step: Step, is_full: bool) -> Branch:
    details, name = step.details, brief(step.name)
    facts = [_duration(step.duration), _tokens(step.usage)]
    texts = [inline(details.get("arguments") or "{}")]
    if step.kind == "model":
        name, texts = f"{name} for {brief(step.agent)}", [details["text"]] * bool(details["calls"])
    elif step.kind == "handoff" and "mode" in details:
        name = f"{brief(step.agent)} {symbol('→')} {name}"
        facts += [
            details["mode"] * (details["mode"] != "transfer"),
            "filtered" * details["filtered"],
        ]
    elif step.kind == "approval":
        facts.append(f"by {brief(details['by'])}" if details.get("by") else "")
        facts.append("edited" if details.get("edited") else "")
    elif step.kind == "run":
        texts = [details["input"]]
    if by := details.get("directed_by") or details.get("given_by"):
        facts.append(f"by {brief(by)}")
    if (outcome := details.get("result", details.get("answer"))) is not None:
        texts.append(f"{symbol('→')} {outcome}")
    heading: list[Part] = [
        (f"{step.kind} ", "dim"),
        (name, _STYLES.get(step.kind, "")),
        _status(step.status),
        (f"  {', '.join(filter(None, facts))}".rstrip(), "dim"),
    ]
    branch = _with_text(heading, texts, is_full, gap="  ")
    branch.children = [_step(inner, is_full) for inner in step.steps]
    return branch


def _with_text(heading: list[Part], texts: list[str], is_full: bool, gap: str = " ") -> Branch:
    if is_full:
        return Branch(heading, below=[line for text in texts for line in text.splitlines()])
    return Branch([*heading, gap, " ".join(brief(text) for text in texts if text)])


def _status(status: str) -> Part:
    if status == "ok":
        return ""
    colour = "green" if status in _GOOD else "yellow" if status in _OPEN else "red"
    return f"  {_OPEN.get(status, status)}", colour


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:,.1f} s"


def _tokens(usage: Usage) -> str:
    if not usage.total_tokens:
        return ""
    counts = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
    cost = whole_cost(usage)
    return counts if cost is None else f"{counts}, {in_dollars(cost)}"
