"""JSON schemas for what the model fills in, and the words for what it gets wrong."""

from __future__ import annotations

import json
import re
from typing import TYPE_CHECKING, Any

from agents._util import Json
from agents.exceptions import ModelBehaviorError

if TYPE_CHECKING:
    from pydantic import ValidationError

NO_FIELDS = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}

_MAX_STRICT_DEPTH = 10
_MAX_PROBLEMS_TOLD = 10
_NEVER_STRICT = {"allOf", "not", "if", "patternProperties", "prefixItems", "propertyNames"}
_STRICT_FORMATS = "date-time time date duration email hostname ipv4 ipv6 uuid".split()  # noqa: SIM905
_FENCED = re.compile(r"\s*```[a-zA-Z]*\s(.*)```\s*", re.DOTALL)


class InvalidValue(ModelBehaviorError):
    """What the model sent does not fit the schema. The text is written for the model."""


class _NotStrict(Exception):
    pass


def explained(error: ValidationError) -> str:
    """What is wrong, field by field."""
    problems = error.errors(include_url=False, include_input=False)[:_MAX_PROBLEMS_TOLD]
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"]]))
        for problem in problems
    )


def unfenced(text: str) -> str:
    """The inside of a Markdown code fence, if that is all there is to `text`."""
    fenced = _FENCED.fullmatch(text)
    return fenced[1] if fenced else text


def strict_schema(schema: Json) -> Json | None:
    """`schema` in the form that providers can enforce, or None if it has no such form."""
    try:
        return _tightened({"type": "object", "properties": {}} | schema, 0)
    except _NotStrict:
        return None


def _tightened(node: Any, depth: int) -> Json:
    if not isinstance(node, dict) or _NEVER_STRICT & node.keys() or depth > _MAX_STRICT_DEPTH:
        raise _NotStrict
    node = {k: v for k, v in node.items() if k not in ("default", "discriminator", "uniqueItems")}
    if "$ref" in node:
        reference = {"$ref": node.pop("$ref")}
        return {"anyOf": [reference], **node} if node else reference
    if "oneOf" in node:
        node["anyOf"] = node.pop("oneOf")
    if not node.keys() & {"type", "anyOf", "enum", "const"}:
        raise _NotStrict
    if node.get("format") not in _STRICT_FORMATS:
        node.pop("format", None)
    if "$defs" in node:
        node["$defs"] = {name: _tightened(sub, depth) for name, sub in node["$defs"].items()}
    if "anyOf" in node:
        node["anyOf"] = [_tightened(sub, depth) for sub in node["anyOf"]]
    if node.get("type") == "array":
        node["items"] = _tightened(node.get("items"), depth + 1)
    if node.get("type") == "object":
        node |= _closed(node, depth)
    return dict(node)


def _closed(node: Json, depth: int) -> Json:
    """A strict object lists every field, so one that may be left out may be null instead."""
    if node.get("additionalProperties") or "properties" not in node:
        raise _NotStrict
    properties = {}
    for name, plain in node["properties"].items():
        field = _tightened(plain, depth + 1)
        if name not in node.get("required", ()) and not _allows_null(field):
            notes: Json = {key: field.pop(key) for key in ("title", "description") if key in field}
            options = field["anyOf"] if field.keys() == {"anyOf"} else [field]
            field = {"anyOf": [*options, {"type": "null"}], **notes}
            if "default" in plain:
                hint = f"Null means {json.dumps(plain['default'], ensure_ascii=False)}."
                field["description"] = f"{field.get('description', '')} {hint}".lstrip()
        properties[name] = field
    return {"properties": properties, "required": list(properties), "additionalProperties": False}


def _allows_null(node: Json) -> bool:
    return node.get("type") == "null" or any(map(_allows_null, node.get("anyOf", ())))


def _target(node: Json, root: Json) -> Json:
    found: Json = root["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
    return found


def with_root_inlined(schema: Json) -> Json:
    """A recursive type's schema starts with a reference, where providers want an object."""
    return {**_target(schema, schema), "$defs": schema["$defs"]} if "$ref" in schema else schema


def without_nulls(value: Any, node: Any, root: Json) -> Any:
    """`value` without the nulls that stand for a field left out."""
    if not isinstance(value, dict | list) or not isinstance(node, dict):
        return value
    node = _target(node, root)
    if options := node.get("anyOf") or node.get("oneOf"):
        fitting = (option for option in options if _may_be(value, _target(option, root)))
        return without_nulls(value, next(fitting, None), root)
    if isinstance(value, list):
        return [without_nulls(element, node.get("items"), root) for element in value]
    fields = node.get("properties", {})
    defaulted = fields.keys() - set(node.get("required", ()))
    return {
        name: without_nulls(entry, fields.get(name, node.get("additionalProperties")), root)
        for name, entry in value.items()
        if entry is not None or name not in defaulted or _allows_null(fields[name])
    }


def _may_be(value: Json | list[Any], node: Json) -> bool:
    """Whether `value` has the look of this member of a union."""
    if isinstance(value, list):
        return node.get("type") == "array"
    fields = node.get("properties")
    if fields is None:
        return node.get("type") == "object"
    return all(name in fields and fields[name].get("const", v) == v for name, v in value.items())
