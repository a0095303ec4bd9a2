"""Identifiers, timestamps, and values as text."""

from __future__ import annotations

import json
import os
from datetime import UTC, datetime

from agents._util import printable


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
