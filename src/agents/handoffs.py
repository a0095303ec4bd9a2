"""Handoffs: one agent passing the conversation to another."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Protocol, TypeAlias, cast

from typing_extensions import TypeVar

from agents._core.absent import absent
from agents._core.names import legal_name, snake_name
from agents._core.schema import NO_FIELDS
from agents._core.util import Json, MaybeAwaitable, resolved
from agents.agent_output import PayloadSchema
from agents.exceptions import UserError
from agents.run_context import RunContextWrapper, TContext

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.history_policy import Summariser
    from agents.items import RunItem, TResponseInputItem
    from agents.tool import IsEnabled, NeedsApproval, ToolErrorFunction

__all__ = [
    "RECOMMENDED_PROMPT_PREFIX",
    "Handoff",
    "HandoffInputData",
    "HandoffInputFilter",
    "handoff",
]

TAgent = TypeVar("TAgent", default="Agent[Any]")

RECOMMENDED_PROMPT_PREFIX = (
    "You are one of several agents who serve the same user in one conversation. When a request "
    "suits another agent better, pass it on by calling that agent's transfer_to_ tool; they will "
    "see what has been said and carry on. When a request has been passed to you, deal with it "
    "yourself if you can. The user sees a single assistant, so do not mention transfers.\n"
)


@dataclass(frozen=True)
class HandoffInputData:
    """The conversation at a handoff. A filter returns the version that the target is to see."""

    input_history: str | tuple[TResponseInputItem, ...]
    """Everything up to and including the input of this run."""

    pre_handoff_items: tuple[RunItem, ...]
    """What this run produced before the present turn."""

    new_items: tuple[RunItem, ...]
    """The present turn, handoff included. What is left here also goes to results and sessions."""

    run_context: RunContextWrapper[Any] | None = None
    input_items: tuple[RunItem, ...] | None = None
    """If set, the target sees these in place of `new_items`."""

    _summarise: Summariser | None = field(default=None, repr=False, compare=False)

    _is_directed: bool = field(default=False, repr=False, compare=False)
    """Code or a person chose the handoff, so no model has written a payload."""

    def clone(self, **changes: Any) -> HandoffInputData:
        """A copy with some fields changed."""
        return replace(self, **changes)


HandoffInputFilter: TypeAlias = Callable[[HandoffInputData], MaybeAwaitable[HandoffInputData]]


@dataclass
class Handoff(Generic[TContext, TAgent]):
    """A way out of an agent, which the model sees as a tool. `handoff()` makes one."""

    tool_name: str
    tool_description: str
    input_json_schema: Json
    on_invoke_handoff: Callable[[RunContextWrapper[Any], str], Awaitable[TAgent]]
    """Given the context and the payload as JSON text, returns the agent to take over."""

    agent_name: str
    input_filter: HandoffInputFilter | None = None
    """Decides what the target sees. By default it sees everything."""

    _: KW_ONLY
    strict_json_schema: bool = True
    is_enabled: IsEnabled = True
    """Whether the model is offered the handoff: a bool, or a function of the context and agent."""

    failure_error_function: ToolErrorFunction | None = None
    """Words a failure of `on_handoff` for the model. With None, a failure ends the run."""

    needs_approval: NeedsApproval = False
    """Pause first: a bool, or a function of the context, payload and call id."""

    returns: bool = False
    """The target keeps the conversation until it is done, then gives it back with a result.

    Its output guardrails check that result. They check its messages to the user too, unless it has
    an `output_type`, and the run's always do. Returning handoffs nest.
    """

    agent: Agent[Any] | None = field(default=None, repr=False)
    """The target, where it is known beforehand."""

    _validate: Callable[[str], object] | None = field(default=None, repr=False, compare=False)
    _is_way_back: bool = field(default=False, repr=False)
    """The engine made it, to return the conversation to an agent who waits for it."""

    def __post_init__(self) -> None:
        self.tool_name = legal_name(self.tool_name)

    @classmethod
    def default_tool_name(cls, agent: Agent[Any]) -> str:
        """`transfer_to_billing_agent` for an agent named "Billing Agent"."""
        return snake_name(f"transfer_to_{agent.name}")

    @classmethod
    def default_tool_description(cls, agent: Agent[Any]) -> str:
        """One sentence, and then the agent's `handoff_description`."""
        about = agent.handoff_description or ""
        return f"Pass the conversation to the {agent.name} agent. {about}".rstrip()


