"""Planner: a model splits the task, and each part runs once those that it needs are done."""

import asyncio

from agents import Agent, Runner, UserError
from agents.patterns import Planner

organiser = Planner(
    "Organiser",
    lead=Agent(name="Lead", instructions="You organise events. Be brief."),
    workers=[
        Agent(name="Chef", handoff_description="Plans menus.", instructions="Be brief."),
        Agent(name="Bursar", handoff_description="Estimates costs.", instructions="Be brief."),
    ],
    max_subtasks=4,
)


async def main() -> None:
    result = await Runner.run(organiser, "Plan a picnic for ten, and say what it will cost.")
    print(f"Lead: {result.final_output}")
    print(f"Took part: {', '.join(result.usage.by_agent)}")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
