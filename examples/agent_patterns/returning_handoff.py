"""A returning handoff: a specialist talks with the user, then gives back a typed result."""

import asyncio

from pydantic import BaseModel

from agents import Agent, Conversation, UserError, handoff


class Address(BaseModel):
    street: str
    city: str


clerk = Agent(
    name="Clerk",
    handoff_description="Takes a delivery address from the customer.",
    instructions="Ask for the street and city. Once you have both, return them.",
    output_type=Address,
)
florist = Agent(
    name="Florist",
    instructions="Take the order, have the Clerk get the address, then confirm both.",
    handoffs=[handoff(clerk, returns=True)],
)


async def main() -> None:
    chat = Conversation(florist)
    for message in ["Please deliver a dozen tulips.", "To 12 Mill Lane, Leeds."]:
        result = await chat.send(message)
        print(f"You: {message}\n{result.last_agent.name}: {result.final_output}")
    for record in await chat.handoffs():
        print(f"Handoff: {record.source} -> {record.target}")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
