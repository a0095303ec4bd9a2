"""Many conversations at once, and whether each comes through intact.

    python benchmarks/conversations.py [--postgres URL]

The model is a function. The exit status is 1 if any conversation is lost or mixed up with another.
"""

import argparse
import asyncio
import sys
import tempfile
import uuid
from dataclasses import dataclass
from functools import partial

from scratch_schema import scratch_schema

from agents import Agent, Conversation, RunContextWrapper, function_tool
from agents.messages import ToolResult, is_from_user
from agents.models.interface import ModelReply, NativeModel
from agents.stores import PostgresStore, SQLiteStore
from agents.testing import assistant_message, function_call

MESSAGES = 3
MODEL_SECONDS = 0.05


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

    async def reply(self, request):
        await asyncio.sleep(MODEL_SECONDS)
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
    agent = Agent("Clerk", model=Clerk(), tools=[note])
    ids = [f"customer-{number}" for number in range(size)]

    async def converse(store, id):
        for text, _ in expected(id):  # A new object each time, as in a web server.
            await Conversation(agent, id, store=store, context=Customer(id)).send(text)

    async with open_store() as store:
        await store.conversations()
        ends = await asyncio.gather(*(converse(store, id) for id in ids), return_exceptions=True)
    async with open_store() as store:
        verdicts = [verdict(id, await Conversation(agent, id, store=store).history()) for id in ids]
    errors = [end for end in ends if end is not None]
    print(f"concurrent conversations: {size}")
    for name in ("intact", "lost", "mixed"):
        print(f"{name}: {verdicts.count(name)}")
    print(f"errors: {len(errors)}", *map(repr, errors[:1]))
    return not errors and set(verdicts) == {"intact"}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--postgres", metavar="URL", help="in place of SQLite")
    parser.add_argument("--concurrent", type=int, default=1_000)
    args = parser.parse_args()
    if args.concurrent < 1:
        parser.error("--concurrent is at least 1")
    with tempfile.TemporaryDirectory() as folder, scratch_schema(args.postgres) as url:
        kind = PostgresStore if url else SQLiteStore
        open_store = partial(kind, url or f"{folder}/store.db")
        all_intact = asyncio.run(crowd(open_store, args.concurrent))
    return int(not all_intact)


if __name__ == "__main__":
    sys.exit(main())
