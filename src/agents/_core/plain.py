"""Turns any Python value into what JSON can hold, without what must not leave the process."""

from __future__ import annotations

import base64
import dataclasses
import inspect
import json
import math
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from enum import Enum
from functools import lru_cache
from itertools import islice
from typing import Any, NoReturn

MAX_ITEMS = 100_000
MASK = "**********"
SCALARS = frozenset({str, int, float, bool, type(None)})

# By name, as all of these are built on this module. They hold instructions, keys and contexts.
_NEVER_DATA = frozenset(
    "Agent Conversation FunctionTool Handoff HostedTool MCPServer Model ModelProvider "  # noqa: SIM905
    "ModelSettings RunConfig RunContextWrapper RunResultBase RunState".split()
)
_MAX_CYCLES = 1000
_CREDENTIAL = re.compile(
    r"(?<![a-z])(pass(word|wd|phrase)|secret|credential|cookie|(api|access|private)_?key)s?(?![a-z])"
    r"|(^|_)(auth|authorization|dsn|pwd)$|(?<!next_)(?<!page_)(?<![a-z])token$"
    r"|(default|extra|auth|http|request)_headers$",
    re.IGNORECASE,
)
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_MEDIA = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
    "application/pdf": rb"%PDF-\d",
}


def to_plain(value: Any, *, redact: bool = False) -> Any:
    """The nearest thing to `value` that JSON can hold. This never fails.

    Agents and their like are always withheld, and secrets masked. `redact` also leaves out
    `repr=False` fields: use it for a tool's result, and not for a value that is to be read back.
    """
    try:
        return Converter(redact).plain(value)
    except Exception:  # It is too deep, or too tangled.
        return f"[{type(value).__name__} that cannot be shown]"


def as_key(key: Any) -> str:
    plain = to_plain(key, redact=True)
    if isinstance(plain, list):
        return ",".join(map(as_key, plain))
    return plain if isinstance(plain, str) else "None" if key is None else json.dumps(plain)


def media_type(data: bytes) -> str | None:
    """The type of an image or a document that models can read."""
    return next((kind for kind, start in _MEDIA.items() if re.match(start, data)), None)


def as_data_url(data: bytes) -> str:
    kind = media_type(data) or "application/octet-stream"
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def is_withheld(value: Any) -> bool:
    kind: type = type(value)
    return _is_never_data(kind)


@lru_cache(maxsize=1024)
def _is_never_data(kind: type) -> bool:
    return any(
        k.__name__ in _NEVER_DATA and k.__module__.startswith("agents.") for k in kind.__mro__
    )


def fields_of(value: Any, *, shown: bool | None = True) -> list[tuple[str, Any]]:
    """The fields of a dataclass or a pydantic model: by `repr=`, or with None all of them."""
    kind = type(value)
    if (declared := getattr(kind, "__pydantic_fields__", None)) is not None:
        in_repr = {name: field.repr for name, field in declared.items()}
    elif dataclasses.is_dataclass(kind):
        in_repr = {field.name: field.repr for field in dataclasses.fields(kind)}
    else:
        return []
    names = [name for name, flag in in_repr.items() if shown in (None, flag)]
    return [(name, getattr(value, name)) for name in names if hasattr(value, name)]


class _Tangled(Exception):
    """Objects that all refer to each other have more paths through them than can be written."""


