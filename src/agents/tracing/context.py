"""Where in a trace the running code is."""

from __future__ import annotations

from contextvars import ContextVar, Token
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from agents.tracing.otel import OtelSpan
    from agents.tracing.spans import Span
    from agents.tracing.traces import Trace

_current: ContextVar[Scope | None] = ContextVar("agents_tracing_scope", default=None)


class Scope:
    """A stretch of code, and the tracing settings that whatever opens inside it inherits."""

    recording = False
    """Whether a processor or OpenTelemetry receives this."""
    captures_content = False
    """Whether messages, arguments, results and exception text are recorded too."""

    _silenced = False
    _trace: Trace | None = None
    _parent: Scope | None = None
    _otel: OtelSpan | None = None
    _token: Token[Scope | None] | None = None
    _outer: Scope | None = None
    _stale = False

    def __enter__(self) -> Self:
        self._make_current()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._restore_outer()

    def _make_current(self) -> None:
        self._outer = current_scope()
        if self._otel:
            self._otel.attach()
        self._token = _current.set(self)

    def _restore_outer(self) -> None:
        """Stop being current.

        A generator can close its block late, or from another task. The context that opened the
        block is then out of reach, so the scope is marked stale for that context to skip.
        """
        token, self._token = self._token, None
        if token is None:
            return
        scope = _current.get()
        while scope is not self:
            self._stale = True
            if scope is None:
                return
            scope = scope._outer
        try:
            _current.reset(token)
        except ValueError:
            self._stale = True
        else:
            if self._otel:
                self._otel.detach()

    def _nearest_span(self) -> Span[Any] | None:
        return self._parent._nearest_span() if self._parent else None


def current_scope() -> Scope | None:
    scope = _current.get()
    while scope is not None and scope._stale:
        scope = scope._outer
    return scope


def stale_scopes() -> list[Scope]:
    """The scopes that `current_scope` skips, innermost first."""
    found = []
    scope = _current.get()
    while scope is not None and scope._stale:
        found.append(scope)
        scope = scope._outer
    return found
