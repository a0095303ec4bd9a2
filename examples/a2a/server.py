"""A billing agent, served over A2A. Usage: python server.py [PORT]"""

import asyncio
import os
import sys
from contextlib import suppress

from agents import Agent, UserError, function_tool
from agents.a2a import create_app, serve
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


async def main(port: str = "8001") -> None:
    async with SQLiteStore("billing.db") as store:
        # The caller is our own desk, so it may approve. Without this, calls wait for staff here.
        token = os.environ.get("BILLING_TOKEN")
        app = create_app(billing, approvals="ask_caller", store=store, token=token)
        await serve(app, port=int(port))


if __name__ == "__main__":
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(main(*sys.argv[1:]))
    except UserError as error:  # Such as a port that is in use.
        raise SystemExit(error) from None
