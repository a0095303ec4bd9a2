"""The model of a `RemoteAgent`: each reply is one exchange with the remote agent."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncGenerator, Callable
from typing import TYPE_CHECKING, Any

from a2a.types import TaskState

from agents._core.util import cancel_and_wait
from agents.a2a import parts
from agents.a2a.briefing import approval_call, briefing
from agents.a2a.delivery import deliver
from agents.a2a.peer import Peer, Progress, RemoteAgentError
from agents.exceptions import UserError
from agents.handoffs import way_back_among
from agents.messages import Item, Message, ToolCall
from agents.models.events import EventWriter
from agents.models.interface import ModelReply, ModelRequest, NativeModel, Restart, StreamPart

if TYPE_CHECKING:
    from agents.a2a.remote_agent import RemoteAgent

_ANSWERS = (TaskState.TASK_STATE_COMPLETED, TaskState.TASK_STATE_REJECTED, *parts.WAITING)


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
            refused_edits = await deliver(connection, told, request.idempotency_key, progress)
        items = self._items(request, progress, refused_edits)
        return ModelReply(items, model=self.name, provider="a2a")

    def _items(
        self, request: ModelRequest, progress: Progress, refused_edits: dict[str, str]
    ) -> list[Item]:
        state, said = progress.status.state, progress.status.message.parts
        name = TaskState.Name(state).removeprefix("TASK_STATE_").lower().replace("_", " ")
        note = progress.note
        if state not in _ANSWERS:
            raise RemoteAgentError(f"The task at {self.peer.url} is {name}. {note:.500}".strip())
        ids = {"context_id": progress.context_id}
        if state in parts.WAITING:
            ids["task_id"] = progress.task_id
            if approvals := parts.approvals_in(said):
                return [
                    approval_call(each, self.name, ids, refused_edits.get(each.call_id, ""))
                    for each in approvals
                ]
        status = parts.as_text(said).strip()
        if state == TaskState.TASK_STATE_COMPLETED:
            text = progress.text or status
        elif state == TaskState.TASK_STATE_REJECTED:
            text = f"The request was declined. {note}".strip()
        else:
            text = "\n\n".join(filter(None, (progress.text, status)))
        # A blank message would be dropped from the history, and the ids with it.
        text = text if text.strip() else f"[The task is {name}, with no message.]"
        if (way_back := way_back_among(request.handoffs)) and state not in parts.WAITING:
            result = json.dumps({"result": text})
            return [ToolCall("", way_back.tool_name, result, origin=self.name, extra=ids)]
        return [Message("assistant", text, origin=self.name, extra=ids)]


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
