"""A sub-agent that sees the whole conversation, and copies back what its tools found."""

import asyncio

from agents import Agent, Runner, UserError, function_tool


@function_tool
def departures(station: str) -> list[str]:
    """List today's trains from a station."""
    return ["09:10", "11:40", "17:05"]


finder = Agent(name="Finder", instructions="Pick the best train.", tools=[departures])
# `sees` may also be "task", the default, or a function that picks from the history.
find_train = finder.as_tool("find_train", "Find a train.", sees="history", copy_back=True)
concierge = Agent(name="Concierge", instructions="Offer an alternative too.", tools=[find_train])


async def main() -> None:
    result = await Runner.run(concierge, "I am in York and hate early starts. Get me a train.")
    print(f"Concierge: {result.final_output}")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
