"""The one step that adapts a JSON schema to what a provider takes.

Whatever is left out here is still enforced, by the engine or by the tool's own server.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from agents._core.util import Json

_DEFINITIONS = ("$defs", "definitions")
# The keywords that hold schemas by name, and those that hold one or a list. The rest hold data.
_NAMED = {"properties", "patternProperties", "dependentSchemas", *_DEFINITIONS}
_NESTED = {"items", "prefixItems", "additionalProperties", "propertyNames", "contains"}
_NESTED |= {"anyOf", "oneOf", "allOf", "not", "if", "then", "else"}
_UNENFORCED = {"minProperties", "maxProperties", "contains", "minContains", "maxContains"}
_LOOKAROUND = re.compile(r"\(\?<?[=!]")
_PLAIN_REFERENCE = re.compile(r"#(/(\$defs|definitions)/[^/]+)?")
_MOST_INLINED = 1000  # Definitions that each use the next twice would double at every step.


class Dialect(NamedTuple):
    """What a provider or a model makes of schemas."""

    sees_definitions: bool = True
    """If not, each `$ref` is replaced by what it stands for."""

    takes_strict: bool = True
    takes_empty_required: bool = True


def adapted(schema: Json, strict: bool, dialect: Dialect) -> Json:
    """A copy of the schema with every part in the dialect."""
    is_odd = strict and not all(map(_PLAIN_REFERENCE.fullmatch, references(schema)))
    if is_odd or not dialect.sees_definitions:
        schema = _inlined(schema)

    def mended(node: Json) -> Json:
        node = _with_items(_mapped(node, mended))
        if not (dialect.takes_empty_required or node.get("required")):
            node.pop("required", None)
        return _enforceable(node) if strict else node

    return mended(schema)


def adapted_parameters(schema: Json, strict: bool, dialect: Dialect) -> tuple[Json, bool]:
    """A tool's schema, whose root must be a plain object, and whether it is still strict."""
    root = _as_object(schema, schema)
    strict = strict and dialect.takes_strict and not schema.keys() & {"anyOf", "oneOf", "allOf"}
    return adapted(root, strict, dialect), strict


def references(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and isinstance(node.get("$ref"), str):
        yield node["$ref"]
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from references(child)


def _mapped(node: Json, change: Callable[[Json], Json]) -> Json:
    """A copy of the node, with each schema directly inside it changed."""

    def each(value: Any) -> Any:
        if isinstance(value, list):
            return [each(entry) for entry in value]
        return change(value) if isinstance(value, dict) else value

    copy = dict(node)
    for keyword, value in node.items():
        if keyword in _NAMED and isinstance(value, dict):
            copy[keyword] = {name: each(entry) for name, entry in value.items()}
        elif keyword in _NESTED:
            copy[keyword] = each(value)
    return copy


def _target(reference: object, root: Json) -> Json | None:
    if not (isinstance(reference, str) and (reference == "#" or reference.startswith("#/"))):
        return None
    node: Any = root
    for step in reference.split("/")[1:]:
        step = unquote(step).replace("~1", "/").replace("~0", "~")
        try:
            node = node[int(step) if isinstance(node, list) else step]
        except (LookupError, TypeError, ValueError):
            return None
    return node if isinstance(node, dict) else None


def _inlined(root: Json) -> Json:
    """Only the references of a type that contains itself remain, and with them the definitions."""
    count = 0

    def expanded(node: Json, within: tuple[str, ...]) -> Json:
        nonlocal count
        reference = node.get("$ref")
        target = None if reference in within else _target(reference, root)
        if target is None or count > _MOST_INLINED:
            return _mapped(node, lambda child: expanded(child, within))
        count += 1
        return expanded(target | _without(node, "$ref"), (*within, node["$ref"]))

    body = expanded(_without(root, *_DEFINITIONS), ("#",))
    if set(references(body)) - {"#"}:
        body |= {keyword: root[keyword] for keyword in _DEFINITIONS if keyword in root}
    return body


def _with_items(node: Json) -> Json:
    kind = node.get("type")
    if kind == "array" or (isinstance(kind, list) and "array" in kind):
        items = node.get("items")
        if isinstance(items, list):  # A tuple, as older drafts wrote it.
            node["prefixItems"] = items
        if not isinstance(items, dict):
            places = node.get("prefixItems")
            is_closed = items is False or (places and node.get("maxItems") == len(places))
            node["items"] = {"anyOf": places} if places and is_closed else {}
    return node


def _enforceable(node: Json) -> Json:
    """Strict mode refuses what it cannot enforce, so that is said in words."""
    told = [keyword for keyword in node if keyword in _UNENFORCED]
    if _LOOKAROUND.search(str(node.get("pattern", ""))):
        told.append("pattern")
    return _described(node, {keyword: node.pop(keyword) for keyword in told})


def _as_object(node: Json, root: Json, within: tuple[object, ...] = ()) -> Json:
    """One object with the fields of every alternative, and the choice among them in words."""
    parts = _list(node, "allOf")
    if (reference := node.get("$ref")) not in within and (target := _target(reference, root)):
        parts, within = [target, *parts], (*within, reference)
    merged = _without(node, "$ref", "allOf", "anyOf", "oneOf", "not", "enum")
    rules: Json = {keyword: node[keyword] for keyword in ("not", "enum") if keyword in node}
    for part in _objects(parts, root, within):
        fields = _fields(part) | _fields(merged)
        required = [*_list(merged, "required"), *_list(part, "required")]
        merged = part | merged | {"properties": fields, "required": list(dict.fromkeys(required))}
    for keyword in ("anyOf", "oneOf"):
        if options := _objects(_list(node, keyword), root, within):
            merged |= _either(merged, options)
            rules[keyword] = [_outline(option) for option in options]
    return _described(merged | {"type": "object", "properties": _fields(merged)}, rules)


def _either(base: Json, options: list[Json]) -> Json:
    kinds: dict[str, list[Any]] = {}
    for option in options:
        for name, field in _fields(option).items():
            if field not in kinds.setdefault(name, []):
                kinds[name].append(field)
    fields = {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in kinds.items()}
    needed = [_list(option, "required") for option in options]
    always = [name for name in needed[0] if all(name in names for names in needed)]
    required = list(dict.fromkeys([*_list(base, "required"), *always]))
    return {"properties": fields | _fields(base), "required": required}


def _outline(option: Json) -> Json:
    """What tells one alternative from the others."""
    tags = {
        name: {keyword: field[keyword] for keyword in ("const", "enum") if keyword in field}
        for name, field in _fields(option).items()
        if isinstance(field, dict)
    }
    outline = {"properties": tags, "required": _list(option, "required")}
    return {keyword: value for keyword, value in outline.items() if value}


def _objects(nodes: list[Any], root: Json, within: tuple[object, ...]) -> list[Json]:
    return [_as_object(node, root, within) for node in nodes if isinstance(node, dict)]


def _described(node: Json, rules: Json) -> Json:
    if rules:
        words = f"It must also fit {json.dumps(rules, ensure_ascii=False)}."
        node["description"] = f"{node.get('description') or ''} {words}".lstrip()
    return node


def _fields(node: Json) -> Json:
    return fields if isinstance(fields := node.get("properties"), dict) else {}


def _list(node: Json, keyword: str) -> list[Any]:
    return values if isinstance(values := node.get(keyword), list) else []


def _without(node: Json, *keywords: str) -> Json:
    return {keyword: value for keyword, value in node.items() if keyword not in keywords}
