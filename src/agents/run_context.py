"""What user code is handed while a run is going. None of it is sent to the model."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic

from typing_extensions import TypeVar

from agents.exceptions import UserError
from agents.items import as_input_items
from agents.usage import Usage

if TYPE_CHECKING:
    from agents.items import TResponseInputItem
    from agents.messages import Item

__all__ = ["AgentHookContext", "FromContext", "RunContextWrapper", "TContext"]

TContext = TypeVar("TContext", default=Any)


@dataclass(eq=False)
class RunContextWrapper(Generic[TContext]):
    """Carries the program's own context to tools, guardrails, hooks and other callbacks."""

    context: TContext
    """The object passed to `Runner.run(context=...)`."""

    usage: Usage = field(default_factory=Usage)
    """Requests and tokens so far in this run, nested agents included."""

    turn_input: list[TResponseInputItem] = field(default_factory=list)
    """The input that the run began with."""

    tool_input: Any = None
    """Inside an agent used as a tool with `parameters=`, the arguments that it was called with."""

    _earlier: Sequence[Item] = field(default=(), repr=False, kw_only=True)

    @property
    def history(self) -> list[TResponseInputItem]:
        """The turns before this run's input, from its session or conversation."""
        return as_input_items(self._earlier)


@dataclass(eq=False)
class AgentHookContext(RunContextWrapper[TContext]):
    """The context given to the hooks for an agent's start and end."""


@dataclass(frozen=True)
class FromContext:
    """`Annotated[str, FromContext()]` fills a tool's parameter, and hides it from the model."""

    source: str | Callable[[Any], Any] | None = None
    """An attribute or key of the context, or a function of it. By default, the parameter's name."""

    def read(self, parameter: str, run: RunContextWrapper[Any]) -> Any:
        source, context = self.source or parameter, run.context
        if callable(source):
            return source(context)
        try:
            return context[source] if isinstance(context, Mapping) else getattr(context, source)
        except (KeyError, AttributeError) as error:
            raise UserError(f"The run's context has no {source!r}. Pass it in context=.") from error
