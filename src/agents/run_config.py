"""Settings for a whole run, whichever agents take part in it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypeAlias, cast

from agents._core.absent import absent, refuse_keywords
from agents._core.budget import Budget
from agents._core.tool_output import MAX_RESULT_CHARS
from agents._core.util import MaybeAwaitable, T, resolved
from agents.exceptions import UserError
from agents.guardrail import InputGuardrail, OutputGuardrail
from agents.memory.session_settings import SessionSettings
from agents.model_settings import ModelSettings
from agents.models.provider import default_provider
from agents.run_context import RunContextWrapper, TContext
from agents.tracing import TracingConfig, set_tracing_export_api_key

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.capability import Capability
    from agents.handoffs import HandoffInputFilter
    from agents.history_policy import HistoryPolicy
    from agents.items import TResponseInputItem
    from agents.memory import SessionInputCallback
    from agents.models.interface import Model, ModelProvider

__all__ = [
    "DEFAULT_MAX_TURNS",
    "CallModelData",
    "CallModelInputFilter",
    "ModelInputData",
    "RunConfig",
    "ToolErrorFormatter",
    "ToolErrorFormatterArgs",
]

DEFAULT_MAX_TURNS = 10


@dataclass
class ModelInputData:
    """What the model is about to be sent."""

    input: list[TResponseInputItem]
    instructions: str | None


@dataclass
class CallModelData(Generic[TContext]):
    """What a `call_model_input_filter` is given."""

    model_data: ModelInputData
    agent: Agent[TContext]
    context: TContext | None


@dataclass
class ToolErrorFormatterArgs(Generic[TContext]):
    """What a `tool_error_formatter` is given."""

    kind: Literal["approval_rejected", "tool_not_found", "tool_exception"]
    tool_type: Literal["function"]
    tool_name: str
    call_id: str
    default_message: str
    """What the model is told if the formatter returns None."""

    run_context: RunContextWrapper[TContext]
    error: Exception | None = None


CallModelInputFilter: TypeAlias = Callable[[CallModelData[Any]], MaybeAwaitable[ModelInputData]]
ToolErrorFormatter: TypeAlias = Callable[[ToolErrorFormatterArgs[Any]], MaybeAwaitable[str | None]]

_ABSENT = frozenset(
    {
        "handoff_history_mapper",
        "output_guardrail_blocked_message",
        "reasoning_item_id_policy",
        "sandbox",
        "tool_execution",
        "tool_name_collision_policy",
    }
)


@dataclass(kw_only=True)
class RunConfig:
    """Settings for a run, and for the agents that it uses as tools.

    One that is given its own still has this one's guardrails, capabilities and filters.
    """

    model: str | Model | None = None
    """Used in place of every agent's own model."""

    model_provider: ModelProvider = default_provider
    """Turns model names into models."""

    model_settings: ModelSettings | None = None
    """Laid over each agent's own settings."""

    call_model_input_filter: CallModelInputFilter | None = None
    """Edits the instructions and history of each request, leaving the run's record as it is."""

    capabilities: Sequence[Capability[Any]] = ()
    """Middleware for every agent, outside each agent's own."""

    history_policy: HistoryPolicy | None = None
    """Keeps the model's view within a size: a `Window` or a `RollingSummary`."""

    handoff_input_filter: HandoffInputFilter | None = None
    """The filter of each handoff that has none of its own."""

    nest_handoff_history: Literal[False] = False
    allow_handoff_loops: bool = False
    """Let agents repeat a handoff with no tool call or user message in between."""

    input_guardrails: list[InputGuardrail[Any]] | None = None
    """Run as well as the starting agent's."""

    output_guardrails: list[OutputGuardrail[Any]] | None = None
    """Run as well as the last agent's."""

    run_handoff_input_guardrails: bool | None = None
    """What a handoff's target checks: the message, or with True all that it sees. False is none."""

    hold_streamed_text: bool = True
    """With False, text is streamed before the output guardrails have checked it."""

    keep_blocked_text: bool = False
    """Leave in the log what a guardrail has blocked or masked, for staff to review."""

    resume_without: Sequence[str] = ()
    """Guardrails, capabilities and filters that a run may have begun with, and now goes without."""

    tool_error_formatter: ToolErrorFormatter | None = None
    """Words rejections, unknown tools and failures for the model."""

    tool_not_found_behavior: Literal["return_error_to_model", "raise_error"] = (
        "return_error_to_model"
    )
    max_tool_result_chars: int | None = MAX_RESULT_CHARS
    """A longer result is cut to this length, and says so."""

    budgets: Sequence[Budget] = ()
    """Limits in dollars, tokens or tool calls."""

    max_depth: int = 10
    """How deep agents used as tools may nest."""

    needs_approval: Sequence[str] = ()
    """The names of tools and handoffs that wait for approval in this run, at any depth."""

    approval_timeout: float | None = None
    """Seconds after which a call that nobody has approved counts as rejected."""

    session_input_callback: SessionInputCallback | None = None
    """Combines a session's history with the new input, in place of simply joining them."""

    session_settings: SessionSettings | None = None
    tracing_disabled: bool = False
    tracing: TracingConfig | None = None
    """Traces never go to OpenAI, so an `api_key` here only draws a warning that says so."""

    trace_include_sensitive_data: bool | None = None
    """Put messages, arguments and results in spans. None leaves it to the environment."""

    workflow_name: str = "Agent workflow"
    trace_id: str | None = None
    group_id: str | None = None
    """Ties traces together. A `Conversation` sets it to its id."""

    trace_metadata: dict[str, Any] | None = None

    def __new__(cls, **keywords: Any) -> Self:
        refuse_keywords("RunConfig", keywords, _ABSENT)
        return super().__new__(cls)

    def __post_init__(self) -> None:
        if self.nest_handoff_history:
            raise UserError(absent("nest_handoff_history"))
        if self.tool_not_found_behavior not in ("return_error_to_model", "raise_error"):
            raise UserError('tool_not_found_behavior is "return_error_to_model" or "raise_error".')
        if not isinstance(self.approval_timeout, int | float | None):
            raise UserError("approval_timeout is a number of seconds.")
        for name in ("capabilities", "input_guardrails", "output_guardrails"):
            if isinstance(listed := getattr(self, name), Iterator):  # It would serve only once.
                setattr(self, name, list(listed))
        for given in (self.history_policy, *self.capabilities):
            if isinstance(given, type):
                raise UserError(f"RunConfig takes an instance, as in {given.__name__}(...).")
        _check_guardrails("input", self.input_guardrails, OutputGuardrail)
        _check_guardrails("output", self.output_guardrails, InputGuardrail)
        if isinstance(self.budgets, Budget):
            self.budgets = [self.budgets]
        self.needs_approval = _names(self.needs_approval)
        if isinstance(self.resume_without, str):
            self.resume_without = [self.resume_without]
        if self.tracing and (key := self.tracing.get("api_key")):
            set_tracing_export_api_key(key)
        if isinstance(self.model_settings, Mapping):
            self.model_settings = ModelSettings(**self.model_settings)
        if isinstance(self.session_settings, Mapping):
            self.session_settings = SessionSettings(**self.session_settings)

    def _safeguards(self) -> tuple[str, ...]:
        """The names of what checks or restricts a run, by which another process knows them."""
        guardrails = (*(self.input_guardrails or ()), *(self.output_guardrails or ()))
        filters = ("call_model_input_filter", "handoff_input_filter")
        return (
            *(guardrail.get_name() for guardrail in guardrails),
            *(type(capability).__name__ for capability in self.capabilities),
            *(name for name in filters if getattr(self, name)),
            *(f"needs_approval={name}" for name in set(self.needs_approval)),
        )

    def _inside(self, outer: RunConfig, agent: Agent[Any]) -> RunConfig:
        """This config, for a run nested in another, whose safeguards it cannot shed."""
        if self is outer:
            return self
        has_model = self.model or agent.model or self.model_provider is not default_provider
        first, then = self.call_model_input_filter, outer.call_model_input_filter
        is_both = first and then and first is not then
        shows_content = self.trace_include_sensitive_data
        return replace(
            self,
            model=self.model if has_model else outer.model,
            model_provider=outer.model_provider
            if self.model_provider is default_provider
            else self.model_provider,
            call_model_input_filter=partial(_in_turn, first, then) if is_both else first or then,
            capabilities=_joined(outer.capabilities, self.capabilities),
            input_guardrails=_joined(outer.input_guardrails, self.input_guardrails),
            output_guardrails=_joined(outer.output_guardrails, self.output_guardrails),
            needs_approval=[*outer.needs_approval, *self.needs_approval],
            handoff_input_filter=self.handoff_input_filter or outer.handoff_input_filter,
            approval_timeout=outer.approval_timeout
            if self.approval_timeout is None
            else self.approval_timeout,
            tracing_disabled=self.tracing_disabled or outer.tracing_disabled,
            trace_include_sensitive_data=outer.trace_include_sensitive_data
            if shows_content is None
            else shows_content,
        )


def _names(given: object) -> list[str]:
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for name in (each for each in names if not isinstance(each, str)):
        raise UserError(f"needs_approval is a list of the names of tools, not of {name!r:.100}.")
    return cast(list[str], names)


def _joined(outer: Sequence[T] | None, own: Sequence[T] | None) -> list[T]:
    return list({id(each): each for each in (*(outer or ()), *(own or ()))}.values())


async def _in_turn(first: Any, then: Any, data: CallModelData[Any]) -> Any:
    edited = await resolved(first(data))
    is_usable = isinstance(edited, ModelInputData)
    return await resolved(then(replace(data, model_data=edited))) if is_usable else edited


def _check_guardrails(side: str, given: Sequence[Any] | None, other_kind: type) -> None:
    for each in given or ():
        if isinstance(each, other_kind) or not hasattr(each, "run"):
            raise UserError(
                f"RunConfig: {each!r:.100} cannot be in {side}_guardrails. "
                f"Use @{side}_guardrail, or a check's on_{side}()."
            )


def as_run_config(given: RunConfig | Mapping[str, Any] | None) -> RunConfig:
    return given if isinstance(given, RunConfig) else RunConfig(**given or {})
