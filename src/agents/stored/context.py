"""Stores a program's context, and joins what is stored with what a caller gives."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, cast

from agents._core.util import Json, logger
from agents.engine.records import ContextGiven, ContextSaved, Record
from agents.engine.state import State
from agents.exceptions import UserError
from agents.stored import values
from agents.stored.values import RESOURCE, Decoder, Encoder, gap, mark_of

MAX_FIELD_CHARS = 10_000_000
UNMARKED = "unmarked"
"""The mark of a gap in version 1, which kept nothing of what was there."""

_WHOLE = ""
_FAILED = "failed"
_ABSENT = object()


class Encoded:
    """A context's stored form, and the values that its parts stand for. Making one never fails."""

    def __init__(self, context: Any, encoder: Encoder | None = None) -> None:
        self.context, self.encoder = context, encoder or Encoder()
        kind = type(context)
        is_dict = kind is dict and all(type(key) is str and key for key in list(context))
        fields = dict(context) if is_dict else values.fields_of(context)
        self.is_object = fields is not None and not is_dict
        fields = {_WHOLE: context} if fields is None else fields
        data = {name: self._field(name, value) for name, value in fields.items()}
        self.record = ContextSaved(values.class_name(kind), data)

    def _field(self, name: str, value: Any) -> Any:
        try:
            data = self.encoder.field(self.context, name, value)
            text = json.dumps(data, ensure_ascii=False)
            if len(text) <= MAX_FIELD_CHARS and text.encode():
                return data
        except Exception:  # It is saved along with a tool's result, which it must not cost.
            logger.debug("Field %r of the context cannot be stored.", name, exc_info=True)
        return self.encoder.standing_for(value, gap(_FAILED))

    def like(self, type_name: str, data: Json) -> Any:
        """A context of this one's type with that data, whose gaps this one fills."""
        data = _filled(data, self.record.data, self.encoder)
        with _restoring():
            kind = type(self.context)
            fields = Decoder(self.encoder, [kind.__module__, "__main__"]).fields(data)
            if _WHOLE in data:
                return fields[_WHOLE]
            if self.is_object:
                return values.built(kind, fields, self.context)
            return fields if kind is dict else restored(ContextSaved(type_name, data))


class ContextKeeper:
    """Works out the context for each run of one `Conversation` object, and what to store of it."""

    def __init__(self, callers: Any) -> None:
        self._callers = callers
        """The object that the caller gave, which a copy may since have replaced in runs."""

        self._callers_seen: Json | None = None
        """What it held at the last `send`."""

        self._latest, self._latest_seen = callers, cast(Json | None, None)
        """The object that the last run had, and the stored data that it then stood for."""

        self._given: Json | None = None
        """To be stored with the next records."""

    def current(self, state: State, context: Any, *, is_send: bool) -> Any:
        """The context to run with, given the object's. Raises if any of it would be wrong."""
        if context is not self._latest:  # The program has assigned another.
            self._callers, self._callers_seen = context, None
        self._given, stored = None, state.context
        if stored is None:
            self._latest = context if is_send or not state.progress else None
        elif context is None:
            if loss := missing_from(stored):
                raise UserError(f"{loss} Pass context= to the Conversation.")
            self._latest = restored(stored)
        else:
            self._latest = self._joined(state, stored, context, is_send)
        self._latest_seen = stored.data if stored else None
        return self._latest

    def _joined(self, state: State, stored: ContextSaved, context: Any, is_send: bool) -> Any:
        own, data, given = Encoded(context), stored.data, state.context_given or {}
        changes = []
        if self._latest_seen is not None:
            changes.append((self._latest_seen, own.record.data))
        if is_send and self._callers is not None and not (changes and self._callers is context):
            now = Encoded(self._callers, own.encoder).record.data
            changes.append((self._callers_seen or given, now))
            self._callers_seen = now
        if not changes:
            data = _supplied(given, own.record.data, data)
        for before, now in changes:
            with _restoring():
                data = _merged(before, now, data, own.is_object)
            self._given = given = _merged(before, now, given)
        return context if _same(data, own.record.data) else own.like(stored.type, data)

    def replacing(self, state: State, context: Any, *, is_send: bool) -> Any:
        now = self._given = saved(context).data
        if state.context and not is_send:
            self._given = _merged(state.context.data, now, state.context_given or {})
        self._callers = self._latest = context
        self._callers_seen = now
        return context

    def changes(self, state: State, context: Any) -> list[Record]:
        """The records that bring the log up to date with the context."""
        self._latest, records = context, list[Record]()
        if context is not None or state.context:
            record = saved(context)
            self._latest_seen = record.data
            if context is self._callers:
                self._callers_seen = (
                    record.data if self._callers_seen or not state.context else None
                )
            if not state.context or not _same(record.data, state.context.data):
                records.append(record)
        given, self._given = self._given, None
        if given is not None and state.context and not _same(given, state.context_given):
            records.append(ContextGiven(given))
        return records


