"""Which of its sure decisions a triage that learns checks with the fallback."""

from __future__ import annotations

import math
import random
from collections import deque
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


class Auditor:
    """Checks a small share while the fallback agrees as often as expected, and more when not."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._suspicion = 0.0
        self._overruled: deque[tuple[str, str | None, Array]] = deque(maxlen=50)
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

    def overruled(
        self, voice: str, agent: str | None, vector: Array, *, chance: float, radius: float
    ) -> None:
        """The fallback chose `agent` instead.

        Args:
            chance: How likely a disagreement was thought to be.
            radius: The distance within which two requests are alike.
        """
        earlier = list(self._overruled)
        self._overruled.append((voice, agent, vector))
        if any(who == voice for who, _, _ in earlier[-5:]):
            return  # One user is not to stop local routing for the rest.
        has_echo = any(
            who != voice and chosen == agent and 1 - vector @ other < radius
            for who, chosen, other in earlier
        )
        surprise = math.log(1 + _RISE / chance) + _ECHO * has_echo
        self._suspicion = min(self._suspicion + surprise, _MOST)
