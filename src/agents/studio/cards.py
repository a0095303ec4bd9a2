"""A card for each kind of thing that waits for a person."""

from __future__ import annotations

import json
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from agents.exceptions import MaxTurnsExceeded, UserError
from agents.stores import ConversationInfo, DeferredCall, PendingApproval
from agents.studio import widgets as w
from agents.studio.actions import MORE_TURNS, Actions, standing
from agents.studio.board import Card
from agents.studio.calls import Doubt, outcome_of, outcome_of_doubt
from agents.studio.state import Studio
from agents.studio.wording import clock, indented, joined

_HOST_COMES_WITHIN = timedelta(seconds=5)
_MOST_CHOICES = 12
_UNFINISHED = {
    "running": "This turn has not finished, and nobody is working on it",
    "paused": "The time to wait has run out",
    "failed": "This turn failed",
    "cancelled": "This turn was stopped",
}


def _facts(verb: str, call: PendingApproval | DeferredCall) -> str:
    ends = f"expires {clock(call.expires_at)}" if call.expires_at else ""
    return joined(f"{verb} by {call.agent}", clock(call.requested_at), ends, call.call_id)


class ApprovalCard(Card):
    def __init__(self, actions: Actions, call: PendingApproval, *, links: bool = False) -> None:
        super().__init__(actions, call.conversation_id, links=links)
        self._call, self._arguments = call, indented(call.arguments)
        title = f"{call.tool_name} needs approval"
        self.draw("approval", "front_hand", title, _facts("Asked", call), self._arguments)

    def choose(self) -> None:
        w.button("Approve", lambda: self._approve(None), "primary")
        w.button("Edit", self._edit)
        w.button("Reject", self._refuse, "danger")

    async def outcome(self) -> str | None:
        return await outcome_of(self.actions.studio.store, self._call)

    def _edit(self) -> None:
        with self.form(shows_body=False):
            edited = w.field("Arguments", self._arguments, lines=True)
            edited.classes("mono").props("autofocus spellcheck=false")
            with w.box("actions"):
                w.button("Approve with these", lambda: self._approve(edited.value), "primary")
                w.button("Back", self.back)

    def _refuse(self) -> None:
        with self.form():
            reason = w.field("What to tell the agent (optional)").props("autofocus")
            with w.box("actions"):
                w.button("Reject the call", lambda: self._reject(reason.value or ""), "danger")
                w.button("Back", self.back)

    async def _approve(self, edited: str | None) -> None:
        arguments = None if edited == self._arguments else edited
        await self.attempt(lambda: self.actions.approve(self._call, arguments))

    async def _reject(self, reason: str) -> None:
        await self.attempt(lambda: self.actions.reject(self._call, reason.strip() or None))


class DeferredCard(Card):
    """A call that waits for another system, or for the user's answer."""

    def __init__(self, actions: Actions, call: DeferredCall, *, links: bool = False) -> None:
        super().__init__(actions, call.conversation_id, links=links)
        self._call, self._schema = call, call.answer_schema or {"type": "string"}
        if call.question:
            facts = joined("Waits for the user's answer", _facts("asked", call))
            self.draw("deferred", "help_outline", call.question, facts)
        else:
            title, arguments = f"{call.tool_name} waits for its result", indented(call.arguments)
            self.draw("deferred", "schedule", title, _facts("Called", call), arguments)

    def choose(self) -> None:
        choices = [True, False] if self._schema.get("type") == "boolean" else []
        choices = self._schema.get("enum", choices)
        if 0 < len(choices) <= _MOST_CHOICES:
            for choice in choices:
                give = partial(self.actions.complete, self._call, choice)
                label = ("Yes" if choice else "No") if isinstance(choice, bool) else str(choice)
                w.button(label, partial(self.attempt, give))
        elif self._call.question:
            label = "The answer" if self._takes_text() else "The answer, as JSON"
            w.button("Answer for the user", lambda: self.ask(label, "Answer", self._give))
        else:
            w.button("Give the result", lambda: self.ask("The result", "Record", self._give))
        withdraw = partial(self.actions.withdraw, self._call)
        w.button("Withdraw", lambda: self.attempt(withdraw), "danger last")

    async def outcome(self) -> str | None:
        return await outcome_of(self.actions.studio.store, self._call)

    def _takes_text(self) -> bool:
        return self._schema.get("type") == "string"

    async def _give(self, text: str) -> None:
        try:
            value: Any = text if self._takes_text() else json.loads(text)
        except (ValueError, RecursionError):
            wanted = json.dumps(self._schema, ensure_ascii=False)
            raise UserError(f"That is not JSON. The answer must fit {wanted}") from None
        await self.actions.complete(self._call, value)


class DoubtCard(Card):
    def __init__(self, actions: Actions, doubt: Doubt, *, links: bool = False) -> None:
        super().__init__(actions, doubt.conversation_id, links=links)
        self._doubt, call = doubt, doubt.call
        again = f"attempt {doubt.retries + 1}" if doubt.retries else ""
        facts = joined(f"Called by {call.agent}", again, f"idempotency key {call.idempotency_key}")
        title = f"{call.name} was cut off, and may have taken effect"
        self.draw("doubt", "report_problem", title, facts, indented(call.arguments))

    def choose(self) -> None:
        record = partial(self.actions.record, self._doubt)
        resolve = partial(self.actions.resolve, self._doubt)
        w.button("It happened", lambda: self.ask("What it returned", "Record", record))
        w.button("It did not: run it again", lambda: self.attempt(lambda: resolve("retry")))
        w.button("Skip it", lambda: self.attempt(lambda: resolve("skip")))

    async def outcome(self) -> str | None:
        return await outcome_of_doubt(self.actions.studio.store, self._doubt)


class UnfinishedCard(Card):
    """A turn that failed, was stopped, or that nobody is carrying on."""

    takes_over = True

    def __init__(self, actions: Actions, info: ConversationInfo, *, links: bool = False) -> None:
        super().__init__(actions, info.id, links=links)
        self._info = info
        facts = joined(f"With {info.agent}", clock(info.updated_at), info.owner or "")
        reason = (info.reason or "") * links  # A chat has it just above.
        self.draw("unfinished", "error_outline", _UNFINISHED[info.status], facts, reason)
        self.problem.text = actions.studio.setback_of(info)

    def choose(self) -> None:
        actions, info = self.actions, self._info
        is_out_of_turns = info.error_code == MaxTurnsExceeded.code
        resume = partial(actions.resume, info, more_turns=is_out_of_turns)
        label = f"Allow {MORE_TURNS} more turns" if is_out_of_turns else "Resume"
        w.button(label, lambda: self.attempt(resume), "primary")
        if info.status in ("failed", "cancelled"):
            asking = "What to send in its place", "Drop and send"
            replace = partial(actions.replace_message, info)
            w.button("Drop the message", lambda: self.ask(*asking, replace))
        if info.status in ("failed", "running"):
            w.button("Dismiss", lambda: self.attempt(lambda: actions.dismiss(info)))

    async def outcome(self) -> str | None:
        now = await self.actions.studio.store.info(self.conversation_id)
        if standing(now) == standing(self._info):
            return None
        return "It has been taken up."


def is_abandoned(studio: Studio, info: ConversationInfo) -> bool:
    """A turn that is ready to go on, as after a decision, and that no host has come for."""
    if info.status != "running" or info.has_writer or info.in_doubt or studio.is_running(info.id):
        return False
    is_late = datetime.now(UTC) - info.updated_at > _HOST_COMES_WITHIN
    return is_late or bool(studio.setback_of(info))
