"""Terminal tool: its result is the answer, word for word, with no further model call."""

import asyncio

from agents import Agent, Runner, UserError, function_tool


@function_tool(terminal=True)
def quote(square_metres: int) -> str:
    """Give the customer a binding quote for tiling."""
    return f"We will tile {square_metres} square metres for ${square_metres * 45}."


tiler = Agent(name="Tiler", instructions="Work out the area, and quote.", tools=[quote])


async def main() -> None:
    result = await Runner.run(tiler, "My kitchen floor is 3 by 4 metres.")
    print(result.final_output)


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
