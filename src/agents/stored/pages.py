"""Reads part of a log, without the cost of the rest.

Records come as `parsed` gives them: what models were shown, and contexts, may be incomplete.
"""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncGenerator, Iterable

from agents.engine.records import Input, ModelReplied, ModelUsed, Record, innermost
from agents.stored.log import reading
from agents.stored.records import parsed
from agents.stores import Store
from agents.usage import Usage

_FIRST_PAGE, _PAGE = 25, 1_000


def records_in(conversation_id: str, texts: Iterable[str], start: int) -> list[Record]:
    with reading(conversation_id):
        return [parsed(json.loads(text), position) for position, text in enumerate(texts, start)]


async def runs_before(
    store: Store, conversation_id: str, stop: int
) -> AsyncGenerator[tuple[int, list[Record]], None]:
    """The position and the records of each run, as far as `stop`, the latest first."""
    run: list[Record] = []
    size = _FIRST_PAGE
    while stop > 0:
        start = max(stop - size, 0)
        page = await store.read(conversation_id, start, stop)
        for position, text in reversed(list(enumerate(page, start))):
            run += records_in(conversation_id, [text], position)  # Most callers want only one run.
            if isinstance(run[-1], Input):
                yield position, run[::-1]
                run = []
        stop, size = start, min(size * 2, _PAGE)
        await asyncio.sleep(0)


async def total_usage(store: Store, conversation_id: str) -> Usage:
    usage, start = Usage(), 0
    while texts := await store.read(conversation_id, start, start + _PAGE):
        for position, text in enumerate(texts, start):
            if (
                '"model_replied"' in text or '"model_used"' in text
            ):  # Most records need not be parsed.
                record = innermost(records_in(conversation_id, [text], position)[0])
                if isinstance(record, ModelReplied | ModelUsed):
                    usage.add(record.usage)
        start += len(texts)
        await asyncio.sleep(0)
    return usage
