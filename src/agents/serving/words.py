"""A run's text, for protocols that have no other way to show what is going on."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import NamedTuple

from agents.conversation import HostedRun


class Words(NamedTuple):
    text: str
    begins_message: bool


async def words_of(run: HostedRun) -> AsyncIterator[Words]:
    """Each message as it is written. The last is the answer, even one that came from a tool."""
    message: list[str] = []
    has_ended = True
    async for event in run.updates():
        if event.type == "text":
            if has_ended:
                message.clear()
            message.append(event.data["delta"])
            yield Words(message[-1], has_ended)
        if event.type not in ("progress", "nested"):  # These can come in mid-message.
            has_ended = event.type != "text"
    answer, last = (await run.result()).answer, "".join(message).strip()
    if answer and not (last and answer.strip().endswith(last)):
        yield Words(answer, True)
