"""Which errors are worth another attempt, and how an error gets from a worker to a client."""

from __future__ import annotations

from inspect import signature
from typing import Any

import agents.exceptions as exceptions
from agents._core.budget import Budget
from agents._core.failure import Failure
from agents._core.tool_output import to_plain
from agents._core.unicode import encodable
from agents._core.util import Json
from agents.agent import Agent
from agents.exceptions import (
    AgentsException,
    InputGuardrailTripwireTriggered,
    OutputGuardrailTripwireTriggered,
    ToolInputGuardrailTripwireTriggered,
)
from agents.guardrail import (
    GuardrailFunctionOutput,
    InputGuardrail,
    InputGuardrailResult,
    OutputGuardrail,
    OutputGuardrailResult,
)
from agents.temporal.protocol import DOUBTS, MAX_PAYLOAD_BYTES, Fault, size_of
from agents.tool_guardrails import (
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolOutputGuardrail,
)

_MAX_MESSAGE_CHARS = 2_000


class WorkerError(AgentsException):
    """A worker met an error that is not the SDK's own, or no worker lived to finish the job.

    `type` names that error's class, or is "WorkerLost". It keeps the error's `code`,
    `public_message` and `is_retryable`. Tracebacks stay in the worker's log.

    The SDK's own errors arrive without `run_data`, a tripwire without the blocked output, and an
    extra's as the class that it derives from, such as `UserError` for `MCPConnectionError`.
    """

    def __init__(self, type: str, message: str) -> None:
        super().__init__(type, message)
        self.type = type
        """The name of the error's class, such as `AuthenticationError`."""

    def __str__(self) -> str:
        return ": ".join(self.args)


def fault_of(error: Exception) -> Fault:
    ours = (cls for cls in type(error).__mro__ if cls.__module__ == exceptions.__name__)
    kind, failure = next(ours, AgentsException), Failure.of(error)
    is_foreign = kind is AgentsException
    fields = {} if is_foreign else _fields(error, kind)
    return {
        "type": _foreign_name(type(error)) if is_foreign else kind.__name__,
        # A lone surrogate would fail Temporal's encoding, which it takes for a reason to retry.
        "message": encodable(str(error)[:_MAX_MESSAGE_CHARS]),
        "fields": _clipped(fields) if size_of(fields) > MAX_PAYLOAD_BYTES else fields,
        "transient": failure.is_retryable,
        "code": failure.code,
        "public_message": encodable(failure.public_message[:_MAX_MESSAGE_CHARS]),
    }


def error_from(fault: Fault) -> AgentsException:
    error = _rebuilt(fault)
    error.code, error.is_retryable = fault.get("code", error.code), fault["transient"]
    error.public_message = fault.get("public_message", error.public_message)
    return error


def _rebuilt(fault: Fault) -> AgentsException:
    if fault["type"] not in exceptions.__all__:
        return WorkerError(fault["type"], fault["message"])
    kind: type[AgentsException] = getattr(exceptions, fault["type"])
    fields = dict(fault["fields"])
    if "guardrail" in fields:
        return _tripwire(kind, fields["guardrail"], fields["output_info"])
    if "calls" in fields:
        fields["calls"] = DOUBTS.validate_python(fields["calls"])
    if "budget" in fields:
        limits: Json = {  # JSON has no number for an infinite one.
            k: float(v) if v == "Infinity" else v for k, v in fields["budget"].items()
        }
        fields["budget"] = Budget(**limits)
    if "cycle" in fields:
        fields["cycle"] = tuple(fields["cycle"])
    error = kind.__new__(kind, fault["message"])  # Their constructors would word it a second time.
    vars(error).update(fields)
    return error


def _foreign_name(kind: type) -> str:
    """Another library's `BudgetExceededError` must not be taken for ours."""
    is_namesake = getattr(exceptions, kind.__name__, kind) is not kind
    return f"{kind.__module__}.{kind.__name__}" if is_namesake else kind.__name__


def _fields(error: Exception, kind: type) -> Json:
    """What `kind` is made from. A subclass may hold more, such as a request with its key."""
    tripped: Any = getattr(error, "guardrail_result", error)
    names = {"message", *signature(kind.__init__).parameters}  # type: ignore[misc]
    if names & {"guardrail", "guardrail_result"}:
        info = to_plain(tripped.output.output_info, redact=True)
        return {"guardrail": tripped.guardrail.get_name(), "output_info": info}
    return {k: to_plain(v, redact=True) for k, v in vars(error).items() if k in names}


def _clipped(fields: Json) -> Json:
    if "calls" in fields:
        return {"calls": [call | {"arguments": ""} for call in fields["calls"]]}
    return {
        name: value if size_of(value) <= _MAX_MESSAGE_CHARS else str(value)[:_MAX_MESSAGE_CHARS]
        for name, value in fields.items()
    }


def _tripwire(kind: type[AgentsException], name: str, info: Any) -> AgentsException:
    """The client has none of the agents' code, so the guardrail is only a name and a verdict."""
    verdict = GuardrailFunctionOutput(info, tripwire_triggered=True)
    if kind is InputGuardrailTripwireTriggered:
        on_input = InputGuardrail[Any](lambda *_: verdict, name)
        return kind(InputGuardrailResult(on_input, verdict))
    if kind is OutputGuardrailTripwireTriggered:
        on_output = OutputGuardrail[Any](lambda *_: verdict, name)
        return kind(OutputGuardrailResult(on_output, None, Agent("remote"), verdict))
    stop = ToolGuardrailFunctionOutput.raise_exception(info)
    if kind is ToolInputGuardrailTripwireTriggered:
        return kind(ToolInputGuardrail[Any](lambda _: stop, name), stop)
    return kind(ToolOutputGuardrail[Any](lambda _: stop, name), stop)
