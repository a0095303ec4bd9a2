"""Reads a tool's description and parameters from a Python function."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, Union, Unpack, get_args, get_origin, get_type_hints

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PydanticUserError, create_model
from pydantic.fields import FieldInfo

from agents._core.docstrings import DocstringStyle, read_docstring
from agents._core.type_schema import Schema
from agents._core.util import Json
from agents.exceptions import UserError
from agents.run_context import FromContext, RunContextWrapper

__all__ = ["DocstringStyle", "FuncSchema", "function_schema"]

Parameter = inspect.Parameter
_NAMED = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


@dataclass
class FuncSchema:
    """A function as the model sees it. `function_schema` makes one."""

    name: str
    description: str | None
    params_pydantic_model: type[BaseModel]
    """Has a field for each parameter that the model fills in."""

    params_json_schema: Json
    signature: inspect.Signature
    takes_context: bool = False
    strict_json_schema: bool = True
    """False if that was asked for, or if the schema cannot be strict."""

    def to_call_args(self, data: BaseModel) -> tuple[list[Any], dict[str, Any]]:
        """Validated `data` as the function's arguments, less those that come from the context."""
        names = _field_names(self.signature)
        fields = type(data).model_fields
        values = {name: getattr(data, names[name]) for name in names if names[name] in fields}
        return _laid_out(self.signature, values)


@dataclass(kw_only=True)
class ToolSchema(FuncSchema):
    """With what a tool needs to call the function."""

    schema: Schema = field(repr=False)
    hidden: dict[str, Callable[[RunContextWrapper[Any]], Any]] = field(repr=False)
    """How to fill in each parameter that the model does not see."""

    fields: dict[str, str] = field(repr=False)
    """The field of each that it does."""

    def bind(self, context: Any, arguments: str) -> tuple[list[Any], dict[str, Any]]:
        """Validate the model's JSON and lay it out as the function's arguments."""
        data = self.schema.parse(arguments)
        values = {name: getattr(data, held_in) for name, held_in in self.fields.items()}
        values |= {name: fill(context) for name, fill in self.hidden.items()}
        return _laid_out(self.signature, values)


def _laid_out(signature: inspect.Signature, values: Json) -> tuple[list[Any], dict[str, Any]]:
    positional: list[Any] = []
    keywords: dict[str, Any] = {}
    for name, parameter in signature.parameters.items():
        if name not in values:
            continue
        match parameter.kind:
            case Parameter.VAR_POSITIONAL:
                positional += values[name]
            case Parameter.VAR_KEYWORD:
                keywords = values[name] | keywords
            case Parameter.KEYWORD_ONLY:
                keywords[name] = values[name]
            case _:
                positional.append(values[name])
    return positional, keywords


def function_schema(
    func: Callable[..., Any],
    docstring_style: DocstringStyle | None = None,
    name_override: str | None = None,
    description_override: str | None = None,
    use_docstring_info: bool = True,
    strict_json_schema: bool = True,
) -> FuncSchema:
    """The name, description and parameters that `function_tool` would give a function."""
    name = name_override or name_of(func)
    made = tool_schema(func, name, docstring_style, use_docstring_info, strict_json_schema, None)
    made.description = description_override or made.description
    return made


def tool_schema(
    function: Callable[..., Any],
    name: str,
    docstring_style: DocstringStyle | None,
    use_docstring_info: bool,
    strict: bool,
    scope: dict[str, Any] | None,
) -> ToolSchema:
    """`scope` holds the local names that postponed annotations may refer to."""
    source = annotated_callable(function)
    docstring = _docstring(function) if use_docstring_info else ""
    description, notes = read_docstring(docstring, docstring_style)
    signature, preset = _signature(function)
    names = _field_names(signature)
    hidden: dict[str, Callable[[RunContextWrapper[Any]], Any]] = {}
    fields: dict[str, Any] = {}
    takes_context = False
    for parameter in signature.parameters.values():
        annotation = _annotation(parameter, source, scope, name)
        if _is_context(annotation):
            hidden[parameter.name], takes_context = lambda context: context, True
        elif source_of := _injection(annotation):
            hidden[parameter.name] = partial(source_of.read, parameter.name)
        elif parameter.kind is Parameter.VAR_KEYWORD:
            taken = preset | _keywords_of(source) | _keywords_of(function)
            others = (taken | names.keys()) - {parameter.name}
            own = {key: note for key, note in notes.items() if key not in others}
            fields[names[parameter.name]] = _keywords_field(parameter, annotation, own, taken)
        else:
            fields[names[parameter.name]] = _field(parameter, annotation, notes.get(parameter.name))
    # Unknown classes are let through here so that `Schema` is the one to explain them.
    config = ConfigDict(arbitrary_types_allowed=True, protected_namespaces=())
    try:
        model = create_model(f"{name}_args", __config__=config, **fields)
    except PydanticUserError as error:
        raise UserError(f"Tool {name} has a type that pydantic refuses: {error.message}") from error
    schema = Schema(model, strict=strict, owner=f"Tool {name}")
    return ToolSchema(
        name,
        description or None,
        model,
        schema.json_schema,
        signature,
        takes_context,
        schema.strict,
        schema=schema,
        hidden=hidden,
        fields={each: held_in for each, held_in in names.items() if held_in in fields},
    )


