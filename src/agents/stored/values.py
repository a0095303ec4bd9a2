"""Python values as JSON that gives them back exactly: an int key as an int, a set as a set.

A value that JSON has no form for becomes `{"$": its class, "value": its contents}`. Reading
imports nothing, and makes only the kinds of value named here.

A secret, or a value with no stored form, leaves a gap: `{"$": "gap", "value": its mark}`. The mark
shows whether a value that is supplied later is the same one.
"""

from __future__ import annotations

import base64
import copy
import dataclasses
import hashlib
import json
import math
import sys
import weakref
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import partial, reduce
from pathlib import PurePath
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from pydantic import AnyUrl, BaseModel, Secret, SecretBytes, SecretStr
from pydantic.fields import FieldInfo

from agents._core.util import Json

RESOURCE = "resource"
"""The mark of a connection, a lock or the like, for which any other will do."""

_MAX_DEPTH = 32
_MAX_INT_BITS = 14_000  # Python refuses to write or read a longer number as text.
_MAX_MARKED = 10_000
"""An object of more parts than this, such as an index, is taken to be a resource."""

_SECRETS = (Secret, SecretStr, SecretBytes)
_COLLECTIONS = (tuple, set, frozenset)
_MAPPINGS = (dict, OrderedDict, Counter)
_MOMENTS = (date, datetime, time)
_WRITTEN_AS_TEXT = (Decimal, Fraction, UUID, PurePath, AnyUrl)
_FACTORIES = {kind.__name__: kind for kind in (list, set, dict, int, float, str)}
_MISSING = dataclasses.MISSING
_ATTRIBUTES = object()
_OF_RESOURCES = ("close", "aclose", "__enter__", "__aenter__", "handlers")
_past_marks: dict[int, set[str]] = {}


class NotStorable(Exception):
    pass


def gap(mark: str) -> Json:
    return {"$": "gap", "value": mark}


def mark_of(data: Any) -> str | None:
    """None unless it is a gap."""
    return data["value"] if isinstance(data, dict) and data.get("$") == "gap" else None


class Encoder:
    def __init__(self, *, reveals: bool = False) -> None:
        self.originals: dict[int, tuple[Any, Any]] = {}
        """By the id of each list and dict that it has made: that, and the value that it is for."""

        self.classes: dict[str, type] = {}
        self._reveals = reveals
        """It works out a mark, so it leaves out nothing but resources."""

    def encode(self, value: Any, depth: int = 0) -> Any:
        """Raises `NotStorable` for a value that is nested too deep, or holds itself."""
        kind = type(value)
        if value is None or kind in (bool, str) or (kind is float and math.isfinite(value)):
            return value
        if kind is int and value.bit_length() < _MAX_INT_BITS:
            return value
        if depth > _MAX_DEPTH:
            raise NotStorable
        return self.standing_for(value, self._structure(value, depth + 1))

    def field(self, owner: Any, name: str, value: Any, depth: int = 0) -> Any:
        is_hidden, is_service = _declared(owner, name)
        if is_service and value is not None and _unstored_contents(value) is _ATTRIBUTES:
            return self.standing_for(value, gap(RESOURCE))
        if is_hidden and not self._reveals and not _is_empty(value):
            return self.standing_for(value, _gap_for(value))
        return self.encode(value, depth)

    def standing_for(self, value: Any, data: Any) -> Any:
        self.originals[id(data)] = data, value
        return data

    def _structure(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if kind is list:
            return [self.encode(each, depth) for each in list(value)]
        if kind is dict and "$" not in value and all(type(key) is str for key in list(value)):
            return {key: self.encode(each, depth) for key, each in list(value.items())}
        if (fields := fields_of(value)) is not None:
            contents = {name: self.field(value, name, each, depth) for name, each in fields.items()}
        elif (plain := _contents(value)) is not _MISSING:
            contents = self.encode(plain, depth)
        elif not self._reveals:
            return _gap_for(value)
        else:
            return self._revealed(value, depth)
        self.classes[name := class_name(kind)] = kind
        return {"$": name, "value": contents}

    def _revealed(self, value: Any, depth: int) -> Any:
        """The data in a value that is not stored."""
        if (plain := _unstored_contents(value)) is not _ATTRIBUTES:
            return gap(RESOURCE) if plain is _MISSING else self.encode(plain, depth)
        parts = {name: self.encode(each, depth) for name, each in _attributes(value).items()}
        data = {
            name: each for name, each in parts.items() if each is not None and not mark_of(each)
        }
        return data if len(data) == len(parts) or not _is_from_library(value) else gap(RESOURCE)


def _contents(value: Any) -> Any:
    kind = type(value)
    if isinstance(value, Enum):
        return value.value
    if kind in _MOMENTS:
        return _moment(value)
    if kind is timedelta:
        return [value.days, value.seconds, value.microseconds]
    if kind is float or isinstance(value, _WRITTEN_AS_TEXT):
        return _MISSING if getattr(value, "password", None) else str(value)
    if kind is ZoneInfo and value.key:
        return value.key
    if kind in (bytes, bytearray):
        return base64.b64encode(value).decode()
    if kind in (set, frozenset):
        return sorted(value, key=repr)
    if kind is tuple or _is_named_tuple(kind):
        return list(value)
    if kind is deque:
        return [list(value), value.maxlen]
    if kind in _MAPPINGS:
        return [list(pair) for pair in list(value.items())]
    if kind is defaultdict and value.default_factory in _FACTORIES.values():
        return [value.default_factory.__name__, dict(value)]
    return _MISSING


def _moment(value: Any) -> Any:
    zone = getattr(value, "tzinfo", None)
    if isinstance(zone, ZoneInfo) and zone.key:
        return [value.replace(tzinfo=None).isoformat(), zone.key, value.fold]
    # An offset alone would give the wrong time once the clocks have changed.
    return value.isoformat() if zone is None or zone.utcoffset(None) is not None else _MISSING


def _unstored_contents(value: Any) -> Any:
    """`_ATTRIBUTES` for an instance of a plain class, and `_MISSING` for a resource."""
    if isinstance(value, _SECRETS):
        return value.get_secret_value()
    if isinstance(value, Mapping):
        return [list(pair) for pair in list(value.items())]
    if isinstance(value, list | tuple | set | frozenset):
        return list(value) if isinstance(value, Sequence) else sorted(value, key=repr)
    if isinstance(value, int):
        return hex(value)
    if isinstance(value, (str, bytes, float, complex, range, AnyUrl, *_MOMENTS)):
        return repr(value)
    if hasattr(value, "__array__"):
        return value.__array__().tolist() if getattr(value, "size", 0) < _MAX_MARKED else _MISSING
    is_live = callable(value) or any(hasattr(value, name) for name in _OF_RESOURCES)
    is_plain = fields_of(value) is None and _contents(value) is _MISSING
    return _ATTRIBUTES if is_plain and not is_live and _attributes(value) else _MISSING


def _is_from_library(value: Any) -> bool:
    module = type(value).__module__
    path = getattr(sys.modules.get(module), "__file__", None) or ""
    return module.partition(".")[0] in sys.stdlib_module_names or "-packages" in path


def _attributes(value: Any) -> Json:
    slots = (name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ()))
    in_slots = {n: getattr(value, n) for n in slots if hasattr(value, n) and n[:2] != "__"}
    return in_slots | dict(getattr(value, "__dict__", {}))


