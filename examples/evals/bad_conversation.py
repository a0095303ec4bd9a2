"""A stored conversation that went badly becomes a failing test, and a new prompt passes it."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from agents import Agent, Conversation, function_tool
from agents.conversation import find_feedback
from agents.messages import Message, ToolCall, ToolResult
from agents.models.interface import ModelRequest
from agents.stores import SQLiteStore, Store
from agents.testing import Case, FunctionModel, compare, evaluate, function_call, save_case

PROMPT = "Look the order up, and refund it."
FIXED_PROMPT = "Look the order up, and refund only the items that are broken."
payments: list[int] = []


@dataclass
class Customer:
    name: str


@function_tool
def look_up(order: str) -> dict[str, int]:
    """The price of each item in an order."""
    return {"lamp": 30, "sofa": 900}


@function_tool
def refund(order: str, dollars: int) -> str:
    """Pay money back."""
    payments.append(dollars)
    return f"Refunded ${dollars}."


def play_billing(request: ModelRequest) -> str | ToolCall:
    """Stands in for a model that does as its prompt says."""
    *_, last = request.history
    if isinstance(last, Message) and "A100" in last.text:
        return function_call("look_up", {"order": "A100"})
    if isinstance(last, ToolResult) and "sofa" in last.output:
        dollars = 30 if "only the items" in (request.instructions or "") else 930
        return function_call("refund", {"order": "A100", "dollars": dollars})
    if isinstance(last, ToolResult) and "Refunded" in last.output:
        return str(last.output)
    return "Which order is it?"


def team(prompt: str) -> Agent[Customer]:
    billing = Agent[Customer](
        name="billing",
        instructions=prompt,
        tools=[look_up, refund],
        model=FunctionModel(play_billing),
    )
    to_billing = FunctionModel(lambda _: function_call("transfer_to_billing"))
    return Agent(name="triage", handoffs=[billing], model=to_billing)


async def go_badly(store: Store) -> None:
    chat = Conversation(team(PROMPT), "ticket-1", store=store, context=Customer("Ann"))
    await chat.send("My lamp came broken.")
    await chat.send("It is order A100.")
    await chat.give_feedback(rating="bad", comment="It refunded the sofa too.", by="sam")


async def save_as_test(store: Store, file: Path) -> None:
    (feedback,) = await find_feedback(store, rating="bad")
    print(f"{feedback.by} on {feedback.conversation_id}: {feedback.comment}\n")
    case = await Case.from_conversation(
        Conversation(None, feedback.conversation_id, store=store),
        at=feedback.message,
        name="one broken item",
        path=["billing"],
        arguments={"refund": {"dollars": 30}},
        # The right refund was never made, so it has no recorded result.
        stubs={"refund": "Refunded."},
    )
    save_case(case, file)


async def main() -> None:
    with TemporaryDirectory() as folder:
        cases = Path(folder, "regressions.jsonl")
        async with SQLiteStore(Path(folder, "desk.db")) as store:
            await go_badly(store)
            await save_as_test(store, cases)

        before = await evaluate(team(PROMPT), cases, name="as it was", repeats=5)
        after = await evaluate(team(FIXED_PROMPT), cases, name="fixed", repeats=5)
    print(before, compare(before, after), f"Payments made: {payments}", sep="\n\n")
    after.assert_passed()


if __name__ == "__main__":
    asyncio.run(main())
