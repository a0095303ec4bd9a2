"""When a failed model call is tried again."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypeAlias, TypeVar

from agents._core.util import Json, MaybeAwaitable, resolved
from agents.exceptions import UserError

__all__ = [
    "ModelRetryAdvice",
    "ModelRetryAdviceRequest",
    "ModelRetryBackoffSettings",
    "ModelRetryNormalizedError",
    "ModelRetrySettings",
    "RetryDecision",
    "RetryPolicy",
    "RetryPolicyContext",
    "retry_policies",
]

Settings = TypeVar("Settings")


@dataclass
class ModelRetryBackoffSettings:
    """How long to wait, when neither the policy nor the server says."""

    initial_delay: float | None = None
    """Seconds before the first retry. 0.25 if unset."""

    max_delay: float | None = None
    """The longest wait. 2 if unset."""

    multiplier: float | None = None
    """How much each wait grows. 2 if unset."""

    jitter: bool | None = None
    """Whether waits are shortened by up to a quarter at random. True if unset."""

    def __post_init__(self) -> None:
        for name in ("initial_delay", "max_delay", "multiplier"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | float) and value >= 0):
                raise UserError(f"The backoff's {name} is a number from 0 up, not {value!r}.")

    def delay(self, attempt: int) -> float:
        """Seconds to wait after that attempt, counted from 1."""
        delay = 0.25 if self.initial_delay is None else self.initial_delay
        longest = 2.0 if self.max_delay is None else self.max_delay
        for _ in range(attempt - 1):
            delay = min(longest, delay * (2.0 if self.multiplier is None else self.multiplier))
        return min(longest, delay) * (1 if self.jitter is False else random.uniform(0.75, 1))

    def to_json_dict(self) -> Json:
        return asdict(self)


@dataclass
class ModelRetryNormalizedError:
    """The facts of a failure, whichever library raised it."""

    status_code: int | None = None
    error_code: str | None = None
    message: str | None = None
    request_id: str | None = None
    retry_after: float | None = None
    """Seconds that the server asked us to wait."""

    is_abort: bool = False
    """The call was stopped on purpose, so it is never retried."""

    is_network_error: bool = False
    """The connection failed, or a stream broke, stalled or ended early."""

    is_timeout: bool = False


@dataclass
class ModelRetryAdvice:
    """What the model's provider thinks of trying again."""

    suggested: bool | None = None
    """False overrules every policy that is combined with `provider_suggested`."""

    retry_after: float | None = None
    replay_safety: str | None = None
    """It is "unsafe" if the server may have acted on the request already."""

    reason: str | None = None
    normalized: ModelRetryNormalizedError | None = None
    response_started: bool = False


@dataclass
class ModelRetryAdviceRequest:
    """What `Model.get_retry_advice` is asked about."""

    error: Exception
    attempt: int
    stream: bool
    previous_response_id: str | None = None
    conversation_id: str | None = None


@dataclass
class RetryDecision:
    """A policy's answer, when True or False is not enough."""

    retry: bool
    delay: float | None = None
    """Seconds to wait, in place of the server's wish and the backoff."""

    reason: str | None = None
    approve_unsafe_replay: bool = False
    """Retry even though the server may have acted on the request already."""


class _Veto(RetryDecision):
    """A refusal that `retry_policies.any` does not outvote."""


@dataclass
class RetryPolicyContext:
    """What a policy decides from."""

    error: Exception
    attempt: int
    """The attempt that failed, counted from 1."""

    max_retries: int
    stream: bool
    normalized: ModelRetryNormalizedError
    provider_advice: ModelRetryAdvice | None = None
    previous_response_id: str | None = None
    conversation_id: str | None = None

    @property
    def response_started(self) -> bool:
        """Whether part of the reply had arrived."""
        return bool(self.provider_advice and self.provider_advice.response_started)

    @property
    def replay_safety(self) -> str:
        """One of "safe", "unsafe" and "unknown"."""
        said = self.provider_advice.replay_safety if self.provider_advice else None
        return said if said in ("safe", "unsafe") else "unknown"

    @property
    def stateful_request(self) -> bool:
        """Whether the request continues a history that the server holds."""
        return bool(self.previous_response_id or self.conversation_id)


RetryPolicy: TypeAlias = Callable[[RetryPolicyContext], MaybeAwaitable[bool | RetryDecision]]


