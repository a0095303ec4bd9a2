"""What sources are labelled with, and the filters that choose among them."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from typing import TypeAlias

from agents.exceptions import UserError

Value: TypeAlias = str | int | bool
Metadata: TypeAlias = Mapping[str, Value]
Where: TypeAlias = Mapping[str, Value | Collection[Value]]
"""A filter as users write it."""

Filter: TypeAlias = Mapping[str, Sequence[Value]]
"""A source passes if, for every key, it has one of these values."""

_MAX_KEYS = 100
_MAX_VALUES = 10_000


def checked_metadata(metadata: object) -> Metadata:
    if metadata is None:
        return {}
    _check_keys("metadata", metadata)
    assert isinstance(metadata, Mapping)
    return {key: _checked_value("metadata", key, metadata[key]) for key in sorted(metadata)}


def checked_filter(where: object) -> Filter:
    """A missing tenant, as None or as an empty dict, must never mean every tenant."""
    _check_keys("where", where)
    assert isinstance(where, Mapping)
    if not where:
        raise UserError("where is empty. Give it a key, or to search every source leave it out.")
    lists = {
        key: given if isinstance(given, list | tuple | set | frozenset) else [given]
        for key, given in where.items()
    }
    if sum(map(len, lists.values())) > _MAX_VALUES:
        raise UserError(f"where has over {_MAX_VALUES:,} values. Filter by a key that groups them.")
    return {key: [_checked_value("where", key, v) for v in values] for key, values in lists.items()}


def passes(metadata: Metadata, where: Filter) -> bool:
    return all(
        key in metadata and exact(metadata[key]) in map(exact, values)
        for key, values in where.items()
    )


def exact(value: object) -> str:
    """A form in which 1, "1" and True differ."""
    return json.dumps(value, sort_keys=True)


def refuse_other_metadata(source: str, kept: Metadata, given: Metadata) -> None:
    """Otherwise one tenant's "faq" would take the place of another's."""
    if exact(dict(kept)) != exact(dict(given)):
        raise UserError(
            f"The index already has {source!r}, with other metadata. Use another source name, such "
            "as one that begins with the tenant's, or to change its metadata remove it first."
        )


def _check_keys(name: str, given: object) -> None:
    if not (isinstance(given, Mapping) and all(isinstance(key, str) for key in given)):
        raise UserError(f'{name} is a dict such as {{"tenant": "acme"}}, not {given!r:.100}.')
    if len(given) > _MAX_KEYS:
        raise UserError(f"{name} has over {_MAX_KEYS} keys. Keep those that you filter by.")


def _checked_value(name: str, key: str, value: object) -> Value:
    if not isinstance(value, str | int):
        raise UserError(f"{name}[{key!r}] is a str, int or bool, not {value!r:.100}.")
    return value
