"""A worker for front ends: `python -m tests.clients.team FOLDER`.

The header `x-user` says who calls. "story NAME" stops in mid-answer until FOLDER/NAME exists.
"""

import asyncio
import sys
import uuid
from pathlib import Path
from typing import Literal

from agents import Agent, Deferred, Human, InputGuardrail, ToolContext, function_tool
from agents.guardrail import GuardrailFunctionOutput
from agents.messages import ToolResult, is_from_user
from agents.models.interface import Restart
from agents.server import create_app, serve
from agents.serving import Caller
from agents.stores import SQLiteStore
from agents.testing import FunctionModel, function_call

STORY = "Once upon a time there was an end."


@function_tool(visible_to_user=True)
def track(call: ToolContext, order: str) -> str:
    """Track an order."""
    call.report_progress("Asking the courier", 0.5)
    return "in Leeds"


@function_tool(needs_approval=True)
def refund(code: str) -> str:
    """Refund an order."""
    return "SECRET ledger entry"


@function_tool
def ask_size():
    """Ask for a size."""
    return Deferred(question="Which size?", answer_type=Literal["S", "M"])


def last_said(request):
    return [item.text for item in request.history if is_from_user(item)][-1]


def call(name, **arguments):
    return function_call(name, arguments, call_id=f"call_{uuid.uuid4().hex[:8]}")


def answer(request):
    said, last = last_said(request), list(request.history)[-1]
    calls = {
        "track": call("track", order="A1"),
        "refund": call("refund", code="SECRET"),
        "size": call("ask_size"),
        "consult": call("expert", input="Well?"),
        "person": call("transfer_to_people", reason="SECRET reason"),
    }
    if said == "fail":
        raise RuntimeError("SECRET fault")
    if said == "recap":
        return " / ".join(getattr(item, "text", "") for item in request.history).strip(" /")
    if said not in calls:
        return STORY if said.startswith("story") else "Hello there."
    if not isinstance(last, ToolResult) or "assistant" in last.output:
        return calls[said]
    if said == "refund":
        return "Refunded." if "ledger" in last.output else "Not refunded."
    return f"It is {last.output}."


class Halting(FunctionModel):
    def __init__(self, folder):
        super().__init__(answer)
        self._folder = folder

    async def stream(self, request):
        kind, _, name = last_said(request).partition(" ")
        if kind == "story-retried":
            async for part in FunctionModel(lambda _: "A false start").stream(request):
                yield part
                if isinstance(part, dict) and part.get("delta") == "false ":
                    break
            await self._wait_for(name)
            yield Restart(ConnectionError())
        async for part in super().stream(request):
            yield part
            if name and isinstance(part, dict) and part.get("delta") == "upon ":
                await self._wait_for(name)

    async def _wait_for(self, name):
        while not Path(self._folder, name).exists():
            await asyncio.sleep(0.01)


def is_rude(context, agent, message):
    return GuardrailFunctionOutput(None, "rude" in str(message))


def team(folder):
    expert = Agent("Expert", model=FunctionModel(lambda _: "fine")).as_tool("expert", "Consult.")
    tools = [track, refund, ask_size, expert]
    clerk = Agent("Clerk", model=Halting(folder), tools=tools, handoffs=[Human("People")])
    route = FunctionModel(lambda _: call("transfer_to_clerk"))
    return Agent("Desk", model=route, handoffs=[clerk], input_guardrails=[InputGuardrail(is_rude)])


def identify(request):
    name = request.headers.get("x-user")
    return name and Caller(name, is_staff=name == "sam")


async def main(folder):
    async with SQLiteStore(Path(folder, "desk.db")) as store:
        app = create_app(team(folder), store=store, identify=identify)
        await serve(app, port=0)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
