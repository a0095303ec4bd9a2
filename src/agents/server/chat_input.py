"""Which of a chat front end's messages go to the agents."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

from agents._core.util import Json
from agents.conversation import Conversation
from agents.exceptions import InputGuardrailTripwireTriggered
from agents.serving.refusal import Refusal

Said: TypeAlias = tuple[str, str | list[Json]]
"""A role, and its content."""


@dataclass(frozen=True)
class ChatInput:
    said: list[Said]
    message_id: str | None

    @classmethod
    def of(cls, said: list[Said], message_id: str | None) -> ChatInput:
        role, last = said[-1] if said else ("", "")
        if role != "user" or (isinstance(last, str) and not last.strip()):
            problem = "messages: The last one must be the user's, and must not be empty."
            raise Refusal(400, "invalid_request", problem)
        return cls(said, message_id)

    @property
    def message(self) -> Any:
        if len(self.said) == 1 and isinstance(text := self.said[0][1], str):
            return text
        return [{"role": role, "content": content} for role, content in self.said if content]

    async def new_to(self, chat: Conversation[Any]) -> ChatInput:
        """Only the last message, unless nothing is stored of the conversation."""
        last = ChatInput(self.said[-1:], self.message_id)
        if self.message_id and (first := await chat.run(self.message_id)):
            return last if len(first.messages) == 1 else self  # A repeat is read as it was then.
        return last if await chat.info() else self

    def after(self, block: InputGuardrailTripwireTriggered) -> ChatInput:
        """What to try next: front ends keep a blocked message, with no reply after it."""
        said = [each for each in self.said if each[1]]
        if len(said) <= 1:
            raise block
        kept = [one for one, then in pairwise(said) if "assistant" in (one[0], then[0])]
        # A handoff's target may block a run whose tools have already had their effect.
        has_begun = not block.run_data or block.run_data.raw_responses
        if has_begun or len(kept) == len(said) - 1:
            problem = "The message was blocked, or an earlier one in messages was."
            raise Refusal(422, "input_blocked", problem) from block
        return ChatInput([*kept, said[-1]], self.message_id and f"{self.message_id} again")
