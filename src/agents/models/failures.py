"""Reads a failed model call for what a retry policy needs to know."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Mapping
from typing import Any

from agents.exceptions import AgentsException, IncompleteReplyError, ModelTimeoutError
from agents.retry import ModelRetryAdvice, ModelRetryAdviceRequest, ModelRetryNormalizedError

# Errors reported inside a 200 have no status, only one of these as their code or type.
_TRANSIENT_CODES = {
    "server_error",
    "api_error",
    "timeout_error",
    "rate_limit_exceeded",
    "rate_limit_error",
    "overloaded_error",
}
# By name, since each provider's library has classes of its own, and importing them is slow.
_NETWORK_ERRORS = {"ConnectionError", "APIConnectionError", "TransportError"}
_TIMEOUTS = {"TimeoutError", "APITimeoutError", "TimeoutException", ModelTimeoutError.__name__}


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, the one it was raised from, and so on."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__


def normalized(error: Exception) -> ModelRetryNormalizedError:
    status, code = _first(error, "status_code"), _first(error, "code") or _code_in_body(error)
    if status is None and str(code).isdecimal() and 400 <= int(code) < 600:
        status = int(code)
    kinds = {cls.__name__ for cause in causes(error) for cls in type(cause).__mro__}
    # A stream that a reported error cut short is judged by that error.
    broke = isinstance(error, IncompleteReplyError) and _first(error, "body") is None
    return ModelRetryNormalizedError(
        status_code=status if isinstance(status, int) else None,
        error_code=None if code is None else str(code),
        message=str(error),
        request_id=_first(error, "request_id"),
        retry_after=_retry_after(_headers(error)),
        is_network_error=broke or bool(kinds & _NETWORK_ERRORS),
        is_timeout=bool(kinds & _TIMEOUTS),
    )


def is_transient(error: Exception) -> bool:
    """The rules by which OpenAI's own client retries, with broken streams added."""
    facts = normalized(error)
    if facts.is_network_error or facts.is_timeout:
        return True
    if status := facts.status_code:
        return status in (408, 409, 429) or status >= 500
    body = _first(error, "body")
    kind = body.get("type") if isinstance(body, dict) else _first(error, "type")
    return str(facts.error_code or kind) in _TRANSIENT_CODES


def default_advice(request: ModelRetryAdviceRequest, response_started: bool) -> ModelRetryAdvice:
    facts = normalized(request.error)
    told = {"true": True, "false": False}.get(_headers(request.error).get("x-should-retry", ""))
    # A request that got no answer may yet have been added to the server's conversation.
    unsafe = request.conversation_id and not facts.status_code
    return ModelRetryAdvice(
        suggested=(is_transient(request.error) or None) if told is None else told,
        retry_after=facts.retry_after,
        replay_safety="unsafe" if unsafe else "safe",
        reason=facts.message,
        normalized=facts,
        response_started=response_started,
    )


def _first(error: Exception, name: str) -> Any:
    """An error of ours has a `code` too, which is not the provider's."""
    theirs = (
        each
        for each in causes(error)
        if name != "code" or name in vars(each) or not isinstance(each, AgentsException)
    )
    values = (getattr(cause, name, None) for cause in theirs)
    return next((value for value in values if value is not None), None)


def _code_in_body(error: Exception) -> Any:
    """A client that passes on the whole body leaves the code inside its `error`."""
    body = _first(error, "body")
    inner = body.get("error") if isinstance(body, dict) else None
    return inner.get("code") if isinstance(inner, dict) else None


def _headers(error: Exception) -> Mapping[str, str]:
    return getattr(_first(error, "response"), "headers", None) or {}


def _retry_after(headers: Mapping[str, str]) -> float | None:
    from email.utils import mktime_tz, parsedate_tz

    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        try:
            seconds = float(headers.get(name, "")) / per_second
        except ValueError:
            continue
        if 0 <= seconds < math.inf:
            return seconds
    date = parsedate_tz(headers.get("retry-after", ""))
    return max(0.0, mktime_tz(date) - time.time()) if date else None
