"""The values that pass between steps. They go through JSON, so a resume changes none of them."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Mapping
from typing import Any, get_type_hints

from agents._core.tool_output import to_plain
from agents.agent_output import AgentOutputSchema, output_schema_of
from agents.exceptions import ModelBehaviorError, UserError
from agents.function_schema import annotated_callable
from agents.patterns.errors import PatternError


def as_text(value: Any) -> str:
    plain = value if type(value) is str else to_plain(value)
    return plain if isinstance(plain, str) else as_json(plain)


def as_json(value: Any) -> str:
    return json.dumps(to_plain(value), ensure_ascii=False)


def labelled(values: Mapping[str, Any]) -> str:
    """For a model to read. JSON, so that no value can pass itself off as another."""
    return json.dumps(to_plain(values), ensure_ascii=False, indent=2)


def as_output(value: Any, kind: Any) -> str:
    """The value as a model would have to write it for an agent whose `output_type` is `kind`."""
    schema = output_schema_of(kind)
    if schema is None:
        return as_text(value)
    is_wrapped = isinstance(schema, AgentOutputSchema) and schema._is_wrapped
    return as_json({"response": value} if is_wrapped else value)


def typed(value: Any, kind: Any, source: str) -> Any:
    """A new copy of the value, as a `kind`."""
    if kind is Any:
        return to_plain(value)
    text, schema = as_output(value, kind), output_schema_of(kind)
    try:
        return schema.validate_json(text) if schema else text
    except (ModelBehaviorError, ValueError) as error:
        name = schema.name() if schema else "text"
        raise PatternError(f"{source} is not a valid {name}. {error}") from error


def return_type(function: Callable[..., Any]) -> Any:
    if isinstance(function, type):
        return function
    source = inspect.unwrap(annotated_callable(function))
    annotation = getattr(source, "__annotations__", {}).get("return", Any)
    # On its own, since the parameters' types may exist only for type checkers.
    holder = type("Holder", (), {"__annotations__": {"it": annotation}})
    try:
        kind = get_type_hints(holder, getattr(source, "__globals__", {}), include_extras=True)["it"]
    except NameError as error:
        raise UserError(
            f"The return type of {source.__name__} cannot be resolved ({error}). Define or import "
            "it at the top level of its module."
        ) from error
    output_schema_of(kind)  # Refuses a type that cannot be stored.
    return kind
