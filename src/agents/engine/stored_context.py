"""Stores a program's context as JSON, and gives it back as its own type. Nothing is pickled.

Fields that are not plain data, such as connections and pydantic's secret types, are left out.
"""

from __future__ import annotations

import copy
import dataclasses
import sys
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import reduce
from pathlib import PurePath
from typing import Any, get_type_hints
from uuid import UUID

from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError

from agents.engine.records import ContextSaved
from agents.exceptions import UserError
from agents.tool_output import to_plain

_SCALARS = (type(None), bool, int, float, str, date, time, timedelta, Decimal, UUID, Enum, PurePath)
_MAX_DEPTH = 32


def saved(context: Any) -> ContextSaved:
    kind = f"{type(context).__module__}:{type(context).__qualname__}"
    fields = _fields(context)
    if fields is None:
        is_data = _is_data(context, 0)
        return ContextSaved(kind, to_plain(context) if is_data else None, () if is_data else ("",))
    hidden = _excluded(context)
    data = {k: to_plain(v) for k, v in fields.items() if k not in hidden and _is_data(v, 0)}
    return ContextSaved(kind, data, tuple(name for name in fields if name not in data))


def restored(stored: ContextSaved, base: Any = None) -> Any:
    """The stored context. `base` gives its type, and whatever could not be stored."""
    if stored.omitted == ("",):
        return base
    cls = _imported_class(stored.type) if base is None else type(base)
    if not isinstance(stored.data, dict) or cls is None:
        return copy.deepcopy(stored.data)
    if issubclass(cls, dict):
        return _merged(base or {}, stored)
    if not (issubclass(cls, BaseModel) or dataclasses.is_dataclass(cls)):
        return copy.deepcopy(stored.data) if base is None else base
    try:
        values = _validated(cls, stored.data)
        context = copy.copy(base) if base is not None else _built(cls, values)
    except (ValidationError, PydanticUserError, TypeError) as error:
        raise UserError(
            f"The stored context cannot be made into a {cls.__name__}: {error}. "
            "Pass the context yourself."
        ) from error
    for name, value in values.items():
        object.__setattr__(context, name, value)
    return context


def missing_from(stored: ContextSaved) -> str | None:
    """What `restored` cannot give back without a base, in words."""
    name = stored.type.partition(":")[2]
    if stored.omitted == ("",):
        return f"The context, a {name}, is not plain data and is not stored."
    if stored.omitted:
        return f"Of the context, {', '.join(stored.omitted)} is not plain data and is not stored."
    if isinstance(stored.data, dict) and _imported_class(stored.type) is None:
        return f"The context's class {name} is not defined at the top of an imported module."
    return None


def _fields(value: Any) -> dict[str, Any] | None:
    if isinstance(value, BaseModel):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return dict(value)
    return None


def _excluded(value: Any) -> set[str]:
    fields = type(value).model_fields if isinstance(value, BaseModel) else {}
    return {name for name, field in fields.items() if field.exclude}


def _is_data(value: Any, depth: int) -> bool:
    if isinstance(value, _SCALARS):
        return True
    if depth > _MAX_DEPTH or _excluded(value):
        return False
    if isinstance(value, dict):
        parts = [*value, *value.values()]
    elif isinstance(value, list | tuple | set | frozenset):
        parts = list(value)
    elif (fields := _fields(value)) is not None:
        parts = list(fields.values())
    else:
        return False
    return all(_is_data(part, depth + 1) for part in parts)


def _merged(base: dict[str, Any], stored: ContextSaved) -> dict[str, Any]:
    """A dict has no types to restore by, so a value that has not changed stays as it was given."""
    same = {k: v for k, v in base.items() if k in stored.omitted or not _is_data(v, 0)}
    same |= {
        k: base[k] for k in base.keys() & stored.data.keys() if to_plain(base[k]) == stored.data[k]
    }
    return {**copy.deepcopy(stored.data), **same}


def _imported_class(name: str) -> type | None:
    """Only modules that the program has loaded are searched, so stored text imports nothing."""
    module, _, path = name.partition(":")
    found = reduce(
        lambda at, part: getattr(at, part, None), path.split("."), sys.modules.get(module)
    )
    return found if isinstance(found, type) else None


def _validated(cls: Any, data: dict[str, Any]) -> dict[str, Any]:
    hints: dict[str, Any]
    if issubclass(cls, BaseModel):
        hints = {name: field.annotation for name, field in cls.model_fields.items()}
        if cls.model_config.get("extra") == "allow":
            hints = dict.fromkeys(data, Any) | hints
    else:
        hints = {
            field.name: _hint(cls, field) for field in dataclasses.fields(cls) if field.name in data
        }
    return {
        name: None
        if value is None
        else TypeAdapter(hints[name]).validate_python(copy.deepcopy(value))
        for name, value in data.items()
        if name in hints
    }


def _hint(cls: type, field: dataclasses.Field[Any]) -> Any:
    """One at a time, since the types of fields left out may exist only for type checkers."""
    names = {
        k: v for base in cls.__mro__[::-1] for k, v in vars(sys.modules[base.__module__]).items()
    }
    holder = type("Holder", (), {"__annotations__": {"it": field.type}})
    try:
        return get_type_hints(holder, names, {})["it"]
    except NameError:
        return Any


def _built(cls: Any, values: dict[str, Any]) -> Any:
    if not issubclass(cls, BaseModel):
        return cls(
            **{
                f.name: values[f.name]
                for f in dataclasses.fields(cls)
                if f.init and f.name in values
            }
        )
    if lacking := [
        k for k, field in cls.model_fields.items() if field.is_required() and k not in values
    ]:
        raise TypeError(f"it lacks {', '.join(lacking)}")
    return cls.model_construct(**values)
