"""Plan first, and review progress: an agent on a long task is made to stop and think."""

import asyncio

from agents import Agent, Runner, UserError, function_tool
from agents.patterns import PlanFirst, ProgressReview

LOGS = {"web": "Timeouts calling api.", "api": "Cannot write to db.", "db": "Disk full."}


@function_tool
def read_log(service: str) -> str:
    """Read the log of "web", "api" or "db"."""
    return LOGS.get(service, "There is no such service.")


engineer = Agent(
    name="Engineer",
    instructions="Find the root cause.",
    tools=[read_log],
    capabilities=[PlanFirst(), ProgressReview(every=2)],
)


async def main() -> None:
    result = await Runner.run(engineer, "The site is down.", max_turns=15)
    print(f"Calls: {', '.join(call.name for call in result.calls)}")
    print(f"Engineer: {result.final_output}")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
