"""A two-agent desk as an HTTP service. Usage: python server.py [PORT]"""

import asyncio
import os
import sys
from contextlib import suppress

from agents import Agent, UserError, function_tool
from agents.server import create_app, serve
from agents.stores import SQLiteStore


@function_tool(needs_approval=True)
def refund(order: str) -> str:
    """Refund an order in full."""
    return f"Order {order} is refunded."


billing = Agent(
    name="Billing",
    handoff_description="Charges and refunds.",
    instructions="Refund the order that the customer names.",
    tools=[refund],
)
desk = Agent(name="Desk", instructions="Pass money matters to Billing.", handoffs=[billing])


async def main(port: str = "8000") -> None:
    async with SQLiteStore("desk.db") as store:
        app = create_app(desk, store=store, token=os.environ.get("DESK_TOKEN"))
        await serve(app, port=int(port))


if __name__ == "__main__":
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(main(*sys.argv[1:]))
    except UserError as error:  # Such as a port that is in use.
        raise SystemExit(error) from None
