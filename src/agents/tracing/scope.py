"""How a run enters tracing."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from agents import compat
from agents.tracing import context
from agents.tracing.config import switched_off
from agents.tracing.context import current_scope
from agents.tracing.traces import Trace

DEFAULT_WORKFLOW_NAME = "Agent workflow"


class _JoinedRun(context.Scope):
    """A run inside an open trace. It has no span, only settings of its own."""

    def __init__(self, parent: context.Scope, disabled: bool, include_content: bool | None) -> None:
        self._parent = parent
        self._trace = parent._trace
        self._silenced = disabled or parent._silenced
        self.recording = parent.recording and not disabled
        wanted = parent.captures_content if include_content is None else include_content
        self.captures_content = self.recording and wanted


def run_scope(
    *,
    workflow_name: str,
    trace_id: str | None = None,
    group_id: str | None = None,
    metadata: dict[str, Any] | None = None,
    disabled: bool = False,
    include_content: bool | None = None,
    resumes: Mapping[str, str] | None = None,
) -> context.Scope:
    """Join the current trace, or else continue the one that `resumes` links to, or open one.

    With `include_content=None` a nested run does as the run around it, and an outermost run does
    as the environment says.
    """
    outer = current_scope()
    if outer is not None and outer._trace is not None:
        return _JoinedRun(outer, disabled, include_content)
    if not resumes or trace_id not in (None, resumes.get("id")):
        return Trace(workflow_name, trace_id, group_id, metadata, disabled, include_content)
    if workflow_name == DEFAULT_WORKFLOW_NAME:
        workflow_name = resumes.get("name", workflow_name)
    group_id = group_id or resumes.get("group_id")
    # Processors hear of its start again: they drop the spans of a trace that they saw end.
    trace = Trace(workflow_name, resumes.get("id"), group_id, metadata, disabled, include_content)
    trace.is_resumed, trace._traceparent = True, resumes.get("traceparent")
    return trace


def trace_link() -> dict[str, str] | None:
    """What a run keeps, so as to continue the current trace when it resumes."""
    scope = current_scope()
    if scope is None or not scope.recording or not (trace := scope._trace):
        return None
    link = {
        "id": trace.trace_id,
        "name": trace.name,
        "group_id": trace.group_id,
        "traceparent": trace._otel and trace._otel.traceparent(),
    }
    return {key: value for key, value in link.items() if isinstance(value, str)}


def tracing_state() -> tuple[bool, bool]:
    """Whether a span opened here would be recorded, and whether with content."""
    scope = current_scope()
    if scope is None or switched_off():
        return False, False
    return scope.recording, scope.captures_content


if not TYPE_CHECKING:
    __getattr__ = compat.tracing_name
