"""Models whose replies a test decides."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, TypeAlias

from pydantic import BaseModel

from agents._core.tool_output import to_plain
from agents._core.util import MaybeAwaitable, resolved
from agents.exceptions import UserError
from agents.messages import Item, Message, ToolCall, arguments_text, from_dict
from agents.models.ban import FailedTest
from agents.models.events import replayed
from agents.models.interface import ModelReply, ModelRequest, NativeModel, StreamPart
from agents.usage import Usage

Said: TypeAlias = str | Item | Mapping[str, Any] | BaseModel
"""Text, an item, or an item in the Responses format."""

Step: TypeAlias = Said | Sequence[Said] | ModelReply | BaseException
"""One reply, or the error to raise in its place."""

_ORIGIN = "testing"

_words = re.compile(r"\S+\s*|\s+").findall


class UnexpectedModelCall(FailedTest):
    """A `ScriptedModel` was called after its last reply."""


class UnconsumedModelSteps(AssertionError):
    """A `ScriptedModel` or `ReplayModel` has replies that nobody asked for."""


def assistant_message(text: str) -> Message:
    """A message from the model."""
    return Message("assistant", text, origin=_ORIGIN)


def function_call(
    name: str, arguments: Mapping[str, Any] | BaseModel | str = "{}", call_id: str | None = None
) -> ToolCall:
    """A call to a tool, a handoff or `final_output`. Text is sent as it is, valid JSON or not."""
    text = arguments_text(arguments if isinstance(arguments, str) else to_plain(arguments))
    return ToolCall(call_id or "", name, text, origin=_ORIGIN)


class StandInModel(NativeModel):
    """What the models for tests share."""

    def __init__(self) -> None:
        self.requests: list[ModelRequest] = []
        """Every request so far, in order."""

    async def stream(self, request: ModelRequest) -> AsyncGenerator[StreamPart, None]:
        """The reply, a word at a time."""
        reply = await self.reply(request)
        for event in replayed(reply, _words):
            yield event
        yield reply


class FunctionModel(StandInModel):
    """A model whose reply is what `function` returns for the request. It may be async."""

    def __init__(
        self,
        function: Callable[[ModelRequest], MaybeAwaitable[Step]],
        *,
        default_usage: Usage | None = None,
    ) -> None:
        super().__init__()
        self._function = function
        self._usage = default_usage or Usage()
        self._call_numbers = count(1)

    async def reply(self, request: ModelRequest) -> ModelReply:
        self.requests.append(request)
        step: Step = await resolved(self._function(request))
        if isinstance(step, BaseException):
            raise step
        if isinstance(step, ModelReply):
            return step
        said = step if isinstance(step, list | tuple) else [step]
        usage = replace(self._usage, requests=1, request_usage_entries=[])
        return ModelReply([self._item(each) for each in said], usage, model=self.name)

    def _item(self, said: object) -> Item:
        if isinstance(said, str):
            return assistant_message(said)
        if isinstance(said, ToolCall) and not said.call_id:
            return replace(said, call_id=f"call_{next(self._call_numbers)}")
        if isinstance(said, Item):
            return said
        try:
            return from_dict(said)
        except UserError as error:
            raise UserError(
                "A test model's reply is text, function_call(...), assistant_message(...), a "
                f"list of those, a ModelReply or an exception, not {said!r:.200}."
            ) from error


class ScriptedModel(FunctionModel):
    """A model that gives the replies in `steps`, one for each call.

    A step may be a `ModelReply`, for a `finish` or usage of your choice. `default_usage` sets the
    tokens that the others count.
    """

    def __init__(self, steps: Iterable[Step] = (), *, default_usage: Usage | None = None) -> None:
        super().__init__(self._next_step, default_usage=default_usage)
        self._steps: deque[Step] = deque()
        self.extend(steps)

    @property
    def remaining_steps(self) -> int:
        """How many replies are still to be given."""
        return len(self._steps)

    def enqueue(self, step: Step) -> None:
        """Add a reply to the script."""
        self._steps.append(step)

    def extend(self, steps: Iterable[Step]) -> None:
        """Add several replies to the script."""
        if isinstance(steps, str | Mapping | BaseModel) or not isinstance(steps, Iterable):
            raise UserError(f"A script is a list of replies, as in [{steps!r:.200}].")
        self._steps.extend(steps)

    def assert_complete(self) -> None:
        """Fail unless every reply has been given."""
        if self._steps:
            raise UnconsumedModelSteps(
                f"The script has {len(self._steps)} left, starting with {self._steps[0]!r:.200}."
            )

    def _next_step(self, request: ModelRequest) -> Step:
        if not self._steps:
            last = [*request.history][-1:]
            raise UnexpectedModelCall(
                f"The script ran out: call {len(self.requests)} has no reply. "
                f"Add one for a history that ends in {last!r:.300}."
            )
        return self._steps.popleft()
