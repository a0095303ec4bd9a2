"""Makes calls wait, so that they stay within a provider's limits."""

from __future__ import annotations

from asyncio import sleep
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, nullcontext
from time import monotonic

from agents._core.numbers import check_count, check_seconds
from agents.exceptions import UserError
from agents.models.interface import Model, ModelReply, ModelRequest, StreamPart
from agents.wrappers.base import Wrapper
from agents.wrappers.gate import Gate


class Limit:
    """At most `concurrent` calls under way, and at most `requests` begun in any `per` seconds.

    Models, threads and event loops may share one. Processes may not.
    """

    def __init__(
        self, *, concurrent: int | None = None, requests: int | None = None, per: float = 60
    ) -> None:
        if concurrent is None and requests is None:
            raise UserError("A Limit needs concurrent, requests, or both.")
        if concurrent is not None:
            check_count("concurrent", concurrent)
        if requests is not None:
            check_count("requests", requests)
        check_seconds("per", per)
        self._under_way = Gate(concurrent) if concurrent else nullcontext()
        self._next_to_start = Gate(1)
        self._starts: deque[float] = deque(maxlen=requests or 0)
        self._per = per

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        # The rate comes second, or calls that were counted far apart could start together.
        async with self._under_way:
            if self._starts.maxlen:
                await self._keep_to_the_rate()
            yield

    async def _keep_to_the_rate(self) -> None:
        starts = self._starts
        async with self._next_to_start:
            while (
                len(starts) == starts.maxlen and (wait := starts[0] + self._per - monotonic()) > 0
            ):
                await sleep(wait)
            starts.append(monotonic())


class LimitedModel(Wrapper):
    """Calls the model within `limit`. Calls wait their turn, in the order that they were made.

    A stream counts until it ends or is closed, and waiting counts toward `ModelSettings.timeout`. A
    client's own retries are not counted: set `ModelSettings.retry` to have each attempt wait.
    """

    def __init__(self, model: str | Model, limit: Limit) -> None:
        super().__init__(model)
        if not isinstance(limit, Limit):
            raise UserError(f"limit is a Limit, such as Limit(concurrent=4), not {limit!r:.200}.")
        self._limit = limit

    async def reply(self, request: ModelRequest) -> ModelReply:
        async with self._limit._turn():
            return await self._inner.reply(request)

    async def stream(self, request: ModelRequest) -> AsyncGenerator[StreamPart, None]:
        async with self._limit._turn(), aclosing(self._inner.stream(request)) as parts:
            async for part in parts:
                yield part
