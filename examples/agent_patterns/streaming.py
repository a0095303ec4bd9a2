"""Streaming: show handoffs, tool results and text as they happen."""

import asyncio
from datetime import date

from agents import Agent, Runner, ToolCallOutputItem, UserError, function_tool


@function_tool
def weekday_of(day: date) -> str:
    """Get the day of the week on which a date falls."""
    return day.strftime("%A")


historian = Agent(
    name="Historian",
    instructions="Check weekdays with your tool, then tell the story in a paragraph.",
    tools=[weekday_of],
)
host = Agent(name="Host", instructions="Pass on questions about history.", handoffs=[historian])


async def main() -> None:
    result = Runner.run_streamed(host, "What happened on 20 July 1969, and what day was it?")
    async for event in result.stream_events():
        if event.type == "agent_updated_stream_event":
            print(f"[{event.new_agent.name} is speaking]")
        elif event.type == "run_item_stream_event" and isinstance(event.item, ToolCallOutputItem):
            print(f"[The tool says {event.item.output}]")
        elif event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
            print(event.data.delta, end="", flush=True)
    print()


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
