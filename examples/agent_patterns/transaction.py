"""Transaction: when one action fails, those before it are undone."""

import asyncio

from agents import Agent, Runner, ToolContext, ToolError, UserError, function_tool
from agents.patterns import Transaction, TransactionFailed

bookings: set[str] = set()


def cancel(call: ToolContext, booking: str) -> None:
    bookings.remove(booking)


@function_tool(undo=cancel)
def book_train(city: str) -> str:
    """Book a train to a city."""
    bookings.add(booking := f"train to {city}")
    return booking


@function_tool(undo=cancel)
def book_hotel(city: str) -> str:
    """Book a hotel in a city."""
    raise ToolError(f"{city} is full.")


clerk = Agent(name="Clerk", instructions="Book the train first.", tools=[book_train, book_hotel])


async def main() -> None:
    try:
        result = await Runner.run(Transaction("Trip", agent=clerk), "A train and hotel for Ghent.")
        print(f"Clerk: {result.final_output}")
    except TransactionFailed as failed:
        for call in failed.undone:
            print(f"Undone: {call.output}")
        for call, problem in failed.undo_failed:
            print(f"Cancel by hand: {call.output} ({problem})")
    print(f"Bookings left: {len(bookings)}")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