class UnstoredContext(ContextKeeper):
    """Each run has the object that it is given, and nothing of that is read or stored."""

    def current(self, state: State, context: Any, *, is_send: bool) -> Any:
        return context

    def replacing(self, state: State, context: Any, *, is_send: bool) -> Any:
        return context

    def changes(self, state: State, context: Any) -> list[Record]:
        return []


def saved(context: Any) -> ContextSaved:
    return Encoded(context).record


def copied(context: Any) -> Any:
    """A context with data of its own, and the same connections and secrets."""
    own = Encoded(context)
    return own.like(own.record.type, json.loads(json.dumps(own.record.data)))


def as_given(type_name: str, data: Json, own: Any) -> Any:
    """A context that was stored with a message, with the connections and secrets of another."""
    if own is not None:
        return Encoded(own).like(type_name, data)
    if loss := missing_from(stored := ContextSaved(type_name, data)):
        raise UserError(f"{loss} Pass context= to the Conversation.")
    return restored(stored)


def set_fields(context: Any, fields: Json) -> None:
    """In place, as the runs inside a run share its object. `fields` are in their stored form."""
    with _restoring():
        decoded = Decoder(Encoder(), [type(context).__module__, "__main__"]).fields(fields)
    if isinstance(context, dict):
        context.update(decoded)
    elif own := values.fields_of(context):
        values.assign(context, {name: each for name, each in decoded.items() if name in own})


def restored(stored: ContextSaved) -> Any:
    """The stored context, with defaults for its gaps."""
    kind = values.class_named(stored.type, ["__main__"])
    with _restoring():
        modules = [kind.__module__, "__main__"] if kind else ["__main__"]
        fields = Decoder(Encoder(), modules).fields(stored.data)
        if _WHOLE in stored.data:
            return fields.get(_WHOLE)
        return fields if kind is None or kind is dict else values.built(kind, fields)


def missing_from(stored: ContextSaved) -> str | None:
    """What `restored` cannot give back, in words."""
    name = stored.type.partition(":")[2]
    if gaps := gaps_in(stored.data):
        what = f"The context, a {name}," if gaps == [_WHOLE] else f"Of the context, {_listed(gaps)}"
        return f"{what} is a secret or not plain data, and is not stored."
    if _WHOLE not in stored.data and not values.class_named(stored.type, ["__main__"]):
        return f"The context's class {name} is not defined at the top of an imported module."
    return None


def fault_in_stored(stored: ContextSaved, own: Any) -> str | None:
    """Why it no longer fits its class, or that of `own`. What is not stored is taken as given."""
    gaps = {name for name, data in stored.data.items() if any(_gaps(data, name))}
    kind = values.class_named(stored.type, ["__main__"]) if own is None else type(own)
    if _WHOLE in stored.data or kind is dict:
        return None
    if kind is None:
        return f"The context's class, {stored.type}, is not found. Import it, or pass a context."
    try:
        plain = {name: data for name, data in stored.data.items() if name not in gaps}
        fields = Decoder(Encoder(), [kind.__module__, "__main__"]).fields(plain)
        values.built(kind, fields | dict.fromkeys(gaps), own)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        return f"The stored context cannot be restored: {error}."
    return None


def gaps_in(fields: Json) -> list[str]:
    return [path for name, data in fields.items() for path in _gaps(data, name)]


def with_gaps_of(loaded: ContextSaved, now: ContextSaved, *, only: bool = False) -> ContextSaved:
    """A context that was loaded without some fields, with those that nobody has set since."""
    lacking = {name: data for name, data in loaded.data.items() if any(_gaps(data, name))}
    blank = saved(restored(loaded)).data if lacking else {}
    unset = {
        name: data
        for name, data in lacking.items()
        if _same(given := now.data.get(name, _ABSENT), blank.get(name, _ABSENT))
        and not _same(given, data)  # A default may be a resource too, such as a lock.
    }
    if _WHOLE in unset:
        return loaded
    return replace(now, data=unset if only else now.data | unset)


def _gaps(data: Any, path: str) -> Iterator[str]:
    if mark_of(data):
        yield path
    else:
        for key, each in _parts(data):
            yield from _gaps(each, _inside(path, data, key))


