"""A server process: `python -m tests.server.team DATABASE CROWD LEASE`.

Its tool returns only once CROWD conversations are inside it together.
"""

import asyncio
import sys

from agents import Agent, function_tool
from agents.messages import ToolResult, is_from_user
from agents.server import create_app, serve
from agents.stores import SQLiteStore
from agents.testing import FunctionModel, function_call


async def main(database, crowd, lease):
    everyone = asyncio.Barrier(int(crowd))

    @function_tool
    async def look_up(what: str) -> str:
        await everyone.wait()
        return f"found {what}"

    def answer(request):
        history = list(request.history)
        said = [item.text for item in history if is_from_user(item)]
        if isinstance(history[-1], ToolResult) and history[-1].output.startswith("found"):
            return f"{history[-1].output} after {' and '.join(said)}"
        return function_call("look_up", {"what": said[-1]})

    clerk = Agent("Clerk", model=FunctionModel(answer), tools=[look_up])
    route = FunctionModel(lambda request: function_call("transfer_to_clerk"))
    async with SQLiteStore(database, lease=float(lease)) as store:
        app = create_app(Agent("Desk", model=route, handoffs=[clerk]), store=store)
        await serve(app, port=0, token="secret")


asyncio.run(main(*sys.argv[1:]))
