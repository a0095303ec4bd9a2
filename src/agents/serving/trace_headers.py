"""Carries a trace across HTTP: W3C headers for OpenTelemetry, and one more for our own id."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from opentelemetry import context, propagate, trace

from agents.tracing import get_current_trace

_TRACE_ID = "agents-trace-id"
_USABLE_ID = re.compile(r"[\w-]{1,128}", re.ASCII)


def outgoing() -> dict[str, str]:
    """The headers that put the server's spans in the current trace."""
    headers: dict[str, str] = {}
    propagate.inject(headers)
    current = get_current_trace()
    if current and current.recording and _USABLE_ID.fullmatch(current.trace_id):
        headers[_TRACE_ID] = current.trace_id
    return headers


def trace_id_in(headers: Mapping[str, str]) -> str | None:
    given = headers.get(_TRACE_ID, "")
    return given if _USABLE_ID.fullmatch(given) else None


@contextmanager
def joined(headers: Mapping[str, str]) -> Iterator[None]:
    """Nest OpenTelemetry spans under the caller's, unless the app's own middleware has."""
    sent = propagate.extract(headers)
    theirs, ours = (trace.get_current_span(each).get_span_context() for each in (sent, None))
    if not theirs.is_valid or theirs.trace_id == ours.trace_id:
        yield
        return
    token = context.attach(sent)
    try:
        yield
    finally:
        context.detach(token)
