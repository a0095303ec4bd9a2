"""The team that the tests name on the command line. The user's words script its model."""

import asyncio
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from agents import Agent, Deferred, Human, RunContextWrapper, function_tool
from agents.messages import ToolResult, is_from_user
from agents.testing import FunctionModel, function_call


@dataclass
class Customer:
    name: str = "nobody"
    visits: int = 0


@function_tool(needs_approval=True)
def refund(order: str) -> str:
    with Path("refunds.txt").open("a") as file:
        print(order, file=file)
    return f"Refunded {order}."


@function_tool
def visit(context: RunContextWrapper) -> str:
    print("a tool's own print")
    context.context.visits += 1
    return f"Visit {context.context.visits} of {context.context.name}."


@function_tool
def whoami(context: RunContextWrapper) -> str:
    return json.dumps(context.context)


@function_tool
def crash() -> str:
    raise ValueError("bad \x1b[2J news")


@function_tool
async def stall() -> str:
    if not Path("go").exists():
        Path("stalled").touch()
        await asyncio.Event().wait()
    return "Unstuck."


@dataclass
class Address:
    street: str
    floor: int
    lift: bool = False


@function_tool
def ship() -> Deferred:
    return Deferred()


@function_tool
def ask(kind: str) -> Deferred:
    kinds = {"size": Literal["S", "M"], "count": int, "name": str, "address": Address}
    return Deferred(question=f"What {kind}?", answer_type=kinds[kind])


def last_said(request):
    return [item.text for item in request.history if is_from_user(item)][-1]


def route(request):
    if last_said(request).startswith("hello"):
        return "Hello."
    return function_call("transfer_to_billing")


async def serve(request):
    said, last = last_said(request), list(request.history)[-1]
    verb, *rest = said.split()
    if isinstance(last, ToolResult) and "assistant" not in last.output:
        return f"Done: {last.output}"
    if verb == "refund":
        calls = [function_call("refund", {"order": order}, f"call_{order}") for order in rest]
        return ["One moment.", *calls]
    if said == "person":
        return function_call("transfer_to_tier2", {"reason": "Upset."})
    if not is_from_user(last) and "has ended" in getattr(last, "text", ""):
        return f"Late: {last.text.splitlines()[-1]}"
    if verb == "ask":
        return function_call("ask", {"kind": rest[0]}, "call_ask")
    if verb in ("visit", "whoami", "crash", "stall", "ship"):
        return function_call(verb, call_id=f"call_{verb}")
    if verb == "fail" and not Path("go").exists():
        raise RuntimeError("The model fell over.")
    if verb == "think" and not Path("go").exists():
        Path("stalled").touch()
        await asyncio.Event().wait()
    return f"You said: {said}"


billing = Agent(
    name="billing",
    handoff_description="Refunds.",
    model=FunctionModel(serve),
    tools=[refund, visit, whoami, crash, stall, ship, ask],
    handoffs=[Human("tier2", handoff_description="Complaints.")],
)
triage = Agent(name="triage", model=FunctionModel(route), handoffs=[billing])
