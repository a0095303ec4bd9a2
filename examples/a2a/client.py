"""A desk that hands off to the billing agent of server.py. Usage: python client.py [URL]"""

import asyncio
import os
import sys

from agents import Agent, AgentsException, Conversation
from agents.a2a import RemoteAgent


async def main(url: str = "http://127.0.0.1:8001") -> None:
    billing = await RemoteAgent[None].discover(url, token=os.environ.get("BILLING_TOKEN"))
    desk = Agent[None](name="Desk", instructions="Pass on money matters.", handoffs=[billing])
    conversation = Conversation(desk)
    result = await conversation.send("Please refund order A17.")
    while result.interruptions:
        for call in result.interruptions:  # Your program would ask a person here.
            print(f"Approving {call.arguments}")
            await conversation.approve(call.call_id)
        result = await conversation.resume()
    print(f"{result.last_agent.name}: {result.final_output}")


if __name__ == "__main__":
    try:
        asyncio.run(main(*sys.argv[1:]))
    except AgentsException as error:  # Such as no server, or no API key.
        raise SystemExit(error) from None
