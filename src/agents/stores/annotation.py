"""Annotations: small facts that a store keeps beside the logs, and its methods for them."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TypeAlias

from agents._core.numbers import check_count
from agents._core.util import Json
from agents.exceptions import UserError
from agents.stores.summary import MAX_COUNT, Match, check_name, check_owner, check_page

MAX_DATA_CHARS = 100_000
MAX_LABELS = 20
MAX_CALL_CHARS = 100_000_000


@dataclass(frozen=True, slots=True)
class Annotation:
    """A fact that is kept until its conversation is deleted or its owner is erased."""

    collection: str
    key: str
    """Unique in its collection. Writing it again replaces it."""
    data: Json = field(hash=False)
    labels: tuple[str, ...] = ()
    """Each is matched exactly, by index."""
    text: str = ""
    """What `search` looks in."""
    conversation_id: str | None = None
    owner: str | None = None
    tenant: str | None = None
    at: datetime = field(default_factory=lambda: datetime.now(UTC))

    def __post_init__(self) -> None:
        _check_names(self.collection, self.conversation_id, self.owner, self.tenant)
        _check_text("An annotation's key", self.key)
        _check_text("An annotation's text", self.text)
        labels = _texts("labels", self.labels)
        if len(labels) > MAX_LABELS:
            raise UserError(f"An annotation has at most {MAX_LABELS} labels, not {len(labels)}.")
        object.__setattr__(self, "labels", labels)
        object.__setattr__(self, "at", _in_utc("at", self.at))


Encoded: TypeAlias = tuple[Annotation, str]
"""An annotation, and its data as JSON text."""


@dataclass(frozen=True, slots=True)
class Selection:
    """Which of a collection's annotations to list."""

    collection: str
    label: str | None
    match: Match
    search: str
    """Casefolded."""
    since: datetime | None


class AnnotationStore(ABC):
    """The part of `Store` that keeps annotations."""

    async def annotate(self, annotations: Iterable[Annotation], *, keep: int | None = None) -> None:
        """Write all of them or none. It needs no claim.

        One whose `conversation_id` names no stored conversation is left out, so that none can
        outlive a deletion. `keep` trims each of their collections to its newest so many.
        """
        if not isinstance(annotations, Iterable):
            raise UserError("annotate takes a list of annotations, even if there is only one.")
        if keep is not None:
            check_count("keep", keep, least=0, most=MAX_COUNT)
        encoded = _encoded(annotations)
        self._check_open()
        if encoded:
            await self._annotate(encoded, keep)

    async def annotations(
        self,
        collection: str,
        *,
        label: str | None = None,
        conversation_id: str | None = None,
        owner: str | None = None,
        tenant: str | None = None,
        search: str | None = None,
        since: datetime | None = None,
        limit: int | None = 100,
        offset: int = 0,
    ) -> list[Annotation]:
        """A page of a collection, the newest first. Names and labels are matched exactly.

        Args:
            search: Plain text to find in their `text`, in any case.
            since: Only those from this moment on.
            limit: None for all.
        """
        _check_names(collection, conversation_id, owner, tenant)
        for name, text in (("label", label), ("search", search)):
            if text is not None:
                _check_text(name, text)
        since = None if since is None else _in_utc("since", since)
        limit = MAX_COUNT if limit is None else limit
        check_page(limit, offset)
        self._check_open()
        names = {"conversation_id": conversation_id, "owner": owner, "tenant": tenant}
        match: Match = {name: value for name, value in names.items() if value is not None}
        selection = Selection(collection, label, match, (search or "").casefold(), since)
        return await self._annotations(selection, limit, offset)

    async def count_annotations(self, collection: str) -> int:
        """How many the collection has."""
        _check_names(collection)
        self._check_open()
        return await self._count_annotations(collection)

    async def remove_annotations(self, collection: str, keys: Iterable[str]) -> None:
        """Remove those that have these keys. An unknown key is passed over."""
        _check_names(collection)
        keys = _texts("keys", keys)
        self._check_open()
        if keys:
            await self._remove_annotations(collection, keys)

    @abstractmethod
    def _check_open(self) -> None: ...

    @abstractmethod
    async def _annotate(self, encoded: Sequence[Encoded], keep: int | None) -> None: ...

    @abstractmethod
    async def _annotations(self, selection: Selection, limit: int, offset: int) -> list[Annotation]:
        """By `at`, the newest first, and then the last written first."""

    @abstractmethod
    async def _count_annotations(self, collection: str) -> int: ...

    @abstractmethod
    async def _remove_annotations(self, collection: str, keys: Sequence[str]) -> None: ...

    @abstractmethod
    async def _erase_annotations(self, owner: str, tenant: str | None) -> None:
        """Remove an owner's, in that tenant or in none."""

    @abstractmethod
    async def _prune_annotations(self, before: float) -> None:
        """Remove the older ones that have no conversation."""


def _encoded(annotations: Iterable[Annotation]) -> list[Encoded]:
    encoded, size = [], 0
    for each in annotations:
        if not isinstance(each, Annotation):
            raise UserError(f"annotate takes a list of Annotation objects, not of {each!r:.80}.")
        data = _data_text(each)
        size += sum(map(len, (data, each.key, each.text, *each.labels)))
        if size > MAX_CALL_CHARS:
            raise UserError(
                f"One call of annotate holds at most {MAX_CALL_CHARS:,} characters. Make several."
            )
        encoded.append((each, data))
    return encoded


def _data_text(annotation: Annotation) -> str:
    what = f"The data of annotation {annotation.key!r:.80}"
    try:
        text = json.dumps(
            annotation.data, ensure_ascii=False, allow_nan=False, separators=(",", ":")
        )
    except (TypeError, ValueError, RecursionError) as error:
        raise UserError(f"{what} must be plain JSON: {error}.") from error
    if len(text) > MAX_DATA_CHARS:
        raise UserError(
            f"{what} is {len(text):,} characters of JSON, and the most is {MAX_DATA_CHARS:,}. "
            "Split it, or keep it elsewhere and refer to it."
        )
    return text


def _check_names(
    collection: str,
    conversation_id: str | None = None,
    owner: str | None = None,
    tenant: str | None = None,
) -> None:
    check_name("A collection's name", collection)
    if conversation_id is not None:
        check_name("A conversation's id", conversation_id)
    check_owner(owner, tenant)


def _check_text(what: str, value: object) -> None:
    if not isinstance(value, str):
        raise UserError(f"{what} is a string, not {value!r:.80}.")


def _texts(what: str, values: Iterable[str]) -> tuple[str, ...]:
    if isinstance(values, Iterable) and not isinstance(values, str):
        values = tuple(values)
        if all(isinstance(value, str) for value in values):
            return values
    raise UserError(f"{what} is a list of strings, not {values!r:.80}.")


def _in_utc(what: str, moment: datetime) -> datetime:
    if isinstance(moment, datetime) and moment.utcoffset() is not None:
        with suppress(OverflowError):
            return moment.astimezone(UTC)
    raise UserError(
        f"{what} is a time with its zone, such as datetime.now(UTC), not {moment!r:.80}."
    )
