"""The page about an agent's choice of handoff: what it would do, has done, and should have done."""

from __future__ import annotations

import asyncio
import math
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from nicegui import ui

from agents import RunContextWrapper, SelectionRates, selection_rates
from agents._core.team import everyone_behind, name_in
from agents._core.unicode import encodable
from agents._core.util import enabled, resolved
from agents.agent import Agent
from agents.exceptions import StoreError
from agents.handoffs import Handoff, handoffs_of
from agents.messages import ToolCall, assistant_text
from agents.run import first_reply
from agents.run_config import RunConfig
from agents.serving.live import live_conversations
from agents.studio import widgets as w
from agents.studio.evaluation import Evaluation
from agents.studio.frame import Frame
from agents.studio.learning import learning_panel
from agents.studio.state import Studio, explained
from agents.studio.wording import counted, joined, percent
from agents.timeline import name_in_timelines, timeline
from agents.triage import Decision, LocalTriage

RECENT = 500
_REASONS = {
    "sure": "The best score leads by enough.",
    "best_match": "It is not sure, but has no fallback to ask.",
    "unsure": "The best score does not lead by enough.",
    "no_handoffs": "No handoff is enabled.",
    "no_match": "No agent matches.",
    "needs_payload": "The best match takes arguments, which only a language model can write.",
    "negation": "The request rules something out, which matching cannot read.",
    "several_requests": "Parts of the request are for different agents.",
    "one_user": "Only one user's requests speak for the best match.",
    "drifting": "The fallback has been disagreeing with sure decisions.",
    "too_long": "The request is too long to match.",
}


async def routing_page(agent: int = 0) -> None:
    frame = Frame("Routing")
    studio = frame.studio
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
            _try_a_request(studio, routers[chosen], await studio.config())
            _selection_rates(studio, routers[chosen])
        learning_panel(studio.store)
        Evaluation(frame, routers[chosen])


@dataclass(frozen=True, slots=True)
class _Route:
    verdict: str
    disabled: list[str]
    decision: Decision | None = None


def _try_a_request(studio: Studio, agent: Agent[Any], config: RunConfig) -> None:
    model = config.model or agent.model
    under_way, latest = set[str](), ""

    async def route() -> None:
        nonlocal latest
        asked = latest = (request.value or "").strip()
        if not asked:
            outcome.clear()
            return
        with outcome.clear():
            w.notice("Routing…", "busy")
        if asked in under_way:  # Each may be a paid call.
            return
        under_way.add(asked)
        found: _Route | Exception
        try:
            found = await _route(studio, agent, config, asked)
        except Exception as error:
            found = error
        under_way.discard(asked)
        if outcome.is_deleted or asked != latest:
            return
        with outcome.clear():
            if isinstance(found, Exception):
                w.notice(explained(found))
            else:
                _show_route(found)

    def forget() -> None:
        """An answer is never shown beside another request."""
        nonlocal latest
        latest = ""
        outcome.clear()

    with w.box("panel padded stack", "section"):
        w.text("Try a request", tag="h2")
        with w.box("line"):
            request = w.field("A request").classes("grow")
            if isinstance(model, LocalTriage):
                request.props("debounce=200").on_value_change(route)
                about = "Scores appear as you type. No language model is asked."
            else:
                request.on("keydown.enter", route, [])
                request.on_value_change(forget)
                w.button("Route", route, "primary")
                about = "This asks the agent's model once. Only LocalTriage gives scores."
        w.text(about, "muted small")
        outcome = w.box("stack scores")


async def _route(studio: Studio, agent: Agent[Any], config: RunConfig, text: str) -> _Route:
    """What a run with the studio's context would do."""
    run = RunContextWrapper(await studio.context())
    declared = handoffs_of(agent)
    options = await enabled(declared, run, agent)
    disabled = [each.agent_name for each in declared if not any(each is o for o in options)]
    if isinstance(model := config.model or agent.model, LocalTriage):
        decision = await model.decide(text, options)
        chosen = (each for each in options if decision.agent in (each.agent_name, each.tool_name))
        if option := next(chosen, None):
            return _Route(await _arrival(option, run), disabled, decision)
        nobody = "nobody" if model.fallback is None else "the fallback model"
        return _Route(f"Goes to {nobody}", disabled, decision)
    request, reply = await first_reply(agent, text, context=run.context, run_config=config)
    offered = {option.tool_name: option for option in request.handoffs}
    called = [item.name for item in reply.items if isinstance(item, ToolCall)]
    if option := next((offered[name] for name in called if name in offered), None):
        return _Route(await _arrival(option, run), disabled)
    did = f"calls {', '.join(called)}" if called else f"says: {assistant_text(reply.items)}"
    return _Route(f"No handoff. It {did}", disabled)


async def _arrival(option: Handoff[Any, Any], run: RunContextWrapper[Any]) -> str:
    target, tried = option.agent, list[Agent[Any]]()
    while target and target not in tried and target.requires:
        if await resolved(target.requires(run)):
            break
        tried.append(target)
        target = target.otherwise
    if not tried:
        return f"Goes to {option.agent_name}"
    unmet = f"the requirement of {option.agent_name} is not met"
    return (
        f"Goes to {target.name}, as {unmet}"
        if target and target not in tried
        else f"Refused, as {unmet}"
    )


def _show_route(route: _Route) -> None:
    w.long_text(route.verdict, "strong")
    if route.decision:
        _scores(route.decision)
    if route.disabled:
        w.text(f"Not enabled in this context: {', '.join(route.disabled)}", "muted small wrap")


def _scores(decision: Decision) -> None:
    top = max([1.0, *decision.scores.values()])
    rows = [(name, score / top, f"{score:.2f}") for name, score in decision.scores.items()]
    w.bars(rows, lit=decision.agent or "")
    needed = f"{decision.threshold:.2f} needed" if math.isfinite(decision.threshold) else ""
    lead = f"Lead {decision.lead:.2f}" if rows else ""
    w.text(f"{_REASONS.get(decision.reason, '')} {joined(lead, needed)}", "muted small")


async def _recent_choices(studio: Studio, agent: Agent[Any]) -> tuple[int, SelectionRates]:
    """How many conversations were read, and what the agent chose, inside tools and patterns too."""
    count, chosen = 0, Counter(selection_rates(agent, ()).counts)
    name = name_in_timelines(studio.agent)(agent)
    for info in await live_conversations(studio.store, limit=RECENT):
        with suppress(StoreError):  # One damaged log is no reason to show nothing.
            steps = [step for turn in await timeline(studio.store, info.id) for step in turn.walk()]
            chosen.update(
                name_in(step.name)
                for depth, step in steps
                if (step.kind, step.status) == ("handoff", "ok")
                and step.agent in (name, agent.name if depth else name)
                and step.details.get("mode") != "return"
                and not step.details.get("directed_by")
            )
            count += 1
        await asyncio.sleep(0)
    return count, SelectionRates(dict(chosen.most_common()))


def _selection_rates(studio: Studio, agent: Agent[Any]) -> None:
    async def load() -> None:
        try:
            count, chosen = await _recent_choices(studio, agent)
        except Exception as error:
            about.text = encodable(explained(error))
            return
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
