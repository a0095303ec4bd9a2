"""A run's text, for protocols that have no other way to show what is going on."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import NamedTuple

from agents.engine.records import Answered
from agents.engine.state import State
from agents.result import RunResultStreaming
from agents.stream_events import RawResponsesStreamEvent, StreamEvent


class Words(NamedTuple):
    text: str
    begins_message: bool


def text_delta(event: StreamEvent) -> str:
    if isinstance(event, RawResponsesStreamEvent):
        data = event.data
        return data.delta if data.type == "response.output_text.delta" else ""
    return ""


def answer_text(state: State) -> str | None:
    """The run's final output, as JSON if it has a type. None if the run has not got that far."""
    if not state.progress or not isinstance(last := state.run.outcome, Answered):
        return None
    if last.form != "text":
        return last.text
    return "\n\n".join(answer.text for answer in state.run.answers if answer.form == "text")


async def words_of(result: RunResultStreaming) -> AsyncIterator[Words]:
    """Each message as it is written. The last is the answer, even one that came from a tool."""
    message: list[str] = []
    has_ended = True
    async for event in result.stream_events():
        if delta := text_delta(event):
            if has_ended:
                message.clear()
            message.append(delta)
            yield Words(delta, has_ended)
            has_ended = False
        elif not isinstance(event, RawResponsesStreamEvent):
            has_ended = True
    answer, last = answer_text(result._run.state), "".join(message).strip()
    if answer and not (last and answer.strip().endswith(last)):
        yield Words(answer, True)
