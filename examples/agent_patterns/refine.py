"""Generate, judge and retry. The judge here is a function, and could be an agent."""

import asyncio

from agents import Agent, Runner, UserError
from agents.patterns import PatternError, Refine, Verdict


def fits(headline: str) -> Verdict:
    feedback = f"It has {len(headline)} characters, and only 30 fit."
    return Verdict(passed=len(headline) <= 30, feedback=feedback)


writer = Agent(name="Writer", instructions="Write a headline for the story, and nothing else.")
desk = Refine("Desk", writer=writer, judge=fits, max_attempts=3)


async def main() -> None:
    try:
        result = await Runner.run(desk, "The town's library will open on Sundays from May.")
        print(f"Headline: {result.final_output}")
    except PatternError as error:
        print(error)


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
