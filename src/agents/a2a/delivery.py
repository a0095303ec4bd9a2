"""Gets a briefing to a remote agent, whatever has become of the task that was left waiting."""

from __future__ import annotations

from collections.abc import Sequence

from a2a import types
from a2a.types import TaskState
from a2a.utils.errors import A2AError, InvalidParamsError

from agents.a2a import parts
from agents.a2a.briefing import Briefing
from agents.a2a.peer import Connection, Progress
from agents.serving.service import Decision

_STOPPED = (TaskState.TASK_STATE_FAILED, TaskState.TASK_STATE_CANCELED)


class Delivery:
    """A waiting task may have been moved on by someone else, or by an earlier try of ours."""

    def __init__(self, connection: Connection, told: Briefing, message_id: str) -> None:
        self._connection, self._told, self._message_id = connection, told, message_id
        self.refused_edits: dict[str, str] = {}
        """By the server's call id, what it found wrong."""

    async def make(self, progress: Progress) -> None:
        if self._told.decisions:
            await self._carry_on(progress)
        else:
            await self._say(await self._task(), progress)

    async def _say(self, task: types.Task | None, progress: Progress) -> None:
        if task and any(each.message_id == self._message_id for each in task.history):
            return await self._follow(task, progress)
        message = self._message(self._message_id, self._told.said)
        if task and task.status.state in parts.WAITING:
            message.task_id = self._told.task_id
        if self._told.drops_unanswered:
            message.metadata[parts.DROP_UNANSWERED] = True
        return await self._connection.send(message, progress)

    async def _carry_on(self, progress: Progress) -> None:
        if not (task := await self._task()):
            raise ValueError("It no longer has the task that was waiting. Send a new message.")
        decisions = self._still_open(task)
        asks_anew = not decisions and parts.approvals_in(task.status.message.parts)
        if asks_anew or task.status.state not in (*parts.WAITING, *_STOPPED):
            await self._follow(task, progress)
        else:
            # With no decisions left in it, the message still carries on a task that stopped early.
            await self._decide(decisions, self._message_id, progress)

    async def _decide(self, decisions: list[Decision], message_id: str, progress: Progress) -> None:
        try:
            await self._send_decisions(decisions, message_id, progress)
        except InvalidParamsError as error:
            if _code(error) not in ("invalid_arguments", "not_pending"):
                raise
            await self._decide_one_by_one(decisions, message_id, progress)

    async def _decide_one_by_one(
        self, decisions: list[Decision], message_id: str, progress: Progress
    ) -> None:
        """The server stops at the first that it cannot take, and does not say which that was."""
        for number, decision in enumerate(decisions):
            if progress.is_settled and progress.status.state not in parts.WAITING:
                break
            try:
                await self._send_decisions([decision], f"{message_id}-{number}", progress)
            except InvalidParamsError as error:
                if _code(error) == "invalid_arguments":
                    self.refused_edits[decision.call_id] = f"{error!s:.500}"
                elif _code(error) != "not_pending":
                    raise
        if not progress.is_settled:
            await self._send_decisions([], f"{message_id}-resume", progress)

    async def _send_decisions(
        self, decisions: list[Decision], message_id: str, progress: Progress
    ) -> None:
        message = self._message(message_id, [parts.decisions_part(decisions)])
        message.task_id = self._told.task_id
        await self._connection.send(message, progress)

    async def _task(self) -> types.Task | None:
        return await self._connection.task(self._told.task_id) if self._told.task_id else None

    async def _follow(self, task: types.Task, progress: Progress) -> None:
        progress.take_task(task)
        await self._connection.follow(progress)

    def _still_open(self, task: types.Task) -> list[Decision]:
        waiting = {each.call_id for each in parts.approvals_in(task.status.message.parts)}
        return [each for each in self._told.decisions if each.call_id in waiting]

    def _message(self, id: str, said: Sequence[types.Part]) -> types.Message:
        return types.Message(
            message_id=id, role=types.Role.ROLE_USER, context_id=self._told.context_id, parts=said
        )


def _code(error: A2AError) -> object:
    return (error.data or {}).get("code")
