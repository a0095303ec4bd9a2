"""A conversation as a chat shows it: each of the user's messages, and all that followed."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, TypeAlias

from agents._core.util import Json
from agents.conversation import Conversation, Event
from agents.stores import DeferredCall, PendingApproval

Content: TypeAlias = str | list[Json]
LOGGED = "logged-"
"""Begins the id of a message that was sent with none."""


@dataclass
class Turn:
    id: str
    """That of the user's message."""

    message: Content | None = None
    """None until guardrails have accepted it."""

    events: list[Event] = field(default_factory=list)
    """Those that the caller may see."""

    status: str = "running"
    error_code: str | None = None
    agent: str | None = None

    def call_ids(self, type: str) -> list[str]:
        return [event.data["call_id"] for event in self.events if event.type == type]


class Turns:
    def __init__(self, *, is_staff: bool) -> None:
        self.all = [Turn(f"{LOGGED}start")]
        """The first has whatever came before the user's first message."""

        self._is_staff = is_staff
        self._awaits_message = self._is_retracted = False

    async def read(self, chat: Conversation[Any]) -> str | None:
        """Add the whole log, and give the cursor at its end."""
        cursor = None
        async for event in chat.events(follow=False):
            self.add(event)
            cursor = event.id
        return cursor

    def add(self, event: Event) -> bool:
        """Say whether it is something for the caller to be shown."""
        turn = self.all[-1]
        if event.type == "retracted":  # The next run takes its place, under the same id.
            self.all[-1], self._awaits_message = Turn(turn.id), True
            self._is_retracted = True
        elif event.type == "run" and self._is_retracted:
            self._is_retracted = False
        elif event.type == "run":
            self._awaits_message = event.data["message_id"] is not None
            self.all += [Turn(event.data["message_id"])] if self._awaits_message else []
        elif event.type == "message" and event.data["role"] == "user":
            if not self._awaits_message:
                self.all.append(Turn(f"{LOGGED}{event.id}"))
            self.all[-1].message, self._awaits_message = event.data["content"], False
        elif event.type == "status":
            turn.status, turn.error_code = event.data["status"], event.data["error_code"]
            turn.agent = event.author
        elif self._is_staff or event.audience == "everyone":
            turn.events += [event] if event.id else []
            return True
        return False

    def named(self, id: str) -> Turn | None:
        return next((turn for turn in reversed(self.all) if turn.id == id), None)

    def events(self, type: str) -> list[Event]:
        return [event for turn in self.all for event in turn.events if event.type == type]


@dataclass(frozen=True)
class Waits:
    """What the caller can give the conversation, so that it goes on."""

    approvals: list[PendingApproval]
    questions: list[DeferredCall]

    @classmethod
    async def of(cls, chat: Conversation[Any], *, is_staff: bool) -> Waits:
        questions = [call for call in await chat.deferred() if call.question]
        return cls(await chat.pending() if is_staff else [], questions)

    def in_turn(self, turn: Turn) -> Waits:
        asked = {*turn.call_ids("approval"), *turn.call_ids("question")}
        return Waits(
            [call for call in self.approvals if call.call_id in asked],
            [call for call in self.questions if call.call_id in asked],
        )

    @property
    def call_ids(self) -> set[str]:
        return {c.call_id for c in self.approvals} | {c.call_id for c in self.questions}
