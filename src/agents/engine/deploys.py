"""Whether the code that is deployed now can go on with calls that were stored before."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from agents._core.arguments import fault_in_edit
from agents._core.names import did_you_mean
from agents.agent import Agent
from agents.engine.progress import OpenCall
from agents.engine.roster import Roster
from agents.engine.state import State
from agents.exceptions import UserError
from agents.handoffs import Handoff, handoffs_of
from agents.messages import is_mcp_approval
from agents.tool import FunctionTool

if TYPE_CHECKING:
    from agents.capability import Capability


def faults_in(state: State, roster: Roster, shared: Sequence[Capability[Any]]) -> Iterator[str]:
    """`shared` has the capabilities of the run's settings."""
    keys = [state.agent, *(frame.caller.agent for frame in state.frames)]
    keys += [state.custody.asked.return_to] if state.custody else []
    for key in keys:
        try:
            roster.agent(key)
        except UserError as error:
            yield str(error)
    for found in state.open_calls():
        if fault := fault_in_call(found, roster, shared):
            yield fault


def fault_in_call(found: OpenCall, roster: Roster, shared: Sequence[Capability[Any]]) -> str | None:
    """Only what is certain without asking a server or running the user's code."""
    call = found.call
    try:
        agent = roster.agent_or_stand_in(found)
    except UserError as error:
        return str(error)
    if call.deferred or not (call.approval or (call.started and not found.path)):
        return None
    known = declared(agent, shared)
    if (taker := known.get(call.name)) is None:
        if _has_only_declared(agent, found) and not any(map(call.name.startswith, _twice(agent))):
            hint = did_you_mean(call.name, list(known))
            return f"Call {call.id} is to {call.name}, which {agent.name} no longer has.{hint}"
        return None
    if fault := fault_in_edit(taker._validate, {}, call.arguments, []):
        return f"The arguments of call {call.id} no longer fit {call.name}: {fault}"
    return None


def declared(
    agent: Agent[Any], shared: Sequence[Capability[Any]] = ()
) -> dict[str, FunctionTool | Handoff[Any, Any]]:
    """By name, its tools and handoffs, whether or not they are enabled."""
    tools = [*agent.tools, *(t for each in (*shared, *agent.capabilities) for t in each.tools)]
    functions = {t.name: t for t in reversed(tools) if isinstance(t, FunctionTool)}
    return {**{route.tool_name: route for route in handoffs_of(agent)}, **functions}


def _has_only_declared(agent: Agent[Any], found: OpenCall) -> bool:
    is_stand_in = found.path and not (agent.tools or agent.handoffs)
    is_plain = type(agent).get_all_tools is Agent.get_all_tools and agent.turns_taken_by == "model"
    return is_plain and not (is_stand_in or agent.mcp_servers or is_mcp_approval(found.call.asked))


def _twice(agent: Agent[Any]) -> list[str]:
    """The second of two with one name is offered under a longer one."""
    names = [tool.name for tool in agent.tools] + [each.tool_name for each in handoffs_of(agent)]
    return [name[:40] for name in names if names.count(name) > 1]
