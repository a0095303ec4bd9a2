"""Swarm: several agents get the same task at once, and a function counts their votes."""

import asyncio
from collections import Counter
from typing import Literal

from agents import Agent, Runner, UserError
from agents.patterns import Swarm


def majority(votes: dict[str, str]) -> str:
    ((winner, count),) = Counter(votes.values()).most_common(1)
    return f"{winner}, by {count} of {len(votes)}"


readers = [
    Agent(name=sign, instructions=f"Judge by {sign}.", output_type=Literal["scam", "genuine"])
    for sign in ("its tone", "what it asks for", "who sent it")
]
panel = Swarm("Panel", members=readers, aggregator=majority, concurrency=2)


async def main() -> None:
    result = await Runner.run(panel, "From your bank: reply with your PIN within the hour!")
    print(f"Verdict: {result.final_output}")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
