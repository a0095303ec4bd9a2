"""`Agent(requires=)`: a rule in code on who may be served."""

from __future__ import annotations

from typing import Any

from agents._core.util import resolved
from agents.agent import Agent
from agents.engine.run import Run
from agents.engine.staff import direction
from agents.exceptions import RequirementNotMetError

NOT_ALLOWED = "Not run: this is not allowed for this user now."


async def stand_in_for(run: Run, agent: Agent[Any]) -> Agent[Any] | None:
    """The agent, or the first along its `otherwise` whose requirement is met."""
    tried: list[Agent[Any]] = []
    candidate: Agent[Any] | None = agent
    while candidate and candidate not in tried:
        if candidate.requires is None or await resolved(candidate.requires(run.context)):
            return candidate
        tried.append(candidate)
        candidate = candidate.otherwise
    return None


async def may_call(run: Run) -> bool:
    """An agent's requirement holds for the calls of the agents that it has running inside it."""
    rule = run.principal.requires
    if run.is_undoing:
        return True
    if rule and not await resolved(rule(run.context)):
        return False
    return run.outer is None or await may_call(run.outer)


async def divert(run: Run) -> bool:
    """Open a handoff if the active agent may not take the turn."""
    agent = run.agent
    allowed = await stand_in_for(run, agent) or await stand_in_for(run, run.entry)
    if allowed is None:
        raise RequirementNotMetError(
            f"The requirement of agent {agent.name} is not met, and no other agent can take over. "
            "Give it otherwise=, or a context that meets it."
        )
    if allowed is not agent:
        await run.record(direction(run.state, run.roster.key(allowed), "requirement"))
    return allowed is not agent
