"""An eval suite: score two versions of an agent on the same cases, and see what got worse."""

import asyncio

from agents import Agent, function_tool
from agents.testing import Case, compare, evaluate


@function_tool
def renew(title: str) -> str:
    """Renew the loan of a book."""
    return f"{title} is now due on 30 June."


careful = Agent(name="Careful", instructions="Renew loans. The library opens at 9.", tools=[renew])
terse = careful.clone(name="Terse", instructions="Renew loans.")

CASES = [
    Case("Please renew Emma.", arguments={"renew": {"title": "Emma"}}, contains="June"),
    Case("When do you open?", contains="9", forbidden_tools="renew"),
]


async def main() -> None:
    before = await evaluate(careful, CASES)
    if all(result.error for result in before.results):  # Such as no API key.
        raise SystemExit(before.results[0].error)
    print(before, end="\n\n")
    print(compare(before, await evaluate(terse, CASES)))


if __name__ == "__main__":
    asyncio.run(main())
