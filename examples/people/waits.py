"""Calls that wait for the user or for a webhook, and messages that come while a run goes on."""

import asyncio
from typing import Any, Literal

from agents import Agent, Conversation, Deferred, RunCancelledError, function_tool
from agents.stores import MemoryStore
from agents.testing import ScriptedModel, function_call
from agents.tool_context import ToolContext

bookings: list[tuple[str | None, str]] = []
is_searching = asyncio.Event()


@function_tool
def choose_slot() -> Deferred:
    """Ask the customer when the courier should come."""
    return Deferred(question="Morning or evening?", answer_type=Literal["morning", "evening"])


@function_tool
def book_courier(call: ToolContext[Any], slot: str) -> Deferred:
    """Book a courier, who confirms later."""
    bookings.append((call.conversation_id, call.tool_call_id))  # The webhook gets these back.
    return Deferred(timeout=24 * 3600)


@function_tool
async def search(words: str) -> str:
    """Search the catalogue, which is slow."""
    is_searching.set()
    await asyncio.sleep(1)
    return f"Three kinds of {words}, one of them blue."


desk = Agent(
    name="desk",
    tools=[choose_slot, book_courier, search],
    model=ScriptedModel(
        [
            function_call("choose_slot"),
            function_call("book_courier", {"slot": "evening"}),
            "The courier usually confirms within an hour.",
            "The courier will come on Tuesday at 18:00.",
            function_call("search", {"words": "lamp"}),
            "There is one blue lamp.",
            function_call("search", {"words": "rug"}),
            "Stopped.",
        ]
    ),
)


async def say(chat: Conversation[Any], message: str, **options: Any) -> Any:
    print(f"You: {message}")
    return (await chat.send(message, **options)).final_output


async def wait_for_results(chat: Conversation[Any]) -> None:
    await say(chat, "Please collect my return.")
    (asked,) = await chat.deferred()
    print(f"desk: {asked.question}\nYou choose: evening")
    await chat.answer(asked.call_id, "evening")  # Anything but the two choices would raise.
    await chat.resume()

    print("desk:", await say(chat, "How long will that take?"))  # The booking goes on waiting.

    # The webhook, which may come days later and to another process.
    id, call_id = bookings[0]
    later: Conversation[Any] = Conversation(desk, id, store=chat.store)
    await later.complete(call_id, {"day": "Tuesday", "time": "18:00"}, by="courier")
    print("desk:", (await later.resume()).final_output)


async def write_again(chat: Conversation[Any]) -> None:
    first = asyncio.create_task(say(chat, "Find me a lamp."))
    await is_searching.wait()
    print("desk:", await say(chat, "A blue one.", if_busy="steer"))  # One answer serves both.
    await first

    is_searching.clear()
    first = asyncio.create_task(say(chat, "And a rug."))
    await is_searching.wait()
    print("desk:", await say(chat, "No, stop.", if_busy="interrupt"))
    try:
        await first
    except RunCancelledError:
        print("  (The run for the rug was cancelled.)")


async def main() -> None:
    chat: Conversation[Any] = Conversation(desk, "t1", store=MemoryStore())
    await wait_for_results(chat)
    await write_again(chat)


if __name__ == "__main__":
    asyncio.run(main())
