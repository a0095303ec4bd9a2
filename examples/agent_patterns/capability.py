"""Capability: middleware that changes a run. This one keeps card numbers from the model."""

import asyncio
import re
from typing import Any

from agents import Agent, Capability, Runner, ToolContext, UserError, function_tool


class MaskCards(Capability[Any]):
    async def on_result(self, context: ToolContext[Any], result: Any) -> Any:
        return re.sub(r"\b\d{12}(\d{4})\b", r"card ending \1", str(result))


@function_tool
def last_payment() -> str:
    """Look up the customer's last payment."""
    return "$40 on 3 May, with 4242424242424242"


clerk = Agent(name="Clerk", tools=[last_payment], capabilities=[MaskCards()])


async def main() -> None:
    result = await Runner.run(clerk, "Which card did I last pay with?")
    for call in result.calls:
        print(f"The model saw: {call.output}")
    print(f"Clerk: {result.final_output}")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
