"""JSON schemas for what the model fills in, how that is read, and the words for its mistakes."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn
from urllib.parse import unquote

from agents._core.names import did_you_mean
from agents._core.util import Json
from agents.exceptions import ModelBehaviorError

if TYPE_CHECKING:
    from pydantic import ValidationError

NO_FIELDS = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}

_MAX_STRICT_DEPTH = 10
_MAX_UNWRAPPINGS = 1000  # Targets that each use the next many times would grow without bound.
_MAX_PROBLEMS_TOLD = 10
_NEVER_STRICT = {"allOf", "not", "if", "patternProperties", "prefixItems", "propertyNames"}
# Whatever is used of OpenAPI's `components` is put where it is referred to.
_LEFT_OUT = ("default", "discriminator", "uniqueItems", "components")
_NOTES = ("title", "description")
_TO_DEFINITION = re.compile(r"#(/(\$defs|definitions)/[\w.-]+)?")
_STRICT_FORMATS = "date-time time date duration email hostname ipv4 ipv6 uuid".split()  # noqa: SIM905
_LOOKAROUND = re.compile(r"\(\?<?[=!]")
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


def strict_schema(schema: Json, *, reads_nulls: bool = True) -> Json | None:
    """`schema` in the form that providers can enforce, or None if it has no such form.

    `reads_nulls` says that a `Reader` will see the values. If none will, the model must fill in
    every field, since it could only leave one out with a null that the schema as written refuses.
    """
    try:
        root = {"type": "object", "properties": {}} | schema
        return _Tightener(schema, reads_nulls).tightened(root, 0)
    except _NotStrict:
        return None


@dataclass
class _Tightener:
    root: Json
    reads_nulls: bool
    unwrappings: int = 0

    def tightened(self, node: Any, depth: int) -> Json:
        if not isinstance(node, dict) or depth > _MAX_STRICT_DEPTH:
            raise _NotStrict
        node = {k: v for k, v in node.items() if k not in _LEFT_OUT}
        if (unwrapped := self._unwrapped(node)) is not None:
            return self.tightened(unwrapped, depth + 1)
        if _NEVER_STRICT & node.keys():
            raise _NotStrict
        if "$ref" in node:
            reference = {"$ref": node.pop("$ref")}
            return {"anyOf": [reference], **node} if node else reference
        if "oneOf" in node:
            node["anyOf"] = node.pop("oneOf")
        if not node.keys() & {"type", "anyOf", "enum", "const"}:
            if not node.get("properties"):
                raise _NotStrict
            node["type"] = "object"
        if _LOOKAROUND.search(str(node.get("pattern", ""))):  # Providers' regex engines have none.
            raise _NotStrict
        if node.get("format") not in _STRICT_FORMATS:
            node.pop("format", None)
        for key in node.keys() & {"$defs", "definitions"}:
            node[key] = {name: self.tightened(sub, depth) for name, sub in node[key].items()}
        if "anyOf" in node:
            node["anyOf"] = [self.tightened(sub, depth) for sub in node["anyOf"]]
        if "type" in node and takes(node, "array"):
            node["items"] = self.tightened(node.get("items"), depth + 1)
        if "type" in node and takes(node, "object"):
            node |= self._closed(node, depth)
        return dict(node)

    def _unwrapped(self, node: Json) -> Json | None:
        """The node with its one `allOf` member in it, or a target that is not a definition."""
        if "$ref" in node and not _TO_DEFINITION.fullmatch(str(node["$ref"])):
            key, inner = "$ref", _target(node, self.root)
        elif isinstance(parts := node.get("allOf"), list) and len(parts) == 1:
            if self.reads_nulls:  # A `Reader` does not look inside `allOf`.
                raise _NotStrict
            key, inner = "allOf", parts[0]
        else:
            return None
        self.unwrappings += 1
        if not (inner and isinstance(inner, dict)) or self.unwrappings > _MAX_UNWRAPPINGS:
            raise _NotStrict
        outer = {k: v for k, v in node.items() if k != key and (k, v) != ("properties", {})}
        if any(inner[k] != outer[k] for k in inner.keys() & outer.keys() - set(_NOTES)):
            raise _NotStrict
        return inner | outer

    def _closed(self, node: Json, depth: int) -> Json:
        """A strict object lists every field, so one that may be left out may be null instead."""
        if node.get("additionalProperties") or "properties" not in node:
            raise _NotStrict
        fields = {}
        for name, plain in node["properties"].items():
            entry = self.tightened(plain, depth + 1)
            if name not in node.get("required", ()) and not _can_say_nothing(entry, plain):
                entry = _or_null(entry) if self.reads_nulls else entry
                if "default" in plain:
                    words = "Null means" if self.reads_nulls else "The default is"
                    hint = f"{words} {json.dumps(plain['default'], ensure_ascii=False)}."
                    entry = {"anyOf": [entry]} if "$ref" in entry else entry
                    entry["description"] = f"{entry.get('description', '')} {hint}".lstrip()
            fields[name] = entry
        return {"properties": fields, "required": list(fields), "additionalProperties": False}


def _or_null(entry: Json) -> Json:
    notes: Json = {key: entry.pop(key) for key in _NOTES if key in entry}
    options = entry["anyOf"] if entry.keys() == {"anyOf"} else [entry]
    return {"anyOf": [*options, {"type": "null"}], **notes}


def _can_say_nothing(entry: Json, plain: Json) -> bool:
    """With null, or with the empty list that is its default, as for `*args`."""
    is_list = entry.get("type") == "array" and not entry.get("minItems")
    return _allows_null(entry) or (is_list and plain.get("default") == [])


def _allows_null(node: Json) -> bool:
    is_null = "type" in node and takes(node, "null")
    return is_null or any(map(_allows_null, node.get("anyOf", ())))


def _target(node: Json, root: Json) -> Json:
    """What `node` refers to. A reference that leads nowhere allows anything."""
    if not isinstance(reference := node.get("$ref"), str):
        return node
    found: Any = root if reference.startswith("#") else None
    for step in unquote(reference).split("/")[1:]:
        name = step.replace("~1", "/").replace("~0", "~")
        found = found.get(name) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else {}


def with_root_inlined(schema: Json) -> Json:
    """A recursive type's schema starts with a reference, where providers want an object."""
    return {**_target(schema, schema), "$defs": schema["$defs"]} if "$ref" in schema else schema


