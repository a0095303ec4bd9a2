"""Rewrites a database's values under the first key, a batch at a time and with no claim.

The other keys are marked in the ledger first, and a write under one takes its mark off. So a key
that still has its mark at the end has no value left under it, and is retired.
"""

from __future__ import annotations

import json
import uuid
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agents.exceptions import StoreError
from agents.stores.keys import HEADER_BYTES, IN_USE, RETIRED, Keys
from agents.stores.rows import Row, is_sound, to_bytes
from agents.stores.summary import searchable
from agents.stores.tables import FINGERPRINT_BYTES, Rewrite, Tables

_BATCH_ROWS, _BATCH_BYTES = 200, 4_000_000


@dataclass(frozen=True, slots=True)
class _Table:
    name: str
    key: dict[str, Any]
    """A unique key's columns, the name it is encrypted for first, each with a value below all."""
    encrypted: tuple[str, ...] = ("data",)
    """They are written together, so the first tells which key all are under."""
    others: tuple[str, ...] = ()


_TABLES = [
    _Table("conversations", {"id": ""}, ("title", "reason", "metadata"), ("waits_digest",)),
    _Table("records", {"conversation_id": "", "position": -1}, others=("checksum",)),
    _Table("snapshots", {"conversation_id": ""}, others=("position", "checksum")),
    _Table("waits", {"conversation_id": "", "position": -1}),
    _Table("letters", {"conversation_id": "", "digest": b""}),
    _Table("annotations", {"collection": "", "digest": b""}, ("data", "text")),
]


def rotation(tables: Tables) -> Iterator[bool]:
    """Each step blocks for one batch. It may be dropped after any of them."""
    keys, mark = tables.keys, uuid.uuid4().hex

    def marked(ledger: str) -> str:
        states = json.loads(keys.admitted(ledger))
        return json.dumps(
            states | {id: mark for id in states if id != keys.first and states[id] == IN_USE}
        )

    def retired(ledger: str) -> str:
        states = json.loads(keys.admitted(ledger))
        others = states.keys() - {keys.first}
        if any(states[id] not in (marks.get(id), RETIRED) for id in others):
            raise StoreError(
                "Another process has written with a different key meanwhile, so every key is "
                "still needed. Put the new key first in all processes, and call rotate() again."
            )
        return json.dumps(states | dict.fromkeys(others, RETIRED))

    marks = json.loads(tables.change_ledger(marked))
    damaged: set[str] = set()
    for table in _TABLES:
        for rows in _batches(tables, table):
            rewrites = []
            for row in rows:
                try:
                    rewrites.append(_rewritten(keys, table, row))
                except (ValueError, TypeError):
                    damaged.add(row[0])
            if rewrites:
                tables.rewrite(table.name, table.encrypted[0], rewrites)
            yield True
    if damaged:
        raise StoreError(
            f"All was rotated but what is damaged in {len(damaged)} conversations or "
            f"collections of annotations, such as {min(damaged)!r}. Restore or delete them, and "
            "call rotate() again."
        )
    tables.change_ledger(retired)


def _batches(tables: Tables, table: _Table) -> Iterator[list[Row]]:
    """The rows that are not under the first key. No query reads more than a batch."""
    key, data = ", ".join(table.key), table.encrypted[0]
    lower, upper = (", ".join(f":{end}_{name}" for name in table.key) for end in ("from", "to"))
    # SQLite gives null for a part of an empty value.
    is_stale = f"coalesce(substr({data}, 1, {HEADER_BYTES}) <> :header, TRUE)"
    rest = f"FROM {{p}}{table.name} WHERE ({key}) > ({lower})"
    values = {f"from_{name}": least for name, least in table.key.items()}
    values["header"] = tables.keys.header
    while page := tables.select(
        f"""SELECT {key}, CASE WHEN {is_stale} THEN length({data}) + 1 ELSE 0 END {rest}
        ORDER BY {key} LIMIT {_BATCH_ROWS}""",
        **values,
    ):
        size, last = 0, {}
        for *at, length in page:
            size, last = size + length, dict(zip(table.key, at, strict=True))
            if size > _BATCH_BYTES:
                break
        columns = ", ".join([*table.key, *table.encrypted, *table.others])
        query = f"SELECT {columns} {rest} AND ({key}) <= ({upper}) AND {is_stale}"
        ends = {f"to_{name}": value for name, value in last.items()}
        yield tables.select(query, **values, **ends) if size else []
        values |= {f"from_{name}": value for name, value in last.items()}


def _rewritten(keys: Keys, table: _Table, row: Row) -> Rewrite:
    id = row[0]
    old = dict(zip([*table.key, *table.encrypted, *table.others], row, strict=True))
    found = {name: old[name] for name in table.key}
    found[table.encrypted[0]] = old[table.encrypted[0]][:FINGERPRINT_BYTES]
    if "checksum" in old and not is_sound(old["position"], old["data"], old["checksum"]):
        if table.name == "snapshots":  # Only a cache. It stays unsound, and holds nothing.
            return found, {"data": keys.encrypt(id, b""), "checksum": -1}
        raise ValueError("a new checksum would hide the damage")
    new: dict[str, Any] = {
        name: None if old[name] is None else keys.encrypt(id, keys.decrypt(id, old[name]))
        for name in table.encrypted
    }
    if "checksum" in old:
        new["checksum"] = zlib.crc32(new["data"], old["position"])
    if table.name == "conversations":
        new["searchable"] = to_bytes(searchable(id, ""))
        new["waits_digest"] = old["waits_digest"] and ""  # A plain one could confirm a guess.
    return found, new
