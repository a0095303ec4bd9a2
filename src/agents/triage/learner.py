"""The part of `LocalTriage` that learns: it guesses, audits, and keeps what the fallback chose."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

from agents.exceptions import UserError
from agents.messages import Message, ToolCall, refusal_in
from agents.models.interface import ModelReply, ModelRequest
from agents.models.sender import Sender
from agents.stores import Store
from agents.triage.audits import Auditor, Surprise
from agents.triage.decision import Decision
from agents.triage.embedding import EmbeddingMatcher, Targets
from agents.triage.fits import Fits
from agents.triage.lessons import Lesson, save_lesson, voice_of
from agents.triage.matching import Match, Matcher
from agents.triage.progress import Counts, Tally

if TYPE_CHECKING:
    from agents.triage._learned import Learned
    from agents.triage._ridge import Array

Heed: TypeAlias = Callable[[ModelReply], None]
"""To be given the fallback's reply."""

_MAX_NAME_CHARS = 100
# The end of a run waits for the store no longer than this.
_WRITE_SECONDS = 5
# Requests are alike within this share of the distance between unrelated texts.
_ALIKE = 0.4
# No disagreement is taken for less likely than this, so that a single one raises no alarm.
_LEAST_CHANCE = 0.003


@dataclass(frozen=True, slots=True)
class Guess:
    """What the latest fit makes of a text."""

    text: str
    vector: Array
    match: Match
    reach: float
    fit: Learned | None = None
    rests_on_one_user: bool = False


class Learner:
    def __init__(self, store: Store, name: str, matcher: Matcher, audit: float) -> None:
        if not isinstance(store, Store):
            raise UserError(
                f'learn is a store, such as SQLiteStore("agents.db"), not {store!r:.80}.'
            )
        if not isinstance(matcher, EmbeddingMatcher):
            raise UserError("Only an EmbeddingMatcher can learn. Leave out matcher= or learn=.")
        if not (isinstance(name, str) and name.isprintable() and 0 < len(name) <= _MAX_NAME_CHARS):
            raise UserError(
                f"learn_as is a name of 1 to {_MAX_NAME_CHARS} characters, not {name!r:.80}."
            )
        if not (isinstance(audit, int | float) and 0 <= audit <= 1):
            raise UserError(f"audit is a share from 0 to 1, such as 0.03, not {audit!r:.80}.")
        self.store, self._name, self._matcher = store, name, matcher
        self._fits = Fits(store, name, matcher)
        self._auditor = Auditor(audit)
        self._tally = Tally(store, name)

    @property
    def names(self) -> list[str]:
        """Of the handoffs that it has lately chosen among."""
        return list({target.name: None for team in list(self._fits.teams) for target in team})

    @property
    def is_alarmed(self) -> bool:
        return self._auditor.is_alarmed

    async def refit(self) -> None:
        await self._fits.refit()

    async def stop(self) -> None:
        await self._fits.stop()

    async def guess(self, text: str, targets: Targets) -> Guess:
        examples, fit = await self._fits.current(targets)
        vectors = await self._matcher.embed([text])
        if fit is None:
            scores = examples.scores(vectors)[0]
            match = Match(scores.tolist(), examples.wary_threshold, examples.floor)
            return Guess(text, vectors[0], match, examples.reach)
        scores, is_lone = fit.scores(text, vectors[0])
        # With nobody's score as zero, a lead is over nobody too.
        zero = max(float(scores[-1]), 0)
        match = Match((scores[:-1] - zero).tolist(), fit.threshold, max(fit.floor - zero, 0))
        return Guess(text, vectors[0], match, examples.reach, fit, is_lone)

    async def correct(self, text: str, agent: str | None, sender: Sender) -> None:
        await save_lesson(self.store, self._name, Lesson(text, agent), sender)
        self._fits.look_soon()
        await self._tally.add(Counts(corrections=1))

    def follow(
        self,
        request: ModelRequest,
        ways: Mapping[str, str],
        decision: Decision,
        guess: Guess | None,
        fallback: str,
    ) -> tuple[Decision, Heed]:
        """The decision, or an audit in its place. What comes of it is kept as the run ends.

        Args:
            ways: The name under which each handoff's tool is scored.
        """
        sender = request.sender
        assert sender
        is_sure = decision.reason in ("sure", "drifting")
        self._auditor.saw(is_sure=is_sure)
        voice, is_follow_up = voice_of(sender, request.cache_key), False
        if decision.agent and guess:
            is_follow_up = self._auditor.follows_up(voice, decision.agent, guess.vector)
        is_drawn = decision.reason == "sure" and not is_follow_up
        stands_for = self._auditor.draw() if is_drawn else 1.0
        if not stands_for:
            count = partial(self._keep, Counts(requests=1, local=1), sender)
            sender.once_checked.append(count)
        elif decision.reason == "sure":
            decision = replace(decision, reason="audit", agent=None)

        async def learn(reply: ModelReply) -> None:
            counts, lesson = Counts.of_call(reply, fallback), None
            chosen = _choices(reply, ways)
            if guess and len(chosen) == 1:
                weight = 0 if is_follow_up else stands_for
                lesson = Lesson(guess.text, chosen[0], voice, tuple(ways.values()), weight)
                if is_sure:
                    lesson = self._audited(lesson, decision, guess)
                    counts.add_audit(stands_for, agreed=lesson.overruled is None)
                elif _is_unforeseen(lesson, decision, guess):
                    self._auditor.note(_surprise(lesson, decision, guess))
                self._fits.added(guess.text, guess.vector)
            await self._keep(counts, sender, lesson)

        return decision, lambda reply: sender.once_checked.append(partial(learn, reply))

    def _audited(self, lesson: Lesson, decision: Decision, guess: Guess) -> Lesson:
        best = next(iter(decision.scores))
        if lesson.agent == best:
            self._auditor.agreed()
            return lesson
        chance = guess.fit.calibration.disagreement(decision.lead) if guess.fit else 0.03
        surprise = _surprise(lesson, decision, guess)
        self._auditor.overruled(surprise, chance=max(chance, _LEAST_CHANCE))
        return replace(lesson, overruled=best)

    async def _keep(self, counts: Counts, sender: Sender, lesson: Lesson | None = None) -> None:
        async with asyncio.timeout(_WRITE_SECONDS):
            if lesson:
                await save_lesson(self.store, self._name, lesson, sender)
            await self._tally.add(counts)


def _is_unforeseen(lesson: Lesson, decision: Decision, guess: Guess) -> bool:
    """Triage leaned to one agent, and the fallback chose another that seemed to have no claim."""
    if lesson.agent is None or lesson.agent not in decision.scores:
        return False
    return decision.scores[lesson.agent] <= guess.match.floor < max(decision.scores.values())


def _surprise(lesson: Lesson, decision: Decision, guess: Guess) -> Surprise:
    expected, radius = next(iter(decision.scores)), _ALIKE * guess.reach
    return Surprise(lesson.voice or "", expected, lesson.agent, guess.vector, radius)


def _choices(reply: ModelReply, ways: Mapping[str, str]) -> list[str | None]:
    """The agents that the fallback handed to, or None for nobody. A broken reply chose nothing."""
    calls = [item.name for item in reply.items if isinstance(item, ToolCall)]
    said = [item for item in reply.items if isinstance(item, Message)]
    if reply.finish != "stop" or any(refusal_in(each.content) for each in said):
        return []
    if chosen := list[str | None](dict.fromkeys(ways[name] for name in calls if name in ways)):
        return chosen
    return [None] if calls or any(each.text.strip() for each in said) else []