def _gap_for(value: Any) -> Json:
    try:
        data = _Revealing().encode(value)
    except NotStorable:
        return gap(RESOURCE)
    if mark_of(data):
        return gap(RESOURCE)
    mark = digest(data)
    with suppress(TypeError):  # It cannot be referred to weakly.
        if id(value) not in _past_marks:
            weakref.finalize(value, _past_marks.pop, id(value), None)
        _past_marks.setdefault(id(value), set()).add(mark)
    return gap(mark)


def has_had_mark(value: Any, mark: str) -> bool:
    """If so it is the same object, such as a shared service, and has only moved on since."""
    return mark in _past_marks.get(id(value), ())


class _Revealing(Encoder):
    def __init__(self) -> None:
        super().__init__(reveals=True)
        self._parts = 0

    def encode(self, value: Any, depth: int = 0) -> Any:
        self._parts += 1
        if self._parts > _MAX_MARKED:
            raise NotStorable
        return super().encode(value, depth)


def digest(data: Any) -> str:
    """Two bytes: enough to notice a change, and too little to confirm a guess at a secret."""
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()[:4]


def _is_empty(value: Any) -> bool:
    return value is None or (type(value) in (str, list, dict) and not value)


def _declared(owner: Any, name: str) -> tuple[bool, bool]:
    """Whether a field is a secret, and whether an object in it is a service."""
    if isinstance(owner, BaseModel):
        info = type(owner).model_fields.get(name)
        return (bool(info.exclude or not info.repr), bool(info.exclude)) if info else (False, False)
    field = getattr(owner, "__dataclass_fields__", {}).get(name)
    if isinstance(default := getattr(field, "default", None), FieldInfo):  # A pydantic dataclass.
        return bool(default.exclude or not default.repr), bool(default.exclude)
    # What `__post_init__` sets may have been worked out from a secret.
    return (
        (not field.repr, not field.compare) if field else (dataclasses.is_dataclass(owner), False)
    )


@dataclasses.dataclass
class Decoder:
    known: Encoder
    """What it made is given back as the value itself, and its classes are used."""

    modules: Sequence[str] = ("__main__",)
    """Searched for a class that its own module has not got."""

    def decode(self, data: Any) -> Any:
        """A gap in a field or a dict is left out. Raises ValueError."""
        if id(data) in self.known.originals:
            return self.known.originals[id(data)][1]
        if isinstance(data, list):
            return [self.decode(each) for each in data]
        if not isinstance(data, dict):
            return data
        if "$" not in data:
            return self.fields(data)
        if mark_of(data):
            raise ValueError("part of it is not stored")
        if not (kind := self.class_named(data["$"])):
            raise ValueError(f"there is no class {data['$']} in any imported module")
        return _maker(kind)(self.decode(data["value"]))

    def fields(self, data: Json) -> Json:
        return {
            name: self.decode(each)
            for name, each in data.items()
            if id(each) in self.known.originals or not mark_of(each)
        }

    def class_named(self, name: str) -> type | None:
        return self.known.classes.get(name) or class_named(name, self.modules)


