"""A durable conversation: it lives in a file, so any process can pick it up by its id."""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory

from agents import Agent, Conversation, UserError
from agents.stores import SQLiteStore

tutor = Agent(name="Tutor", instructions="Teach Italian, one phrase at a time.")
reception = Agent(name="Reception", instructions="Pass learners to the Tutor.", handoffs=[tutor])


async def handle(path: Path, message: str) -> None:
    """Like a web request, this keeps nothing in memory from one message to the next."""
    async with SQLiteStore(path) as store:
        chat = Conversation(reception, id="learner-7", store=store)
        print(f"You, to {(await chat.active_agent()).name}: {message}")
        result = await chat.send(message)
        print(f"{result.last_agent.name}: {result.final_output}")


async def main() -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder, "conversations.db")
        await handle(path, "How do I order a coffee in Italian?")
        await handle(path, "And two of them?")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
