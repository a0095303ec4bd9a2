"""How a run enters tracing."""

from __future__ import annotations

from typing import Any

from agents.tracing.config import switched_off
from agents.tracing.context import Scope, current_scope
from agents.tracing.traces import Trace


class _JoinedRun(Scope):
    """A run inside an open trace. It has no span, only settings of its own."""

    def __init__(self, parent: Scope, disabled: bool, include_content: bool | None) -> None:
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
) -> Scope:
    """Join the current trace, or open one.

    With `include_content=None` a nested run does as the run around it, and an outermost run does
    as the environment says.
    """
    outer = current_scope()
    if outer is not None and outer._trace is not None:
        return _JoinedRun(outer, disabled, include_content)
    return Trace(workflow_name, trace_id, group_id, metadata, disabled, include_content)


def tracing_state() -> tuple[bool, bool]:
    """Whether a span opened here would be recorded, and whether with content."""
    scope = current_scope()
    if scope is None or switched_off():
        return False, False
    return scope.recording, scope.captures_content
