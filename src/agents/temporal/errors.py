"""Which errors are worth another attempt, and how an error gets from a worker to a client."""

from __future__ import annotations

from typing import Any

import agents.exceptions as exceptions
from agents._failure import Failure
from agents._unicode import encodable
from agents._util import Json
from agents.agent import Agent
from agents.budget import Budget
from agents.exceptions import (
    AgentsException,
    InputGuardrailTripwireTriggered,
    OutputGuardrailTripwireTriggered,
    ToolInputGuardrailTripwireTriggered,
    ToolOutputGuardrailTripwireTriggered,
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
from agents.tool_output import to_plain

_MAX_MESSAGE_CHARS = 2_000
_FIELDS = {
    *("message", "partial_text", "refusal", "cycle", "calls"),
    *("tool_name", "timeout_seconds", "budget", "limit", "spent"),
}


class WorkerError(AgentsException):
    """A worker met an error that is not the SDK's own, or no worker lived to finish the job."""

    def __init__(self, type: str, message: str) -> None:
        super().__init__(type, message)
        self.type = type
        """The name of the error's class, such as `AuthenticationError`."""

    def __str__(self) -> str:
        return ": ".join(self.args)


def fault_of(error: Exception) -> Fault:
    ours = (cls for cls in type(error).__mro__[:-1] if cls.__module__ == exceptions.__name__)
    kind = next(ours, AgentsException)
    if kind is AgentsException:
        name, fields = _foreign_name(type(error)), {}
    else:
        name, fields = kind.__name__, _fields(error)
    if size_of(fields) > MAX_PAYLOAD_BYTES:
        fields = _clipped(fields)
    return {
        "type": name,
        # A lone surrogate would fail Temporal's encoding, which it takes for a reason to retry.
        "message": encodable(str(error)[:_MAX_MESSAGE_CHARS]),
        "fields": fields,
        "transient": Failure.of(error).is_retryable,
    }


def error_from(fault: Fault) -> AgentsException:
    kind = getattr(exceptions, fault["type"], None)
    if not (isinstance(kind, type) and issubclass(kind, AgentsException)):
        return WorkerError(fault["type"], fault["message"])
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


def _fields(error: Exception) -> Json:
    match error:
        case InputGuardrailTripwireTriggered() | OutputGuardrailTripwireTriggered():
            tripped: Any = error.guardrail_result
        case ToolInputGuardrailTripwireTriggered() | ToolOutputGuardrailTripwireTriggered():
            tripped = error
        case _:
            return {k: to_plain(v) for k, v in vars(error).items() if k in _FIELDS}
    return {
        "guardrail": tripped.guardrail.get_name(),
        "output_info": to_plain(tripped.output.output_info),
    }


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
