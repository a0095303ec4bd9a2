"""How annotations become a database's rows, and the queries that all databases share.

Keys and labels are looked up by digest. Values are encrypted for their collection, as a log's
are for its conversation.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

from agents.stores.annotation import Annotation, Encoded, Selection
from agents.stores.keys import Keys
from agents.stores.rows import (
    Row,
    bytes_or_null,
    digest,
    microseconds,
    moment_from,
    text_or_none,
    to_bytes,
    to_text,
)
from agents.stores.tables import Tables

_SEARCH_BATCH, _PRUNE_BATCH = 200, 1000
_COLUMNS = "at, number, conversation_id, owner, tenant, text, data"


def annotation_rows(keys: Keys, encoded: Sequence[Encoded]) -> list[dict[str, Any]]:
    """The columns of each, and the digests of its `labels`."""
    return [
        {
            "collection": each.collection,
            "digest": digest(each.key),
            "at": microseconds(each.at),
            "conversation_id": each.conversation_id,
            "owner": bytes_or_null(each.owner),
            "tenant": bytes_or_null(each.tenant),
            "text": keys.encrypt(each.collection, to_bytes(each.text)),
            "data": keys.encrypt(each.collection, _packed(each, data)),
            "labels": [_label_digest(each.collection, label) for label in set(each.labels)],
        }
        for each, data in encoded
    ]


def page(tables: Tables, selection: Selection, limit: int, offset: int) -> list[Annotation]:
    rows = _select(tables, selection, limit, offset)
    return [_annotation_from(tables.keys, selection.collection, row) for row in rows]


def search(tables: Tables, selection: Selection, offset: int) -> Iterator[list[Annotation]]:
    """Each step blocks for one batch, and gives its matches.

    The database cannot do the looking, as the text may be encrypted.
    """
    keys, collection, after = tables.keys, selection.collection, None
    while rows := _select(tables, selection, _SEARCH_BATCH, 0, after):
        found = [
            row
            for row in rows
            if selection.search in _decrypted(keys, collection, row[-2]).casefold()
        ]
        yield [_annotation_from(keys, collection, row) for row in found[offset:]]
        offset, after = max(0, offset - len(found)), rows[-1]


def count(tables: Tables, collection: str) -> int:
    query = "SELECT count(*) FROM {p}annotations WHERE collection = :collection"
    return int(tables.select(query, collection=collection)[0][0])


def erase(tables: Tables, owner: str, tenant: str | None) -> None:
    same_tenant = "tenant IS NULL" if tenant is None else "{unindexed}tenant = :tenant"
    tables.remove(
        f"DELETE FROM {{p}}annotations WHERE {_indexed('owner')} AND {same_tenant}",
        owner=to_bytes(owner),
        tenant=bytes_or_null(tenant),
    )


def prune(tables: Tables, before: float) -> bool:
    """Remove a batch. False if there was none."""
    old = "SELECT number FROM {p}annotations WHERE conversation_id IS NULL AND at < :before"
    values = {"before": round(before * 1e6)}
    if not tables.select(f"{old} LIMIT 1", **values):
        return False
    tables.remove(
        f"DELETE FROM {{p}}annotations WHERE number IN ({old} LIMIT {_PRUNE_BATCH})", **values
    )
    return True


def _select(
    tables: Tables, selection: Selection, limit: int, offset: int, after: Row | None = None
) -> list[Row]:
    # One index is used, that of the filter which leaves fewest. SQLite would not know which.
    match, label, source = selection.match, selection.label, "{p}annotations"
    given = {*match, "collection"} | ({"label"} if label is not None else set())
    first = next(
        name
        for name in ("conversation_id", "owner", "label", "tenant", "collection")
        if name in given
    )
    conditions = [f"{{unindexed}}{name} = :{name}" for name in match if name != first]
    if first == "label":  # Its digest stands for the collection too.
        source = "{p}annotation_labels JOIN {p}annotations USING (number, at)"
        conditions.append("label = :label")
    elif first == "conversation_id":
        conditions.append("conversation_id = :conversation_id")
        conditions.append("{unindexed}collection = :collection")
    else:
        conditions.append("collection = :collection")
        if first != "collection":
            conditions.append(_indexed(first))
    if label is not None and first != "label":
        conditions.append(
            """EXISTS (SELECT 1 FROM {p}annotation_labels AS its
            WHERE its.number = {p}annotations.number AND label = :label)"""
        )
    if selection.since:
        conditions.append("at >= :since")
    if after:
        conditions.append("(at, number) < (:at, :number)")
    return tables.select(
        f"""SELECT {_COLUMNS} FROM {source} WHERE {" AND ".join(conditions)}
        ORDER BY at DESC, number DESC LIMIT :limit OFFSET :offset""",
        collection=selection.collection,
        conversation_id=match.get("conversation_id"),
        owner=bytes_or_null(match.get("owner")),
        tenant=bytes_or_null(match.get("tenant")),
        label=None if label is None else _label_digest(selection.collection, label),
        since=microseconds(selection.since),
        at=after and after[0],
        number=after and after[1],
        limit=limit,
        offset=offset,
    )


def _indexed(name: str) -> str:
    return f"{name} IS NOT NULL AND {{key}}({name}) = {{key}}(:{name})"


def _label_digest(collection: str, label: str) -> bytes:
    return digest(f"{collection}\0{label}")


def _packed(annotation: Annotation, data: str) -> bytes:
    key, labels = (
        json.dumps(each, ensure_ascii=False) for each in (annotation.key, annotation.labels)
    )
    return to_bytes(f"[{key},{labels},{data}]")


def _decrypted(keys: Keys, collection: str, value: bytes) -> str:
    return to_text(keys.decrypt(collection, value, of="Collection"))


def _annotation_from(keys: Keys, collection: str, row: Row) -> Annotation:
    at, _, conversation_id, owner, tenant, text, packed = row
    key, labels, data = json.loads(_decrypted(keys, collection, packed))
    return Annotation(
        collection=collection,
        key=key,
        data=data,
        labels=labels,
        text=_decrypted(keys, collection, text),
        conversation_id=conversation_id,
        owner=text_or_none(owner),
        tenant=text_or_none(tenant),
        at=moment_from(at),
    )
