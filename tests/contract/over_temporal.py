import os
import uuid
from contextlib import asynccontextmanager

from temporalio.client import Client

from agents import AgentsException, Conversation
from agents.temporal import TemporalConversation, conversation_worker
from tests.contract.edge import Edge, Reply
from tests.contract.team import agent


class Temporal(Edge):
    streams = False
    is_for_staff = True

    def __init__(self, client, task_queue):
        self._chat = lambda id: TemporalConversation(client, id, task_queue=task_queue)

    async def send(self, id, text, stream=False):
        return await _reply(self._chat(id).send(text))

    async def approve(self, id, call_id):
        await self._chat(id).approve(call_id)
        return await _reply(self._chat(id).resume())

    async def cancel(self, id):
        assert await self._chat(id).cancel()

    async def recover(self, id):
        """Temporal tries again only what was sent through it."""
        await self._chat(id).resume()


async def _reply(call):
    try:
        result = await call
    except AgentsException as error:
        return Reply(code=error.code, shown=f"{error} {vars(error)}")
    waiting = [each.call_id for each in result.interruptions]
    return Reply(result.final_output, waiting=waiting, shown=repr(result))


@asynccontextmanager
async def working(store):
    client = await Client.connect(os.environ["TEST_TEMPORAL_ADDRESS"])
    task_queue = f"contract-{uuid.uuid4().hex}"
    async with conversation_worker(
        client, lambda id: Conversation(agent, id, store=store), task_queue=task_queue
    ):
        yield client, task_queue


@asynccontextmanager
async def opened(store):
    async with working(store) as (client, task_queue):
        yield Temporal(client, task_queue)