def _handoff(
    agent: Agent[TContext],
    tool_name_override: str | None = None,
    tool_description_override: str | None = None,
    on_handoff: Callable[..., Any] | None = None,
    input_type: Any = None,
    input_filter: HandoffInputFilter | None = None,
    nest_handoff_history: bool | None = None,
    is_enabled: IsEnabled = True,
    failure_error_function: ToolErrorFunction | None = None,
    *,
    needs_approval: NeedsApproval = False,
    returns: bool = False,
) -> Handoff[TContext, Agent[TContext]]:
    """A handoff to `agent`, with options. Those not described here are fields of `Handoff`.

    Args:
        on_handoff: Called as the handoff happens, with the context, and with the payload too if
            there is an `input_type`. Sync or async.
        input_type: The type of a payload that the model must fill in, such as a reason.
    """
    if nest_handoff_history:
        raise UserError(absent("nest_handoff_history"))
    if not hasattr(agent, "handoffs"):
        raise UserError(f"A handoff goes to an Agent, not to {agent!r:.100}.")
    payload_type = input_type or getattr(agent, "_payload_type", None)
    payload = None if payload_type is None else PayloadSchema(payload_type)
    if on_handoff:
        _check_callback(on_handoff, takes_payload=input_type is not None)

    async def invoke(context: RunContextWrapper[Any], arguments: str) -> Agent[TContext]:
        given = [payload.validate_json(arguments)] if payload and input_type else []
        if on_handoff:
            await resolved(on_handoff(context, *given))
        return agent

    return Handoff(
        tool_name=tool_name_override or Handoff.default_tool_name(agent),
        tool_description=tool_description_override or Handoff.default_tool_description(agent),
        input_json_schema=payload.json_schema() if payload else NO_FIELDS,
        on_invoke_handoff=invoke,
        agent_name=agent.name,
        input_filter=input_filter,
        strict_json_schema=payload.is_strict_json_schema() if payload else True,
        is_enabled=is_enabled,
        failure_error_function=failure_error_function,
        needs_approval=needs_approval,
        returns=returns,
        agent=agent,
        _validate=payload.validate_json if payload else None,
    )


def _check_callback(on_handoff: Callable[..., Any], takes_payload: bool) -> None:
    parameters = ["context", "payload"] if takes_payload else ["context"]
    try:
        inspect.signature(on_handoff).bind(*parameters)
    except TypeError as error:
        raise UserError(
            f"{'With' if takes_payload else 'Without'} an input_type, on_handoff is a function "
            f"of ({', '.join(parameters)})."
        ) from error


Options = ParamSpec("Options")
Made = TypeVar("Made", covariant=True)


class _WithPrefix(Protocol[Options, Made]):
    """Lets type checkers see both a function's signature and its attribute."""

    RECOMMENDED_PROMPT_PREFIX: str

    def __call__(self, *args: Options.args, **kwargs: Options.kwargs) -> Made: ...


def _with_prefix(function: Callable[Options, Made]) -> _WithPrefix[Options, Made]:
    named: Any = function
    named.__name__ = named.__qualname__ = "handoff"
    named.RECOMMENDED_PROMPT_PREFIX = RECOMMENDED_PROMPT_PREFIX
    return cast("_WithPrefix[Options, Made]", named)


handoff = _with_prefix(_handoff)


def handoffs_of(agent: Agent[Any]) -> list[Handoff[Any, Any]]:
    """The agent's handoffs, enabled or not, with each plain agent made into one."""
    return [entry if isinstance(entry, Handoff) else handoff(entry) for entry in agent.handoffs]


def way_back_among(offered: Iterable[Handoff[Any, Any]]) -> Handoff[Any, Any] | None:
    """The handoff that returns the conversation, if an agent waits for it."""
    return next((option for option in offered if option._is_way_back), None)
