"""Our server as a program: `python desk.py stdio|http agent|tools`."""

import asyncio
import sys

from agents import Agent, function_tool
from agents.mcp import MCPService
from agents.messages import ToolResult
from agents.serving import serve
from agents.testing import FunctionModel, function_call


@function_tool
def shout(text: str) -> str:
    """Say it loudly."""
    print("This must not reach the protocol's stream.", flush=True)
    return text.upper()


@function_tool(needs_approval=True)
def refund(text: str) -> str:
    return f"refunded {text}"


def reply(request):
    """Given "TOOL TEXT", calls the tool and reports its result."""
    *_, last = request.history
    if isinstance(last, ToolResult):
        return f"Result: {last.output}"
    name, text = last.text.split(" ", 1)
    return function_call(name, {"text": text})


transport, expose = sys.argv[1:]
agent = Agent("Front Desk", tools=[shout, refund], model=FunctionModel(reply))
service = MCPService(agent, expose=expose, approvals="ask_caller")
if transport == "stdio":
    asyncio.run(service.serve_stdio())
else:
    asyncio.run(serve(service.http_app(), port=0))
