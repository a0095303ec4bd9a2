"""Many conversations at once, and what a long one costs.

    python benchmarks/conversations.py [--postgres URL]

The model is a function, so these are the costs of the engine and the store alone. The exit status
is 1 if any of the concurrent conversations is lost or mixed up with another.
"""

import argparse
import asyncio
import statistics
import sys
import tempfile
import time
import uuid
from dataclasses import dataclass

from scratch_schema import scratch_schema

from agents import Agent, Conversation, RunConfig, RunContextWrapper, Window, function_tool
from agents.messages import ToolResult, is_from_user
from agents.models.interface import ModelReply, NativeModel
from agents.stores import PostgresStore, SQLiteStore
from agents.testing import assistant_message, function_call

MESSAGES = 3
MODEL_SECONDS = 0.05
OPENINGS = 5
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


async def lengths(open_store, sizes, sends):
    agent = Agent("Clerk", model=Clerk(), tools=[note])

    def chat(id):
        return Conversation(agent, id, store=store, context=Customer(id), run_config=WINDOW)

    async def grown(id, size):
        made = chat(id)
        records = 0
        while records < size:
            await send(made)
            records += len(await store.read(id, records))
        return made

    async def send(made):
        await made.send("Where is my order? " * 5, message_id=uuid.uuid4().hex)

    async with open_store() as store:
        chats = {size: await grown(f"long-{size}", size) for size in sizes[1:]}
        times = {size: {"open": [], "send": []} for size in sizes}
        # The sizes take turns, so that a busy moment on the machine falls on all of them alike.
        for turn in range(sends):
            # The shortest is made anew each time, or it would not stay short.
            chats[sizes[0]] = await grown(f"short-{turn}", sizes[0])
            for size in sizes:
                if turn < OPENINGS:
                    times[size]["open"].append(await timed(chat(chats[size].id).status()))
                times[size]["send"].append(await timed(send(chats[size])))

    print("\nrecords  open ms  send ms  send ratio")
    base = statistics.median(times[sizes[0]]["send"])
    for size in sizes:
        opening, sending = (statistics.median(times[size][what]) for what in ("open", "send"))
        print(f"{size:7}  {opening * 1e3:7.1f}  {sending * 1e3:7.1f}  {sending / base:10.2f}")


async def timed(work):
    start = time.perf_counter()
    await work
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--postgres", metavar="URL", help="in place of SQLite")
    parser.add_argument("--concurrent", type=int, default=1_000)
    parser.add_argument("--records", type=int, nargs="+", default=[10, 1_000, 10_000])
    parser.add_argument("--sends", type=int, default=31, help="timed at each size")
    args = parser.parse_args()
    if min(args.concurrent, args.sends, *args.records) < 1:
        parser.error("every number is at least 1")
    with tempfile.TemporaryDirectory() as folder, scratch_schema(args.postgres) as url:

        def open_store():
            return PostgresStore(url) if url else SQLiteStore(f"{folder}/store.db")

        all_intact = asyncio.run(crowd(open_store, args.concurrent))
        asyncio.run(lengths(open_store, sorted(set(args.records)), args.sends))
    return int(not all_intact)


if __name__ == "__main__":
    sys.exit(main())
