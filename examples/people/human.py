"""Rules in code decide who may reach billing, and a person takes over when billing cannot help."""

import asyncio
from dataclasses import dataclass
from typing import Any

from agents import Agent, Conversation, Human, RunContextWrapper, function_tool
from agents.conversation import Attention
from agents.stores import MemoryStore
from agents.testing import ScriptedModel, function_call


@dataclass
class Customer:
    postcode: str
    is_verified: bool = False


@function_tool
def check_postcode(run: RunContextWrapper[Customer], postcode: str) -> Any:
    """Check the postcode that the customer gives."""
    run.context.is_verified = postcode == run.context.postcode
    return billing if run.context.is_verified else "That is not their postcode."


verifier = Agent[Customer](
    name="verifier",
    instructions="Ask for the customer's postcode, and check it.",
    tools=[check_postcode],
    model=ScriptedModel(
        ["What is your postcode?", function_call("check_postcode", {"postcode": "LS1 4AP"})]
    ),
)
billing = Agent[Customer](
    name="billing",
    handoff_description="Fees and refunds.",
    # No prompt can get round this: it is checked on entry, and before every turn and tool call.
    requires=lambda run: run.context.is_verified,
    otherwise=verifier,
    handoffs=[Human("tier2", handoff_description="Complaints, and waiving fees.", timeout=600)],
    model=ScriptedModel(
        [
            "The fee is for paying late.",
            function_call("transfer_to_tier2", {"reason": "Disputes a late fee."}),
            "Yes, Sam has waived it. It will be off your next bill.",
        ]
    ),
)
desk = Agent[Customer](
    name="desk", handoffs=[billing], model=ScriptedModel([function_call("transfer_to_billing")])
)


def page_staff(attention: Attention) -> None:
    print(f"  (Paging {attention.subject} about {attention.conversation_id})")


async def say(chat: Conversation[Customer], message: str) -> None:
    print(f"Ann: {message}")
    result = await chat.send(message)
    if result.final_output:
        print(f"{result.last_agent.name}: {result.final_output}")


async def main() -> None:
    store, ann = MemoryStore(), Customer("LS1 4AP")
    chat = Conversation(desk, "t1", store=store, owner="ann", context=ann, on_attention=page_staff)
    await say(chat, "Why was I charged a fee?")
    await say(chat, "LS1 4AP")
    await say(chat, "I paid on time. I want a person.")

    # Staff need only the store, so with SQLite or PostgreSQL this can be another program.
    (waiting,) = await store.queue("tier2")
    print(f"  (Sam takes {waiting.owner}'s conversation: {waiting.reason})")
    staff: Conversation[None] = Conversation(id=waiting.id, store=store)
    await staff.take("sam")
    await staff.post("Their bank was slow.", by="sam", private=True)
    await staff.post("You are right, and I have waived it.", by="sam")
    for entry in await chat.transcript(1, for_staff=False):
        print(f"{entry.author}: {entry.data['content']}")
    await say(chat, "Thank you.")  # Stored for Sam. No model is asked.
    await staff.hand_back(note="Waived the late fee.", by="sam")

    await say(chat, "So I owe nothing?")
    for handoff in await chat.handoffs():
        print(f"  ({handoff.source} -> {handoff.target}, by {handoff.directed_by or 'the model'})")


if __name__ == "__main__":
    asyncio.run(main())
