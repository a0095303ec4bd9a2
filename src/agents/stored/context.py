"""Stores a program's context field by field, leaving out connections, secrets and the like."""

from __future__ import annotations

import copy
from contextlib import suppress
from functools import cache
from typing import Any

from agents._util import logger
from agents.engine.records import ContextSaved
from agents.exceptions import UserError
from agents.stored import values

_WHOLE = ""


def saved(context: Any) -> ContextSaved:
    kind = values.class_name(type(context))
    is_dict = type(context) is dict and all(type(key) is str for key in list(context))
    fields = dict(context) if is_dict else values.fields_of(context)
    fields = {_WHOLE: context} if fields is None else fields
    data = {}
    for name in fields.keys() - values.excluded(context):
        with suppress(values.NotStorable):
            data[name] = values.encoded(fields[name])
    omitted = tuple(name for name in fields if name not in data)
    for name in omitted:
        if isinstance(fields[name], list | tuple | set | dict):
            _warn_once(kind, name)
    return ContextSaved(kind, {name: data[name] for name in fields if name in data}, omitted)


@cache
def _warn_once(kind: str, name: str) -> None:
    """Nobody expects a connection to be stored, but they do expect it of a list."""
    logger.warning("%s %s holds something that is not plain data, so is not stored.", kind, name)


def restored(stored: ContextSaved, base: Any = None) -> Any:
    """The stored context. `base` gives its type, and whatever could not be stored."""
    kind = values.class_named(stored.type, ["__main__"]) if base is None else type(base)
    try:
        fields = plain(stored, kind)
        if _WHOLE in stored.omitted or _WHOLE in fields:
            return fields.get(_WHOLE, base)
        live = () if base is None else saved(base).omitted
        # A field that was stored while it was still empty does not displace a connection.
        fields = {name: v for name, v in fields.items() if v is not None or name not in live}
        if kind is None or kind is dict:
            return {name: base[name] for name in live} | fields
        if base is None:
            return values.built(kind, fields)
        values.assign(context := copy.copy(base), fields)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise UserError(
            f"The stored context cannot be restored: {error}. Pass the context yourself."
        ) from error
    return context


def plain(stored: ContextSaved, kind: type | None = None) -> dict[str, Any]:
    """The stored fields. A script's classes are in `__main__`, and under its name if imported."""
    modules = [kind.__module__, "__main__"] if kind else ["__main__"]
    return {name: values.decoded(data, modules) for name, data in stored.data.items()}


def missing_from(stored: ContextSaved) -> str | None:
    """What `restored` cannot give back without a base, in words."""
    name = stored.type.partition(":")[2]
    if _WHOLE in stored.omitted:
        return f"The context, a {name}, is not plain data and is not stored."
    if stored.omitted:
        return f"Of the context, {', '.join(stored.omitted)} is not plain data and is not stored."
    if _WHOLE not in stored.data and not values.class_named(stored.type, ["__main__"]):
        return f"The context's class {name} is not defined at the top of an imported module."
    return None
