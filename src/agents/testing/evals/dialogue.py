"""One case's conversation, and its runs seen as one result."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from agents._core.tool_output import to_plain
from agents._core.util import Json
from agents.exceptions import UserError
from agents.messages import Message, arguments_value, from_input, is_from_user
from agents.result import RunResult, RunResultBase
from agents.usage import Usage

if TYPE_CHECKING:
    from agents import HandoffRecord
    from agents.conversation import Conversation
    from agents.items import FinishedCall, RunItem, ToolApprovalItem
    from agents.stores import DeferredCall


@dataclass(frozen=True, slots=True)
class _Answered:
    """A run's result, with what it can say only until the conversation's next run begins."""

    result: RunResultBase
    names_called: list[str]
    names_cut_off: list[str]


class DialogueResult(RunResult):
    """The last run's output and agent, with the calls, handoffs, items and usage of every run."""

    def __init__(self, runs: Sequence[_Answered], messages: Sequence[Json]) -> None:
        vars(self).update(vars(runs[-1].result))
        self._runs = list(runs)
        self.turns = [run.result for run in runs]
        """Each run's own result."""

        self.messages = list(messages)
        """The role and content of what the user and the agents have said, from the beginning."""

    @property
    def new_items(self) -> list[RunItem]:
        return [item for turn in self.turns for item in turn.new_items]

    @property
    def calls(self) -> list[FinishedCall]:
        return [call for turn in self.turns for call in turn.calls]

    @property
    def handoffs(self) -> list[HandoffRecord]:
        return [record for turn in self.turns for record in turn.handoffs]

    @property
    def interruptions(self) -> list[ToolApprovalItem]:
        ended = self._ended()
        return [c for turn in self.turns for c in turn.interruptions if c.call_id not in ended]

    @property
    def deferred(self) -> list[DeferredCall]:
        ended = self._ended()
        return [c for turn in self.turns for c in turn.deferred if c.call_id not in ended]

    @property
    def usage(self) -> Usage:
        total = Usage()
        for turn in self.turns:
            total.add(turn.usage)
        return total

    @property
    def names_called(self) -> list[str]:
        return list(dict.fromkeys(name for run in self._runs for name in run.names_called))

    @property
    def names_cut_off(self) -> list[str]:
        return [name for run in self._runs for name in run.names_cut_off]

    def _ended(self) -> set[str]:
        return {call.call_id for call in self.calls}


class Dialogue:
    def __init__(self, chat: Conversation[Any], history: list[Json]) -> None:
        self._chat, self._runs = chat, list[_Answered]()
        self.messages = _spoken(history)

    def result(self, *, only_last: bool = False) -> DialogueResult | None:
        runs = self._runs[-1:] if only_last else self._runs
        return DialogueResult(runs, self.messages) if runs else None

    @property
    def question(self) -> DeferredCall | None:
        """What a tool has asked the user, whose next message is then the answer."""
        waiting = self._runs[-1].result.deferred if self._runs else []
        return next((call for call in waiting if call.question), None)

    async def say(self, message: Any, approve: Collection[str], stubs: Mapping[str, Any]) -> None:
        """Run the agents until they answer, or wait for something that the case does not give."""
        chat, question = self._chat, self.question
        self.messages += _spoken(message)
        is_answer = question is not None and await self._answer(question, message)
        place = len(self._runs) - is_answer
        try:
            result = await (chat.resume() if is_answer else chat.send(message))
            while await self._release(result, approve, stubs):
                result = await chat.resume()
        except BaseException as error:
            if done := getattr(error, "run_data", None):
                self._keep(place, done)
            raise
        self._keep(place, result)
        asked = self.question
        if (said := asked.question if asked else result.final_output) is not None:
            self.messages.append({"role": "assistant", "content": to_plain(said, redact=True)})

    def _keep(self, place: int, result: RunResultBase) -> None:
        self._runs[place:] = [_Answered(result, result.names_called, result.names_cut_off)]

    async def _answer(self, question: DeferredCall, message: Any) -> bool:
        """One that does not fit the question is a new message, as it would be in a chat."""
        for answer in (message, arguments_value(message)) if isinstance(message, str) else ():
            try:
                await self._chat.answer(question.call_id, answer)
            except UserError:
                continue
            return True
        return False

    async def _release(
        self, result: RunResult, approve: Collection[str], stubs: Mapping[str, Any]
    ) -> bool:
        approved = [call for call in result.interruptions if call.name in approve]
        given = [call for call in result.deferred if call.tool_name in stubs]
        for call in approved:
            await self._chat.approve(call.call_id)
        for waiting in given:
            await self._chat.complete(waiting.call_id, stubs[waiting.tool_name])
        return bool(approved or given)


def _spoken(input: str | Iterable[Any]) -> list[Json]:
    return [
        {"role": item.role, "content": item.text}
        for item in from_input(input)
        if isinstance(item, Message) and (item.role == "assistant" or is_from_user(item))
    ]
