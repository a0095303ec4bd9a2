"""The page about an agent's choice of handoff: what it would do, has done, and should have done."""

from __future__ import annotations

import asyncio
import math
from contextlib import suppress
from typing import Any

from nicegui import ui

from agents import HandoffRecord, selection_rates
from agents._core.team import everyone_behind
from agents._core.unicode import encodable
from agents.agent import Agent
from agents.exceptions import StoreError
from agents.messages import ToolCall, assistant_text
from agents.run import first_reply
from agents.studio import widgets as w
from agents.studio.actions import Studio, explained
from agents.studio.evaluation import Evaluation
from agents.studio.frame import Frame
from agents.studio.wording import counted, joined, percent
from agents.triage import Decision, LocalTriage

RECENT = 500
_REASONS = {
    "sure": "The best score leads by enough.",
    "best_match": "It is not sure, but has no fallback to ask.",
    "unsure": "The best score does not lead by enough.",
    "no_match": "No agent matches.",
    "needs_payload": "The best match takes arguments, which only a language model can write.",
    "negation": "The request rules something out, which matching cannot read.",
    "several_requests": "Parts of the request are for different agents.",
    "one_user": "Only one user's requests speak for the best match.",
    "drifting": "The fallback has been disagreeing with sure decisions.",
    "too_long": "The request is too long to match.",
}


def routing_page(agent: int = 0) -> None:
    studio = Frame("Routing").studio
    routers = [each for each in everyone_behind(studio.agent) if each.handoffs]
    with w.box("page"):
        with w.box("line"):
            w.text("Routing", "grow", "h1")
            chosen = agent if 0 <= agent < len(routers) else 0
            if len(routers) > 1:
                names = {index: encodable(each.name) for index, each in enumerate(routers)}
                menu = ui.select(names, value=chosen, label="Agent").props("outlined dense")
                menu.classes("field menu")
                menu.on_value_change(lambda: ui.navigate.to(f"/routing?agent={menu.value}"))
        if not routers:
            w.empty("alt_route", "Nothing to route", "No agent in this team has handoffs.")
            return
        with w.box("pair"):
            _try_a_request(studio, routers[chosen])
            _selection_rates(studio, routers[chosen])
        Evaluation(studio, routers[chosen])


def _try_a_request(studio: Studio, agent: Agent[Any]) -> None:
    model = studio.config.model or agent.model

    async def route() -> None:
        asked = request.value or ""
        found: Decision | str | Exception | None
        try:
            found = await _decision(studio, agent, asked) if asked.strip() else None
        except Exception as error:
            found = error
        if outcome.is_deleted or asked != (request.value or ""):
            return
        with outcome.clear():
            if isinstance(found, Exception):
                w.notice(explained(found))
            elif isinstance(found, Decision):
                _scores(found, isinstance(model, LocalTriage) and model.fallback is not None)
            elif found:
                w.long_text(found, "strong")

    with w.box("panel padded stack", "section"):
        w.text("Try a request", tag="h2")
        with w.box("line"):
            request = w.field("A request").classes("grow")
            if isinstance(model, LocalTriage):
                request.props("debounce=200").on_value_change(route)
                about = "Scores appear as you type. No language model is asked."
            else:
                request.on("keydown.enter", route, [])
                w.button("Route", route, "primary")
                about = "This asks the agent's model once. Only LocalTriage gives scores."
        w.text(about, "muted small")
        outcome = w.box("stack scores")


async def _decision(studio: Studio, agent: Agent[Any], text: str) -> Decision | str:
    if isinstance(model := studio.config.model or agent.model, LocalTriage):
        return await model.decide(text, agent.handoffs)
    context = await studio.context()
    request, reply = await first_reply(agent, text, context=context, run_config=studio.config)
    targets = {option.tool_name: option.agent_name for option in request.handoffs}
    called = [item.name for item in reply.items if isinstance(item, ToolCall)]
    if target := next((targets[name] for name in called if name in targets), None):
        return f"Goes to {target}"
    did = f"calls {', '.join(called)}" if called else f"says: {assistant_text(reply.items)}"
    return f"No handoff. It {did}"


def _scores(decision: Decision, has_fallback: bool) -> None:
    target = decision.agent or ("the fallback model" if has_fallback else "nobody")
    w.text(f"Goes to {target}", "strong")
    top = max([1.0, *decision.scores.values()])
    rows = [(name, score / top, f"{score:.2f}") for name, score in decision.scores.items()]
    w.bars(rows, lit=decision.agent or "")
    needed = f"{decision.threshold:.2f} needed" if math.isfinite(decision.threshold) else ""
    lead = f"Lead {decision.lead:.2f}" if rows else ""
    w.text(f"{_REASONS.get(decision.reason, '')} {joined(lead, needed)}", "muted small")


async def _recent_handoffs(studio: Studio) -> tuple[int, list[HandoffRecord]]:
    """How many conversations were read, and their handoffs."""
    count, records = 0, []
    for info in await studio.store.conversations(limit=RECENT):
        with suppress(StoreError):  # One damaged log is no reason to show nothing.
            records += await studio.host.conversation(info.id).handoffs()
            count += 1
        await asyncio.sleep(0)
    return count, records


def _selection_rates(studio: Studio, agent: Agent[Any]) -> None:
    async def load() -> None:
        try:
            count, records = await _recent_handoffs(studio)
        except Exception as error:
            about.text = encodable(explained(error))
            return
        chosen = selection_rates(agent, records)
        total = sum(chosen.counts.values())
        source = f"{counted(total, 'handoff')} in the latest {counted(count, 'conversation')}"
        about.text = joined(source, f"skew {chosen.skew:.2f}" if total else "")
        with panel:
            rates = chosen.rates.items()
            w.bars([(n, rate, f"{chosen.counts[n]:,} · {percent(rate)}") for n, rate in rates])

    with w.box("panel padded stack rates", "section") as panel:
        w.text("Selection rates", tag="h2")
        about = w.text("Reading the latest conversations…", "muted small")
    ui.timer(0, load, once=True)
