"""Checks a call's arguments against an MCP tool's schema, as far as they could be lost.

Most servers drop a name that they do not know and use a default, so that what runs is not what an
approver or a guardrail saw. A wrong value they refuse, and that is left to them.
`schema.Reader` does not follow `allOf`, conditions, or a union beside `properties`, as this must.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice, product
from typing import Any, TypeAlias
from urllib.parse import unquote

import pydantic_core

from agents._core.names import did_you_mean
from agents._core.schema import InvalidValue, is_simple, loaded
from agents._core.util import Json

Shape: TypeAlias = list[Json]
"""Schemas that all apply to one value."""

_MAX_SHAPES = 1000
_OPENINGS = ("additionalProperties", "unevaluatedProperties", "patternProperties")


def parse_arguments(text: str) -> Json:
    try:
        # Unlike json.loads, this refuses NaN and lone surrogates, which cannot be sent on.
        arguments = pydantic_core.from_json((text or "{}").encode(), allow_inf_nan=False)
    except ValueError as error:
        raise InvalidValue(f"Invalid JSON: {error}") from error
    if not isinstance(arguments, dict):
        raise InvalidValue("They must be a JSON object")
    loaded(text or "{}")  # It refuses one name with two values.
    return arguments


def refuse_unknown(arguments: Json, schema: Json) -> None:
    """Raises `InvalidValue` for a name, at any depth, that the schema has no place for."""
    if problem := _unknown_in(arguments, [schema], schema, ""):
        raise InvalidValue(problem)


def _unknown_in(value: Any, nodes: list[Any], root: Json, path: str) -> str | None:
    """The problem, unless some member of each union has a place for every name."""
    if not (value and nodes) or is_simple(value):
        return None
    shapes = list(islice(_shapes({"allOf": nodes}, root, ()), _MAX_SHAPES))
    if isinstance(value, str):  # Servers take JSON text for the list or object that they expect.
        if any(all(_admits(node, "string") for node in shape) for shape in shapes):
            return None
        try:
            value = loaded(value)
        except InvalidValue:
            return None
    kind, check = ("object", _in_object) if isinstance(value, dict) else ("array", _in_array)
    fitting = [shape for shape in shapes if all(_admits(node, kind) for node in shape)]
    problem = None
    for shape in [shape for shape in fitting if _has_tags(value, shape)] or fitting:
        if not (found := check(value, shape, root, path)):
            return None
        problem = problem or found
    return problem if len(shapes) < _MAX_SHAPES else None


def _in_array(values: Any, shape: Shape, root: Json, path: str) -> str | None:
    for index, value in enumerate(values):
        nodes = [_element(node, index) for node in shape]
        if problem := _unknown_in(value, nodes, root, f"{path}{index}."):
            return problem
    return None


def _element(node: Json, index: int) -> Any:
    leading = _list(node.get("prefixItems") or node.get("items"))
    return leading[index] if index < len(leading) else node.get("items")


def _in_object(fields: Any, shape: Shape, root: Json, path: str) -> str | None:
    # These apply only sometimes, but then their names have a place.
    rules = [n.get(key) for n in shape for key in ("if", "then", "else")]
    rules += [rule for n in shape for rule in _dict(n.get("dependentSchemas")).values()]
    occasional = [n for rule in rules for each in _shapes(rule, root, ()) for n in each]
    declared = [_dict(node.get("properties")) for node in (*shape, *occasional)]
    known = [name for each in declared for name in each]
    known += [name for node in shape for name in _list(node.get("required")) if name not in known]
    openings = [node.get(key, False) for node in shape for key in _OPENINGS]
    # No properties at the root means no arguments. Further in, it is often a free-form object.
    is_listed = any(declared) or (not path and any("properties" in node for node in shape))
    is_listed |= any(node.get("additionalProperties") is False for node in shape)
    is_closed = is_listed and all(each is False for each in openings)
    for name, value in fields.items():
        if is_closed and name not in known:
            names = list(map(str, known))
            return (
                f"There is no argument {path + name!r:.200}.{did_you_mean(name[:100], names)} "
                f"The names there are: {', '.join(names) or 'none'}"
            )
        nodes = [_dict(node.get("properties")).get(name) for node in shape]
        if name not in known:
            nodes = [node.get("additionalProperties") for node in shape]
        if problem := _unknown_in(value, nodes, root, f"{path}{name}."):
            return problem
    return None


def _shapes(node: Any, root: Json, entered: tuple[str, ...]) -> Iterator[Shape]:
    """Each way to meet a schema, with its references followed and its unions chosen from."""
    if not isinstance(node, dict):
        yield []
        return

    def ways(options: list[Any], entered: tuple[str, ...] = entered) -> list[Shape]:
        found = (shape for option in options for shape in _shapes(option, root, entered))
        return list(islice(found, _MAX_SHAPES))

    parts = [ways([each]) for each in _list(node.get("allOf"))]
    parts += [ways(union) for key in ("anyOf", "oneOf") if (union := _list(node.get(key)))]
    if isinstance(reference := node.get("$ref"), str) and reference not in entered:
        parts.append(ways([_referred(reference, root)], (*entered, reference)))
    for chosen in product(*parts):
        yield [node, *(each for shape in chosen for each in shape)]


def _referred(reference: str, root: Json) -> Any:
    """What lies in another document is not fetched, and so may hold any name."""
    start, *steps = unquote(reference).split("/")
    node: Any = root if start == "#" else None
    for step in steps:
        children = {str(i): each for i, each in enumerate(_list(node))} or _dict(node)
        node = children.get(step.replace("~1", "/").replace("~0", "~"))
    return {"additionalProperties": True} if node is None else node


def _admits(node: Json, kind: str) -> bool:
    if "const" in node or "enum" in node:
        values = _list(node.get("enum", [node.get("const")]))
        return any(isinstance(value, dict | list) for value in values)
    return kind in (_list(given := node.get("type", kind)) or [given])


def _has_tags(value: Any, shape: Shape) -> bool:
    """Whether the fields that tell a union's members apart point to this one."""
    return not isinstance(value, dict) or all(
        value[name] in (_list(field.get("enum")) or [field.get("const", value[name])])
        for node in shape
        for name, field in _dict(node.get("properties")).items()
        if name in value and isinstance(field, dict)
    )


def _dict(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
