"""Measures how well any triage agent routes labelled requests."""

from __future__ import annotations

import time
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from agents.exceptions import ModelRefusalError, UserError
from agents.handoffs import handoffs_of
from agents.messages import ToolCall
from agents.run import first_reply
from agents.triage.labelled import Labelled, read_labelled
from agents.triage.local import MODEL_NAME
from agents.triage.report import RoutedRequest, RoutingReport

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.run_config import RunConfig

__all__ = ["evaluate_routing"]


async def evaluate_routing(
    agent: Agent[Any],
    requests: Labelled,
    *,
    concurrency: int = 8,
    repeats: int = 1,
    timeout: float | None = 300,
    no_agent: str = "none",
    progress: bool = True,
    context: Any = None,
    run_config: RunConfig | None = None,
) -> RoutingReport:
    """Ask `agent`'s model for its first decision on each request, and act on none of them.

    `requests` is a CSV or JSON Lines file with `text` and `agent` fields, or such pairs. The label
    `no_agent`, or None, marks a request that nobody should be handed.

    The first request goes alone and its error is raised, so a wrong key or model fails at once.
    Later errors are recorded in the report. The other options are those of `evaluate`.
    """
    # Here, so that a service which only routes does not load what tests need.
    from agents.testing.evals.evaluator import Evaluator

    evaluator = Evaluator(
        concurrency=concurrency, repeats=repeats, timeout=timeout, progress=progress
    )
    agents = list(dict.fromkeys(option.agent_name for option in handoffs_of(agent)))
    if not agents:
        raise UserError(f"Agent {agent.name!r} has no handoffs. Pass the agent that does triage.")
    labelled = read_labelled(requests, agents, no_agent)

    async def trial(case: tuple[str, str | None], repeat: int) -> RoutedRequest:
        text, started = case[0], time.perf_counter()
        asked, error = await evaluator.attempt(
            partial(first_reply, agent, text, context, run_config)
        )
        routed = RoutedRequest(*case, None, time.perf_counter() - started, repeat=repeat)
        if asked is None:
            return routed if isinstance(error, ModelRefusalError) else replace(routed, error=error)
        request, reply = asked
        targets = {option.tool_name: option.agent_name for option in request.handoffs}
        calls = (item.name for item in reply.items if isinstance(item, ToolCall))
        return replace(
            routed,
            chosen=next((targets[name] for name in calls if name in targets), None),
            usage=reply.usage,
            model=reply.model,
            local=reply.model == MODEL_NAME,
        )

    return RoutingReport(agents, await evaluator.run(agent.name, labelled, trial, _raise_error))


def _raise_error(routed: RoutedRequest) -> None:
    if routed.error is not None:
        raise routed.error
