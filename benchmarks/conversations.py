"""Many conversations at once, and what a long one costs.

    python benchmarks/conversations.py [--postgres URL]

The model is a function, so these are the costs of the engine and the store alone. The exit status
is 1 if any of the concurrent conversations is lost or mixed up with another.
"""

import argparse
import asyncio
import multiprocessing
import statistics
import sys
import tempfile
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial

from scratch_schema import scratch_schema

from agents import Agent, Conversation, RunConfig, RunContextWrapper, Window, function_tool
from agents.messages import ToolResult, is_from_user
from agents.models.interface import ModelReply, NativeModel
from agents.stores import MemoryStore, PostgresStore, SQLiteStore, Summary
from agents.testing import assistant_message, function_call

MESSAGES = 3
MODEL_SECONDS = 0.05
WARM_UP = 20
WINDOW = RunConfig(history_policy=Window(2_000))


@dataclass
class Customer:
    name: str
    notes: int = 0


@function_tool
async def note(context: RunContextWrapper[Customer], text: str) -> str:
    context.context.notes += 1
    return f"{context.context.name} note {context.context.notes}: {text}"


class Clerk(NativeModel):
    """Notes the user's message with the tool, then answers with the tool's result."""

    def __init__(self, seconds=0):
        self._seconds = seconds

    async def reply(self, request):
        await asyncio.sleep(self._seconds)
        last = request.history.exchanges[-1].items[-1]
        if isinstance(last, ToolResult):
            return ModelReply([assistant_message(last.output)])
        assert is_from_user(last)
        return ModelReply([function_call("note", {"text": last.text}, uuid.uuid4().hex)])


def expected(id):
    """Each message, and its answer."""
    said = [f"{id} says {number}" for number in range(1, MESSAGES + 1)]
    return [(text, f"{id} note {number}: {text}") for number, text in enumerate(said, 1)]


def verdict(id, history):
    """What became of a conversation, judged by its history."""
    texts = [
        item["content"] if item["role"] == "user" else item["content"][0]["text"]
        for item in history
        if "role" in item
    ]
    wanted = [text for pair in expected(id) for text in pair]
    if texts == wanted:
        return "intact"
    return "lost" if set(texts) < set(wanted) else "mixed"


async def crowd(open_store, size):
    agent = Agent("Clerk", model=Clerk(MODEL_SECONDS), tools=[note])
    ids = [f"customer-{number}" for number in range(size)]

    async def converse(store, id):
        for text, _ in expected(id):  # A new object each time, as in a web server.
            await Conversation(agent, id, store=store, context=Customer(id)).send(text)

    async with open_store() as store:
        await store.conversations()
        start = time.perf_counter()
        ends = await asyncio.gather(*(converse(store, id) for id in ids), return_exceptions=True)
        seconds = time.perf_counter() - start
    async with open_store() as store:
        verdicts = [verdict(id, await Conversation(agent, id, store=store).history()) for id in ids]
    errors = [end for end in ends if end is not None]
    print(f"concurrent conversations: {size}")
    for name in ("intact", "lost", "mixed"):
        print(f"{name}: {verdicts.count(name)}")
    print(f"errors: {len(errors)}", *map(repr, errors[:1]))
    print(f"messages a second: {size * MESSAGES / seconds:.0f}")
    return not errors and set(verdicts) == {"intact"}


async def send(chat):
    await chat.send("Where is my order? " * 5, message_id=uuid.uuid4().hex)


def long_chat(agent, store, size):
    id = f"long-{size}"
    return Conversation(agent, id, store=store, context=Customer(id), run_config=WINDOW)


async def logs_of(sizes):
    """By size, the records of a conversation of so many messages. Memory is quickest for this."""
    agent, store, logs = Agent("Clerk", model=Clerk(), tools=[note]), MemoryStore(), {}
    for size in sizes:
        chat = long_chat(agent, store, size)
        for _ in range(size - 1):
            await send(chat)
        logs[size] = await store.read(chat.id)
    return logs


async def load(open_store, logs):
    agent = Agent("Clerk", model=Clerk(), tools=[note])
    async with open_store() as store:
        for size, records in logs.items():
            chat = long_chat(agent, store, size)
            async with store.claim(chat.id) as claim:
                await claim.append(0, records, Summary(agent.name, "idle"))
            await send(chat)  # The last message reads the whole log, and leaves a snapshot.


async def cpu_seconds(open_store, sizes, sends):
    """By size, what each of so many messages costs a new `Conversation` object."""
    agent, spent = Agent("Clerk", model=Clerk(), tools=[note]), {size: [] for size in sizes}
    async with open_store() as store:
        for _ in range(WARM_UP):  # Or the first size would pay for imports and connections.
            await send(long_chat(agent, store, "warm-up"))
        # The sizes take turns, so that a busy moment on the machine falls on all of them alike.
        for _ in range(sends):
            for size in sizes:
                start = time.process_time()
                await send(long_chat(agent, store, size))
                spent[size].append(time.process_time() - start)
    return spent


def measure(*arguments):
    return asyncio.run(cpu_seconds(*arguments))


def lengths(open_store, logs, sends):
    sizes = list(logs)
    asyncio.run(load(open_store, logs))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as new_process:
        spent = new_process.submit(measure, open_store, sizes, sends).result()
    print("\nmessages  first ms  mean ms  ratio of means")
    for size, each in spent.items():
        # The mean, as only some messages write a snapshot, and a median would leave that out.
        mean = statistics.mean(each)
        ratio = mean / statistics.mean(spent[sizes[0]])
        print(f"{size:8}  {each[0] * 1e3:8.1f}  {mean * 1e3:7.1f}  {ratio:14.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--postgres", metavar="URL", help="in place of SQLite")
    parser.add_argument("--concurrent", type=int, default=1_000)
    parser.add_argument("--messages", type=int, nargs="+", default=[100, 10_000])
    parser.add_argument("--sends", type=int, default=31, help="timed at each size")
    args = parser.parse_args()
    if min(args.concurrent, args.sends, *args.messages) < 1:
        parser.error("every number is at least 1")
    with tempfile.TemporaryDirectory() as folder, scratch_schema(args.postgres) as url:
        kind = PostgresStore if url else SQLiteStore
        open_store = partial(kind, url or f"{folder}/store.db")
        all_intact = asyncio.run(crowd(open_store, args.concurrent))
        lengths(open_store, asyncio.run(logs_of(sorted(set(args.messages)))), args.sends)
    return int(not all_intact)


if __name__ == "__main__":
    sys.exit(main())
