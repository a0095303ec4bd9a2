"""Agents: a model with instructions, tools, guardrails and other agents to hand off to."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Self, TypeAlias, Unpack

from typing_extensions import TypedDict

from agents._core.absent import refuse_keywords
from agents._core.hosted_tools import HostedTool
from agents._core.util import MaybeAwaitable, enabled, resolved
from agents.capability import Capability
from agents.exceptions import UserError
from agents.guardrail import InputGuardrail, OutputGuardrail
from agents.handoffs import Handoff
from agents.lifecycle import AgentHooks
from agents.model_settings import ModelSettings
from agents.run_context import RunContextWrapper, TContext
from agents.stream_events import AgentToolStreamEvent
from agents.tool import FunctionTool, FunctionToolResult, Tool, ToolErrorFunction

if TYPE_CHECKING:
    from agents.items import FinishedCall
    from agents.mcp import MCPServer
    from agents.messages import Item
    from agents.models.interface import Model
    from agents.nesting.agent_tool import AgentToolOptions
    from agents.result import RunResultBase

__all__ = [
    "Agent",
    "AgentBase",
    "AgentToolStreamEvent",
    "MCPConfig",
    "StopAtTools",
    "ToolsToFinalOutputFunction",
    "ToolsToFinalOutputResult",
]


@dataclass
class ToolsToFinalOutputResult:
    """What a `tool_use_behavior` function decides."""

    is_final_output: bool
    """False asks the model again."""

    final_output: Any = None


class StopAtTools(TypedDict):
    """A `tool_use_behavior`: the result of any of these tools is the final output."""

    stop_at_tool_names: list[str]


class MCPConfig(TypedDict, total=False):
    """How an agent treats the tools of its MCP servers."""

    convert_schemas_to_strict: bool
    """Have the provider enforce those schemas that can be made strict."""

    failure_error_function: ToolErrorFunction | None
    """Words a failure for the model. With None, a failure ends the run."""

    include_server_in_tool_names: bool
    """Put the server's name in each tool's, and not only in those that clash."""


ToolsToFinalOutputFunction: TypeAlias = Callable[
    [RunContextWrapper[TContext], list[FunctionToolResult]],
    MaybeAwaitable[ToolsToFinalOutputResult],
]
Instructions: TypeAlias = Callable[
    [RunContextWrapper[TContext], "Agent[TContext]"], MaybeAwaitable[str]
]

TurnTaker: TypeAlias = Literal["model", "code", "remote", "human"]

_ABSENT = frozenset({"prompt"})


@dataclass(eq=False, repr=False)
class Agent(Generic[TContext]):
    """An agent. Its fields may be changed at any time, and apply from the next model call."""

    name: str
    handoff_description: str | None = None
    """Tells other agents when to hand off to this one."""

    tools: list[Tool] = field(default_factory=list)
    _: KW_ONLY
    mcp_servers: list[MCPServer] = field(default_factory=list)
    """Connected MCP servers, whose tools are offered beside `tools`."""

    mcp_config: MCPConfig = field(default_factory=lambda: MCPConfig())
    instructions: str | Instructions[TContext] | None = None
    """The system prompt: text, or a sync or async function of the context and the agent."""

    handoffs: list[Agent[Any] | Handoff[TContext, Any]] = field(default_factory=list)
    model: str | Model | None = None
    """A model or its name. The default comes from `AGENTS_MODEL`."""

    model_settings: ModelSettings = field(default_factory=ModelSettings)
    input_guardrails: list[InputGuardrail[TContext]] = field(default_factory=list)
    """Check the message that this agent is sent, or handed by another."""

    output_guardrails: list[OutputGuardrail[TContext]] = field(default_factory=list)
    """Check what this agent says, before anyone is given it."""

    output_type: Any = None
    """Any type that pydantic can validate, or an `AgentOutputSchemaBase`. None means text.

    Prose does not end a typed run, unless the type allows text or the message is wholly a valid
    value. An output given beside a call that then fails or is rejected is not taken. The history
    keeps the output as a message holding its JSON.
    """

    output_mode: Literal["tool", "native"] = "tool"
    """Ask for the output through a `final_output` tool, or the provider's own schema feature."""

    hooks: AgentHooks[TContext] | None = None
    capabilities: list[Capability[TContext]] = field(default_factory=list)
    """Middleware that can change this agent's requests, replies, calls and results."""

    tool_use_behavior: (
        Literal["run_llm_again", "stop_on_first_tool"]
        | StopAtTools
        | ToolsToFinalOutputFunction[TContext]
    ) = "run_llm_again"
    """Whether tool results go back to the model, or one of them is the final output."""

    reset_tool_choice: bool = True
    """Drop `tool_choice` once a tool has been used, so that forcing one does not loop."""

    queue_handoffs: bool = False
    """Serve several handoffs in one reply in turn, where otherwise the first would win.

    Each answer passes its own agent's output guardrails. If the last agent has an `output_type`,
    its value is the final output, and the other answers are in `new_items`. A new message that
    overtakes a paused or failed run withdraws what was queued.
    """

    handoff_examples: list[str] = field(default_factory=list)
    """Requests that this agent should get, from which `LocalTriage` learns to route."""

    handoff_tags: list[str] = field(default_factory=list)
    """Words and phrases that mark such a request, for routing by keyword."""

    requires: Callable[[RunContextWrapper[TContext]], MaybeAwaitable[bool]] | None = None
    """Must hold before each of this agent's turns and tool calls."""

    otherwise: Agent[Any] | None = None
    """Takes over when it does not. With none, the entry agent does.

    A handoff to an agent whose rule does not hold is refused if it has no `otherwise`.
    """

    turns_taken_by: ClassVar[TurnTaker] = "model"
    """A language model, a pattern's fixed code, an agent on another server, or a person."""

    _payload_type: ClassVar[Any] = None
    """That of a handoff to it which is given no `input_type`."""

    _rolls_back: ClassVar[bool] = False
    """For a transaction, whose call must be entered again if it is given up."""

    def __new__(cls, *args: Any, **keywords: Any) -> Self:
        if cls is Agent:
            refuse_keywords("Agent", keywords, _ABSENT)
        return super().__new__(cls)

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        # Agents are told apart by identity, and `@dataclass` would make a subclass unhashable.
        for method in {"__eq__", "__hash__"} - vars(cls).keys():
            setattr(cls, method, getattr(object, method))

    def __post_init__(self) -> None:
        if isinstance(self.model_settings, Mapping):
            self.model_settings = ModelSettings(**self.model_settings)
        self._check()

    def __repr__(self) -> str:
        return f"{type(self).__name__}(name={self.name!r})"

    def clone(self, **changes: Any) -> Self:
        """A copy with some fields changed. It has lists of its own, holding the same things."""
        lists: dict[str, Any] = {
            k: list(v) for k in _LISTS if isinstance(v := getattr(self, k), list)
        }
        return replace(self, **lists | changes)

    def as_tool(
        self,
        tool_name: str | None = None,
        tool_description: str | None = None,
        custom_output_extractor: Callable[[RunResultBase], Any] | None = None,
        **options: Unpack[AgentToolOptions],
    ) -> FunctionTool:
        """This agent as a tool. It sees only the input it is given, and the caller carries on.

        With a `run_config` of its own, it still keeps the outer run's guardrails, capabilities,
        input filter and budgets. If it fails, the caller is told which tools it had called.

        Args:
            custom_output_extractor: Makes the tool's result from the run's. Sync or async. By
                default the result is the final output.
        """
        from agents.nesting.agent_tool import agent_tool

        return agent_tool(self, tool_name, tool_description, custom_output_extractor, options)

    async def get_system_prompt(self, run_context: RunContextWrapper[TContext]) -> str | None:
        """The instructions as they stand now."""
        if not callable(self.instructions):
            return self.instructions
        text = await resolved(self.instructions(run_context, self))
        if not isinstance(text, str | None):
            raise UserError(f"Agent {self.name}: instructions returned {text!r:.100}, not text.")
        return text

    async def get_mcp_tools(self, run_context: RunContextWrapper[TContext]) -> list[Tool]:
        """The tools that the agent's MCP servers offer now."""
        if not self.mcp_servers:
            return []
        from agents.mcp.util import tools_of

        return [*await tools_of(self, run_context)]

    async def get_all_tools(self, run_context: RunContextWrapper[TContext]) -> list[Tool]:
        """The tools that are enabled now."""
        self._check_list("tools")
        tools = [*self.tools, *await self.get_mcp_tools(run_context)]
        return await enabled(tools, run_context, self)

    def _next_move(self, last: FinishedCall | None, way_back: str | None) -> Item:
        """What code that takes the turns says or calls, given its last call and any return owed."""
        raise NotImplementedError

    def _principal(self) -> Agent[Any]:
        """Whose calls it makes. One that makes another's says nothing, and is not seen itself."""
        return self

    def _agents_inside(self) -> list[Agent[Any]]:
        """Those that a pattern runs."""
        return []

    def _tools_inside(self) -> list[tuple[Agent[Any], FunctionTool]]:
        """A pattern's tools that no agent inside declares, each with the agent who calls it."""
        return []

    def _first_members(self) -> list[Agent[Any]]:
        """Those that a pattern gives its own input to, at any depth."""
        return []

    def _check(self) -> None:
        if not isinstance(self.name, str):
            raise TypeError(f"An agent's name is a string, not {self.name!r:.100}.")
        behavior = self.tool_use_behavior
        valid = {
            "instructions": isinstance(self.instructions, str | None)
            or callable(self.instructions),
            "model": isinstance(self.model, str | None) or hasattr(self.model, "get_response"),
            "model_settings": isinstance(self.model_settings, ModelSettings),
            "output_mode": self.output_mode in ("tool", "native"),
            "requires": self.requires is None or callable(self.requires),
            "otherwise": isinstance(self.otherwise, Agent | None),
            "hooks": isinstance(self.hooks, AgentHooks | None),
            "tool_use_behavior": behavior in ("run_llm_again", "stop_on_first_tool")
            or (isinstance(behavior, Mapping) and "stop_at_tool_names" in behavior)
            or callable(behavior),
        }
        for name in (name for name, is_valid in valid.items() if not is_valid):
            raise TypeError(
                f"Agent {self.name}: {name} is {Agent.__annotations__[name]}, "
                f"not {getattr(self, name)!r:.100}."
            )
        for name in _LISTS:
            self._check_list(name)

    def _check_list(self, name: str) -> None:
        entries, (kinds, remedy) = getattr(self, name), _LISTS[name]
        if not isinstance(entries, list | tuple):
            raise TypeError(f"Agent {self.name}: {name} is a list, not {entries!r:.100}.")
        for entry in entries:
            if not isinstance(entry, kinds):
                raise UserError(f"Agent {self.name}: {entry!r:.100} cannot be in {name}. {remedy}")


AgentBase = Agent

_LISTS: dict[str, tuple[Any, str]] = {
    "tools": (
        (FunctionTool, HostedTool),
        "Decorate a function with @function_tool, or use agent.as_tool().",
    ),
    "handoffs": ((Agent, Handoff), "Give an Agent, or handoff(agent)."),
    "input_guardrails": (InputGuardrail, "Use @input_guardrail, or a check's on_input()."),
    "output_guardrails": (OutputGuardrail, "Use @output_guardrail, or a check's on_output()."),
    "capabilities": (Capability, "Give an instance of a Capability subclass."),
    "mcp_servers": (object, ""),  # The entries are checked by `agents.mcp`, which is an extra.
    "handoff_examples": (str, "Give strings."),
    "handoff_tags": (str, "Give strings."),
}
