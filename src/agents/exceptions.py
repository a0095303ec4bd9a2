"""Every error that the SDK raises on its own account."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from agents._core.budget import Budget
    from agents.guardrail import InputGuardrailResult, OutputGuardrailResult
    from agents.result import RunErrorDetails
    from agents.tool_guardrails import (
        ToolGuardrailFunctionOutput,
        ToolInputGuardrail,
        ToolOutputGuardrail,
    )

__all__ = [
    "AgentsException",
    "ApprovalNotPendingError",
    "BudgetExceededError",
    "CallCannotRunError",
    "CannotUndoError",
    "ClaimLostError",
    "ConversationBusyError",
    "HandoffLoopError",
    "HostClosedError",
    "IncompleteReplyError",
    "InputGuardrailTripwireTriggered",
    "InvalidEditError",
    "MaxTurnsExceeded",
    "MessageIdReusedError",
    "MessageQueuedError",
    "ModelBehaviorError",
    "ModelRefusalError",
    "ModelTimeoutError",
    "NestingTooDeepError",
    "NotInDoubtError",
    "NotWaitingError",
    "NotWithHumanError",
    "OutputGuardrailTripwireTriggered",
    "RequirementNotMetError",
    "RunCancelledError",
    "StoreError",
    "TakenError",
    "ToolError",
    "ToolInputGuardrailTripwireTriggered",
    "ToolOutputGuardrailTripwireTriggered",
    "ToolTimeoutError",
    "UnresolvedCall",
    "UnresolvedToolCallError",
    "UserError",
    "WrongOwnerError",
]


class AgentsException(Exception):
    """The base of the SDK's errors."""

    code: str = "internal_error"
    """Names the kind of error, in every protocol and in a store."""

    public_message: str = "Something failed. The server's log says why."
    """Words that are safe for any caller, where the error's own may not be."""

    is_retryable: bool = False
    """Whether the same request may succeed later, with nothing changed."""

    run_data: RunErrorDetails | None = None
    """The work done so far, when this error ended a run. `run_data.to_state()` resumes it."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickling would otherwise pass the message to a constructor that wants something else.
        return type(self).__new__, (type(self), *self.args), vars(self)


class UserError(AgentsException):
    """The SDK was set up or called in a way that cannot work."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


class ApprovalNotPendingError(UserError):
    """The call has been decided or withdrawn already, has expired, or never needed approval."""

    code = "not_pending"
    public_message = "That call does not await a decision."


class InvalidEditError(UserError):
    """An approver's arguments do not fit the tool, or an answer its question."""

    code = "invalid_arguments"

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.public_message = message


class CallCannotRunError(UserError):
    """The code has changed since a call was stored. The call and any decision on it are kept."""

    code = "call_cannot_run"
    public_message = "That call does not fit the agents as they are now. It is still waiting."

    def __init__(self, fault: str) -> None:
        super().__init__(
            f"{fault.rstrip('.')}. Use the code that it was made with, or withdraw it."
        )


class CannotUndoError(UserError):
    """The call has no undo, has not finished, or has been undone."""

    code = "cannot_undo"
    public_message = "That call cannot be undone, or has been already."


class MessageIdReusedError(UserError):
    """A `message_id` came with another message than the first time."""

    code = "message_id_reused"
    public_message = "That message id was used for another message. Choose a new one."


class NotInDoubtError(UserError):
    """A call that was to be resolved is not in doubt."""

    code = "not_in_doubt"
    public_message = "Only a call that is in doubt can be resolved."


class NotWaitingError(ApprovalNotPendingError):
    """A call that was given a result has had one already, or waits for none."""

    public_message = "That call does not await a result."


class WrongOwnerError(UserError):
    """The conversation belongs to another owner or tenant than it was opened for."""

    code = "forbidden"
    public_message = "That conversation is not yours."


class TakenError(UserError):
    """Another member of staff has the conversation."""

    code = "taken"
    public_message = "Someone else has taken this conversation."

    def __init__(self, taken_by: str) -> None:
        super().__init__(f"{taken_by} has this conversation. To take it over, pass force=True.")
        self.taken_by = taken_by


class NotWithHumanError(UserError):
    """There is nothing to hand back, as the agents have the conversation."""

    code = "not_with_human"
    public_message = "The conversation is not with a person."


class RequirementNotMetError(AgentsException):
    """An agent's `requires` does not hold, and no agent can stand in for it."""

    code = "requirement_not_met"
    public_message = "You may not use this agent."


class MessageQueuedError(AgentsException):
    """The wait for a busy conversation ran out. The message is stored, and will be answered."""

    code = "queued"
    public_message = "The message is stored, and will be answered after the one before it."

    def __init__(self, message_id: str) -> None:
        super().__init__(
            f"The conversation is busy. The message is stored as {message_id!r}, and a host or the "
            "next send or resume runs it. To wait for its result, send it with that message_id."
        )
        self.message_id = message_id


class RunCancelledError(AgentsException):
    """Someone cancelled the conversation's run. Its next message is taken as usual."""

    code = "cancelled"
    public_message = "The run was cancelled."


class HostClosedError(AgentsException):
    """The host stopped before a run had ended. The next host on its store finishes the run."""

    code = "shutting_down"
    public_message = (
        "The server stopped before it had finished. Ask again with the same message id."
    )
    is_retryable = True


class MaxTurnsExceeded(AgentsException):
    """The run made `max_turns` model calls without reaching a final output."""

    code = "max_turns"
    public_message = "The agents took too many turns over this."

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


