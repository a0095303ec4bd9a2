"""Turns references into the parts of an agent, and refuses those of the wrong kind."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar, get_origin

from agents._core.hosted_tools import HostedTool
from agents._core.util import Json
from agents.agent_output import AgentOutputSchemaBase, output_schema_of
from agents.capability import Capability
from agents.exceptions import UserError
from agents.extensions import handoff_filters
from agents.guardrail import InputGuardrail, OutputGuardrail
from agents.handoffs import HandoffInputFilter
from agents.lifecycle import AgentHooks, RunHooks
from agents.model_settings import ModelSettings
from agents.models.interface import Model
from agents.teams import spec
from agents.teams.registry import Registry, factory
from agents.tool import FunctionTool, Tool, function_tool
from agents.triage import EmbeddingMatcher, KeywordMatcher, LocalTriage

T = TypeVar("T")

_TYPES = {kind.__name__: kind for kind in (str, int, float, bool)}
_MATCHERS = {"embeddings": factory(EmbeddingMatcher), "keywords": factory(KeywordMatcher)}
_FILTERS: dict[str, HandoffInputFilter | None] = {
    "everything": None,
    "no_tools": handoff_filters.remove_all_tools,
    "brief": handoff_filters.brief(),
    "payload": handoff_filters.payload_only,
}


class Parts:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    def function(self, reference: Any, *parameters: str) -> Callable[..., Any]:
        return taking(self._registry.resolve(reference), parameters)

    def switch(self, value: Any, *parameters: str) -> Any:
        return value if isinstance(value, bool) else self.function(value, *parameters)

    def instance(self, reference: Any, kind: type[T]) -> T:
        found = self._registry.resolve(reference)
        if isinstance(found, type) and issubclass(found, AgentHooks | RunHooks | Capability):
            found = self._registry.resolve(factory(found))
        if isinstance(found, type) or not isinstance(found, kind):
            raise _wrong_kind(found, f"an instance of {kind.__name__}")
        return found

    def guardrail(self, reference: Any, kind: Any) -> Any:
        found = self._registry.resolve(reference)
        if isinstance(found, kind):
            return found
        if isinstance(found, InputGuardrail | OutputGuardrail):
            raise _wrong_kind(found, f"an {kind.__name__}")
        return kind(taking(found, ("context", "agent", "value")))

    def data_type(self, reference: Any, *, may_be_schema: bool = False) -> Any:
        found = self._registry.resolve(reference, _TYPES)
        if may_be_schema and isinstance(found, AgentOutputSchemaBase):
            return found
        # Pydantic would take a function for a type, and call it on whatever the model says.
        is_alias = type(found).__name__ in ("TypeAliasType", "NewType")
        if not (isinstance(found, type) or get_origin(found) or is_alias):
            raise _wrong_kind(found, "a type, such as a dataclass or a pydantic model")
        output_schema_of(found)
        return found

    def mcp_server(self, reference: Any) -> Any:
        return _having(self._registry.resolve(reference), "list_tools", "an MCP server")

    def model(self, value: Any) -> str | Model:
        if isinstance(value, spec.Triage):
            return self._triage(value.local_triage)
        if value == "local_triage":
            raise UserError("That would be sent as a model's name. Write {local_triage: {}}.")
        return value if isinstance(value, str) else self.instance(value, Model)  # type: ignore[type-abstract]

    def model_settings(self, given: spec.Settings) -> ModelSettings:
        settings = given.model_dump(exclude_unset=True, exclude={"retry": {"policy"}})
        if given.retry and given.retry.policy:
            settings["retry"]["policy"] = self.function(given.retry.policy, "context")
        return ModelSettings(**settings)

    def input_filter(self, sees: Any) -> HandoffInputFilter | None:
        if isinstance(sees, spec.LastTurns):
            return handoff_filters.last_turns(sees.last_turns)
        if isinstance(sees, spec.Brief):
            options = given_fields(sees.brief)
            if sees.brief.model:
                options["model"] = self.model(sees.brief.model)
            return handoff_filters.brief(**options)
        return _FILTERS[sees] if isinstance(sees, str) else self.function(sees, "data")

    def _triage(self, given: spec.TriageOptions) -> LocalTriage:
        options = given_fields(given)
        if given.fallback:
            options["fallback"] = self.model(given.fallback)
        if options.pop("embedder", None) is None:
            matcher = self._registry.resolve(given.matcher or "embeddings", _MATCHERS)
        elif given.matcher in (None, "embeddings"):
            embedder = _having(self._registry.resolve(given.embedder), "embed", "an embedder")
            matcher = self._registry.resolve(factory(lambda: EmbeddingMatcher(embedder)))
        else:
            raise UserError("An embedder is for the default matcher. Leave out one of the two.")
        return LocalTriage(**options | {"matcher": _having(matcher, "match", "a matcher")})


def given_fields(given: spec.Spec) -> Json:
    return {key: value for key, value in given if key in given.model_fields_set}


def with_options(tool: Tool, options: Json) -> Tool:
    """A copy, since other agents and other teams may hold the same tool."""
    if not options:
        return tool
    if not isinstance(tool, FunctionTool):
        raise UserError(f"The provider runs {tool.name}, so it takes no {', '.join(options)}.")
    for guard, lax, strict in (("needs_approval", False, True), ("is_enabled", True, False)):
        own = getattr(tool, guard)
        if own is not lax and options.get(guard, own) not in (own, strict):
            raise UserError(f"{tool.name} is defined with {guard}, and this cannot loosen that.")
    return replace(
        tool, **{"timeout_seconds" if k == "timeout" else k: options[k] for k in options}
    )


def as_tool(found: Any) -> Tool:
    if isinstance(found, FunctionTool | HostedTool):
        return found
    if isinstance(found, type) or not callable(found):
        raise _wrong_kind(found, "a tool or a function")
    try:
        tool: Tool = function_tool(found)
    except (TypeError, ValueError) as error:
        raise UserError(f"{found!r:.100} cannot be made a tool: {error}") from error
    return tool


def taking(found: Any, parameters: tuple[str, ...]) -> Callable[..., Any]:
    wanted = f"a function of ({', '.join(parameters)})"
    # Calling a decorated tool as a function would get round its approvals and guardrails.
    if isinstance(found, type | FunctionTool):
        raise _wrong_kind(found, wanted)
    try:
        inspect.signature(found).bind(*parameters)
    except (TypeError, ValueError):
        raise _wrong_kind(found, wanted) from None
    function: Callable[..., Any] = found
    return function


def _having(found: Any, method: str, wanted: str) -> Any:
    if isinstance(found, type) or not hasattr(found, method):
        raise _wrong_kind(found, wanted)
    return found


def _wrong_kind(found: Any, wanted: str) -> UserError:
    """Never shows a value: a reference can reach anything, secrets included."""
    if isinstance(found, type):
        what = f"the class {found.__name__}. To make one, write {{use: ..., settings: {{}}}}"
    elif inspect.isfunction(found):
        what = f"the function {found.__name__}({', '.join(inspect.signature(found).parameters)})"
    else:
        what = "a tool" if isinstance(found, FunctionTool) else f"of type {type(found).__name__}"
    return UserError(f"Expected {wanted}, and this is {what}.")
