"""Warns of agents and tools that cases name and the team lacks.

Such a case is likely a slip. It still runs, as a team may change during a run.
"""

from __future__ import annotations

from difflib import get_close_matches
from typing import Any

from agents._rows import listed
from agents._util import logger
from agents.agent import Agent
from agents.capability import tools_brought_by
from agents.engine.roster import everyone_behind
from agents.handoffs import handoffs_of
from agents.names import did_you_mean, snake_name
from agents.run_config import RunConfig
from agents.testing.evals.attempts import REMOTE_APPROVAL
from agents.testing.evals.cases import Case
from agents.testing.evals.checks import folded, tools_allowed


def warn_of_unknown_agents(cases: list[Case], entry: Agent[Any]) -> None:
    team = [entry]
    for agent in team:
        for option in handoffs_of(agent):
            if option.agent is None:
                return  # It picks its target as it runs, so anyone may be behind it.
            if option.agent not in team:
                team.append(option.agent)
    names = [agent.name for agent in team]
    known = set(map(folded, names))
    problems = [
        f"Case {case.name!r:.80}: no handoff leads to {name!r:.80}.{did_you_mean(name, names)}"
        for case in cases
        for name in dict.fromkeys([case.agent, *case.path])
        # In a path, the second agent of one name is NAME#2.
        if name and known.isdisjoint(map(folded, [name, name.rpartition("#")[0]]))
    ]
    if problems:
        valid = f"The agents are {', '.join(map(repr, names))}."
        logger.warning("%s", "\n".join([*listed(problems), valid]))


def warn_of_unknown_tools(cases: list[Case], entry: Agent[Any], config: RunConfig) -> None:
    team = everyone_behind(entry)
    routes = [route for agent in team for route in handoffs_of(agent)]
    capabilities = [*config.capabilities, *(each for agent in team for each in agent.capabilities)]
    tools = [*(tool for agent in team for tool in agent.tools), *tools_brought_by(capabilities)]
    names = [*(tool.name for tool in tools), *(route.tool_name for route in routes)]
    ways_back = (snake_name(f"return_to_{agent.name}") for agent in team if agent.handoffs)
    known = set(map(folded, [*names, *ways_back, "final_output", "*"]))
    # These bring tools that only a run reveals, so only a near miss is likely to be a slip.
    may_have_more = any(agent.mcp_servers or agent._is_program for agent in team) or any(
        route.agent is None for route in routes
    )
    problems = [
        f"Case {case.name!r:.80}: no agent has a tool {name!r:.80}.{did_you_mean(name, names)}"
        for case in cases
        for name in sorted({*case.forbidden_tools, *tools_allowed(case)})
        if folded(name) not in known
        and (not may_have_more or get_close_matches(name, names, cutoff=0.8))
    ]
    problems = listed(problems)
    forbids_unknown = any(folded(n) not in known for case in cases for n in case.forbidden_tools)
    if REMOTE_APPROVAL in names and forbids_unknown:
        problems.append("A remote agent's calls are seen only if they need approval.")
    if problems:
        logger.warning("%s", "\n".join(problems))
