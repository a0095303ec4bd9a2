"""An agent that starts library.py, uses its tools, and asks before it borrows anything."""

import asyncio
import sys
from pathlib import Path

from agents import Agent, Runner, UserError
from agents.mcp import MCPServerStdio

library = MCPServerStdio(
    {"command": sys.executable, "args": [Path(__file__).with_name("library.py")]},
    name="library",
    client_session_timeout_seconds=60,
    require_approval={"borrow": "always"},
)
assistant = Agent(name="Assistant", instructions="Help with library books.", mcp_servers=[library])


async def main() -> None:
    async with library:
        result = await Runner.run(assistant, "Borrow Emma for me, if it is in.")
        while result.interruptions:
            state = result.to_state()
            for call in result.interruptions:
                answer = await asyncio.to_thread(input, f"Allow {call.name} {call.arguments}? ")
                (state.approve if answer.lower().startswith("y") else state.reject)(call)
            result = await Runner.run(assistant, state)
    print(result.final_output)


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
