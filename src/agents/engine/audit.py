"""Who handed to whom, why, and who approved, as read from the log."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal

from agents.messages import arguments_value, assistant_text

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.engine.progress import Handover

__all__ = ["HandoffRecord", "SelectionRates", "selection_rates"]


@dataclass(frozen=True, slots=True, kw_only=True)
class HandoffRecord:
    """A handoff that took place."""

    at: datetime
    source: str
    target: str
    mode: Literal["transfer", "returning", "return"]
    """A plain handoff, one that is owed a return, or that return."""

    request: str
    """The user's latest message at the time."""

    payload: Any
    """The call's arguments: an `input_type` such as a reason, or the result of a return."""

    said: str
    """What the source agent said as it handed off."""

    model: str | None
    """The model that chose it. None for one that came off a queue."""

    needed_approval: bool
    approved_by: str | None


@dataclass(frozen=True, slots=True)
class SelectionRates:
    """How an agent's handoffs are spread over its targets."""

    counts: dict[str, int]
    """By target, the most chosen first. One that was never chosen has 0."""

    @property
    def rates(self) -> dict[str, float]:
        """Each target's share."""
        total = sum(self.counts.values())
        return {name: count / (total or 1) for name, count in self.counts.items()}

    @property
    def skew(self) -> float:
        """One less the normalised entropy: 0 if all get an equal share, 1 if one gets them all."""
        shares = [rate for rate in self.rates.values() if rate]
        if not shares or len(self.counts) < 2:
            return 0.0
        entropy = -sum(share * math.log(share) for share in shares)
        return max(0.0, 1 - entropy / math.log(len(self.counts)))

    def __str__(self) -> str:
        width = max(map(len, self.counts), default=0)
        rows = [f"{n:{width}}  {self.counts[n]:6}  {rate:6.1%}" for n, rate in self.rates.items()]
        return "\n".join([*rows, f"skew {self.skew:.2f}"])


def selection_rates(agent: Agent[Any], records: Iterable[HandoffRecord]) -> SelectionRates:
    """How often `agent` chose each of its targets. Returns are not choices, and do not count."""
    targets = (
        getattr(entry, "agent_name", None) or getattr(entry, "name", "") for entry in agent.handoffs
    )
    counts = Counter(dict.fromkeys(targets, 0))
    counts.update(r.target for r in records if r.source == agent.name and r.mode != "return")
    return SelectionRates(dict(counts.most_common()))


def handoff_records(handovers: Iterable[Handover]) -> list[HandoffRecord]:
    return [
        HandoffRecord(
            at=datetime.fromtimestamp(each.record.at, UTC),
            source=each.record.source,
            target=each.record.target,
            mode=each.record.mode,
            request=each.request,
            payload=arguments_value(each.call.arguments),
            said=assistant_text(each.reply.items),
            model=each.reply.model,
            needed_approval=each.call.decision is not None,
            approved_by=each.call.decision.by if each.call.decision else None,
        )
        for each in handovers
    ]