def _parts(data: Any) -> list[tuple[Any, Any]]:
    if isinstance(data, dict):
        return list(data.items())
    return list(enumerate(data)) if isinstance(data, list) else []


def _inside(path: str, data: Any, key: Any) -> str:
    is_wrapping = isinstance(data, dict) and "$" in data
    return path if is_wrapping else f"{path}.{key}".lstrip(".")


def _listed(paths: list[str]) -> str:
    return ", ".join(paths[:10])


def _same(one: Any, other: Any) -> bool:
    """As `==`, but 1 is not True."""
    if one is _ABSENT or other is _ABSENT or one != other:
        return one is other
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


def _fields_in(*nodes: Any) -> list[Json] | None:
    """If all are dicts, or all objects, their fields."""
    if not all(isinstance(node, dict) for node in nodes):
        return None
    if not any("$" in node for node in nodes):
        return list(nodes)
    fields = [node.get("value") if "$" in node else None for node in nodes]
    return fields if all(isinstance(each, dict) for each in fields) else None  # type: ignore[return-value]


def _holds_resource(data: Any) -> bool:
    return mark_of(data) == RESOURCE or any(_holds_resource(each) for _, each in _parts(data))


def _merged(before: Json, now: Json, stored: Json, is_object: bool = False) -> Json:
    """The stored fields, but for those that the caller gives differently than before."""
    changed = [n for n in stored.keys() - now.keys() if not _same(stored[n], before.get(n))]
    if is_object and changed and (new := now.keys() - stored.keys()):
        raise ValueError(values.renamed(changed, new))
    merged = {}
    for name in now | stored:
        old, given, kept = (fields.get(name, _ABSENT) for fields in (before, now, stored))
        if _same(given, old) and not _holds_resource(kept):
            value = kept
        elif _same(given, old) and not _fields_in(old, given, kept):
            value = given if mark_of(kept) else kept  # A tool opened it, and can open another.
        elif inner := _fields_in(old, given, kept):
            fields = _merged(inner[0], inner[1], inner[2], "$" in given)
            value = given | {"value": fields} if "$" in given else fields
        else:
            value = given
        if value is not _ABSENT:
            merged[name] = value
    return merged


def _supplied(before: Json, now: Json, stored: Json) -> Json:
    """The stored fields, with nothing of another caller's but resources."""
    supplied = {}
    for name in now | stored:
        old, given, kept = (fields.get(name, _ABSENT) for fields in (before, now, stored))
        value = kept
        if inner := _fields_in(given, kept):
            earlier = _fields_in(old, kept)
            fields = _supplied(earlier[0] if earlier else {}, *inner)
            value = given | {"value": fields} if "$" in given else fields
        elif _is_unset(kept) and mark_of(given) == RESOURCE:
            value = given
        elif mark_of(kept) == RESOURCE and _is_unset(old) and _is_unset(given):
            value = given  # A tool opened it, and can open another.
        if value is not _ABSENT:
            supplied[name] = value
    return supplied


def _is_unset(data: Any) -> bool:
    return data is None or data is _ABSENT


def _filled(fields: Json, own: Json, encoder: Encoder) -> Json:
    """With the caller's own parts for the gaps."""
    unfilled: list[str] = []

    def fill(data: Any, given: Any, path: str) -> Any:
        if mark := mark_of(data):
            if id(data) in encoder.originals:
                return data
            _, value = encoder.originals.get(id(given), (None, None))
            is_same = _same(data, given) or values.has_had_mark(value, mark)
            if is_same or (mark == UNMARKED and given is not _ABSENT):
                return given
            unfilled.append(path)
            return data
        theirs = dict(_parts(given))
        parts = {
            k: fill(v, theirs.get(k, _ABSENT), _inside(path, data, k)) for k, v in _parts(data)
        }
        if isinstance(data, list):
            return list(parts.values())
        return parts if isinstance(data, dict) else data

    filled = {name: fill(data, own.get(name, _ABSENT), name) for name, data in fields.items()}
    if unfilled:
        what = "The context" if unfilled == [_WHOLE] else f"Of the context, {_listed(unfilled)}"
        raise UserError(
            f"{what} is a secret or not plain data, so it is not stored, and the one given is not "
            "what the conversation had: a tool changed that, or this is another caller's. Give "
            "the same value, or replace the whole context with send(context=) or "
            "resume(context=). To have data stored, keep it in a dataclass or a pydantic model. "
            "Declare a connection or a service with field(compare=False) or Field(exclude=True)."
        )
    return filled


@contextmanager
def _restoring() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise UserError(
            f"The stored context cannot be restored: {error}. Pass the context yourself, to "
            "send(), resume() or from_json()."
        ) from error
