"""Runs branches at once. None is ever cancelled for another's sake: it might be inside a tool."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any

from agents._core.util import logger


async def together(
    needs: Mapping[str, Collection[str]],
    work: Callable[[str, dict[str, Any]], Awaitable[Any]],
    limit: int,
) -> dict[str, Any]:
    """The result of `work` for each name, given the results of the names that it needs.

    After a failure no more branches begin. A pause holds up only those that need the paused one.
    """
    results: dict[str, Any] = {}
    failures: list[Exception] = []
    settled = {name: asyncio.Event() for name in needs}
    slots = asyncio.Semaphore(limit)

    async def branch(name: str) -> None:
        try:
            for need in needs[name]:
                await settled[need].wait()
            async with slots:
                if not failures and all(need in results for need in needs[name]):
                    results[name] = await work(name, {need: results[need] for need in needs[name]})
        except Exception as error:
            failures.append(error)
        finally:
            settled[name].set()

    pauses = await asyncio.gather(*map(branch, needs), return_exceptions=True)
    for other in failures[1:]:
        logger.error("Another branch failed too.", exc_info=other)
    for stop in (*failures, *pauses):
        if stop is not None:
            raise stop
    return {name: results[name] for name in needs}
