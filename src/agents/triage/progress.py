"""How a triage that learns is doing: the counts that workers keep in a store, and their sums."""

from __future__ import annotations

import math
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime, timedelta

from agents.exceptions import UserError
from agents.models.interface import ModelReply
from agents.stores import Annotation, Store
from agents.usage import InputTokensDetails, OutputTokensDetails, RequestUsage

__all__ = ["TriagePeriod", "TriageProgress", "triage_progress"]

_COLLECTION = "triage/counts"
_MAX_ROWS = 50_000
_HOUR = timedelta(hours=1)
_MONDAY = datetime(2001, 1, 1, tzinfo=UTC)
_Z_95 = 1.645


@dataclass(frozen=True, slots=True, kw_only=True)
class TriagePeriod:
    """What a triage did in some span of time."""

    start: datetime
    requests: int
    """The messages that it was given to route, those for nobody included."""

    calls_saved: int
    """Those that it routed without the fallback."""

    local_share: float
    audits: int
    agreement: float | None
    """The share of sure decisions that the fallback agrees with. None if there was no audit."""

    agreement_bound: float | None
    """The agreement is at least this, with 95% confidence."""

    dollars_saved: float | None
    """The calls saved, at the fallback's mean cost. None if that has no known price."""

    corrections: int


@dataclass(frozen=True, slots=True)
class TriageProgress:
    """The record of all the workers that learn under one name."""

    name: str
    periods: list[TriagePeriod]
    """The oldest first. Those in which nothing happened are left out."""

    total: TriagePeriod


async def triage_progress(
    store: Store, *, every: timedelta = timedelta(days=1), since: datetime | None = None
) -> list[TriageProgress]:
    """The progress of each triage that learns in `store`, by name. It needs no agents.

    Args:
        every: The length of a period, in whole hours. Days begin at midnight UTC.
    """
    if not isinstance(every, timedelta) or every < _HOUR or every % _HOUR:
        raise UserError(f"every is whole hours, such as timedelta(days=1), not {every!r:.80}.")
    sums: dict[str, dict[datetime, Counts]] = defaultdict(lambda: defaultdict(Counts))
    for row in await store.annotations(_COLLECTION, since=since, limit=None):
        sums[row.data["name"]][_start(row.at, every)].add(Counts(**row.data["counts"]))
    return [_progress(name, sums[name]) for name in sorted(sums)]


@dataclass(slots=True)
class Counts:
    requests: int = 0
    local: int = 0
    corrections: int = 0
    audits: int = 0
    audited: float = 0
    """How many sure decisions the audits stand for."""

    agreed: float = 0
    audited_squares: float = 0
    calls: dict[str, list[int]] = field(default_factory=dict)
    """By `provider|model`: the fallback's calls, and their input, cached and output tokens."""

    @classmethod
    def of_call(cls, reply: ModelReply, fallback: str) -> Counts:
        """Prices are slow to load, so they are looked up only when the counts are read."""
        usage, model = reply.usage, f"{reply.provider or ''}|{reply.model or fallback}"
        cached = usage.input_tokens_details.cached_tokens
        return cls(requests=1, calls={model: [1, usage.input_tokens, cached, usage.output_tokens]})

    def add_audit(self, stands_for: float, *, agreed: bool) -> None:
        self.audits += 1
        self.audited += stands_for
        self.agreed += stands_for * agreed
        self.audited_squares += stands_for**2

    def add(self, other: Counts) -> None:
        for name in (each.name for each in fields(self) if each.name != "calls"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        for model, more in other.calls.items():
            had = self.calls.get(model, [0] * len(more))
            self.calls[model] = [a + b for a, b in zip(had, more, strict=True)]


class Tally:
    """One worker's counts. It has a row of its own for each hour, so workers never collide."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._name = store, name
        self._period: tuple[datetime, int] | None = None
        self._key, self._counts = "", Counts()

    async def add(self, counts: Counts) -> None:
        hour = _start(datetime.now(UTC), _HOUR)
        if is_new := self._period != (hour, os.getpid()):
            self._period = hour, os.getpid()
            self._key, self._counts = os.urandom(12).hex(), Counts()
        self._counts.add(counts)
        data = {"name": self._name, "counts": asdict(self._counts)}
        row = Annotation(_COLLECTION, self._key, data)
        await self._store.annotate([row], keep=_MAX_ROWS if is_new else None)


def _start(moment: datetime, every: timedelta) -> datetime:
    return moment - (moment - _MONDAY) % every


def _progress(name: str, sums: dict[datetime, Counts]) -> TriageProgress:
    whole = Counts()
    for counts in sums.values():
        whole.add(counts)
    usual = _mean_cost(whole, max(sums))
    costs = {
        start: _mean_cost(sums[start], start) if sums[start].calls else usual for start in sums
    }
    saved = {s: None if cost is None else cost * sums[s].local for s, cost in costs.items()}
    periods = [_period(start, sums[start], saved[start]) for start in sorted(sums)]
    return TriageProgress(name, periods, _period(min(sums), whole, _sum(saved.values())))


def _period(start: datetime, counts: Counts, dollars: float | None) -> TriagePeriod:
    agreement = bound = None
    if counts.audits:
        agreement = min(counts.agreed / counts.audited, 1)
        # Audits that were drawn at different rates are worth fewer than their number.
        bound = _lower_bound(agreement, counts.audited**2 / counts.audited_squares)
    return TriagePeriod(
        start=start,
        requests=counts.requests,
        calls_saved=counts.local,
        local_share=counts.local / (counts.requests or 1),
        audits=counts.audits,
        agreement=agreement,
        agreement_bound=bound,
        dollars_saved=dollars,
        corrections=counts.corrections,
    )


def _lower_bound(share: float, count: float) -> float:
    """Wilson's, on one side."""
    pull = _Z_95**2 / count
    return max(
        (share + pull / 2 - math.sqrt(pull * (share * (1 - share) + pull / 4))) / (1 + pull), 0
    )


def _mean_cost(counts: Counts, at: datetime) -> float | None:
    costs = []
    for key, (calls, *tokens) in counts.calls.items():
        provider, _, model = key.partition("|")
        # The mean call is priced, since some models cost more for a long one.
        sent, cached, made = (round(each / calls) for each in tokens)
        details = InputTokensDetails(cached), OutputTokensDetails()
        mean = RequestUsage(
            sent, made, sent + made, *details, None, model, provider or None, at.timestamp()
        )
        costs.append(None if (cost := mean.cost_usd) is None else cost * calls)
    total = _sum(costs)
    return None if total is None else total / sum(each[0] for each in counts.calls.values())


def _sum(costs: Iterable[float | None]) -> float | None:
    """None unless all are known, so that a part does not pass for the whole."""
    every = list(costs)
    known = [cost for cost in every if cost is not None]
    return math.fsum(known) if every and len(known) == len(every) else None
