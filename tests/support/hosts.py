"""Runs that were cut off, and a fleet in this process."""

import pytest

from agents import Agent, Conversation, Host
from agents.conversation import Fleet
from agents.exceptions import HostClosedError
from agents.testing import FunctionModel
from tests.contract.team import until
from tests.support.scripted import Gate, call


async def cut_off(store, id="c", name="a", in_tool=False, **options):
    """Leave a run as a process that stopped would."""
    gate = Gate()
    model = FunctionModel((lambda request: call("wait")) if in_tool else gate.reply)
    host = Host(Agent(name, model=model, tools=[gate.tool()]), store=store)
    run = host.send(host.conversation(id, **options), "hi")
    await gate.reached()
    await host.close(0)
    with pytest.raises(HostClosedError):
        await run.result()


async def settles(store, status, id="c"):
    async def has_settled():
        info = await store.info(id)
        return info.status == status and not info.has_writer

    await until(has_settled)
    return await store.info(id)


class Nearby(Fleet):
    def __init__(self, agent, store):
        self._opened = lambda id: Conversation(agent, id, store=store)

    async def send(self, conversation_id, message, options):
        return (await self._opened(conversation_id).send(message, **options)).final_output

    async def resume(self, conversation_id, options):
        return (await self._opened(conversation_id).resume(**options)).final_output
