"""Staged actions: an agent asks for them, and none runs until a reviewer has seen them all."""

import asyncio

from agents import Agent, Runner, UserError, function_tool
from agents.patterns import Staged

senders = {"ads@shop.example", "alerts@bank.example"}


@function_tool
def block(sender: str) -> str:
    """Block all mail from a sender."""
    senders.discard(sender)
    return "Blocked."


tidying = Staged(
    "Tidying",
    agent=Agent(name="Tidier", instructions="Block the senders of automatic mail."),
    actions=[block],
    # With no reviewer, the run would pause for a person.
    reviewer=Agent(name="Reviewer", instructions="Refuse whatever could hide a security warning."),
)


async def main() -> None:
    result = await Runner.run(tidying, f"I get mail from {' and '.join(sorted(senders))}.")
    for action in result.final_output.actions:
        print(f"{action.arguments['sender']}: {action.status}")
    print(f"Still allowed: {', '.join(sorted(senders))}")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