def members(node: Any, root: Json) -> list[Json]:
    """The members of a union, however it is nested, or else the one thing that `node` allows."""
    node = _target(node, root) if isinstance(node, dict) else {}
    if options := node.get("anyOf") or node.get("oneOf"):
        return [member for option in options for member in members(option, root)]
    return [node]


def takes(member: Json, kind: str) -> bool:
    """Whether a value of this JSON type may fit."""
    declared = member.get("type", kind)
    return kind in declared if isinstance(declared, list) else kind == declared


def _unique(pairs: list[tuple[str, Any]]) -> Json:
    fields: Json = {}
    for name, value in pairs:
        # Readers differ on which of the two counts, so a check might see one and a tool the other.
        if fields.setdefault(name, value) is not value and repr(fields[name]) != repr(value):
            raise InvalidValue(f"{name[:100]!r} is given twice")
    return fields


def _refuse_constant(name: str) -> NoReturn:
    raise InvalidValue(f"Invalid JSON: {name} is not a number that it can hold")


_decode = json.JSONDecoder(object_pairs_hook=_unique, parse_constant=_refuse_constant).decode


def loaded(text: str, *, exact: bool = True) -> Any:
    """JSON text as data. With `exact`, one name with two values is refused, and so is NaN."""
    try:
        return _decode(text) if exact else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidValue(f"Invalid JSON: {error}") from error


Path = tuple[str | int, ...]


class UnknownName(NamedTuple):
    """A name that was sent, and that the schema does not have."""

    path: Path
    name: str
    known: list[str]
    left_out: list[str]
    """The known names that were not sent, one of which may have been meant."""

    def __str__(self) -> str:
        name, where = self.name[:100], ".".join(map(str, self.path))
        subject = f"{where} has no field" if where else "It has no argument"
        hint = did_you_mean(name, self.left_out)
        return f"{subject} {name!r}.{hint} It has {', '.join(self.known) or 'none'}"


def refuse_unknown(names: list[UnknownName]) -> None:
    if names:
        raise InvalidValue(". ".join(map(str, names[:_MAX_PROBLEMS_TOLD])))


