"""Routing: a front desk hands each question to the specialist who should answer it."""

import asyncio

from agents import Agent, Runner, UserError

gardener = Agent(
    name="Gardener",
    handoff_description="Growing plants.",
    instructions="Give gardening advice in two sentences.",
)
cook = Agent(
    name="Cook",
    handoff_description="Cooking and keeping food.",
    instructions="Give cooking advice in two sentences.",
)
front_desk = Agent(
    name="Front desk",
    instructions="Pass each question to the right specialist. Do not answer it yourself.",
    handoffs=[gardener, cook],
)


async def main() -> None:
    for question in ["Why are my tomato leaves yellow?", "What can I make with green tomatoes?"]:
        result = await Runner.run(front_desk, question)
        print(f"You: {question}\n{result.last_agent.name}: {result.final_output}")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
