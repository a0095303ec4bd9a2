"""What the readers of all wire formats share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

from agents._core.util import Json
from agents.models.interface import ModelReply
from agents.usage import InputTokensDetails, OutputTokensDetails, Usage


class ReplyReader(ABC):
    """Builds one reply from what a server sends: a whole body, or a stream's payloads in turn."""

    ended = False
    """The server has said that nothing more will come."""

    @abstractmethod
    def whole(self, body: Json) -> ModelReply:
        """The reply that came in one piece."""

    @abstractmethod
    def feed(self, payload: Json) -> list[Json]:
        """Take in a stream's next payload. Returns the events that it amounts to."""

    @abstractmethod
    def finish(self) -> tuple[list[Json], ModelReply] | None:
        """The last events and the reply, or None if the stream stopped short of its end."""

    @property
    @abstractmethod
    def partial_text(self) -> str:
        """The answer so far."""


class ReportedError(Exception):
    """The server said 200, then reported a failure in the body."""

    def __init__(self, error: Any) -> None:
        self.body: Json = error if isinstance(error, dict) else {"message": str(error)}
        super().__init__(str(self.body.get("message") or error)[:2000])


def refused_attempt(error: Any) -> str | None:
    """What the model wrote, if the error only says that this did not fit its schema.

    Groq checks that itself. The engine does too, and then lets the model try again.
    """
    if _object(error).get("code") not in ("tool_use_failed", "json_validate_failed"):
        return None
    return str(error.get("failed_generation") or "")


def usage_from(raw: Any) -> Usage:
    """One request's usage, in either API's words. What is missing counts as 0."""
    given = _object(raw).get
    sent = _count(given("input_tokens") or given("prompt_tokens"))
    made = _count(given("output_tokens") or given("completion_tokens"))
    of_sent = _object(given("input_tokens_details") or given("prompt_tokens_details")).get
    of_made = _object(given("output_tokens_details") or given("completion_tokens_details")).get
    read = _count(
        of_sent("cached_tokens")
        or given("prompt_cache_hit_tokens")
        or given("num_cached_tokens")
        or given("cached_tokens")
    )
    written = _count(of_sent("cache_write_tokens") or given("cache_creation_input_tokens"))
    thought, total = _count(of_made("reasoning_tokens")), _count(given("total_tokens"))
    # Some count cached input only in the total. Gemini and xAI do so with thinking.
    if (sent or made) and (rest := total - sent - made) > 0:
        if rest == read + written != thought:
            sent += rest
        else:
            made, thought = made + rest, thought or rest
    return Usage(
        requests=1,
        input_tokens=sent,
        output_tokens=made,
        total_tokens=total or sent + made,
        input_tokens_details=InputTokensDetails(read, written),
        output_tokens_details=OutputTokensDetails(thought),
    )


def anthropic_usage(raw: Any) -> Usage:
    """Anthropic counts cached tokens apart from `input_tokens`, and we count them in."""
    given = _object(raw).get
    read = _count(given("cache_read_input_tokens"))
    written = _count(given("cache_creation_input_tokens"))
    sent, made = _count(given("input_tokens")) + read + written, _count(given("output_tokens"))
    thought = _count(_object(given("output_tokens_details")).get("thinking_tokens"))
    return Usage(
        requests=1,
        input_tokens=sent,
        output_tokens=made,
        total_tokens=sent + made,
        input_tokens_details=InputTokensDetails(read, written),
        output_tokens_details=OutputTokensDetails(thought),
    )


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _count(value: Any) -> int:
    if isinstance(value, str):
        return int(value) if value.isdecimal() else 0
    return int(value) if isinstance(value, (int, float)) and 0 < value < 2**63 else 0
