"""One conversation, three providers: OpenAI hands it to Claude, who hands it to a local model.

Give three other models' names as arguments to use those in their place.
"""

import asyncio
import sys

from agents import Agent, Runner, UserError
from agents.wrappers import FallbackModel

MODELS = ["gpt-5.6-luna", "anthropic/claude-sonnet-5-5", "ollama/qwen3"]


async def main(desk_model: str, planner_model: str, writer_model: str) -> None:
    writer = Agent(
        name="Writer",
        handoff_description="Writes the final note to the traveller.",
        instructions="Put the plan into a friendly note of three sentences.",
        model=FallbackModel(writer_model, desk_model),  # In case the local server is off.
    )
    planner = Agent(
        name="Planner",
        handoff_description="Plans trips.",
        instructions="Outline a plan, and hand over to the writer in the same reply.",
        model=planner_model,
        handoffs=[writer],
    )
    desk = Agent(
        name="Desk",
        instructions="Hand travel requests to the planner.",
        model=desk_model,
        handoffs=[planner],
    )
    result = await Runner.run(desk, "I have one free day in Lisbon.")
    for item in result.new_items:
        if item.type == "handoff_output_item":
            print(f"{item.source_agent.name} -> {item.target_agent.name}")
    print(f"{result.last_agent.name}: {result.final_output}")


if __name__ == "__main__":
    if len(sys.argv) not in (1, 4):
        raise SystemExit(f"Give three models' names, or none for {' '.join(MODELS)}.")
    try:
        asyncio.run(main(*sys.argv[1:] or MODELS))
    except (UserError, ModuleNotFoundError) as error:  # Such as no API key, or a missing extra.
        raise SystemExit(error) from None
