"""Gets a briefing to a remote agent, whatever has become of the task that was left waiting."""

from __future__ import annotations

from collections.abc import Sequence

from a2a import types
from a2a.utils.errors import InvalidParamsError

from agents.a2a import parts
from agents.a2a.briefing import Briefing
from agents.a2a.peer import Connection, Progress
from agents.serving.service import Decision


async def deliver(
    connection: Connection, told: Briefing, message_id: str, progress: Progress
) -> dict[str, str]:
    """Gives, by the server's call id, what it found wrong with an edit."""
    if not told.carries_on:
        await _say(connection, told, message_id, progress)
        return {}
    task = WaitingTask(connection, told.context_id, told.task_id)
    for number, decision in enumerate(told.decisions):
        await task.decide(decision, f"{message_id}-{number}")
    await task.carry_on(message_id, progress)
    return told.refused_edits | task.refused_edits


async def _say(connection: Connection, told: Briefing, message_id: str, progress: Progress) -> None:
    task = await connection.task(told.task_id) if told.task_id else None
    if task and any(each.message_id == message_id for each in task.history):
        progress.take_task(task)
        return await connection.follow(progress)
    message = _message(message_id, told.context_id, told.said)
    if task and task.status.state in parts.WAITING:
        message.task_id = told.task_id
    if told.drops_unanswered:
        message.metadata[parts.DROP_UNANSWERED] = True
    return await connection.send(message, progress)


class WaitingTask:
    """It may have been moved on by someone else, or by an earlier try of ours."""

    def __init__(self, connection: Connection, context_id: str, task_id: str) -> None:
        self._connection, self._context_id, self._task_id = connection, context_id, task_id
        self.refused_edits: dict[str, str] = {}

    async def decide(self, decision: Decision, message_id: str) -> bool:
        """Has the server act on it, and go no further. False if the call was not waiting."""
        standing = Progress(lambda text: None)
        standing.take_task(await self._read())
        await self._connection.follow(standing)
        waiting = parts.approvals_in(standing.status.message.parts)
        if all(each.call_id != decision.call_id for each in waiting):
            return False
        message, progress = self._decisions(message_id, [decision]), Progress(lambda text: None)
        message.metadata[parts.CALLS_ONLY] = True
        try:
            await self._connection.send(message, progress)
        except InvalidParamsError as error:
            code = (error.data or {}).get("code")
            if code == "invalid_arguments":
                self.refused_edits[decision.call_id] = f"{error!s:.500}"
            elif code != "not_pending":
                raise
            return decision.call_id in self.refused_edits
        if progress.status.state in parts.STOPPED:
            raise ValueError(f"Its task stopped. {progress.note}".strip())
        return True

    async def carry_on(self, message_id: str, progress: Progress) -> None:
        task = await self._read()
        if task.status.state in (*parts.WAITING, *parts.STOPPED):
            return await self._connection.send(self._decisions(message_id, []), progress)
        progress.take_task(task)
        return await self._connection.follow(progress)

    async def _read(self) -> types.Task:
        if not (task := await self._connection.task(self._task_id)):
            raise ValueError("It no longer has the task that was waiting. Send a new message.")
        return task

    def _decisions(self, message_id: str, decisions: list[Decision]) -> types.Message:
        message = _message(message_id, self._context_id, [parts.decisions_part(decisions)])
        message.task_id = self._task_id
        return message


def _message(id: str, context_id: str, said: Sequence[types.Part]) -> types.Message:
    message = types.Message(
        message_id=id, role=types.Role.ROLE_USER, context_id=context_id, parts=said
    )
    # We come back to a task only when our own run is resumed, whose timeout may have cancelled it.
    message.metadata[parts.RESUME_CANCELLED] = True
    return message
