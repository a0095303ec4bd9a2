"""Which of its sure decisions a triage that learns checks with the fallback."""

from __future__ import annotations

import math
import random
from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agents.triage._ridge import Array

# The rise in disagreement that is watched for.
_RISE = 0.08
# Levels of suspicion, which is the log-odds that there has been such a rise (a CUSUM test).
_CHECK_ALL, _ALARM, _MOST = 1.4, 6.0, 10.0
# Slips are scattered, so it adds this much when two users' like requests are overruled alike.
_ECHO = 2.0
# Traffic has shifted when the unsure share of the last 50 or so is well above that of the last 500.
_FAST, _SLOW, _DEVIATIONS = 1 / 50, 1 / 500, 4
_RATE_WHILE_SHIFTED = 0.25
_KEPT_SURPRISES = 50


@dataclass(slots=True)
class Surprise:
    """A request that the fallback gave to another than triage would have."""

    voice: str
    expected: str
    chosen: str | None
    vector: Array
    radius: float
    """The distance within which another request is like it."""

    is_followed_up: bool = False

    def is_like(self, vector: Array) -> bool:
        return bool(1 - vector @ self.vector < self.radius)


class Auditor:
    """Checks a small share while the fallback agrees as often as expected, and more when not."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._suspicion = 0.0
        self._overruled_voices: deque[str] = deque(maxlen=5)
        self._surprises: dict[str, Surprise] = {}
        """Each user's latest, so that none can crowd out the others'."""

        self._seen, self._lately, self._usually = 0, 0.0, 0.0

    @property
    def is_alarmed(self) -> bool:
        return self._suspicion > _ALARM

    @property
    def rate(self) -> float:
        """The chance that the next sure decision is checked."""
        if self._suspicion > _CHECK_ALL:
            return 1.0
        spread = math.sqrt(max(self._usually * (1 - self._usually), 0.01) * _FAST / 2)
        has_shifted = self._lately > self._usually + _DEVIATIONS * spread
        return max(self._rate, _RATE_WHILE_SHIFTED) if has_shifted and self._rate else self._rate

    def follows_up(self, voice: str, agent: str, vector: Array) -> bool:
        """Whether to check this sure decision because of an earlier surprise.

        A subject that has moved is a small part of the traffic, which chance would seldom hit.
        """
        for each in list(self._surprises.values()) if self._rate else ():
            is_open = not each.is_followed_up and each.voice != voice
            if is_open and each.expected == agent and each.is_like(vector):
                each.is_followed_up = True
                return True
        return False

    def draw(self) -> float:
        """How many sure decisions this one stands for if it is to be checked, and otherwise 0."""
        rate = self.rate
        return 1 / rate if random.random() < rate else 0.0

    def saw(self, *, is_sure: bool) -> None:
        self._seen += 1
        self._lately += ((not is_sure) - self._lately) * max(_FAST, 1 / self._seen)
        self._usually += ((not is_sure) - self._usually) * max(_SLOW, 1 / self._seen)

    def agreed(self) -> None:
        self._suspicion = max(self._suspicion + math.log(1 - _RISE), 0)

    def note(self, surprise: Surprise) -> None:
        """The next such request from another user is to be checked."""
        self._surprises.pop(surprise.voice, None)
        self._surprises[surprise.voice] = surprise
        for oldest in list(self._surprises)[:-_KEPT_SURPRISES]:
            self._surprises.pop(oldest, None)

    def overruled(self, surprise: Surprise, *, chance: float) -> None:
        """An audit has disagreed. `chance` is how likely that was thought to be."""
        has_echo = any(
            each.voice != surprise.voice
            and each.chosen == surprise.chosen
            and each.is_like(surprise.vector)
            for each in list(self._surprises.values())
        )
        self.note(surprise)
        is_repeat = surprise.voice in self._overruled_voices
        self._overruled_voices.append(surprise.voice)
        if not is_repeat:  # One user is not to stop local routing for the rest.
            rise = math.log(1 + _RISE / chance) + _ECHO * has_echo
            self._suspicion = min(self._suspicion + rise, _MOST)
