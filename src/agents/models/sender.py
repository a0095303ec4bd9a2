"""Whose message a request is for, as a model that learns from its traffic needs to know."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

__all__ = ["Sender", "as_trial"]

_is_trial: ContextVar[bool] = ContextVar("is_trial", default=False)


@dataclass(frozen=True, slots=True)
class Sender:
    """Who sent a run's message. A run outside a `Conversation` knows none of these."""

    conversation_id: str | None = None
    owner: str | None = None
    tenant: str | None = None

    once_checked: list[Callable[[], Awaitable[None]]] = field(default_factory=list, compare=False)
    """Add here whatever keeps the request's text, since a guardrail may yet block or mask it.

    Each is awaited as the run ends, unless that has happened or still can, or the run has failed.
    """


@contextmanager
def as_trial() -> Iterator[None]:
    """Runs in this block are tests and not traffic, so no model learns from them or counts them."""
    restore = _is_trial.set(True)
    try:
        yield
    finally:
        _is_trial.reset(restore)


def is_trial() -> bool:
    return _is_trial.get()
