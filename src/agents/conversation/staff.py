"""What staff and programs do in a conversation: take it, write in it, and move it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from agents.agent import Agent
from agents.conversation.letters import Remark
from agents.conversation.view import owned_by
from agents.conversation.waiting import GRACE_SECONDS, Waiting
from agents.engine import decisions, staff
from agents.engine.records import Parked, Posted
from agents.exceptions import UserError, WrongOwnerError
from agents.stored.pages import records_in
from agents.stores.base import patience_for

if TYPE_CHECKING:
    from agents._core.util import Json
    from agents.stored.log import LogWriter


class Staff(Waiting):
    _set_timer: Callable[[str], Awaitable[None]] | None = None
    """A fleet knows only of the deadlines that its own runs have made, and must be told others."""

    async def take(self, by: str, *, force: bool = False) -> None:
        """Have the conversation to yourself until you hand it back. A run under way is cancelled.

        What was waiting still waits, and a pattern whose call you approve runs to its end.

        Args:
            by: Your name. If someone else has it, this raises `TakenError`.
            force: Take it from them.
        """
        _check_text("by", by)
        await self._stop_agents()
        async with self._writing(self._wait) as writer:
            await self._begin_if_new(writer)
            await writer.write(staff.taking(writer.log.state, by, force=force))

    async def post(self, text: str, *, by: str, private: bool = False) -> None:
        """Write to the user, which takes the conversation.

        Args:
            private: Leave a note for other staff. Neither the user nor any model sees it.
        """
        _check_text("text", text)
        _check_text("by", by)
        if private and not self._hosting and await self.info():
            return await Remark(self._log, Posted(by, text, True)).deliver(patience_for(self._wait))
        if not private:
            await self._stop_agents()
        async with self._writing(self._wait) as writer:
            if await self._was_written(posted := Posted(by, text, bool(private))):
                return None
            await self._begin_if_new(writer)
            taking = [] if private else staff.taking(writer.log.state, by)
            return await writer.write([*taking, posted])

    async def hand_back(
        self, *, note: str = "", to: Agent[Any] | str | None = None, by: str | None = None
    ) -> None:
        """Give the conversation back to the agents. They speak at the next `send` or `resume`.

        Args:
            note: For the model. The user does not see it.
            to: An agent or its name, in place of the one that had the conversation.
            by: If given, it must be whoever has taken the conversation.
        """
        if not isinstance(note, str):
            raise UserError(f"A note is text, not {note!r:.100}.")
        target = None if to is None else self._findable(to)
        async with self._writing(self._wait) as writer:
            await self._hand_back(writer, by, note)
            if target:
                await self._transfer(writer, target, by or "staff")
        await self._report_deadline()

    async def transfer(self, agent: Agent[Any] | str, *, by: str = "program") -> None:
        """Hand the conversation to an agent or a `Human`. No model is asked."""
        _check_text("by", by)
        target = self._findable(agent)
        async with self._writing(self._wait) as writer:
            if writer.log.state.custody:
                await self._hand_back(writer, None, "")
            await self._transfer(writer, target, by)
        await self._report_deadline()

    async def set_owner(
        self, owner: str, *, tenant: str | None = None, metadata: Json | None = None
    ) -> None:
        """Give an owner to a conversation that was begun without one."""
        _check_text("owner", owner)
        async with self._writing(self._wait) as writer:
            state = writer.log.state
            if not state.progress:
                raise UserError(f"Conversation {self.id!r} has not begun. Open it with owner=.")
            had = state.owned
            is_settled = had and (had.owner or had.tenant)
            if (
                had
                and is_settled
                and (had.owner not in (None, owner) or tenant not in (None, had.tenant))
            ):
                raise WrongOwnerError(f"Conversation {self.id!r} has an owner or a tenant already.")
            kept = {**(had.metadata if had else {}), **(metadata or {})}
            await writer.write(
                [*filter(None, [owned_by(owner, tenant or (had and had.tenant) or None, kept)])]
            )

    async def _stop_agents(self) -> None:
        if (info := await self.info()) and info.has_writer and info.status == "running":
            run_id = (await self._log.read()).state.run.input.run_id
            await self._cancel(GRACE_SECONDS, run_id, keeps_message=True)

    async def _was_written(self, posted: Posted) -> bool:
        """By an earlier attempt of a worker."""
        since = self._hosting.asked_at if self._hosting else None
        return since is not None and posted in records_in(
            self.id, await self.store.read(self.id, since), since
        )

    async def _report_deadline(self) -> None:
        if self._set_timer and await self._next_deadline():
            await self._set_timer(self.id)

    async def _begin_empty(self) -> None:
        async with self._writing(self._wait) as writer:
            await self._begin_if_new(writer)

    async def _begin_if_new(self, writer: LogWriter) -> None:
        if not writer.log.state.progress:
            await self._transfer(writer, self._team().entry, "")

    async def _hand_back(self, writer: LogWriter, by: str | None, note: str) -> None:
        state = writer.log.state
        if by is not None and state.custody:
            _check_text("by", by)
            staff.taking(state, by)
        name = by or (state.custody and state.custody.taken_by) or "A member of staff"
        if state.aside:
            decisions.refuse_doubt(state)
            await writer.write([Parked(state.aside.call_id)])
        await writer.write(staff.handing_back(state, name, note))

    async def _transfer(self, writer: LogWriter, target: Agent[Any], by: str) -> None:
        await self._configure(run := self._new_run({}))
        stored = self._stored_run(run, writer)
        stored.load_context({}, is_send=not writer.log.state.progress)
        await stored.transfer(target, by, self._owned)

    def _findable(self, agent: Agent[Any] | str) -> Agent[Any]:
        roster = self._team()
        if isinstance(agent, str):
            return roster.agent(agent)
        if not (isinstance(agent, Agent) and roster.can_find(agent)):
            raise UserError(
                f"{agent!r:.100} cannot be reached from {roster.entry.name}, so no other process "
                "could find it. List it in some agent's handoffs, if need be as "
                "handoff(agent, is_enabled=False)."
            )
        return agent


def _check_text(name: str, value: object) -> None:
    if not isinstance(value, str) or not value.strip():
        raise UserError(f"{name} is text that is not empty, not {value!r:.100}.")
