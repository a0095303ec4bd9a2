"""Debate: two agents answer each other, and a judge decides."""

import asyncio

from agents import Agent, Runner, UserError
from agents.patterns import Debate

debate = Debate(
    "Rewrite debate",
    debaters=[
        Agent(name="For", instructions="Argue for it, in two sentences."),
        Agent(name="Against", instructions="Argue against it, in two sentences."),
    ],
    judge=Agent(name="Judge", instructions="Decide, and give the argument that settled it."),
    rounds=2,
)


async def main() -> None:
    result = await Runner.run(debate, "Should a team of three rewrite its ten-year-old app?")
    print(f"Judge: {result.final_output}")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
