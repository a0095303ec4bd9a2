"""Measures how well any triage agent routes labelled requests."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from agents._core.measuring import progress_bar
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
    no_agent: str = "none",
    progress: bool = True,
    context: Any = None,
    run_config: RunConfig | None = None,
) -> RoutingReport:
    """Ask `agent`'s model for its first decision on each request, and act on none of them.

    `requests` is a CSV or JSON Lines file with `text` and `agent` fields, or such pairs. The label
    `no_agent`, or None, marks a request that nobody should be handed.

    The first request goes alone and its error is raised, so a wrong key or model fails at once.
    Later errors are recorded in the report. `progress` draws a bar, if on a terminal.
    """
    if not isinstance(concurrency, int) or concurrency < 1:
        raise UserError(f"concurrency must be 1 or more, not {concurrency!r}.")
    agents = list(dict.fromkeys(option.agent_name for option in handoffs_of(agent)))
    if not agents:
        raise UserError(f"Agent {agent.name!r} has no handoffs. Pass the agent that does triage.")
    labelled = read_labelled(requests, agents, no_agent)

    async def route(text: str, expected: str | None) -> RoutedRequest:
        started = time.perf_counter()
        try:
            request, reply = await first_reply(agent, text, context=context, run_config=run_config)
        except ModelRefusalError:
            return RoutedRequest(text, expected, None, time.perf_counter() - started)
        except Exception as error:
            return RoutedRequest(text, expected, None, time.perf_counter() - started, error=error)
        targets = {option.tool_name: option.agent_name for option in request.handoffs}
        calls = (item.name for item in reply.items if isinstance(item, ToolCall))
        return RoutedRequest(
            text,
            expected,
            next((targets[name] for name in calls if name in targets), None),
            time.perf_counter() - started,
            reply.usage,
            reply.model,
            local=reply.model == MODEL_NAME,
        )

    waiting = enumerate(labelled)
    results: dict[int, RoutedRequest] = {}

    async def work(requests: Iterable[tuple[int, tuple[str, str | None]]]) -> None:
        for index, (text, expected) in requests:
            results[index] = await route(text, expected)
            if advance:
                advance(results[index].correct)

    with progress_bar(agent.name, len(labelled)) if progress else nullcontext() as advance:
        await work([next(waiting)])
        if results[0].error:
            raise results[0].error
        async with asyncio.TaskGroup() as workers:
            for _ in range(min(concurrency, len(labelled))):
                workers.create_task(work(waiting))
    return RoutingReport(agents, [results[index] for index in range(len(labelled))])
