"""What the readers of all wire formats share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

from agents._util import Json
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


def usage_from(raw: Any) -> Usage:
    """One request's usage, in either API's words. What is missing counts as 0."""
    sent = _count(raw, "input_tokens") or _count(raw, "prompt_tokens")
    made = _count(raw, "output_tokens") or _count(raw, "completion_tokens")
    sent_details = _field(raw, "input_tokens_details") or _field(raw, "prompt_tokens_details")
    made_details = _field(raw, "output_tokens_details") or _field(raw, "completion_tokens_details")
    return Usage(
        requests=1,
        input_tokens=sent,
        output_tokens=made,
        total_tokens=_count(raw, "total_tokens") or sent + made,
        input_tokens_details=InputTokensDetails(
            _count(sent_details, "cached_tokens") or _count(raw, "prompt_cache_hit_tokens"),
            _count(sent_details, "cache_write_tokens")
            or _count(raw, "cache_creation_input_tokens"),
        ),
        output_tokens_details=OutputTokensDetails(_count(made_details, "reasoning_tokens")),
    )


def anthropic_usage(raw: Any) -> Usage:
    """Anthropic counts cached tokens apart from `input_tokens`, and we count them in."""
    read, written = (
        _count(raw, "cache_read_input_tokens"),
        _count(raw, "cache_creation_input_tokens"),
    )
    sent, made = _count(raw, "input_tokens") + read + written, _count(raw, "output_tokens")
    thought = _count(_field(raw, "output_tokens_details"), "thinking_tokens")
    return Usage(
        requests=1,
        input_tokens=sent,
        output_tokens=made,
        total_tokens=sent + made,
        input_tokens_details=InputTokensDetails(read, written),
        output_tokens_details=OutputTokensDetails(thought),
    )


def _field(source: Any, name: str) -> Any:
    return source.get(name) if isinstance(source, dict) else None


def _count(source: Any, name: str) -> int:
    value = _field(source, name)
    if isinstance(value, str):
        return int(value) if value.isdecimal() else 0
    return int(value) if isinstance(value, int | float) and 0 < value < 2**63 else 0
