"""Hooks: subclass one, override what you want to watch. The run waits for each."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic

from typing_extensions import TypeVar

from agents.run_context import AgentHookContext, RunContextWrapper, TContext

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.items import ModelResponse, TResponseInputItem
    from agents.tool import Tool

__all__ = ["AgentHooks", "AgentHooksBase", "RunHooks", "RunHooksBase"]

TAgent = TypeVar("TAgent", default="Agent[Any]")


class _TurnHooks(Generic[TContext]):
    async def on_llm_start(
        self,
        context: RunContextWrapper[TContext],
        agent: Agent[TContext],
        system_prompt: str | None,
        input_items: list[TResponseInputItem],
    ) -> None:
        """The model is about to be asked."""

    async def on_llm_end(
        self, context: RunContextWrapper[TContext], agent: Agent[TContext], response: ModelResponse
    ) -> None:
        """The model has answered."""

    async def on_tool_start(
        self, context: RunContextWrapper[TContext], agent: Agent[TContext], tool: Tool
    ) -> None:
        """A function tool is about to run. `context` is a `ToolContext`."""

    async def on_tool_end(
        self, context: RunContextWrapper[TContext], agent: Agent[TContext], tool: Tool, result: Any
    ) -> None:
        """A function tool has run. `context` is a `ToolContext`."""


class RunHooks(_TurnHooks[TContext], Generic[TContext, TAgent]):
    """Watches every agent in a run: `Runner.run(..., hooks=)`.

    A hook is sync or async, and the run waits for it. The run's hook comes before the agent's,
    except for `on_llm_end`.
    """

    async def on_agent_start(
        self, context: AgentHookContext[TContext], agent: Agent[TContext]
    ) -> None:
        """An agent has become the active one."""

    async def on_agent_end(
        self, context: AgentHookContext[TContext], agent: Agent[TContext], output: Any
    ) -> None:
        """An agent has given the final output, which the output guardrails have yet to see."""

    async def on_handoff(
        self,
        context: RunContextWrapper[TContext],
        from_agent: Agent[TContext],
        to_agent: Agent[TContext],
    ) -> None:
        """One agent is handing off to another."""


class AgentHooks(_TurnHooks[TContext], Generic[TContext, TAgent]):
    """Watches one agent: `Agent(hooks=)`."""

    async def on_start(self, context: AgentHookContext[TContext], agent: Agent[TContext]) -> None:
        """This agent has become the active one."""

    async def on_end(
        self, context: AgentHookContext[TContext], agent: Agent[TContext], output: Any
    ) -> None:
        """This agent has given the final output, which the output guardrails have yet to see."""

    async def on_handoff(
        self, context: RunContextWrapper[TContext], agent: Agent[TContext], source: Agent[TContext]
    ) -> None:
        """This agent, `source`, is handing off to `agent`."""


# Their names in the OpenAI Agents SDK, where the second type parameter is the class of agent.
RunHooksBase = RunHooks
AgentHooksBase = AgentHooks
