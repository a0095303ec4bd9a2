"""The same stored chat in each SDK, as a process that `stored.py` drives.

Usage: python stored_contenders.py CONTENDER FILE_OR_URL. Each line of input is `send ID COUNT` or
`prefill ID COUNT`, and is answered with the microseconds of CPU for each message. Imports are
inside the contenders, since a process has only one contender's packages to hand.
"""

import asyncio
import itertools
import sys
import time
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import cache

INSTRUCTIONS = "You are a support agent. " * 20
MODEL, ANSWER = "words-40", "word " * 40
SHOWN = 20
"""The earlier messages that the others send to the model. Our window holds about twice as many."""

_numbers = itertools.count(1)


def question():
    return f"{next(_numbers)} " + "words " * 33


def is_postgres(location):
    return "://" in location


@asynccontextmanager
async def ours(location):
    from agents import Agent, Conversation, RunConfig, Window, set_default_openai_api
    from agents.models.interface import ModelReply, NativeModel
    from agents.stores import MemoryStore, PostgresStore, SQLiteStore, Summary
    from agents.testing import assistant_message

    class Talker(NativeModel):
        async def reply(self, request):
            return ModelReply([assistant_message(ANSWER)])

    set_default_openai_api("chat_completions")
    agent = Agent(name="support", instructions=INSTRUCTIONS, model=MODEL)
    config = RunConfig(history_policy=Window(2000))

    async def send(id):
        chat = Conversation(agent, id, store=store, run_config=config)
        return (await chat.send(question())).final_output

    async def prefill(id, count):
        memory = MemoryStore()
        chat = Conversation(agent.clone(model=Talker()), id, store=memory, run_config=config)
        for _ in range(count - 1):
            await chat.send(question())
        async with store.claim(id) as claim:
            await claim.append(0, await memory.read(id), Summary(agent.name, "idle"))
        await send(id)  # It reads the whole log, and leaves a snapshot.

    async with (PostgresStore if is_postgres(location) else SQLiteStore)(location) as store:
        yield send, prefill


@asynccontextmanager
async def openai_agents(location):
    from sqlalchemy import make_url
    from sqlalchemy.ext.asyncio import create_async_engine

    import agents
    from agents.extensions.memory import SQLAlchemySession

    agents.set_default_openai_api("chat_completions")
    agent = agents.Agent(name="support", instructions=INSTRUCTIONS, model=MODEL)
    config = agents.RunConfig(session_settings=agents.SessionSettings(limit=SHOWN))

    @cache
    def session(id):
        if is_postgres(location):
            return SQLAlchemySession(id, engine=engine, create_tables=True)
        return cleanup.enter_context(closing(agents.SQLiteSession(id, location)))

    async def send(id):
        result = await agents.Runner.run(agent, question(), session=session(id), run_config=config)
        return result.final_output

    async def prefill(id, count):
        await send(id)
        await session(id).add_items(await session(id).get_items() * (count - 1))

    async with AsyncExitStack() as cleanup:
        if is_postgres(location):
            url = make_url(location).set(drivername="postgresql+asyncpg")
            settings = {"server_settings": {"options": url.query["options"]}}
            url = url.difference_update_query(["options"])
            engine = create_async_engine(url, connect_args=settings)
            cleanup.push_async_callback(engine.dispose)
        yield send, prefill


@asynccontextmanager
async def langgraph(location):
    from langchain.agents import create_agent
    from langchain.agents.middleware import before_model
    from langchain_core.messages import RemoveMessage
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    @before_model
    def trim(state, runtime):
        return {"messages": [RemoveMessage(id=old.id) for old in state["messages"][: -SHOWN - 1]]}

    async def send(id):
        thread = {"configurable": {"thread_id": id}}
        state = await agent.ainvoke({"messages": [("user", question())]}, thread)
        return state["messages"][-1].content

    kind = AsyncPostgresSaver if is_postgres(location) else AsyncSqliteSaver
    async with kind.from_conn_string(location) as saver:
        await saver.setup()
        model = ChatOpenAI(model=MODEL, use_responses_api=False)
        agent = create_agent(
            model, system_prompt=INSTRUCTIONS, middleware=[trim], checkpointer=saver
        )
        yield send, None


CONTENDERS = {"handoff-agents": ours, "openai-agents": openai_agents, "langgraph": langgraph}


async def main(contender, location):
    async with CONTENDERS[contender](location) as (send, prefill):
        # In a thread, so that the loop can see to its connections meanwhile.
        while line := await asyncio.to_thread(sys.stdin.readline):
            verb, id, count = line.split()
            started = time.process_time()
            if verb == "prefill":
                await prefill(id, int(count))
            else:
                for _ in range(int(count)):
                    assert await send(id) == ANSWER
            print((time.process_time() - started) * 1e6 / int(count), flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
