"""What the model may call on one turn: tools, handoffs and a way to give its output."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from typing_extensions import TypedDict

from agents._core.hosted_approvals import approval_tool
from agents._core.hosted_tools import HostedMCPTool
from agents._core.names import did_you_mean, snake_name, unique_name
from agents._core.team import everyone_behind, named_by_tools, tools_behind
from agents._core.util import enabled
from agents.agent_output import (
    AgentOutputSchema,
    AgentOutputSchemaBase,
    output_schema_of,
    read_answer,
)
from agents.capability import tools_brought_by
from agents.engine.deferral import withdraw_tool
from agents.engine.settings import settings_of
from agents.exceptions import UserError
from agents.handoffs import Handoff, handoff, handoffs_of
from agents.messages import ToolCall, is_mcp_approval
from agents.model_settings import ModelSettings
from agents.tool import FunctionTool, Tool

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.engine.run import Run


@dataclass(slots=True)
class Offer:
    activation: int
    settings: ModelSettings
    tools: list[Tool] = field(default_factory=list)
    """As the model sees them: hosted ones and the output tool too."""

    functions: dict[str, FunctionTool] = field(default_factory=dict)
    handoffs: dict[str, Handoff[Any, Any]] = field(default_factory=dict)
    output: AgentOutputSchemaBase | None = None
    output_tool: str | None = None
    needs_approval: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        return [*self.functions, *self.handoffs, *filter(None, [self.output_tool])]

    def role_of(self, name: str) -> Literal["handoff", "output"] | None:
        if name in self.handoffs:
            return "handoff"
        return "output" if name == self.output_tool else None

    def function_for(self, call: ToolCall) -> FunctionTool | None:
        if is_mcp_approval(call):
            return approval_tool(call, self.tools)
        return self.functions.get(call.name)

    def is_terminal(self, name: str) -> bool:
        return name in self.functions and self.functions[name].terminal

    def add_tool(self, tool: Tool) -> None:
        if isinstance(tool, FunctionTool):
            if self.functions.get(tool.name) is tool:
                return
            if self.needs_approval and tool._has_effects and _names(tool) & {*self.needs_approval}:
                tool = replace(tool, needs_approval=True)
            if tool.name in self.functions:
                tool = replace(tool, name=unique_name(tool.name, tool.description, self.functions))
            self.functions[tool.name] = tool
        self.tools.append(tool)

    def add_handoff(self, route: Handoff[Any, Any]) -> None:
        if (name := route.tool_name) in self.needs_approval:
            route = replace(route, needs_approval=True)
        if name in self.functions or name in self.handoffs:
            name = unique_name(name, route.agent_name, self.names)
            route = replace(route, tool_name=name)
        self.handoffs[name] = route


async def make_offer(run: Run) -> Offer:
    agent, state = run.agent, run.state
    offer = Offer(state.activation, _settings(run), needs_approval=run.config.needs_approval)
    fork = run.root.state.fork
    if fork and agent.turns_taken_by == "remote" and agent.name not in fork.live_tools:
        raise UserError(
            f"A fork does not ask {agent.name}, as a remote agent may act on what it is told. To "
            "ask it all the same, put its name in live_tools."
        )
    for tool in await agent.get_all_tools(run.context):
        if not (fork and isinstance(tool, HostedMCPTool) and tool.name not in fork.live_tools):
            offer.add_tool(tool)
    for capability in run.capabilities:
        for tool in await enabled(capability.tools, run.context, agent):
            offer.add_tool(tool)
    if state.waits and not state.aside and agent.turns_taken_by == "model":
        offer.add_tool(withdraw_tool(state))
    for route in await enabled(handoffs_of(agent), run.context, agent):
        offer.add_handoff(route)
    output = output_schema_of(agent.output_type)
    if state.frames and state.frames[-1].returns:
        caller = run.roster.agent(state.frames[-1].caller.agent)
        offer.add_handoff(_way_back(caller, output or _plain_result()))
    elif output is not None:
        offer.output = output
        # A server that holds the history would be left with a call that has no result.
        can_call = offer.settings.tool_choice != "none" and not state.run.input.server
        if agent.output_mode == "tool" and can_call:
            offer.output_tool = unique_name("final_output", agent.name, offer.names)
            offer.tools.append(_output_tool(offer.output_tool, output))
    return offer


async def check_names_for_approval(run: Run) -> None:
    """A mistyped name would let the tool that was meant run unasked."""
    checked = run.outer.config.needs_approval if run.outer else ()
    if not (names := [name for name in run.config.needs_approval if name not in checked]):
        return
    team = everyone_behind(run.entry, *named_by_tools(run.entry))
    tools = [tool for agent in team for _, tool in tools_behind(agent)]
    tools += [t for t in tools_brought_by(run.config.capabilities) if isinstance(t, FunctionTool)]
    known = {h.tool_name for a in team for h in handoffs_of(a)}.union(*map(_names, tools))
    for agent in team:
        if not known.issuperset(names):
            known = known.union(*map(_names, await agent.get_mcp_tools(run.context)))
    if unknown := [name for name in names if name not in known]:
        raise UserError(
            f"RunConfig.needs_approval names {unknown[0]!r}, and no agent has such a tool or "
            f"handoff.{did_you_mean(unknown[0], sorted(known))}"
        )


def _names(tool: Tool) -> set[str]:
    """A clash gives an MCP tool a longer name, which its own must still reach."""
    served = tool._served[1] if isinstance(tool, FunctionTool) else ""
    return {tool.name, served} - {""}


def _settings(run: Run) -> ModelSettings:
    agent = run.agent
    settings = settings_of(run, agent)
    has_used_tools = run.state.agent in run.state.run.tool_users
    if settings.tool_choice is not None and agent.reset_tool_choice and has_used_tools:
        return replace(settings, tool_choice=None)
    return settings


def _output_tool(name: str, output: AgentOutputSchemaBase) -> FunctionTool:
    async def validate(context: Any, arguments: str) -> Any:
        return output.validate_json(arguments)

    description = "Give your final answer. This is the only way to finish, so call it when done."
    return FunctionTool(
        name, description, output.json_schema(), validate, output.is_strict_json_schema()
    )


class Result(TypedDict):
    """What you did or found out, for the agent who sent you the conversation."""

    result: str


@cache
def _plain_result() -> AgentOutputSchemaBase:
    return AgentOutputSchema(Result)


def _way_back(caller: Agent[Any], result: AgentOutputSchemaBase) -> Handoff[Any, Any]:
    return replace(
        handoff(caller),
        tool_name=snake_name(f"return_to_{caller.name}"),
        tool_description=(
            f"Give the conversation back to the {caller.name} agent, with your result. Call this "
            "as soon as your part is done, or turns out to be impossible."
        ),
        input_json_schema=result.json_schema(),
        strict_json_schema=result.is_strict_json_schema(),
        agent=None,
        _validate=lambda text: read_answer(result, text, is_message=False)[1],
        _is_way_back=True,
    )