class Converter:
    """Converts one value."""

    def __init__(self, redact: bool) -> None:
        self.withheld: set[str] = set()
        """The types that were left out as not being data."""
        self._redact = redact
        self._within: set[int] = set()
        self._cycles = 0

    def special(self, value: Any) -> Any:
        """What stands in for a value that a subclass deals with itself."""
        return None

    def plain(self, value: Any) -> Any:
        if type(value) in SCALARS:
            # `json.dumps` gives NaN and Infinity their usual names, which JSON has only as text.
            return json.dumps(value) if type(value) is float and not math.isfinite(value) else value
        if id(value) in self._within:
            self._cycles += 1
            if self._cycles > _MAX_CYCLES:
                raise _Tangled
            return "[circular]"
        self._within.add(id(value))
        try:
            return self._converted(value)
        except (_Tangled, RecursionError):
            raise
        except Exception:  # A broken serializer, property or `__str__` spoils only its own part.
            return self._withhold(value)
        finally:
            self._within.remove(id(value))

    def _converted(self, value: Any) -> Any:
        if is_withheld(value):
            return self._withhold(value)
        if (stand_in := self.special(value)) is not None:
            return stand_in
        if isinstance(value, Mapping):
            return self._mapping(value.items())
        if isinstance(value, list | tuple | set | frozenset):
            return [self.plain(each) for each in value]
        if isinstance(value, Enum):
            return self.plain(value.value)
        if isinstance(value, bytes | bytearray | memoryview):
            return _text_or_url(bytes(value))
        if hasattr(type(value), "__pydantic_serializer__"):
            return self._model(value)
        if dataclasses.is_dataclass(type(value)):
            return self._mapping(fields_of(value, shown=True if self._redact else None))
        if (table := _from_table(value)) is not value:
            return self.plain(table)
        return self._other(value)

    def _mapping(self, entries: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
        made: dict[str, Any] = {}
        for key, each in entries:
            name = key if type(key) is str else as_key(key)
            while name in made:  # As 1 and "1" would be.
                name += "'"
            made[name] = self.plain(each)
        return made

    def _model(self, value: Any) -> Any:
        """As its own serializers and aliases have it, since they too may be hiding something."""
        lazy: list[Any] = []
        serializer = type(value).__pydantic_serializer__
        options = {"exclude": self._excluded(value, set(), lazy) or None, "by_alias": True}
        if not lazy:
            try:
                text = serializer.to_json(value, fallback=self.plain, warnings=False, **options)
                return self.plain(json.loads(text))
            except ValueError:  # Bytes that are not text, or a cycle.
                pass
        return self.plain(serializer.to_python(value, warnings=False, **options))

    def _excluded(self, value: Any, within: set[int], lazy: list[Any]) -> Any:
        """Pydantic's `exclude` for what it must not write: True, or a dict by field or index."""
        if type(value) in SCALARS or id(value) in within:
            return None
        if is_withheld(value):
            self.withheld.add(type(value).__name__)
            return True
        if isinstance(value, Iterator):  # Pydantic would read it to the end, if it has one.
            lazy.append(value)
        hidden, entries = self._parts_of(value)
        within = within | {id(value)}
        inner = {
            key: found for key, each in entries if (found := self._excluded(each, within, lazy))
        }
        if inner and isinstance(value, set | frozenset):  # Their members cannot be picked out.
            return True
        return inner.get("root") if _is_root_model(value) else inner | dict.fromkeys(hidden, True)

    def _parts_of(self, value: Any) -> tuple[list[str], Iterable[tuple[Any, Any]]]:
        """The names to leave out, and what else the value holds."""
        if isinstance(value, Mapping):
            return [], value.items()
        if isinstance(value, list | tuple | set | frozenset | deque):
            return [], enumerate(value)
        computed = getattr(type(value), "__pydantic_computed_fields__", {})
        hidden = [name for name, _ in fields_of(value, shown=False)]
        hidden += [name for name, field in computed.items() if not field.repr]
        hidden = hidden if self._redact else []
        entries = [entry for entry in fields_of(value, shown=None) if entry[0] not in hidden]
        entries += [(name, getattr(value, name)) for name in computed if name not in hidden]
        extras = value.model_extra if hasattr(type(value), "model_extra") else None
        return hidden, [*entries, *(extras or {}).items()]

    def _other(self, value: Any) -> Any:
        import pydantic_core

        kind: Any = type(value)
        if kind.__name__ in ("NaTType", "NAType"):  # pandas' nulls. The first passes for a date.
            return None
        if not isinstance(value, Iterator | deque):
            try:  # Dates, decimals, paths, URLs and so on.
                return pydantic_core.to_jsonable_python(
                    value, fallback=_unknown, inf_nan_mode="strings"
                )
            except _Unknown:
                pass
        if kind.__str__ is not object.__str__ or isinstance(value, BaseException):
            text = str(value)
            return self._withhold(value) if _ADDRESS.search(text) else text
        if hasattr(kind, "keys") and hasattr(kind, "__getitem__"):  # A database's row.
            return self._mapping((key, value[key]) for key in value.keys())  # noqa: SIM118
        if isinstance(value, Collection | Iterator):
            items = [self.plain(each) for each in islice(value, MAX_ITEMS + 1)]
            more = [f"[Cut short after {MAX_ITEMS:,} items.]"] if len(items) > MAX_ITEMS else []
            return items[:MAX_ITEMS] + more
        return self._object(value)

    def _object(self, value: Any) -> Any:
        """An instance of a plain class, by its public attributes."""
        kind: Any = type(value)
        is_resource = any(
            hasattr(kind, name) for name in ("close", "aclose", "__aenter__", "__enter__")
        )
        if is_resource or callable(value) or inspect.ismodule(value):
            return self._withhold(value)
        slots = [name for each in kind.__mro__ for name in vars(each).get("__slots__", ())]
        names = [n for n in (*getattr(value, "__dict__", ()), *slots) if not n.startswith("_")]
        found = {name: getattr(value, name) for name in names if hasattr(value, name)}
        if kind.__repr__ is not object.__repr__ and not _ADDRESS.search(text := repr(value)):
            # What its author left out of the repr is as good as `repr=False`.
            found = _named_in(text, found)
            if not found:
                return text
        masked = (
            (name, MASK if _CREDENTIAL.search(name) else each) for name, each in found.items()
        )
        return self._mapping(masked) if found else self._withhold(value)

    def _withhold(self, value: Any) -> str:
        self.withheld.add(type(value).__name__)
        return f"[{type(value).__name__} withheld]"


class _Unknown(Exception):
    pass


def _unknown(value: Any) -> NoReturn:
    raise _Unknown


def _is_root_model(value: Any) -> bool:
    return bool(getattr(type(value), "__pydantic_root_model__", False))


def _named_in(text: str, attributes: dict[str, Any]) -> dict[str, Any]:
    """The attributes that a repr shows: as `name=`, or if it names none, by their values."""

    def has(words: str) -> bool:
        return bool(words and re.search(rf"(?<!\w){re.escape(words)}(?!\w)", text))

    named = set(re.findall(r"(\w+)=", text)) & attributes.keys()
    shown = named or {name for name, each in attributes.items() if has(repr(each).strip("'"))}
    return {name: each for name, each in attributes.items() if name in shown}


def _text_or_url(data: bytes) -> str:
    try:
        return as_data_url(data) if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return as_data_url(data)


def _from_table(value: Any) -> Any:
    """An array or a data frame as lists, since its own text leaves out the middle. Else `value`."""
    kind = type(value)
    if hasattr(kind, "iloc"):  # pandas
        frame = value.to_frame(value.name or "value") if value.ndim == 1 else value
        index = frame.index
        is_labelled = any(index.names) or type(index).__name__ != "RangeIndex"
        labels = [name or "index" for name in index.names] if is_labelled else []
        rows = [
            [*(label if len(labels) > 1 else [label] if labels else []), *row]
            for label, *row in frame.itertuples(name=None)
        ]
        return {"columns": [*labels, *frame.columns], "rows": rows}
    if hasattr(kind, "iter_rows") and hasattr(kind, "columns"):  # Polars
        return {"columns": value.columns, "rows": list(value.iter_rows())}
    if getattr(getattr(value, "dtype", None), "kind", None) in ("M", "m"):
        return value.astype(str).tolist()  # NumPy would give times as counts of nanoseconds.
    for method in ("tolist", "to_list", "to_pylist"):
        if hasattr(kind, method):
            return getattr(value, method)()
    return value
