"""The team that every edge serves. It signals through files, so it can run in any process."""

import asyncio
import os
from pathlib import Path

from agents import Agent, InputGuardrail, OutputGuardrail, function_tool
from agents.guardrail import GuardrailFunctionOutput
from agents.messages import ToolResult, is_from_user
from agents.testing import FunctionModel, function_call

FOLDER = "CONTRACT_FOLDER"
GREETING = "Hello there, dear friend."
HELD = "Hush the code is 1234."
PRIVATE = "sk-private"


def mark(name):
    return Path(os.environ[FOLDER], name)


async def until(condition):
    async with asyncio.timeout(60):
        while not await condition():
            await asyncio.sleep(0.02)


async def marked(name):
    async def exists():
        return mark(name).exists()

    await until(exists)


@function_tool(needs_approval=True)
async def pay() -> str:
    """Pay."""
    with mark("paid").open("a") as file:
        file.write("x")
    return "paid"


@function_tool
async def look() -> str:
    """Look."""
    return "nothing"


async def reply(request):
    items = list(request.history)
    said = [item.text for item in items if is_from_user(item)][-1]
    if said == "pay":
        return "Paid." if isinstance(items[-1], ToolResult) else function_call("pay")
    if said == "loop":
        return function_call("look")
    if said == "fail":
        raise RuntimeError(PRIVATE)
    if said == "hang" and not mark("hanging").exists():
        mark("hanging").touch()
        await asyncio.Event().wait()
    return {"tell": HELD, "hang": "Recovered."}.get(said, GREETING)


def blocks(word):
    return lambda context, agent, subject: GuardrailFunctionOutput(None, word in str(subject))


agent = Agent(
    "desk",
    model=FunctionModel(reply),
    tools=[pay, look],
    input_guardrails=[InputGuardrail(blocks("forbidden"))],
    output_guardrails=[OutputGuardrail(blocks("1234"))],
)
