"""The annotations of a `MemoryStore`, which holds its lock for each call."""

from __future__ import annotations

import heapq
import json
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from agents.stores.annotation import Annotation, Encoded, Selection


class MemoryAnnotations:
    def __init__(self) -> None:
        self._collections: dict[str, dict[str, Encoded]] = {}  # Each in the order of writing.
        self._of_conversation: dict[str, set[tuple[str, str]]] = {}

    def add(self, annotation: Annotation, data: str) -> None:
        collection, key = annotation.collection, annotation.key
        self.remove(collection, key)
        self._collections.setdefault(collection, {})[key] = replace(annotation, data={}), data
        if id := annotation.conversation_id:
            self._of_conversation.setdefault(id, set()).add((collection, key))

    def count(self, collection: str) -> int:
        return len(self._collections.get(collection, ()))

    def page(self, selection: Selection, limit: int, offset: int) -> list[Annotation]:
        found = [
            (each, data)
            for each, data in reversed(self._collections.get(selection.collection, {}).values())
            if (selection.label is None or selection.label in each.labels)
            and (selection.since is None or each.at >= selection.since)
            and all(getattr(each, name) == value for name, value in selection.match.items())
            and (not selection.search or selection.search in each.text.casefold())
        ]
        found.sort(key=_time, reverse=True)
        return [
            replace(each, data=json.loads(data)) for each, data in found[offset : offset + limit]
        ]

    def trim(self, collection: str, keep: int) -> None:
        kept = self._collections.get(collection, {})
        for each, _ in heapq.nsmallest(max(0, len(kept) - keep), kept.values(), key=_time):
            self.remove(collection, each.key)

    def remove(self, collection: str, key: str) -> None:
        kept = self._collections.get(collection, {})
        if key not in kept:
            return
        annotation, _ = kept.pop(key)
        if not kept:
            del self._collections[collection]
        if id := annotation.conversation_id:
            self._of_conversation[id].remove((collection, key))
            if not self._of_conversation[id]:
                del self._of_conversation[id]

    def remove_conversation(self, conversation_id: str) -> None:
        for collection, key in list(self._of_conversation.get(conversation_id, ())):
            self.remove(collection, key)

    def remove_if(self, condition: Callable[[Annotation], bool]) -> None:
        every = [each for kept in self._collections.values() for each, _ in kept.values()]
        for each in filter(condition, every):
            self.remove(each.collection, each.key)


def _time(encoded: Encoded) -> datetime:
    return encoded[0].at
