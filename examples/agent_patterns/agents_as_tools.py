"""Agents as tools: one agent consults others, keeps the conversation, and gives the answer."""

import asyncio

from agents import Agent, Runner, ToolCallOutputItem, UserError

guide = Agent(name="Guide", instructions="Suggest one day's walk in the place that you are given.")
outfitter = Agent(name="Outfitter", instructions="List five things to pack for the walk.")
planner = Agent(
    name="Planner",
    instructions="Get a route, then a packing list for it, then sum up the day in a paragraph.",
    tools=[
        guide.as_tool("suggest_route", "Suggest a day's walk in a place."),
        outfitter.as_tool("packing_list", "Say what to pack for a given walk."),
    ],
)


async def main() -> None:
    result = await Runner.run(planner, "Plan a day in the Dolomites in September.")
    for item in result.new_items:
        if isinstance(item, ToolCallOutputItem):
            print(f"Advice: {item.output}")
    print(f"{result.last_agent.name}: {result.final_output}")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