@dataclass
class ModelRetrySettings:
    """Retries made by the SDK, broken streams included. They replace the HTTP client's own.

    With no `Retry-After`, the delay doubles from 0.25 s to 2 s, with jitter. A `Retry-After` above
    120 seconds ends the call, unless the policy gives a delay of its own.

    With `conversation_id`, a request that failed without a status may have reached the server. It
    is repeated only for `RetryDecision(retry=True, approve_unsafe_replay=True)`.
    """

    max_retries: int | None = None
    """How many times a call may be repeated. 2 if unset, and 0 turns all retrying off."""

    backoff: ModelRetryBackoffSettings | Mapping[str, Any] | None = None
    policy: RetryPolicy | None = field(default=None, repr=False)
    """Which failures are retried. `retry_policies.provider_suggested()` if unset."""

    def __post_init__(self) -> None:
        retries = self.max_retries
        if retries is not None and not (isinstance(retries, int) and retries >= 0):
            raise UserError(f"max_retries is a whole number from 0 up, not {retries!r}.")
        if self.backoff is not None:
            self.backoff = self.resolved_backoff()

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        """Lets settings be a pydantic field. The policy is code, so JSON leaves it out."""
        from pydantic_core import core_schema as schemas

        as_data = schemas.plain_serializer_function_ser_schema(cls.to_json_dict, when_used="json")
        return schemas.no_info_plain_validator_function(
            lambda value: coerced(cls, value), serialization=as_data
        )

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> Json:
        return {"type": "object"}

    @property
    def __pydantic_serializer__(self) -> Any:
        """For where pydantic has no schema to go by, as in a field of type `Any`."""
        from pydantic_core import SchemaSerializer

        return SchemaSerializer(self.__get_pydantic_core_schema__(type(self), None))

    def resolved_backoff(self) -> ModelRetryBackoffSettings:
        return coerced(ModelRetryBackoffSettings, self.backoff or {})

    def resolve(self, override: ModelRetrySettings) -> ModelRetrySettings:
        """These settings, with whatever `override` sets in their place."""
        merged = overlaid(self, override)
        if self.backoff and override.backoff:
            merged.backoff = overlaid(self.resolved_backoff(), override.resolved_backoff())
        return merged

    def to_json_dict(self) -> Json:
        """All but the policy, which is code."""
        backoff = self.resolved_backoff().to_json_dict() if self.backoff else None
        return {"max_retries": self.max_retries, "backoff": backoff}


def coerced(cls: type[Settings], value: Settings | Mapping[str, Any]) -> Settings:
    """Settings that may have been written as a dict."""
    if isinstance(value, cls):
        return value
    if not isinstance(value, Mapping):
        raise UserError(f"Expected a {cls.__name__} or a dict of its fields, not {value!r:.200}.")
    known = vars(cls())
    if unknown := [repr(name) for name in value if name not in known]:
        raise UserError(f"{cls.__name__} has no {', '.join(unknown)}. It has {', '.join(known)}.")
    return cls(**value)


def overlaid(base: Settings, override: Settings) -> Settings:
    """A copy of `base` with the fields that `override` sets."""
    given = {name: value for name, value in vars(override).items() if value is not None}
    return replace(base, **given)  # type: ignore[type-var]


async def decide(policy: RetryPolicy, context: RetryPolicyContext) -> RetryDecision:
    """A policy's answer in its full form."""
    answer: bool | RetryDecision = await resolved(policy(context))
    return answer if isinstance(answer, RetryDecision) else RetryDecision(bool(answer))


class _RetryPolicies:
    """Ready-made policies, and ways to combine them."""

    def never(self) -> RetryPolicy:
        """No failure."""
        return lambda _: False

    def provider_suggested(self) -> RetryPolicy:
        """Network errors, timeouts, 408, 409, 429 and 5xx, unless the server says otherwise."""

        def policy(context: RetryPolicyContext) -> RetryDecision:
            advice = context.provider_advice or ModelRetryAdvice()
            if advice.suggested is False:
                return _Veto(False, reason=advice.reason)
            return RetryDecision(bool(advice.suggested), advice.retry_after, advice.reason)

        return policy

    def network_error(self) -> RetryPolicy:
        """Failed connections, broken streams and timeouts."""
        return lambda context: context.normalized.is_network_error or context.normalized.is_timeout

    def retry_after(self) -> RetryPolicy:
        """Failures for which the server names a time to wait."""

        def policy(context: RetryPolicyContext) -> RetryDecision:
            delay = context.normalized.retry_after
            return RetryDecision(delay is not None, delay)

        return policy

    def http_status(self, statuses: Iterable[int]) -> RetryPolicy:
        """Failures with one of these statuses."""
        wanted = frozenset(statuses)
        return lambda context: context.normalized.status_code in wanted

    def all(self, *policies: RetryPolicy) -> RetryPolicy:
        """Failures that every one of the policies would retry."""

        async def policy(context: RetryPolicyContext) -> RetryDecision:
            decisions = [await decide(each, context) for each in policies]
            return next((d for d in decisions if not d.retry), None) or _merged(decisions)

        return policy

    def any(self, *policies: RetryPolicy) -> RetryPolicy:
        """Failures that at least one of the policies would retry."""

        async def policy(context: RetryPolicyContext) -> RetryDecision:
            decisions = [await decide(each, context) for each in policies]
            veto = next((d for d in decisions if isinstance(d, _Veto)), None)
            return veto or _merged([d for d in decisions if d.retry])

        return policy


def _merged(in_favour: list[RetryDecision]) -> RetryDecision:
    """The last delay and the last reason given win."""
    return RetryDecision(
        retry=bool(in_favour),
        delay=next((d.delay for d in reversed(in_favour) if d.delay is not None), None),
        reason=next((d.reason for d in reversed(in_favour) if d.reason), None),
        approve_unsafe_replay=any(d.approve_unsafe_replay for d in in_favour),
    )


retry_policies = _RetryPolicies()
