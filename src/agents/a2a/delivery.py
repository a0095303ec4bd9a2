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
    """Gives, by the server's call id, what it found wrong with an edit or an answer."""
    if not told.carries_on:
        await _say(connection, told, message_id, progress)
        return {}
    problems = dict(told.refused_edits)
    replies: list[Decision | parts.Answer] = [*told.decisions, *told.answers]
    for number, reply in enumerate(replies):
        task = WaitingTask(connection, told.context_id, told.tasks[reply.call_id])
        await task.decide(reply, f"{message_id}-{number}")
        problems |= task.refused_edits
    await WaitingTask(connection, told.context_id, told.task_id).carry_on(message_id, progress)
    return problems


async def still_waiting(connection: Connection, told: Briefing, besides: str) -> list[types.Task]:
    """The earlier tasks that need a decision or an answer yet."""
    tasks = [
        await connection.task(id) for id in dict.fromkeys(told.tasks.values()) if id != besides
    ]
    return [task for task in tasks if task and task.status.state in parts.WAITING]


async def words_of_staff(
    connection: Connection, told: Briefing, progress: Progress
) -> tuple[list[str], int]:
    """What the server's staff have written since the last reply, and how much in this task."""

    async def written_in(task_id: str) -> list[str]:
        task = await connection.task(task_id)
        return [parts.as_text(each.parts) for each in (parts.staff_messages(task) if task else ())]

    is_with_staff, (last, heard) = parts.awaited_in(progress.status) == "staff", told.last_read
    own = await written_in(progress.task_id) if is_with_staff else []
    may_have_more = last not in ("", progress.task_id) and (is_with_staff or told.task_id)
    missed = (await written_in(last))[heard:] if may_have_more else []
    return [*missed, *own], len(own)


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

    async def decide(self, decision: Decision | parts.Answer, message_id: str) -> bool:
        """Has the server act on it, and go no further. False if the call was not waiting."""
        standing = Progress(lambda text: None)
        standing.take_task(await self._read())
        await self._connection.follow(standing)
        said = standing.status.message.parts
        if isinstance(decision, Decision):
            waiting = [each.call_id for each in parts.approvals_in(said)]
            part = parts.decisions_part([decision])
        else:
            waiting = [each.call_id for each in parts.questions_in(said)]
            part = parts.answers_part([decision])
        if decision.call_id not in waiting:
            return False
        message, progress = self._reply(message_id, part), Progress(lambda text: None)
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
        if task.status.state in (*parts.WAITING, *parts.STOPPED) and not asks_in_words(task.status):
            message = self._reply(message_id, parts.decisions_part([]))
            return await self._connection.send(message, progress)
        progress.take_task(task)
        return await self._connection.follow(progress)

    async def _read(self) -> types.Task:
        if not (task := await self._connection.task(self._task_id)):
            raise ValueError("It no longer has the task that was waiting. Send a new message.")
        return task

    def _reply(self, message_id: str, part: types.Part) -> types.Message:
        message = _message(message_id, self._context_id, [part])
        message.task_id = self._task_id
        return message


def asks_in_words(status: types.TaskStatus) -> bool:
    """As other makers' servers do."""
    needs_input = status.state == types.TaskState.TASK_STATE_INPUT_REQUIRED
    return needs_input and not parts.has_requests(status.message.parts)


def _message(id: str, context_id: str, said: Sequence[types.Part]) -> types.Message:
    message = types.Message(
        message_id=id, role=types.Role.ROLE_USER, context_id=context_id, parts=said
    )
    # We come back to a task only when our own run is resumed, whose timeout may have cancelled it.
    message.metadata[parts.RESUME_CANCELLED] = True
    return message
