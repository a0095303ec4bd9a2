import asyncio
import os
import uuid
from contextlib import AsyncExitStack

import pytest
from temporalio.client import Client, WorkflowExecutionStatus

from agents import Conversation
from agents.stores import PostgresStore
from agents.temporal import TemporalConversation, conversation_worker


class Fleet:
    """A task queue and a schema of the test's own."""

    def __init__(self, client, store, stack):
        self.client, self.store, self._stack = client, store, stack
        self.task_queue = f"test-{uuid.uuid4().hex}"

    def worker(self, open, **options):
        return conversation_worker(self.client, open, task_queue=self.task_queue, **options)

    async def serve(self, agent, **options):
        await self.start(lambda id: Conversation(agent, id, store=self.store, **options))

    async def start(self, open, **options):
        await self._stack.enter_async_context(self.worker(open, **options))

    def chat(self, id="customer-7", **options):
        return TemporalConversation(self.client, id, task_queue=self.task_queue, **options)

    def workflow(self, chat):
        return self.client.get_workflow_handle(chat.workflow_id)

    async def is_open(self, chat):
        return (await self.workflow(chat).describe()).status == WorkflowExecutionStatus.RUNNING

    async def closed(self, chat):
        async with asyncio.timeout(60):
            await self.workflow(chat).result()


@pytest.fixture
async def fleet(postgres_url):
    client = await Client.connect(os.environ["TEST_TEMPORAL_ADDRESS"])
    async with PostgresStore(postgres_url) as store, AsyncExitStack() as stack:
        yield Fleet(client, store, stack)
