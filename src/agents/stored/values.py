"""Python values as JSON that gives them back exactly: an int key as an int, a set as a set.

A value that JSON has no form for becomes `{"$": its class, "value": its contents}`. Reading
imports nothing, and makes only the kinds of value named here.
"""

from __future__ import annotations

import base64
import dataclasses
import math
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import reduce
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import AnyUrl, BaseModel

import agents.stores  # noqa: F401 - a context may hold its classes, and reading imports nothing
from agents._util import Json

_MAX_DEPTH = 32
_COLLECTIONS = (tuple, set, frozenset)
_MAPPINGS = (dict, OrderedDict, Counter)
_MOMENTS = (date, datetime, time)
_WRITTEN_AS_TEXT = (Decimal, Fraction, UUID, PurePath, AnyUrl)
_FACTORIES = {kind.__name__: kind for kind in (list, set, dict, int, float, str)}
_MISSING = dataclasses.MISSING


class NotStorable(Exception):
    pass


def encoded(value: Any, depth: int = 0) -> Any:
    """Raises `NotStorable` unless `decoded` would give back an equal value of the same type."""
    kind = type(value)
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if depth > _MAX_DEPTH:
        raise NotStorable
    if kind is list:
        return [encoded(each, depth + 1) for each in list(value)]
    if kind is dict and "$" not in value and all(type(key) is str for key in list(value)):
        return {key: encoded(each, depth + 1) for key, each in list(value.items())}
    name = class_name(kind)
    if class_named(name) is not kind:
        raise NotStorable
    return {"$": name, "value": encoded(_contents(value), depth + 1)}


def _contents(value: Any) -> Any:
    kind = type(value)
    if isinstance(value, Enum):
        return value.value
    if kind in _MOMENTS:
        return value.isoformat()
    if kind is timedelta:
        return [value.days, value.seconds, value.microseconds]
    if kind is float or isinstance(value, _WRITTEN_AS_TEXT):
        return str(value)
    if kind is bytes:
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
    if (fields := fields_of(value)) is None or excluded(value):
        raise NotStorable
    return fields


def decoded(data: Any, modules: Sequence[str] = ()) -> Any:
    """`modules` are searched for a class that its own has not got. Raises ValueError."""
    if isinstance(data, list):
        return [decoded(each, modules) for each in data]
    if not isinstance(data, dict):
        return data
    if "$" not in data:
        return {key: decoded(each, modules) for key, each in data.items()}
    if not (kind := class_named(data["$"], modules)):
        raise ValueError(f"there is no class {data['$']} in any imported module")
    return _maker(kind)(decoded(data["value"], modules))


def _maker(kind: Any) -> Callable[[Any], Any]:
    makers: dict[type, Callable[[Any], Any]] = {
        timedelta: lambda parts: timedelta(*parts),
        bytes: base64.b64decode,
        deque: lambda parts: deque(*parts),
        defaultdict: lambda parts: defaultdict(_FACTORIES[parts[0]], parts[1]),
    }
    if kind in makers:
        return makers[kind]
    if kind in (float, *_COLLECTIONS) or issubclass(kind, (Enum, *_WRITTEN_AS_TEXT)):
        return lambda contents: kind(contents)
    if kind in _MOMENTS:
        return lambda text: kind.fromisoformat(text)
    if kind in _MAPPINGS:
        return lambda pairs: kind(dict(pairs))
    if _is_named_tuple(kind):
        return lambda parts: kind(*parts)
    return lambda fields: built(kind, fields)


def fields_of(value: Any) -> Json | None:
    if isinstance(value, BaseModel):
        return dict(value) | (value.__pydantic_private__ or {})
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return None


def excluded(value: Any) -> set[str]:
    fields = type(value).model_fields if isinstance(value, BaseModel) else {}
    return {name for name, field in fields.items() if field.exclude}


def built(kind: Any, values: Json) -> Any:
    """An instance as it was, so without running its validators. New fields get their defaults."""
    if issubclass(kind, BaseModel):
        required = [name for name, field in kind.model_fields.items() if field.is_required()]
        instance = kind.model_construct()
    elif dataclasses.is_dataclass(kind):
        instance, fields = object.__new__(kind), dataclasses.fields(kind)  # type: ignore[arg-type]
        factories = {f.name: f.default_factory for f in fields if f.default_factory is not _MISSING}
        defaults = {f.name: f.default for f in fields if f.default is not _MISSING}
        values = defaults | {k: make() for k, make in factories.items() if k not in values} | values
        required = [field.name for field in fields]
    else:
        raise ValueError(f"{kind.__name__} is not a dataclass or a pydantic model")
    if lacking := [name for name in required if name not in values]:
        raise ValueError(f"{kind.__name__} needs {', '.join(lacking)}, which is not stored")
    assign(instance, values)
    return instance


def assign(instance: Any, values: Json) -> None:
    """Set the fields that the class still has, even if it is frozen."""
    if not isinstance(instance, BaseModel):
        for name in values.keys() & {field.name for field in dataclasses.fields(instance)}:
            object.__setattr__(instance, name, values[name])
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
    for module in (home, *modules):
        found: Any = sys.modules.get(module)
        found = reduce(lambda at, part: getattr(at, part, None), path.split("."), found)
        if isinstance(found, type):
            return found
    return None


def _is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_fields")
