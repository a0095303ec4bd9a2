"""Stores a program's context, and joins what is stored with what a caller gives."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from agents._util import Json, logger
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

    def __init__(self, context: Any) -> None:
        self.context, self.encoder = context, Encoder()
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
            if name == _WHOLE and mark_of(data) and (attributes := values.attributes_of(value)):
                # A plain class may have data beside its connections, and that must not be lost.
                parts = [Encoder().encode(each) for each in attributes.values()]
                return self.encoder.standing_for(value, gap(values.digest(parts)))
            text = json.dumps(data, ensure_ascii=False)
            if len(text) <= MAX_FIELD_CHARS and text.encode():
                return data
        except Exception:  # It is saved along with a tool's result, which it must not cost.
            logger.debug("Field %r of the context cannot be stored.", name, exc_info=True)
        return self.encoder.standing_for(value, gap(_FAILED))

    def like(self, type_name: str, data: Json) -> Any:
        """A context of this one's type with that data, whose gaps this one fills."""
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

    def __init__(self, first: Any) -> None:
        self.is_callers = True
        """Whether the context that is given is the user's. If not, it is only one to begin with."""

        self._first = self._latest = first
        self._has_sent = False
        self._seen: ContextSaved | None = None
        self._given: Json | None = None

    def current(self, state: State, context: Any, *, is_send: bool) -> Any:
        """The context to run with, given the object's. Raises if any of it would be wrong."""
        self._latest = self._joined(state, context, is_send)
        self._seen = state.context
        return self._latest

    def _joined(self, state: State, context: Any, is_send: bool) -> Any:
        stored, self._given = state.context, None
        is_send = is_send and (self.is_callers or not state.progress)
        before = self._seen.data if self._seen else state.context_given
        if is_send and not self._has_sent and context is self._latest and self._seen:
            # A resume has put the stored context in the place of the one that was given.
            context, before = self._first, state.context_given
        self._has_sent |= is_send
        if stored is None:
            return context if is_send or not state.progress else None
        if context is None:
            if loss := missing_from(stored):
                raise UserError(f"{loss} Pass context= to the Conversation.")
            return restored(stored)
        own, before = Encoded(context), before or {}
        now = own.record.data
        if not is_send and not self._seen:
            data = _supplied(before, now, stored.data)
        else:
            with _restoring():
                data = _merged(before, now, stored.data, own.is_object)
            self._note_given(state, before, now)
        return context if _same(data, now) else own.like(stored.type, _filled(data, now))

    def replacing(self, state: State, context: Any, *, is_send: bool) -> Any:
        now, self._given, self._has_sent = saved(context).data, None, True
        if is_send:
            self._given = now
        elif state.context:
            self._note_given(state, state.context.data, now)
        return context

    def changes(self, state: State, context: Any) -> list[Record]:
        """The records that bring the log up to date with the context."""
        self._latest, records = context, list[Record]()
        if context is not None or state.context:
            self._seen = saved(context)
            if not state.context or not _same(self._seen.data, state.context.data):
                records.append(self._seen)
        given, self._given = self._given, None
        if given is not None and state.context and not _same(given, state.context_given):
            records.append(ContextGiven(given))
        return records

    def _note_given(self, state: State, before: Json, now: Json) -> None:
        self._given = _merged(before, now, state.context_given or {})


def saved(context: Any) -> ContextSaved:
    return Encoded(context).record


def copied(context: Any) -> Any:
    """A context with data of its own, and the same connections and secrets."""
    own = Encoded(context)
    data = json.loads(json.dumps(own.record.data))
    return own.like(own.record.type, _filled(data, own.record.data, shares=False))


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


def _merged(before: Json, now: Json, stored: Json, is_object: bool = False) -> Json:
    """The stored fields, but for those that the caller gives differently than before."""
    changed = [n for n in stored.keys() - now.keys() if not _same(stored[n], before.get(n))]
    if is_object and changed and (new := now.keys() - stored.keys()):
        raise ValueError(values.renamed(changed, new))
    merged = {}
    for name in now | stored:
        old, given, kept = (fields.get(name, _ABSENT) for fields in (before, now, stored))
        if _same(given, old):
            value = kept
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
        value, mark = kept, mark_of(given) or ""
        if inner := _fields_in(given, kept):
            earlier = _fields_in(old, kept)
            fields = _supplied(earlier[0] if earlier else {}, *inner)
            value = given | {"value": fields} if "$" in given else fields
        elif mark == RESOURCE and (kept is None or kept is _ABSENT):
            value = given
        elif ":" in mark and not _same(given, old):
            # A shared service is the same one, though other conversations have changed it.
            value = given if (mark_of(kept) or "").startswith(mark[: mark.index(":") + 1]) else kept
        if value is not _ABSENT:
            supplied[name] = value
    return supplied


def _filled(fields: Json, own: Json, *, shares: bool = True) -> Json:
    """With the caller's own parts for the gaps, and if it `shares`, for all that is the same."""
    unfilled: list[str] = []

    def fill(data: Any, given: Any, path: str) -> Any:
        mark = mark_of(data)
        if (mark == UNMARKED and given is not _ABSENT) or ((mark or shares) and _same(data, given)):
            return given
        if mark:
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
