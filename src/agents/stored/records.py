"""Records as plain data, each marked with the version of the format."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Any, cast

from pydantic import TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError

from agents._core.install import upgrade_advice
from agents._core.schema import explained
from agents._core.util import Json
from agents.engine.log import Log
from agents.engine.progress import NeedsWholeLog
from agents.engine.records import ModelReplied, Record
from agents.exceptions import UserError
from agents.messages import ENGINE, withdrawal_note
from agents.stored.context import UNMARKED
from agents.stored.differences import Bases
from agents.stored.values import gap
from agents.usage import Usage

VERSION = 2
_DIFFERENCE = "difference"
_ONE_REQUEST = "request"
_encode = json.JSONEncoder(separators=(",", ":")).encode
_V1_SAVED = "note:"
_V1_NOTE = "[Automatic note] "
_V1_WITHDRAWN = f"{_V1_NOTE}A message that was here has been withdrawn."
_V1_CANCELLED = "Not run: the caller cancelled the task."


def stored_form(record: Record, bases: Bases | None = None) -> Json:
    """Raises, rather than give something that could not be read back.

    Args:
        bases: To leave out what the record repeats of earlier ones. They take note of it.
    """
    shortened, difference = bases.shortened(record) if bases else (record, None)
    try:
        data = _adapter().dump_python(shortened, mode="json", fallback=str, warnings="error")
        _adapter().validate_python(data)  # The serializer lets None stand for anything.
    except (PydanticSerializationError, ValidationError) as error:
        raise UserError(
            f"A {record.kind} record holds a value of the wrong type: {error}"
        ) from error
    _drop_defaults(shortened, data)
    if bases:
        bases.note(record)
    return {"v": VERSION, **data, **({_DIFFERENCE: difference} if difference else {})}


def as_text(data: Json) -> str:
    return _encode(data)


def stored_forms(records: Iterable[Record]) -> list[Json]:
    bases = Bases()
    return [stored_form(record, bases) for record in records]


def parsed(data: Any, position: int) -> Record:
    """A record, less whatever it repeats of earlier ones. Raises ValueError."""
    version = data.get("v") if isinstance(data, dict) else None
    if isinstance(version, int) and version > VERSION:
        newer = f"record {position + 1} was written by a newer release. {upgrade_advice()}"
        raise ValueError(newer)
    try:
        with following(position):
            return _adapter().validate_python(_from_v1(data) if version == 1 else _with_usage(data))
    except ValidationError as error:
        raise ValueError(f"record {position + 1} is damaged ({explained(error)})") from error


def add_stored(log: Log, stored: Iterable[Any], bases: Bases) -> None:
    """Add records from `stored_form`. Raises ValueError, naming the first bad one."""
    for data in stored:
        record = parsed(data, log.length)
        with following(log.length, is_whole=not log.start):
            if difference := data.get(_DIFFERENCE):
                record = bases.restored(record, difference)
            bases.note(record)
            log.add([record])


@contextmanager
def following(position: int, *, is_whole: bool = False) -> Iterator[None]:
    try:
        yield
    except (AssertionError, AttributeError, LookupError, TypeError, NeedsWholeLog) as error:
        if isinstance(error, NeedsWholeLog) and not is_whole:
            raise
        raise ValueError(f"record {position + 1} does not follow from those before it") from error


def _drop_defaults(value: Any, data: Any) -> None:
    """They are most of a record. So a field's default is part of the format, and never changes."""
    if type(value) is tuple or type(value) is list:
        for pair in zip(value, data, strict=True):
            _drop_defaults(*pair)
    elif type(data) is dict and (defaults := _defaults_of(cast(type, type(value)))):
        for name, default in defaults.items():
            if name in data and (field := getattr(value, name)) == default:
                del data[name]
            elif name in data and type(data[name]) in (dict, list):
                _drop_defaults(field, data[name])
        if type(value) is ModelReplied and value.usage == _usage_of(value):
            request = data.pop("usage")["request_usage_entries"][0]
            data[_ONE_REQUEST] = {k: v for k, v in request.items() if k not in _SAID_BY_REPLY}


_SAID_BY_REPLY = ("agent", "model", "provider", "at")


@cache
def _defaults_of(kind: type) -> dict[str, object]:
    return {
        field.name: field.default_factory()
        if field.default_factory in (dict, list)
        else field.default
        for field in (fields(kind) if is_dataclass(kind) else ())
        if field.name != "kind"
    }


def _usage_of(reply: ModelReplied) -> Usage | None:
    """What the usage would be, if it were that of one request which the reply describes."""
    if len(entries := reply.usage.request_usage_entries) != 1:
        return None
    one = replace(entries[0], agent=reply.agent, model=reply.model, provider=reply.provider)
    tokens = one.input_tokens, one.input_tokens_details, one.output_tokens
    return Usage(1, *tokens, one.output_tokens_details, one.total_tokens, [one])


def _with_usage(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    if data.get("kind") == "nested":
        return data | {"record": _with_usage(data["record"])}
    if (request := data.get(_ONE_REQUEST)) is None:
        return data
    entry = request | {name: data.get(name) for name in _SAID_BY_REPLY}
    return data | {"usage": request | {"requests": 1, "request_usage_entries": [entry]}}


def _from_v1(data: Json) -> Json:
    match data.get("kind"):
        case "context_saved" if data.get("omitted"):
            return data | {"data": data["data"] | dict.fromkeys(data["omitted"], gap(UNMARKED))}
        case "approval_decided" if data.get("message") == _V1_CANCELLED:
            return data | {"cancels": not data.get("approved")}
        case "call_started":  # Any that can be entered again may have a transaction in it.
            return data | {"rolls_back": bool(data.get("repeatable"))}
        case "nested" if data["step"].startswith(_V1_SAVED):  # It posed as a run of three records.
            inner, key = data["record"], data["step"].removeprefix(_V1_SAVED)
            return data | {"kind": "noted", "key": key, "value": inner.get("text")}
        case "nested":
            return dict(_with_notes_marked(data | {"record": _from_v1(data["record"])}))
        case "handed_off" | "history_shortened":
            return dict(_with_notes_marked(data))
    return data


def _with_notes_marked(data: Any) -> Any:
    """In version 1, a note that had been through a filter or a nested run had only its words."""
    if isinstance(data, list):
        return [_with_notes_marked(each) for each in data]
    if not isinstance(data, dict):
        return data
    if data.get("role") == "user" and data.get("content") == _V1_WITHDRAWN:
        return data | {"origin": ENGINE, "extra": withdrawal_note().extra}
    if data.get("role") == "user" and str(data.get("content")).startswith(_V1_NOTE):
        return data | {"origin": ENGINE}
    return {name: _with_notes_marked(each) for name, each in data.items()}


@cache
def _adapter() -> TypeAdapter[Record]:
    return TypeAdapter(Record)
