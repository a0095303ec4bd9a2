"""Tidying the front of a history that was cut to its latest items."""

from __future__ import annotations

from agents._core.util import Json

__all__ = ["whole_exchanges"]


def whole_exchanges(items: list[Json]) -> list[Json]:
    """The items, less any reply at the front that the cut left with a result but not its call."""
    start = 0
    while True:
        end, calls = start, set()
        while end < len(items) and _is_from_model(items[end]):
            calls.add(items[end].get("call_id"))
            end += 1
        answered = set()
        while end < len(items) and _is_result(items[end]):
            answered.add(items[end]["call_id"])
            end += 1
        if answered <= calls:
            return items[start:]
        start = end


def _is_result(item: Json) -> bool:
    return "call_id" in item and str(item.get("type")).endswith("_output")


def _is_from_model(item: Json) -> bool:
    return item.get("role", "assistant") == "assistant" and not _is_result(item)
