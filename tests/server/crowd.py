"""The app that uvicorn's workers serve in `test_crowd.py`."""

import os

from agents import Agent, Human, RunContextWrapper, function_tool
from agents.messages import ToolResult, is_from_user
from agents.server import create_app
from agents.serving import Caller
from agents.stores import PostgresStore
from agents.testing import FunctionModel, function_call


@function_tool
async def account(run: RunContextWrapper) -> str:
    return f"account of {run.context['user']}"


def answer(request):
    history = list(request.history)
    said = [item.text for item in history if is_from_user(item)]
    if said[-1].startswith("person"):
        return function_call("transfer_to_tier2", {"reason": said[-1]})
    if isinstance(history[-1], ToolResult):
        return f"{history[-1].output} after {' and '.join(said)}"
    return function_call("account")


def identify(request):
    name, _, tenant = request.headers["x-user"].partition("@")
    return Caller(name, name == "staff", tenant or None)


service = create_app(
    Agent("Desk", model=FunctionModel(answer), tools=[account], handoffs=[Human("tier2")]),
    store=PostgresStore(os.environ["CROWD_STORE"]),
    identify=identify,
    context=lambda request: {"user": request.headers["x-user"]},
)


async def app(scope, receive, send):
    """Says which worker answered."""

    async def signed(message):
        if message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], (b"x-worker", b"%d" % os.getpid())]
        await send(message)

    await service(scope, receive, signed)
