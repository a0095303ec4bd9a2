"""The context of one tool call."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Unpack

from agents._core.tool_output import to_plain
from agents._core.util import resolved
from agents.exceptions import UserError
from agents.items import as_input_items, as_openai_item
from agents.messages import Item, ToolCall
from agents.run_context import RunContextWrapper, TContext
from agents.stream_events import ToolProgressStreamEvent
from agents.usage import Usage

if TYPE_CHECKING:
    from openai.types.responses import ResponseFunctionToolCall

    from agents.agent import Agent
    from agents.engine.nest import Nest
    from agents.items import TResponseInputItem
    from agents.nesting.nested_run import NestedRunOptions
    from agents.result import RunResultBase
    from agents.run_config import RunConfig

__all__ = ["ToolContext"]


@dataclass(eq=False, init=False)
class ToolContext(RunContextWrapper[TContext]):
    """The run's context, and what is known of the call in hand."""

    tool_name: str = ""
    tool_call_id: str = ""
    tool_arguments: str = "{}"
    """The arguments as JSON text."""

    _: KW_ONLY
    turn_input: list[TResponseInputItem] = field(default_factory=list)
    tool_input: Any = None

    idempotency_key: str = ""
    """The same on every attempt at this call, in any process, and on no other call."""

    agent: Agent[Any] | None = None
    """The agent that made the call."""

    run_config: RunConfig | None = None
    _nest: Nest | None = field(default=None, repr=False)
    _validate: Callable[[str], object] | None = field(default=None, repr=False)

    # Written out, since `tool_call` is also a property, which loads openai only if it is read.
    def __init__(
        self,
        context: TContext,
        usage: Usage | None = None,
        tool_name: str = "",
        tool_call_id: str = "",
        tool_arguments: str = "{}",
        tool_call: ResponseFunctionToolCall | None = None,
        *,
        turn_input: list[TResponseInputItem] | None = None,
        tool_input: Any = None,
        idempotency_key: str = "",
        agent: Agent[Any] | None = None,
        run_config: RunConfig | Mapping[str, Any] | None = None,
        _nest: Nest | None = None,
        _validate: Callable[[str], object] | None = None,
        _earlier: Sequence[Item] = (),
    ) -> None:
        if isinstance(run_config, Mapping):
            from agents.nesting.nested_run import callers_config

            run_config = callers_config(run_config)
        self.context, self.usage = context, Usage() if usage is None else usage
        self.tool_name, self.tool_call_id = tool_name, tool_call_id
        self.tool_arguments, self._given_call = tool_arguments, tool_call
        self.turn_input = [] if turn_input is None else turn_input
        self.tool_input, self.idempotency_key = tool_input, idempotency_key
        self.agent, self.run_config = agent, run_config
        self._nest, self._validate, self._earlier = _nest, _validate, _earlier

    @classmethod
    def from_agent_context(
        cls,
        context: RunContextWrapper[TContext],
        tool_call_id: str,
        tool_call: ResponseFunctionToolCall | None = None,
        agent: Agent[Any] | None = None,
        *,
        tool_name: str | None = None,
        tool_arguments: str | None = None,
        run_config: RunConfig | Mapping[str, Any] | None = None,
    ) -> ToolContext[TContext]:
        """A context for invoking a tool yourself. The call is not in the log of any run."""
        return cls(
            context.context,
            context.usage,
            tool_name or (tool_call.name if tool_call else ""),
            tool_call_id,
            tool_arguments or (tool_call.arguments if tool_call else "{}"),
            tool_call,
            turn_input=context.turn_input,
            tool_input=context.tool_input,
            agent=agent or getattr(context, "agent", None),
            run_config=getattr(context, "run_config", None) if run_config is None else run_config,
            _earlier=context._earlier,
        )

    @property
    def history(self) -> list[TResponseInputItem]:
        """What the agent's model had in view when it made the call."""
        return as_input_items(self._nest.run.state.view.items) if self._nest else []

    @property
    def conversation_id(self) -> str | None:
        """The id of the `Conversation` that the call is part of, if it is part of one."""
        return self._nest.run.root.conversation_id if self._nest else None

    @property
    def owner(self) -> str | None:
        """Whose conversation it is, whoever is running it now."""
        owned = self._nest.run.root.state.owned if self._nest else None
        return owned.owner if owned else None

    @property
    def tenant(self) -> str | None:
        """The owner's tenant."""
        owned = self._nest.run.root.state.owned if self._nest else None
        return owned.tenant if owned else None

    def report_progress(self, message: str, fraction: float | None = None) -> None:
        """Tell whoever streams the run, the user included, how far it has got. It is not stored."""
        if not isinstance(message, str) or not (fraction is None or 0 <= fraction <= 1):
            raise UserError("Progress is a message, and if you like a fraction from 0 to 1.")
        if self._nest and (events := self._nest.run.events):
            events.report(
                ToolProgressStreamEvent(self.tool_call_id, self.tool_name, message, fraction)
            )

    async def run(
        self,
        agent: Agent[Any],
        input: str | list[TResponseInputItem],
        *,
        key: str | None = None,
        **options: Unpack[NestedRunOptions],
    ) -> RunResultBase:
        """Run an agent as part of this run: in its log, trace, usage, budgets and approvals.

        After a pause or a crash an idempotent tool is entered again from the top, and each run
        that it had finished gives its result at once. They are matched up by `key`, which by
        default is the agent's name, and then by order.
        """
        from agents.nesting.nested_run import run_nested

        return await run_nested(self, agent, input, key, options)

    async def step(self, key: str, work: Callable[[], Any]) -> Any:
        """Do something once in this call, and give what it returned, as plain JSON data.

        If the tool is entered again after a pause or a crash, this gives the saved result.

        A step that a crash cuts off runs again.
        """
        from agents.nesting.journal import Journal

        journal, key = Journal(self), f"step {key}"
        if (saved := journal.recall(key)) is None:
            await journal.note(key, saved := json.dumps(to_plain(await resolved(work()))))
        return json.loads(saved)

    @property
    def tool_call(self) -> ResponseFunctionToolCall:
        """The call as an `openai.types` object."""
        call: ResponseFunctionToolCall = self._given_call or as_openai_item(
            ToolCall(self.tool_call_id, self.tool_name, self.tool_arguments)
        )
        return call

    @property
    def tool_namespace(self) -> str | None:
        """None in a run, since tools have no namespaces here."""
        return getattr(self._given_call, "namespace", None)

    @property
    def qualified_tool_name(self) -> str:
        """The tool's name, after its namespace if it has one."""
        space, name = self.tool_namespace, self.tool_name
        return f"{space}.{name}" if space and space != name else name
