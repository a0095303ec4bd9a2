"""The official client, with less to type."""

import uuid
from contextlib import asynccontextmanager

import httpx2
from a2a import helpers, types
from a2a.client import ClientConfig, create_client
from a2a.types import TaskState


class Caller:
    def __init__(self, client):
        self.client = client

    async def events(self, *parts, at_once=False, **fields):
        parts = [types.Part(text=part) if isinstance(part, str) else part for part in parts]
        fields = {"message_id": str(uuid.uuid4()), "role": "ROLE_USER", **fields}
        request = types.SendMessageRequest(
            message=types.Message(parts=parts, **fields),
            configuration={"return_immediately": at_once},
        )
        return [event async for event in self.client.send_message(request)]

    async def send(self, *parts, **fields):
        return (await self.events(*parts, **fields))[0].task

    async def decide(self, task, **decision):
        return await self.send(helpers.new_data_part({"decisions": [decision]}), task_id=task.id)

    async def get(self, id):
        return await self.client.get_task(types.GetTaskRequest(id=id))

    async def cancel(self, task):
        return await self.client.cancel_task(types.CancelTaskRequest(id=task.id))


@asynccontextmanager
async def calling(url, streaming=False, headers=None):
    async with httpx2.AsyncClient(timeout=60, headers=headers) as http:
        yield Caller(await create_client(url, ClientConfig(streaming, httpx_client=http)))


def outcome(task):
    state = TaskState.Name(task.status.state).removeprefix("TASK_STATE_")
    said = [*map(helpers.get_artifact_text, task.artifacts)]
    return state, "".join(said) or helpers.get_message_text(task.status.message)


def data_in(status):
    return next(iter(helpers.get_data_parts(status.message.parts)), {})
