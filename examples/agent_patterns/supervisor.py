"""Supervisor: a model decides, as it goes, which worker does what."""

import asyncio

from agents import Agent, Runner, UserError
from agents.patterns import Supervisor

namer = Agent(name="Namer", handoff_description="Invents product names.", instructions="Give one.")
poet = Agent(name="Poet", handoff_description="Writes slogans.", instructions="Use six words.")
director = Supervisor("Director", workers=[namer, poet])


async def main() -> None:
    result = await Runner.run(director, "Name a folding kettle, then get a slogan using the name.")
    for call in result.calls:
        print(f"{call.name}: {call.output}")
    print(f"Director: {result.final_output}")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
