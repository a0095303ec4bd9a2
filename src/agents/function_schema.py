"""Reads a tool's description and parameters from a Python function."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, Field, PydanticUserError, create_model
from pydantic.fields import FieldInfo

from agents._util import collector_paused
from agents.exceptions import UserError
from agents.run_context import FromContext, RunContextWrapper
from agents.type_schema import Schema

DocstringStyle: TypeAlias = Literal["google", "numpy", "sphinx"]
Parameter = inspect.Parameter


@dataclass(frozen=True)
class FunctionSchema:
    """A function's parameters as the model sees them."""

    description: str
    schema: Schema
    parameters: list[Parameter]
    hidden: dict[str, Callable[[RunContextWrapper[Any]], Any]]
    """How to fill in each parameter that the model does not see."""

    def bind(self, context: Any, arguments: str) -> tuple[list[Any], dict[str, Any]]:
        """Validate the model's JSON and lay it out as the function's arguments."""
        values = self.schema.parse(arguments)
        positional: list[Any] = []
        keywords: dict[str, Any] = {}
        for index, parameter in enumerate(self.parameters):
            fill = self.hidden.get(parameter.name)
            value = fill(context) if fill else getattr(values, _field_name(index))
            match parameter.kind:
                case Parameter.VAR_POSITIONAL:
                    positional += value
                case Parameter.VAR_KEYWORD:
                    keywords |= value
                case Parameter.KEYWORD_ONLY:
                    keywords[parameter.name] = value
                case _:
                    positional.append(value)
        return positional, keywords


def function_schema(
    function: Callable[..., Any],
    name: str,
    *,
    docstring_style: DocstringStyle | None = None,
    use_docstring_info: bool = True,
    strict: bool = True,
    scope: dict[str, Any] | None = None,
) -> FunctionSchema:
    """`scope` holds the local names that postponed annotations may refer to."""
    source = annotated_callable(function)
    docstring = inspect.getdoc(source) if use_docstring_info else None
    description, notes = _read_docstring(docstring or "", docstring_style)
    preset = function.keywords if isinstance(function, partial) else {}
    parameters = [
        p for p in inspect.signature(function).parameters.values() if p.name not in preset
    ]
    hidden: dict[str, Callable[[RunContextWrapper[Any]], Any]] = {}
    fields: dict[str, Any] = {}
    for index, parameter in enumerate(parameters):
        annotation = _annotation(parameter, source, scope, name)
        if _is_context(annotation):
            hidden[parameter.name] = lambda context: context
        elif source_of := _injection(annotation):
            hidden[parameter.name] = partial(source_of.read, parameter.name)
        else:
            fields[_field_name(index)] = _field(parameter, annotation, notes.get(parameter.name))
    # Unknown classes are let through here so that `Schema` is the one to explain them.
    config = ConfigDict(arbitrary_types_allowed=True)
    try:
        model = create_model(f"{name}_args", __config__=config, **fields)
    except PydanticUserError as error:
        raise UserError(f"Tool {name} has a type that pydantic refuses: {error.message}") from error
    schema = Schema(model, strict=strict, owner=f"Tool {name}")
    return FunctionSchema(description, schema, parameters, hidden)


def annotated_callable(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function that holds the annotations of a partial or a callable object."""
    if isinstance(function, partial):
        return annotated_callable(function.func)
    if inspect.isroutine(function) or hasattr(function, "__wrapped__"):
        return function
    return type(function).__call__


def _field_name(index: int) -> str:
    """Parameters go by alias, so that one called `json` or `_id` does not upset pydantic."""
    return f"field_{index}"


def _annotation(
    parameter: Parameter, function: Callable[..., Any], scope: dict[str, Any] | None, name: str
) -> Any:
    if parameter.annotation is Parameter.empty:
        return Any
    # One at a time, since a return type or a context's type may exist only for type checkers.
    holder = type("Holder", (), {"__annotations__": {"it": parameter.annotation}})
    module = sys.modules.get(function.__module__)
    names = getattr(inspect.unwrap(function), "__globals__", vars(module) if module else {})
    try:
        return get_type_hints(holder, names, scope or {}, include_extras=True)["it"]
    except NameError as error:
        if str(parameter.annotation).startswith(("RunContextWrapper", "ToolContext")):
            return RunContextWrapper
        raise UserError(
            f"Tool {name}: the type of {parameter.name} cannot be resolved ({error}). "
            "Define or import it before the tool, outside `if TYPE_CHECKING`."
        ) from error


def _is_context(annotation: Any) -> bool:
    origin = get_origin(annotation) or annotation
    if origin in (Annotated, Union, type(int | None)):
        return any(map(_is_context, get_args(annotation)))
    return isinstance(origin, type) and issubclass(origin, RunContextWrapper)


def _injection(annotation: Any) -> FromContext | None:
    for part in get_args(annotation):
        marker = part() if part is FromContext else part
        if found := marker if isinstance(marker, FromContext) else _injection(part):
            return found
    return None


def _field(parameter: Parameter, annotation: Any, note: str | None) -> tuple[Any, Any]:
    default = ... if parameter.default is Parameter.empty else parameter.default
    metadata = get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()
    if parameter.kind is Parameter.VAR_POSITIONAL:
        annotation, default = list[annotation], []
    elif parameter.kind is Parameter.VAR_KEYWORD:
        annotation, default = dict[str, annotation], {}
    declared = [entry for entry in (*metadata, default) if isinstance(entry, FieldInfo)]
    notes = [note, *(entry for entry in metadata if isinstance(entry, str))]
    notes += [entry.description for entry in declared]
    alias = next((entry.alias for entry in declared if entry.alias), parameter.name)
    naming = Field(alias=alias, description=next(filter(None, notes), None))
    return Annotated[annotation, naming], default


def _read_docstring(text: str, style: DocstringStyle | None) -> tuple[str, dict[str, str]]:
    """The description, and what is said of each parameter."""
    if "\n" not in text:
        return text, {}  # Too short for sections, which saves importing griffe.
    with collector_paused():
        import griffe

    readings = []
    for parser in [style] if style else get_args(DocstringStyle):
        sections = griffe.parse(griffe.Docstring(text), parser, warnings=False)
        prose = [s.value for s in sections if isinstance(s, griffe.DocstringSectionText)]
        notes = {
            parameter.name.lstrip("*"): parameter.description
            for section in sections
            if isinstance(section, griffe.DocstringSectionParameters)
            for parameter in section.value
        }
        readings.append(("\n\n".join(prose).strip(), notes))
    # The right style is the one that understands most, and so leaves least as prose.
    return min(readings, key=lambda reading: (-len(reading[1]), len(reading[0])))