def name_of(function: Callable[..., Any]) -> str:
    named = function.func if isinstance(function, partial) else function
    return getattr(named, "__name__", type(named).__name__)


def _docstring(function: Callable[..., Any]) -> str:
    """A callable object may be described on its `__call__` or on its class."""
    if isinstance(function, partial):
        return _docstring(function.func)
    source = annotated_callable(function)
    is_on_class = source is not function and not source.__doc__
    return inspect.getdoc(function if is_on_class else source) or ""


def _signature(function: Callable[..., Any]) -> tuple[inspect.Signature, set[str]]:
    """The parameters that are left to fill in, and the keywords that a partial has set."""
    inner = inspect.unwrap(function, stop=lambda each: isinstance(each, partial))
    if not isinstance(inner, partial):
        return inspect.signature(function), set()
    # A new partial, since one that went through `update_wrapper` claims to have set nothing.
    whole = inspect.signature(partial(inner.func, *inner.args, **inner.keywords))
    preset = inner.keywords.keys() | _signature(inner.func)[1]
    left = [each for each in whole.parameters.values() if each.name not in preset]
    return whole.replace(parameters=left), preset


def _keywords_of(function: Callable[..., Any]) -> set[str]:
    return {p.name for p in inspect.signature(function).parameters.values() if p.kind in _NAMED}


def annotated_callable(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function that holds the annotations of a partial or a callable object."""
    if isinstance(function, partial):
        return annotated_callable(function.func)
    if inspect.isroutine(function) or hasattr(function, "__wrapped__"):
        return function
    return type(function).__call__


def _field_names(signature: inspect.Signature) -> dict[str, str]:
    """A parameter called `json` or `_id` would upset pydantic, and so goes by an alias."""
    names: dict[str, str] = {}
    for name in signature.parameters:
        held_in = name
        if name.startswith("_") or name == "Config" or hasattr(BaseModel, name):
            held_in = f"field_{name}"
            while held_in in signature.parameters:
                held_in += "_"
        names[name] = held_in
    return names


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


def _field(parameter: Parameter, annotation: Any, note: str | None) -> Any:
    default = parameter.default
    metadata = get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()
    if parameter.kind is Parameter.VAR_POSITIONAL:
        annotation, default = list[annotation], []
    declared = [entry for entry in (*metadata, default) if isinstance(entry, FieldInfo)]
    notes = [note, *(entry for entry in metadata if isinstance(entry, str))]
    notes += [entry.description for entry in declared]
    alias = next((entry.alias for entry in declared if entry.alias), parameter.name)
    naming = Field(alias=alias, description=next(filter(None, notes), None))
    if isinstance(default, FieldInfo):  # As a default it would have the last word.
        annotation, default = Annotated[annotation, default], Parameter.empty
    named = Annotated[annotation, naming]
    # Given no default here, pydantic takes any that a `Field` in the annotation has.
    return named if default is Parameter.empty or default is ... else (named, default)


def _keywords_field(
    parameter: Parameter, annotation: Any, notes: dict[str, str], taken: Container[str]
) -> tuple[Any, Any]:
    """`**kwargs` as one object, which can set none of the parameters that have a name."""

    def check(keywords: Json) -> Json:
        if clashes := [name for name in keywords if name in taken]:
            raise ValueError(f"{', '.join(map(repr, clashes))} cannot be set here")
        return keywords

    is_unpacked = get_origin(annotation) is Unpack
    kind: Any = get_args(annotation)[0] if is_unpacked else dict[str, annotation]
    default: Any = ... if is_unpacked and kind.__required_keys__ else {}
    keys = [f"{k}: {note}" for k, note in notes.items() if k != parameter.name]
    metadata = get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()
    said = [notes.get(parameter.name), *map(_description, metadata)]
    note = "\n".join(filter(None, [next(filter(None, said), None), *keys]))
    naming = Field(alias=parameter.name, description=note or None)
    return Annotated[kind, AfterValidator(check), naming], default


def _description(entry: Any) -> str | None:
    if isinstance(entry, FieldInfo):
        return entry.description
    return entry if isinstance(entry, str) else None
