"""Injected parameters: the context fills one in, and the model can neither see nor set it."""

import asyncio
from typing import Annotated

from agents import Agent, FromContext, Runner, UserError, function_tool

LOANS = {"card-1": ["Middlemarch"], "card-2": ["Dracula"]}


@function_tool
def my_loans(card: Annotated[str, FromContext()]) -> list[str]:
    """List the books that the reader has borrowed."""
    return LOANS[card]


librarian = Agent(name="Librarian", tools=[my_loans])


async def main() -> None:
    result = await Runner.run(librarian, "What is out on card-2?", context={"card": "card-1"})
    for call in result.calls:
        print(f"The tool gave: {call.output}")
    print(f"Librarian: {result.final_output}")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
