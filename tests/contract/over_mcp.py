import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

from mcp import Client, types

from agents.mcp import MCPService
from agents.serving import running
from tests.contract.edge import Edge, Reply
from tests.contract.team import agent, until

YES = types.ElicitResult(action="accept", content={"approve": True})


class Mcp(Edge):
    keeps_conversations = False
    streams = False

    def __init__(self, session, open_requests):
        self._session, self._open_requests = session, open_requests

    async def send(self, id, text, stream=False):
        self._arguments = {"input": text}
        return await self._call()

    async def approve(self, id, call_id):
        return await self._call(request_state=self._ticket, input_responses={call_id: YES})

    async def cancel(self, id):
        self._calling.cancel()

    async def _call(self, **answers):
        self._calling = asyncio.create_task(
            self._session.call_tool("desk", self._arguments, allow_input_required=True, **answers)
        )
        await asyncio.wait([self._calling])
        if self._calling.cancelled():
            # The protocol forbids a reply. The server ends the request once its run has stopped.
            await until(self._has_no_request)
            return Reply(code="cancelled")
        result = self._calling.result()
        shown = result.model_dump_json()
        if isinstance(result, types.InputRequiredResult):
            self._ticket = result.request_state
            return Reply(waiting=list(result.input_requests), shown=shown)
        if result.is_error:
            return Reply(code=result.meta["handoff-agents/error"]["code"], shown=shown)
        return Reply(result.content[0].text, shown=shown)

    async def _has_no_request(self):
        return not self._open_requests


async def not_asked(context, question):
    raise AssertionError("The questions come back as the call's result.")


@asynccontextmanager
async def opened(store):
    app, open_requests = MCPService(agent, approvals="ask_caller").http_app(), []

    async def watched(scope, receive, send):
        requests = open_requests if scope["type"] == "http" else []
        requests.append(scope["type"])
        try:
            await app(scope, receive, send)
        finally:
            requests.pop()

    # Closed by hand, as the SDK would wrap a test's skip or failure in exception groups.
    stack = AsyncExitStack()
    try:
        url = await stack.enter_async_context(running(watched))
        client = Client(f"{url}/mcp", elicitation_callback=not_asked)
        yield Mcp((await stack.enter_async_context(client)).session, open_requests)
    finally:
        await stack.aclose()
