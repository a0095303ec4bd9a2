"""What a member of staff asks for, under their name.

Each method raises if it is refused, and otherwise returns as soon as it is on record. A run that it
begins belongs to the host, so it outlives the tab. What has no `by` of its own leaves a note.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal
from uuid import uuid4

from agents._core.resolution import Resolution, Resolve, Resolver
from agents._core.tool_output import CallResult
from agents.conversation import Conversation
from agents.conversation.feedback import Rating
from agents.exceptions import RunCancelledError, UnresolvedCall, UserError
from agents.stores import ConversationInfo, DeferredCall, PendingApproval
from agents.studio.calls import Doubt, outcome_of_doubt
from agents.studio.state import Studio
from agents.timeline import timeline

MORE_TURNS = 10


class Actions:
    def __init__(self, studio: Studio, name: Callable[[], str]) -> None:
        self.studio, self._host, self.name = studio, studio.host, name

    async def send(self, id: str, message: str, *, drop_unanswered: bool = False) -> None:
        """As the user. This waits for the run, to raise if the message never reached the log."""
        chat, message_id = await self._when_free(id), uuid4().hex
        if drop_unanswered:
            await self._note(chat, "Dropped the unanswered message, and wrote the next one.")
        elif (info := await chat.info()) and info.owner:
            raise UserError(f"This conversation is {info.owner}'s. Reply to them as staff.")
        length = await self._length(id)
        run = self._host.send(
            chat, message, stream=True, message_id=message_id, drop_unanswered=drop_unanswered
        )
        self.studio.watch(run, length)
        if (setback := await self.studio.finished(id)) and not await chat.run(message_id):
            raise UserError(setback)

    async def resume(self, seen: ConversationInfo, *, more_turns: bool = False) -> None:
        chat, options = await self._as_seen(seen), {}
        if more_turns:  # The limit counts the turns that have been taken too.
            steps = (await timeline(chat.store, chat.id))[-1].steps
            options["max_turns"] = sum(step.kind == "model" for step in steps) + MORE_TURNS
        await self._note(chat, f"Allowed {MORE_TURNS} more turns." if more_turns else "Resumed.")
        await self._resume(chat, **options)

    async def replace_message(self, seen: ConversationInfo, message: str) -> None:
        await self._as_seen(seen)
        await self.send(seen.id, message, drop_unanswered=True)

    async def dismiss(self, seen: ConversationInfo) -> None:
        """Leave a turn unfinished. A transfer to the same agent ends it, and asks no model."""
        chat = await self._as_seen(seen)
        await chat.transfer(seen.agent, by=self._by())
        await self._note(chat, "Dismissed the turn that had not finished.")

    async def stop(self, id: str) -> None:
        chat, by = await self.studio.for_running(id), self._by()
        run = await chat.run()  # What earlier messages left waiting is not this turn's.
        if await chat.cancel(run_id=run.id if run and run.parked else None):
            await chat.post("Stopped the turn.", by=by, private=True)

    async def approve(self, call: PendingApproval, arguments: str | None = None) -> None:
        chat = await self._checked(call.conversation_id)
        await chat.approve(call.call_id, by=self._by(), arguments=arguments)
        await self._carry_on(chat)

    async def reject(self, call: PendingApproval, message: str | None = None) -> None:
        chat = await self.studio.for_running(call.conversation_id)
        await chat.reject(call.call_id, by=self._by(), message=message)
        await self._carry_on(chat)

    async def complete(self, call: DeferredCall, result: Any) -> None:
        chat = await self._checked(call.conversation_id)
        await chat.complete(call.call_id, result, by=self._by())
        await self._carry_on(chat)

    async def withdraw(self, call: DeferredCall) -> None:
        chat, by = await self.studio.for_running(call.conversation_id), self._by()
        if not await chat.withdraw(call.call_id):
            raise UserError("It no longer waits, or another call is in doubt.")
        await chat.post(f"Withdrew {call.tool_name}.", by=by, private=True)
        if await chat.status() == "running":
            await self._carry_on(chat)

    async def record(self, doubt: Doubt, result: str) -> None:
        """A call in doubt did happen."""
        chat = await self._in_doubt(doubt)
        if (info := await chat.info()) and info.error_code == RunCancelledError.code:
            await self._note(chat, f"Typed the result of {doubt.call.name}.")
            await self._resolve(chat, doubt, CallResult(result))  # It rolls back, and no more.
            return
        await chat.complete(doubt.call.call_id, result, by=self._by())
        if (info := await chat.info()) and not (info.in_doubt or info.has_writer):
            await self._resume(chat)

    async def resolve(self, doubt: Doubt, how: Literal["retry", "skip"]) -> None:
        chat = await self._in_doubt(doubt)
        await self._note(chat, f"Chose to {how} {doubt.call.name}, which was in doubt.")
        await self._resolve(chat, doubt, how)

    async def take(self, id: str, *, force: bool = False) -> None:
        await (await self._for_staff(id)).take(self._by(), force=force)

    async def post(self, id: str, text: str, *, private: bool = False) -> None:
        await (await self._for_staff(id)).post(text, by=self._by(), private=private)

    async def hand_back(self, id: str, note: str, to: str | None, *, speaks: bool) -> None:
        chat = await self.studio.for_running(id)
        await chat.hand_back(note=note, to=to, by=self._by())
        if await chat.status() in (("running", "idle", "paused") if speaks else ("running",)):
            await self._resume(chat)

    async def give_feedback(
        self, id: str, message: str, rating: Rating | None, comment: str, tags: Sequence[str]
    ) -> None:
        await self._host.conversation(id).give_feedback(
            message, rating=rating, comment=comment, tags=tags, by=self._by()
        )

    def _by(self) -> str:
        if not (name := self.name()):
            raise UserError("Enter your name at the top of the page first. It goes on record.")
        return name

    async def _note(self, chat: Conversation[Any], text: str) -> None:
        await chat.post(text, by=self._by(), private=True)

    async def _for_staff(self, id: str) -> Conversation[Any]:
        """Only a conversation's beginning, and a rollback, need a context."""
        info = await self._host.store.info(id)
        is_at_rest = info and info.status != "running"
        return self._host.conversation(id) if is_at_rest else await self.studio.for_running(id)

    async def _when_free(self, id: str) -> Conversation[Any]:
        chat = await self.studio.for_running(id)
        if self.studio.is_running(id):
            raise UserError("This conversation is still running. Wait for it to finish.")
        return chat

    async def _checked(self, id: str) -> Conversation[Any]:
        """So that a decision is not spent on a conversation that could not go on here."""
        chat = await self.studio.for_running(id)
        if not self._host.fleet and (faults := await chat.check()):
            raise UserError(
                f"Nothing was decided, as the studio could not carry on. {' '.join(faults)} "
                "Start it with the agents and the --context that this conversation was begun with."
            )
        return chat

    async def _as_seen(self, seen: ConversationInfo) -> Conversation[Any]:
        chat = await self._when_free(seen.id)
        if standing(await chat.info()) != standing(seen):
            raise UserError("The conversation has moved on since you looked.")
        return chat

    async def _in_doubt(self, doubt: Doubt) -> Conversation[Any]:
        await self._refuse_if_overtaken(doubt)
        await self.studio.finished(doubt.conversation_id)
        return await self._checked(doubt.conversation_id)

    async def _refuse_if_overtaken(self, doubt: Doubt) -> None:
        """Someone else may have retried it since, and that attempt may have taken effect."""
        if outcome := await outcome_of_doubt(self._host.store, doubt):
            raise UserError(f"The call has moved on since you looked. {outcome}")

    async def _resolve(self, chat: Conversation[Any], doubt: Doubt, answer: Resolution) -> None:
        async def unless_overtaken(call: UnresolvedCall) -> Resolution | None:
            await self._refuse_if_overtaken(doubt)
            return answer if call.call_id == doubt.call.call_id else None

        # A function is asked again under the claim, but cannot be sent to a worker.
        by_id: Resolve = {doubt.call.call_id: answer}
        how: Resolve | Resolver = by_id if self._host.fleet else unless_overtaken
        await self._resume(chat, resolve=how)

    async def _carry_on(self, chat: Conversation[Any]) -> None:
        """A run that is under way takes a decision up, and must not be retried if it fails."""
        info = await chat.info()
        if not info or info.has_writer or info.in_doubt:
            return
        # After a cancel, a resume makes only the calls that have outlived it.
        if info.status in ("running", "with_human") or info.error_code == RunCancelledError.code:
            await self._resume(chat, asked_at=info.record_count)

    async def _resume(self, chat: Conversation[Any], **options: Any) -> None:
        length = await self._length(chat.id)
        self.studio.watch(self._host.resume(chat, stream=True, **options), length)

    async def _length(self, id: str) -> int:
        return info.record_count if (info := await self._host.store.info(id)) else 0


def standing(info: ConversationInfo | None) -> object:
    """What a decision about an unfinished turn rests on. A note does not change it."""
    return info and (info.id, info.status, info.error_code, info.reason, info.has_writer)