@dataclass
class Reader:
    """Reads one value as its schema means it, and finds the names that the schema lacks.

    Null for a field with a default is that field left out, and a list or an object that was
    sent as a string of JSON is that list or object.
    """

    root: Json
    closed: bool = True
    """What an object with no `additionalProperties` is. Pydantic would drop other names."""

    drop_extras: bool = False
    """Leave out the other names that an open object allows."""

    _read_before: dict[tuple[Path, int], tuple[Any, list[UnknownName]]] = field(
        default_factory=dict
    )

    def read(self, value: Any, node: Any, path: Path = ()) -> tuple[Any, list[UnknownName]]:
        if value is None or is_simple(value):
            return value, []
        options = members(node, self.root)
        if isinstance(value, str):
            if any(takes(option, "string") for option in options):
                return value, []
            try:
                value = loaded(value)
            except InvalidValue:  # A validator may have a use for it, or will say that it has not.
                return value, []
        kind = "object" if isinstance(value, dict) else "array"
        options = [option for option in options if takes(option, kind)]
        if len(options) == 1:
            return self._as(value, options[0], path)
        options = [option for option in options if _has_tags(value, option)] or options
        best: tuple[Any, list[UnknownName]] | None = None
        for option in sorted(options, key=lambda option: _misfit(value, option)):
            # Without this, unions within unions would take time exponential in their depth.
            if (key := (path, id(option))) not in self._read_before:
                self._read_before[key] = self._as(value, option, path)
            if not self._read_before[key][1]:
                return self._read_before[key]
            best = best or self._read_before[key]
        return best or (value, [])

    def _as(self, value: Json | list[Any], node: Json, path: Path) -> tuple[Any, list[UnknownName]]:
        unknown: list[UnknownName] = []
        read: dict[Any, Any] = {}
        if isinstance(value, dict):
            entries: Iterator[tuple[Any, Any, Any]] = self._fields(value, node, path, unknown)
        else:
            first, rest = node.get("prefixItems", ()), node.get("items")
            entries = ((i, v, first[i] if i < len(first) else rest) for i, v in enumerate(value))
        for key, entry, inner in entries:
            read[key], found = self.read(entry, inner, (*path, key))
            unknown += found
        return read if isinstance(value, dict) else list(read.values()), unknown

    def _fields(
        self, value: Json, node: Json, path: Path, unknown: list[UnknownName]
    ) -> Iterator[tuple[str, Any, Any]]:
        fields, others = node.get("properties"), node.get("additionalProperties", not self.closed)
        for name, entry in value.items():
            if fields is None or (name not in fields and "patternProperties" in node):
                yield (
                    name,
                    entry,
                    others or next(iter(node.get("patternProperties", {}).values()), {}),
                )
            elif name in fields:
                is_required = name in node.get("required", ())
                if entry is not None or is_required or self._is_nullable(fields[name]):
                    yield name, entry, fields[name]
            elif others is False:
                left_out = [known for known in fields if value.get(known) is None]
                unknown.append(UnknownName(path, name, list(fields), left_out))
                yield name, entry, {}
            elif not self.drop_extras:
                yield name, entry, others

    def _is_nullable(self, node: Any) -> bool:
        return any(
            takes(member, "null") if "type" in member else None in member.get("enum", ())
            for member in members(node, self.root)
        )


def is_simple(value: Any) -> bool:
    """Whether a JSON value means the same under any schema."""
    if isinstance(value, str):
        return not value.lstrip().startswith(("[", "{"))
    return isinstance(value, (int, float))


def _has_tags(value: Json | list[Any], member: Json) -> bool:
    """Whether `value` agrees with the fields by which this member of a union is told apart."""
    fields = member.get("properties", {})
    return isinstance(value, list) or all(
        entry in ([node["const"]] if "const" in node else node.get("enum", [entry]))
        for name, entry in value.items()
        if entry is not None and isinstance(node := fields.get(name), dict)
    )


def _misfit(value: Json | list[Any], member: Json) -> int:
    """How many names `value` has too few or too many for this member of a union."""
    if isinstance(value, list) or (fields := member.get("properties")) is None:
        return 0
    return len(set(member.get("required", ())) - value.keys()) + len(value.keys() - fields.keys())


def without_nulls(value: Any, node: Any, root: Json) -> Any:
    """`value` as `node` means it: see `Reader`."""
    return Reader(root, closed=False).read(value, node)[0]
