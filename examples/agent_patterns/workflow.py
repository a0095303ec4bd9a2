"""Workflow: a graph over a typed state, which pauses for approval and resumes from a store."""

import asyncio
import tempfile
from dataclasses import dataclass
from pathlib import Path

from agents import Agent, Conversation, UserError, function_tool
from agents.patterns import END, AgentNode, Workflow
from agents.stores import SQLiteStore


@dataclass
class Claim:
    text: str
    dollars: float = 0
    outcome: str = "open"


def is_small(claim: Claim) -> bool:
    return claim.dollars <= 50


@function_tool(needs_approval=True)
def sign_off(claim: Claim) -> Claim:
    return claim


def pay(claim: Claim) -> dict[str, str]:
    return {"outcome": f"paid ${claim.dollars:.2f}"}


reader = Agent(name="Reader", instructions="Give the total claimed.", output_type=float)
expenses = Workflow(
    "Expenses",
    state=Claim,
    input="text",
    nodes={
        "read": AgentNode(reader, prompt=lambda claim: claim.text, into="dollars"),
        "sign off": sign_off,
        "pay": pay,
    },
    edges={"read": {"pay": is_small, "sign off": True}, "sign off": "pay", "pay": END},
)


async def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        async with SQLiteStore(Path(folder, "claims.db")) as store:
            await Conversation(expenses, "claim-1", store=store).send("Hotel $120, taxi $30.")

            later = Conversation(expenses, "claim-1", store=store)  # As in another process.
            for call in await later.pending():
                print(f"Approved: {call.tool_name}")
                await later.approve(call.call_id)
            done = (await later.resume()).final_output
    print(f"{' -> '.join(done.path)}: {done.state.outcome}")
    print(expenses.to_mermaid(done.path))


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except UserError as error:  # Such as no API key.
        raise SystemExit(error) from None
