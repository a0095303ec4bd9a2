"""An HTTP service that knows its callers, and so keeps them apart."""

import asyncio
import secrets
from typing import Any

import httpx2
from starlette.requests import Request

from agents import Agent, function_tool
from agents.server import create_app, running
from agents.serving import Caller
from agents.testing import ScriptedModel, function_call

# In place of your application's own sign-in.
CALLERS = [Caller("ann"), Caller("bob"), Caller("sam", is_staff=True)]
SESSIONS = {secrets.token_urlsafe(): caller for caller in CALLERS}


def identify(request: Request) -> Caller | None:
    return SESSIONS.get(request.headers.get("x-session", ""))


@function_tool(needs_approval=True)
def refund(order: str, account: str) -> str:
    """Refund an order from one of the shop's accounts."""
    return f"Refunded {order} from {account}."


asks = function_call("refund", {"order": "A17", "account": "goodwill"})
desk = Agent(name="desk", tools=[refund], model=ScriptedModel([asks, "A17 is refunded."]))


async def main() -> None:
    app = create_app(desk, identify=identify)
    async with running(app) as url, httpx2.AsyncClient(base_url=url, timeout=60) as http:

        async def call(who: str, method: str, path: str, **body: Any) -> Any:
            session = next((key for key, caller in SESSIONS.items() if caller.name == who), "")
            headers = {"x-session": session}
            reply = await http.request(method, path, json=body or None, headers=headers)
            print(f"{who}: {method} {path} -> {reply.status_code}")
            return reply.json() if reply.content else None

        one = "/conversations/t1"
        await call("ann", "POST", f"{one}/messages", message="Please refund A17.")
        await call("nobody", "GET", f"{one}/messages")
        await call("bob", "GET", f"{one}/messages")

        (waiting,) = (await call("sam", "GET", "/approvals"))["approvals"]
        approve = f"{one}/approvals/{waiting['call_id']}/approve"
        await call("ann", "POST", approve)
        await call("sam", "POST", approve)
        await call("sam", "POST", f"{one}/posts", text="Third refund this year.", private=True)
        await call("sam", "POST", f"{one}/posts", text="Sorry about the lamp.")
        await call("sam", "POST", f"{one}/hand-back")

        for who in ("ann", "sam"):  # Only Sam gets the call, its result and the note.
            for item in (await call(who, "GET", f"{one}/messages"))["items"]:
                shown = item.get("content") or item.get("arguments") or item.get("output")
                print(f"  {item.get('role', item['type'])}: {shown}")

        print(" ", await call("sam", "DELETE", "/owners/ann"))


if __name__ == "__main__":
    asyncio.run(main())