def _maker(kind: Any) -> Callable[[Any], Any]:
    makers: dict[type, Callable[[Any], Any]] = {
        timedelta: lambda parts: timedelta(*parts),
        bytes: base64.b64decode,
        bytearray: lambda text: bytearray(base64.b64decode(text)),
        deque: lambda parts: deque(*parts),
        defaultdict: lambda parts: defaultdict(_FACTORIES[parts[0]], parts[1]),
    }
    if kind in makers:
        return makers[kind]
    if kind in (float, ZoneInfo, *_COLLECTIONS) or issubclass(kind, (Enum, *_WRITTEN_AS_TEXT)):
        return lambda contents: kind(contents)
    if kind in _MOMENTS:
        return lambda parts: _moment_from(kind, parts)
    if kind in _MAPPINGS:
        return lambda pairs: kind(dict(pairs))
    if _is_named_tuple(kind):
        return lambda parts: kind(*parts)
    return lambda fields: built(kind, fields)


def _moment_from(kind: Any, parts: Any) -> Any:
    if isinstance(parts, str):
        return kind.fromisoformat(parts)
    text, zone, fold = parts
    return kind.fromisoformat(text).replace(tzinfo=ZoneInfo(zone), fold=fold)


def fields_of(value: Any) -> Json | None:
    if isinstance(value, BaseModel):
        return dict(value) | (value.__pydantic_private__ or {})
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {f.name: getattr(value, f.name, None) for f in dataclasses.fields(value)}
        attributes = getattr(value, "__dict__", {}).items()
        return fields | {
            k: v for k, v in attributes if not hasattr(type(value), k) and k[:2] != "__"
        }
    return None


def built(kind: Any, values: Json, like: Any = None) -> Any:
    """An instance as it was, so without running its validators. New fields get their defaults.

    Args:
        like: Another instance, for the attributes that are no fields.
    """
    makers: dict[str, Callable[[], Any] | None]
    if issubclass(kind, BaseModel):
        blank = kind.model_construct()
        makers = {
            name: None if field.is_required() else partial(getattr, blank, name)
            for name, field in kind.model_fields.items()
        }
        unknown = values.keys() - makers.keys() - kind.__private_attributes__.keys()
        unknown = set() if blank.__pydantic_extra__ is not None else unknown
    elif dataclasses.is_dataclass(kind):
        blank = object.__new__(kind)  # type: ignore[arg-type]
        makers = {field.name: _default_of(field) for field in dataclasses.fields(kind)}
        unknown = values.keys() - makers.keys() - getattr(like, "__dict__", {}).keys()
    else:
        raise ValueError(f"{kind.__name__} is not a dataclass or a pydantic model")
    new = {name: make for name, make in makers.items() if name not in values}
    if unknown and new:
        raise ValueError(renamed(unknown, new))
    if lacking := [name for name, make in new.items() if not make]:
        raise ValueError(f"{kind.__name__} needs {', '.join(lacking)}, which is not stored")
    instance = blank if like is None else copy.copy(like)
    assign(instance, values | {name: make() for name, make in new.items() if make})
    return instance


def renamed(old: Iterable[str], new: Iterable[str]) -> str:
    return f"it has {', '.join(sorted(old))}, where its class now has {', '.join(sorted(new))}"


def _default_of(field: dataclasses.Field[Any]) -> Callable[[], Any] | None:
    if isinstance(info := field.default, FieldInfo):
        return None if info.is_required() else partial(info.get_default, call_default_factory=True)
    if field.default_factory is not _MISSING:
        return field.default_factory
    return None if field.default is _MISSING else lambda: field.default


def assign(instance: Any, values: Json) -> None:
    """Set the fields, even if it is frozen."""
    if not isinstance(instance, BaseModel):
        for name, value in values.items():
            with suppress(AttributeError):  # It has slots, and no longer this one.
                object.__setattr__(instance, name, value)
        return
    for name, value in values.items():
        if name in type(instance).model_fields:
            vars(instance)[name] = value
            instance.model_fields_set.add(name)
        elif name in instance.__private_attributes__:
            setattr(instance, name, value)
        elif instance.__pydantic_extra__ is not None:
            instance.__pydantic_extra__[name] = value
    for name in type(instance).model_fields:
        vars(instance)[name] = vars(instance).pop(name)  # In the class's order, as when validated.


def class_name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def class_named(name: str, modules: Sequence[str] = ()) -> type | None:
    home, _, path = name.partition(":")
    if home.startswith("agents."):  # Our classes move between releases, and keep their public name.
        modules = ("agents", *modules)
    for module in (home, *modules):
        found: Any = sys.modules.get(module)
        found = reduce(lambda at, part: getattr(at, part, None), path.split("."), found)
        if isinstance(found, type):
            return found
    return None


def _is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_fields")
