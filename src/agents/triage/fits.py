"""Keeps a fit for each set of handoffs up with the store, in the background."""

from __future__ import annotations

import asyncio
import contextvars
import math
import time
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from agents._core.util import cancel_and_wait, logger
from agents.stores import Store
from agents.triage.embedding import EmbeddingMatcher, Targets
from agents.triage.lessons import Lesson, load_lessons

if TYPE_CHECKING:
    from agents.triage._learned import Learned
    from agents.triage._ridge import Array, Ridge

REFRESH_SECONDS = 60.0
"""How long it goes without looking for what other workers have learned, or what was erased."""

# It looks sooner once it has itself added this many lessons, and this share of the whole.
_FEW, _GROWTH = 10, 0.05
_KEPT_TEAMS = 8
_BATCH = 32


class Fits:
    def __init__(self, store: Store, name: str, matcher: EmbeddingMatcher) -> None:
        self._store, self._name, self._matcher = store, name, matcher
        self.teams: dict[Targets, _Team] = {}
        self._lessons: list[Lesson] = []
        self._vectors: dict[str, Array] = {}
        self._added = 0
        self._looked_at = -math.inf
        self._is_asked_to_catch_up = False
        self._tasks: set[asyncio.Task[None]] = set()
        # Its own, so that a fit holds up neither the embedder's threads nor a loop's shutdown.
        self._thread = ThreadPoolExecutor(1, "agents-triage")

    async def current(self, targets: Targets) -> tuple[Ridge, Learned | None]:
        """The fit to the examples, and the latest one to the lessons as well."""
        examples = await self._matcher.fitted(targets)
        known = self.teams.pop(targets, None)
        team, is_new = known or _Team(targets, examples), known is None
        self.teams[targets] = team  # Last in the dict is most recently used.
        for unused in list(self.teams)[:-_KEPT_TEAMS]:
            self.teams.pop(unused, None)
        must_catch_up, self._is_asked_to_catch_up = self._is_asked_to_catch_up, False
        if is_new and must_catch_up:  # `refit` could not know these handoffs.
            await self._fit(team, self._lessons, self._vectors)
        elif is_new:
            self.look_soon()
        if self._is_due():
            # In an empty context, as it is no part of the run or the trace that set it off.
            task = asyncio.create_task(self._refresh_quietly(), context=contextvars.Context())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        return examples, team.learned

    def added(self, text: str, vector: Array) -> None:
        self._vectors[text] = vector
        self._added += 1

    def look_soon(self) -> None:
        self._looked_at = -math.inf

    async def refit(self) -> None:
        await self.stop()
        await self._refresh()
        self._is_asked_to_catch_up = True

    async def stop(self) -> None:
        await cancel_and_wait(*self._running())

    def _running(self) -> list[asyncio.Task[None]]:
        loop = asyncio.get_running_loop()
        return [task for task in list(self._tasks) if task.get_loop() is loop]

    def _is_due(self) -> bool:
        has_grown = self._added >= max(_FEW, _GROWTH * len(self._lessons))
        is_old = time.monotonic() - self._looked_at > REFRESH_SECONDS
        return (has_grown or is_old) and not self._running()

    async def _refresh_quietly(self) -> None:
        try:
            await self._refresh()
        except asyncio.CancelledError:
            self.look_soon()
            raise
        except Exception:
            logger.exception("Local triage could not refit, and goes on with the fit that it has.")

    async def _refresh(self) -> None:
        self._added, self._looked_at = 0, time.monotonic()
        known = set(self._vectors)
        lessons = await load_lessons(self._store, self._name)
        vectors = {each.text: self._vectors.get(each.text) for each in lessons}
        missing = [text for text, vector in vectors.items() if vector is None]
        for start in range(0, len(missing), _BATCH):
            batch = missing[start : start + _BATCH]
            embedded = dict(zip(batch, await self._matcher.embed(batch), strict=True))
            vectors |= embedded
            self._vectors |= embedded
        whole = {text: vector for text, vector in vectors.items() if vector is not None}
        # What has left the store leaves memory too.
        self._vectors = {t: v for t, v in list(self._vectors.items()) if t not in known} | whole
        self._lessons = lessons
        for team in reversed(list(self.teams.values())):
            await self._fit(team, lessons, whole)

    async def _fit(self, team: _Team, lessons: list[Lesson], vectors: dict[str, Array]) -> None:
        loop = asyncio.get_running_loop()
        await loop.run_in_executor(self._thread, team.fit, lessons, vectors)


class _Team:
    def __init__(self, targets: Targets, examples: Ridge) -> None:
        self._targets, self._examples = targets, examples
        self._lessons: list[Lesson] = []
        self.learned: Learned | None = None

    def fit(self, lessons: list[Lesson], vectors: dict[str, Array]) -> None:
        """The result is kept here, so it is not lost if whoever waits for it is cancelled."""
        from agents.triage._learned import Learned  # Here, so the package imports without numpy.

        if lessons != self._lessons:
            fit = Learned(self._examples, self._targets, lessons, vectors) if lessons else None
            self.learned, self._lessons = fit, lessons
