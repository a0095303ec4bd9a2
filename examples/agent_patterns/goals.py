"""Goals: instructions built on each turn from those that apply, the most important first."""

import asyncio

from agents import Agent, Runner, UserError
from agents.patterns import Goal, Goals

waiter = Agent(
    name="Waiter",
    instructions=Goals(
        "Recommend today's special, which is walnut cake.",
        Goal(
            "Never suggest a dish with nuts.", priority=10, when=lambda run: run.context["allergy"]
        ),
        Goal("Answer in one sentence.", priority=1),
        intro="You wait at tables in a cafe.",
    ),
)


async def main() -> None:
    for allergy in (False, True):
        result = await Runner.run(waiter, "What should I have?", context={"allergy": allergy})
        print(f"Allergy {allergy}: {result.final_output}")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
