"""The model of a `RemoteAgent`: each reply is one exchange with the remote agent."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncGenerator, Callable
from typing import TYPE_CHECKING, Any

from a2a.types import TaskState, TaskStatus

from agents._core.util import Json, cancel_and_wait
from agents.a2a import parts
from agents.a2a.briefing import approval_call, briefing, question_call
from agents.a2a.delivery import asks_in_words, deliver, still_waiting, words_of_staff
from agents.a2a.peer import Peer, Progress, RemoteAgentError
from agents.exceptions import UserError
from agents.handoffs import way_back_among
from agents.messages import Item, Message, ToolCall
from agents.models.events import EventWriter
from agents.models.interface import ModelReply, ModelRequest, NativeModel, Restart, StreamPart

if TYPE_CHECKING:
    from agents.a2a.remote_agent import RemoteAgent

_ANSWERS = (TaskState.TASK_STATE_COMPLETED, TaskState.TASK_STATE_REJECTED, *parts.WAITING)
_WORDS = {"type": "string"}


class RemoteModel(NativeModel):
    def __init__(self, agent: RemoteAgent[Any]) -> None:
        self._agent = agent
        self._peer = agent._peer()

    @property
    def peer(self) -> Peer:
        """The agent's fields may change at any time. Until they do, its card is remembered."""
        if (current := self._agent._peer()) != self._peer:
            self._peer = current
        return self._peer

    @property
    def name(self) -> str:
        """Also the origin of its items, so that a server is sent no ids but its own."""
        return f"a2a:{self.peer.url}"

    async def reply(self, request: ModelRequest) -> ModelReply:
        return await self._exchange(request, lambda text: None)

    async def stream(self, request: ModelRequest) -> AsyncGenerator[StreamPart, None]:
        drafts: asyncio.Queue[str | None] = asyncio.Queue()
        # With a way back, the answer is for the agent who waits for it, and not for the user.
        show = (lambda text: None) if way_back_among(request.handoffs) else drafts.put_nowait
        exchange = asyncio.create_task(self._exchange(request, show))
        exchange.add_done_callback(lambda _: drafts.put_nowait(None))
        drafting = _Drafting(self.name)
        try:
            while (draft := await drafts.get()) is not None:
                for part in drafting.revised(draft):
                    yield part
        finally:
            await cancel_and_wait(exchange)
        for part in drafting.finished(exchange.result()):
            yield part

    async def _exchange(self, request: ModelRequest, on_text: Callable[[str], None]) -> ModelReply:
        if request.idempotency_key is None:
            raise UserError(
                f"{self._agent.name} is a remote agent, and cannot stand in for a language model. "
                "If this was for a summary, give the summariser a model= of its own."
            )
        told = briefing(request.history, self.name, self._agent.name)
        progress = Progress(on_text, told.context_id)
        async with self.peer.connected() as connection:
            problems = await deliver(connection, told, request.idempotency_key, progress)
            state, is_with_staff = progress.status.state, parts.awaited_in(progress.status)
            if state not in _ANSWERS and not is_with_staff:
                said = f"The task at {self.peer.url} is {_name_of(state)}. {progress.note:.500}"
                raise RemoteAgentError(said.strip())
            earlier = await still_waiting(connection, told, progress.task_id)
            from_staff, heard = await words_of_staff(connection, told, progress)
        ids: Json = {"context_id": progress.context_id, "last_read": [progress.task_id, heard]}
        if is_waiting := state in parts.WAITING or is_with_staff:
            ids["task_id"] = progress.task_id
        own = self._calls(progress.status, ids, problems)
        # The user sees an answer, and can reply to it, but not one that goes to a tool.
        if request.is_nested and asks_in_words(progress.status):
            asked = parts.Question(call_id="", question=_text(progress), answer_schema=_WORDS)
            own = {"": question_call(asked, self.name, ids)}
        calls: dict[str, Item] = {}
        for task in earlier:
            calls |= self._calls(task.status, ids | {"task_id": task.id}, problems)
        calls |= own
        text = "\n\n".join([*from_staff, *([] if own or heard else [_text(progress)])])
        if (way_back := way_back_among(request.handoffs)) and not (is_waiting or calls):
            result = json.dumps({"result": text})
            items: list[Item] = [
                ToolCall("", way_back.tool_name, result, origin=self.name, extra=ids)
            ]
        else:
            items = [Message("assistant", text, origin=self.name, extra=ids)] if text else []
        return ModelReply([*items, *calls.values()], model=self.name, provider="a2a")

    def _calls(self, status: TaskStatus, ids: Json, problems: dict[str, str]) -> dict[str, Item]:
        """By the server's call id, a local call for each that waits there."""
        said = status.message.parts if status.state in parts.WAITING else ()
        calls: dict[str, Item] = {}
        for approval in parts.approvals_in(said):
            id = approval.call_id
            calls[id] = approval_call(approval, self.name, ids, problems.get(id, ""))
        for question in parts.questions_in(said):
            id = question.call_id
            calls[id] = question_call(question, self.name, ids, problems.get(id, ""))
        return calls


def _name_of(state: TaskState) -> str:
    return str(TaskState.Name(state)).removeprefix("TASK_STATE_").lower().replace("_", " ")


def _text(progress: Progress) -> str:
    state, status = progress.status.state, parts.as_text(progress.status.message.parts).strip()
    if state == TaskState.TASK_STATE_COMPLETED:
        text = progress.text or status
    elif state == TaskState.TASK_STATE_REJECTED:
        text = f"The request was declined. {progress.note}".strip()
    else:
        is_ours = state in parts.UNDER_WAY or parts.has_requests(progress.status.message.parts)
        text = "\n\n".join(filter(None, (progress.text, progress.note if is_ours else status)))
    # A blank message would be dropped from the history, and the ids with it.
    return text if text.strip() else f"[The task is {_name_of(state)}, with no message.]"


class _Drafting:
    """Turns successive drafts of an answer into stream events. A remote may rewrite its draft."""

    def __init__(self, model: str) -> None:
        self._model, self._shown = model, ""
        self._writer = self._begun()

    def revised(self, draft: str) -> list[StreamPart]:
        events: list[StreamPart] = []
        if not draft.startswith(self._shown):
            events.append(Restart(RemoteAgentError("The remote agent replaced its draft.")))
            self._shown, self._writer = "", self._begun()
        if len(draft) > len(self._shown):
            if not self._shown:
                self._writer.open(Message("assistant", ""))
            self._writer.write(0, "output_text", draft[len(self._shown) :])
            self._shown = draft
        return [*events, *self._writer.take()]

    def finished(self, reply: ModelReply) -> list[StreamPart]:
        first = reply.items[0]
        events = self.revised(first.text if isinstance(first, Message) else "")
        for item in reply.items:
            self._writer.close(0 if isinstance(item, Message) else self._writer.open(item), item)
        self._writer.finish(reply)
        return [*events, *self._writer.take(), reply]

    def _begun(self) -> EventWriter:
        writer = EventWriter()
        writer.start(None, self._model)
        return writer