class BudgetExceededError(AgentsException):
    """A budget is spent. The run can be resumed with a larger one."""

    code = "budget_exceeded"
    public_message = "The budget has been spent."

    def __init__(
        self, budget: Budget, limit: Literal["usd", "tokens", "tool_calls"], spent: float
    ) -> None:
        super().__init__(
            f"The {budget.per}'s budget of {limit}={getattr(budget, limit):,} is used up, at "
            f"{round(spent, 6):,}. Resume with a larger one to go on."
        )
        self.budget = budget
        self.limit = limit
        self.spent = spent


class NestingTooDeepError(AgentsException):
    """Agents used as tools called each other past `RunConfig.max_depth`."""


class ModelBehaviorError(AgentsException):
    """The model, or its server, sent something that cannot be used."""

    code = "model_failed"
    public_message = "The model failed. The server's log says why."

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


class IncompleteReplyError(ModelBehaviorError):
    """A reply was cut short: by the token limit, or by a stream that broke, stalled or ended."""

    def __init__(self, message: str, partial_text: str = "") -> None:
        super().__init__(message)
        self.partial_text = partial_text


class HandoffLoopError(ModelBehaviorError):
    """Agents kept passing a request round without doing anything about it."""

    def __init__(self, cycle: Sequence[str]) -> None:
        super().__init__(
            f"Agents keep handing the request round with no progress: {' -> '.join(cycle)}. "
            "Say in their instructions which of them owns it."
        )
        self.cycle = tuple(cycle)


class ModelRefusalError(AgentsException):
    """The model declined to answer."""

    code = "model_refused"
    public_message = "The model declined to answer."

    def __init__(self, refusal: str) -> None:
        super().__init__(f"The model refused: {refusal}")
        self.refusal = refusal


class ModelTimeoutError(AgentsException):
    """One attempt at a model call took longer than `ModelSettings.timeout`."""

    code = "model_timeout"
    public_message = "The model took too long."
    is_retryable = True

    def __init__(self, timeout_seconds: float) -> None:
        super().__init__(
            f"The model call took more than {timeout_seconds:g} s. "
            "Raise ModelSettings.timeout, or set ModelSettings.retry."
        )
        self.timeout_seconds = timeout_seconds


class ToolError(AgentsException):
    """Raise this in a tool to tell the model what went wrong. Other errors' text is withheld."""


class ToolTimeoutError(AgentsException):
    """A tool ran past its timeout."""

    def __init__(self, tool_name: str, timeout_seconds: float) -> None:
        super().__init__(f"Tool '{tool_name}' timed out after {timeout_seconds:g} seconds.")
        self.tool_name = tool_name
        self.timeout_seconds = timeout_seconds


@dataclass(frozen=True, slots=True)
class UnresolvedCall:
    """A call that began and has no recorded result."""

    call_id: str
    name: str
    arguments: str
    """As JSON text."""

    agent: str
    idempotency_key: str
    """What the tool was given as `ToolContext.idempotency_key`, to look its effect up by."""


class UnresolvedToolCallError(AgentsException):
    """Calls were in flight when a run stopped, so nobody knows whether they took effect."""

    code = "calls_in_doubt"
    public_message = (
        "Tool calls were cut off, and may have taken effect. Someone must resolve them."
    )

    def __init__(self, calls: Sequence[UnresolvedCall]) -> None:
        listed = ", ".join(f"{call.name} ({call.call_id})" for call in calls)
        super().__init__(
            f"The run stopped during {listed}, which may or may not have taken effect. Find out, "
            'then resolve it with "retry", "skip" or CallResult(the real result).'
        )
        self.calls = tuple(calls)


class InputGuardrailTripwireTriggered(AgentsException):
    """An input guardrail blocked the run."""

    code = "input_blocked"
    public_message = "The message was blocked."

    def __init__(self, guardrail_result: InputGuardrailResult) -> None:
        super().__init__(f"Guardrail {guardrail_result.guardrail.get_name()} blocked the input.")
        self.guardrail_result = guardrail_result


class OutputGuardrailTripwireTriggered(AgentsException):
    """An output guardrail blocked the final output."""

    code = "output_blocked"
    public_message = "The answer was blocked."

    def __init__(self, guardrail_result: OutputGuardrailResult) -> None:
        super().__init__(f"Guardrail {guardrail_result.guardrail.get_name()} blocked the output.")
        self.guardrail_result = guardrail_result


class ToolInputGuardrailTripwireTriggered(AgentsException):
    """A tool guardrail stopped the run before a call."""

    code = "tool_blocked"
    public_message = "A tool call was blocked."

    def __init__(
        self, guardrail: ToolInputGuardrail[Any], output: ToolGuardrailFunctionOutput
    ) -> None:
        super().__init__(f"Guardrail {guardrail.get_name()} blocked a tool call.")
        self.guardrail = guardrail
        self.output = output


class ToolOutputGuardrailTripwireTriggered(AgentsException):
    """A tool guardrail stopped the run over a call's result."""

    code = "tool_blocked"
    public_message = "A tool ran, but its result was blocked."

    def __init__(
        self, guardrail: ToolOutputGuardrail[Any], output: ToolGuardrailFunctionOutput
    ) -> None:
        super().__init__(f"Guardrail {guardrail.get_name()} blocked a tool's result.")
        self.guardrail = guardrail
        self.output = output


class StoreError(AgentsException):
    """Stored data could not be read or written. What was committed before is intact."""

    code = "store_failed"
    public_message = "The store failed. The server's log says why."
    is_retryable = True


class ConversationBusyError(StoreError):
    """Another writer holds the conversation, and the caller asked not to wait any longer."""

    code = "busy"
    public_message = "The conversation is busy. Try again shortly."


class ClaimLostError(StoreError):
    """This writer's claim lapsed and the conversation may have a new one, so it must stop."""
