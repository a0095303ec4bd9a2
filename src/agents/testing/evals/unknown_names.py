"""Finds the agents and tools that cases name and the team lacks.

A mistyped forbidden tool is never called, so its case could never fail.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

from agents._core.names import REMOTE_APPROVAL, did_you_mean, snake_name
from agents._core.rows import listed
from agents._core.team import everyone_behind, named_by_tools
from agents.agent import Agent
from agents.capability import tools_brought_by
from agents.exceptions import UserError
from agents.handoffs import handoffs_of
from agents.run_config import RunConfig
from agents.run_context import RunContextWrapper
from agents.testing.evals.cases import Case
from agents.testing.evals.checks import folded, tools_allowed
from agents.testing.evals.report import Score
from agents.tool import FunctionTool

if TYPE_CHECKING:
    from agents.result import RunResultBase

_REMOTE_HINT = f" A remote agent's tools are hidden, so name {REMOTE_APPROVAL} or the handoff."


def refuse_unknown_agents(cases: list[Case], entry: Agent[Any]) -> None:
    team = list(dict.fromkeys([entry, *named_by_tools(entry)]))
    for agent in team:
        if agent.otherwise and agent.otherwise not in team:
            team.append(agent.otherwise)
        for option in handoffs_of(agent):
            if option.agent is None:
                return  # It picks its target as it runs, and a wrong name then fails its case.
            if option.agent not in team:
                team.append(option.agent)
    names = [agent.name for agent in team]
    known = set(map(folded, names))
    problems = [
        f"Case {case.name!r:.80}: no handoff leads to {name!r:.80}.{did_you_mean(name, names)}"
        for case in cases
        for name in dict.fromkeys(_agents_in(case))
        # In a path, the second agent of one name is NAME#2.
        if name and known.isdisjoint(map(folded, [name, name.rpartition("#")[0]]))
    ]
    if problems:
        valid = f"The agents are {', '.join(map(repr, names))}."
        raise UserError("\n".join([*listed(problems), valid]))


def _agents_in(case: Case) -> Iterator[str]:
    if start := case.starts_from:
        yield from (start.agent, *(each.agent for each in start.callers))
    for each in (case, *case.turns):
        yield from (each.agent, *each.path)


def refuse_unknown_tools(cases: list[Case], entry: Agent[Any], config: RunConfig) -> None:
    """Only if the team declares all its tools. Otherwise `unknown_tools` tells after each run."""
    team = everyone_behind(entry, *named_by_tools(entry))
    names = _declared(team, config)
    if REMOTE_APPROVAL in names or any(map(_has_undeclared_tools, team)):
        return
    problems = [
        f"Case {case.name!r:.80}: no agent has a tool {name!r:.80}.{did_you_mean(name, names)}"
        for case in cases
        for name in _unknown(
            [name for each in (case, *case.turns) for name in each.forbidden_tools],
            sorted(tools_allowed(case)),
            names,
        )
    ]
    if problems:
        raise UserError("\n".join(listed(problems)))


async def unknown_tools(
    case: Case, result: RunResultBase, entry: Agent[Any], config: RunConfig
) -> dict[str, Score]:
    """A failure for each field that would let the case pass on a name that is nobody's."""
    approved = case.approve if result.interruptions else ()
    if not (case.forbidden_tools or approved):
        return {}
    met = (result.last_agent, *(item.agent for item in result.new_items))
    team = everyone_behind(entry, *named_by_tools(entry), *met)
    names = [*_declared(team, config), *result.names_called, *(call.name for call in result.calls)]
    for agent in team:
        if _unknown(case.forbidden_tools, approved, names):
            served = await agent.get_mcp_tools(RunContextWrapper(result.context_wrapper.context))
            names += [tool.name for tool in served]
    hint = _REMOTE_HINT if REMOTE_APPROVAL in names else ""
    unknown = {
        "forbidden_tools": _unknown(case.forbidden_tools, (), names),
        "approve": _unknown((), approved, names),
    }
    return {
        field: Score(False, f"no agent has a tool {name!r}.{did_you_mean(name, names) or hint}")
        for field, missing in unknown.items()
        for name in missing[:1]
    }


def _unknown(forbidden: Collection[str], others: Collection[str], names: list[str]) -> list[str]:
    """Only a forbidden tool may be written in any case."""
    in_any_case = {"*", *map(folded, names)}
    unknown = [name for name in forbidden if folded(name) not in in_any_case]
    return unknown + [name for name in others if name not in names]


def _has_undeclared_tools(agent: Agent[Any]) -> bool:
    picks_target = any(route.agent is None for route in handoffs_of(agent))
    return bool(agent.mcp_servers) or agent.turns_taken_by == "code" or picks_target


def _declared(team: list[Agent[Any]], config: RunConfig) -> list[str]:
    brought = tools_brought_by(config.capabilities)
    own = (name for agent in team for name in _declared_by(agent))
    return [*own, *(tool.name for tool in brought), "final_output"]


def _declared_by(agent: Agent[Any]) -> Iterator[str]:
    yield from (tool.name for tool in (*agent.tools, *tools_brought_by(agent.capabilities)))
    yield from (route.tool_name for route in handoffs_of(agent))
    if agent.handoffs:
        yield snake_name(f"return_to_{agent.name}")
    yield from (f"undo_{tool.name}" for tool in agent.tools if getattr(tool, "undo", None))
    # A pattern calls its steps as tools, and a workflow calls them by their nodes' names.
    yield from getattr(agent, "nodes", ())
    for step in getattr(agent, "_members", tuple)():
        function = getattr(step, "func", step)  # A partial.
        if isinstance(step, FunctionTool):
            yield step.name
        elif not isinstance(step, Agent):
            yield getattr(function, "__name__", type(function).__name__).strip("<>")
