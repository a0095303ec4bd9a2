"""Identifiers, timestamps, and values as text."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TypeVar

from agents._core.util import T, printable

Provider = TypeVar("Provider")


def gen_trace_id() -> str:
    """A new trace id: `trace_` and 32 hex digits."""
    return f"trace_{os.urandom(16).hex()}"


def gen_span_id() -> str:
    """A new span id: `span_` and 24 hex digits."""
    return f"span_{os.urandom(12).hex()}"


def iso_time(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat()


def as_text(value: object) -> str:
    """Text as it is, and anything else as JSON where it can be."""
    if isinstance(value, str):
        return value
    try:
        return json.dumps(value, ensure_ascii=False, default=printable)
    except (TypeError, ValueError, RecursionError):
        return printable(value)


def once_per_provider(make: Callable[[Provider], T]) -> Callable[[Provider], T]:
    """Remembers the latest result by identity, as a provider such as Logfire's has no hash."""
    latest: tuple[Provider, T] | None = None

    def cached(provider: Provider) -> T:
        nonlocal latest
        known = latest
        if known is None or known[0] is not provider:
            known = latest = provider, make(provider)
        return known[1]

    return cached
