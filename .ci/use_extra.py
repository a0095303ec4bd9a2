"""What a user does first with each install: `python use_extra.py EXTRA`, run by test_installs.py.

There is a function for each extra, named after it, and `base` for none.
"""

import asyncio
import base64
import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
from aiohttp import web as aiohttp_web

from agents import Agent, Conversation, Runner, function_tool
from agents.stores import PostgresStore, SQLiteStore

ARTICLE = "Refunds reach your card within five working days of the parcel coming back to us."


def team(model=None):
    billing = Agent("billing", model=model, handoff_examples=["I was charged twice"])
    return Agent("triage", model=model, handoffs=[billing])


async def hands_off(agent):
    result = await Runner.run(agent, "I was charged twice")
    assert (result.last_agent.name, result.final_output) == ("billing", "done")


async def remembers(store):
    async with store:
        await Conversation(team(), "7", store=store).send("Hello")
        assert len(await Conversation(team(), "7", store=store).handoffs()) == 1


@asynccontextmanager
async def page(body):
    async def respond(request):
        return aiohttp_web.Response(text=f"<html><body>{body}", content_type="text/html")

    runner = aiohttp_web.ServerRunner(aiohttp_web.Server(respond))
    await runner.setup()
    await aiohttp_web.TCPSite(runner, "127.0.0.1", 0).start()
    yield f"http://127.0.0.1:{runner.addresses[0][1]}/"
    await runner.cleanup()


async def base():
    from agents.teams import load_team

    @function_tool
    def refund(order: str) -> str:
        """Refund an order.

        Args:
            order: Its number.
        """
        return "Refunded."

    assert refund.params_json_schema["properties"]["order"]["description"] == "Its number."
    await hands_off(team())
    await remembers(SQLiteStore("desk.db"))
    Path("team.yaml").write_text("agents: [{name: triage, handoffs: [billing]}, {name: billing}]")
    await hands_off(load_team("team.yaml").entry)


async def a2a():
    from agents.a2a import RemoteAgent, create_app, running

    async with running(create_app(Agent("billing"))) as url:
        await hands_off(Agent("triage", handoffs=[await RemoteAgent.discover(url)]))


async def anthropic():
    await hands_off(team("anthropic/claude-opus-5-5"))


async def browser():
    from agents.toolkit import Browser, WebReader

    chromium = Browser(os.environ["TEST_BROWSER"], sandbox=False)
    async with page(f"<script>document.write('<p>{ARTICLE}</p>')</script>") as url:
        read = await WebReader(allow=["127.0.0.1"], browser=chromium, timeout=120).fetch(url)
    assert ARTICLE in read.text


async def encryption():
    await remembers(SQLiteStore("secret.db", keys=[base64.b64encode(os.urandom(32))]))
    assert b"Hello" not in await asyncio.to_thread(Path("secret.db").read_bytes)


async def litellm():
    from agents.extensions.models.litellm_model import LitellmModel

    await hands_off(team(LitellmModel("hosted_vllm/m", os.environ["OPENAI_BASE_URL"], "none")))


async def mcp():
    from agents.mcp import MCPServerStreamableHttp, MCPService
    from agents.serving import running

    async with (
        running(MCPService(team()).http_app()) as url,
        MCPServerStreamableHttp({"url": f"{url}/mcp"}, client_session_timeout_seconds=60) as server,
    ):
        answer = await server.call_tool("triage", {"input": "Hello"})
    assert answer.content[0].text == "done"


async def postgres():
    await remembers(PostgresStore(os.environ["DATABASE_URL"]))


async def retrieval():
    from agents.toolkit import Retriever
    from agents.triage import OnnxEmbedder

    retriever = Retriever(embedder=OnnxEmbedder())
    await retriever.add_text(ARTICLE, source="refunds")
    await retriever.add_text("Hold the button to restart the router.", source="router")
    assert (await retriever.search("money returned when?"))[0].source == "refunds"


async def search():
    from ddgs.engines import ENGINES

    from agents.toolkit import DDGSSearch

    async with page('<div class="body"><h2>Lamps</h2><a href="https://a.example/">All.</a>') as url:

        class Mock(ENGINES["text"]["duckduckgo"]):
            search_url = url

        ENGINES["text"] = {"duckduckgo": Mock}
        assert (await DDGSSearch().search("lamps"))[0].title == "Lamps"


async def server():
    from agents.server import create_app, running

    async with running(create_app(team())) as url, httpx2.AsyncClient(timeout=60) as http:
        reply = await http.post(f"{url}/conversations/7/messages", json={"message": "Hello"})
    assert reply.json()["output"] == "done"


async def sqlalchemy():
    from agents.extensions.memory import SQLAlchemySession

    session = SQLAlchemySession.from_url("7", url="sqlite+aiosqlite:///s.db", create_tables=True)
    await Runner.run(team(), "Hello", session=session)
    assert (await session.get_items())[0]["content"] == "Hello"
    await session.engine.dispose()


async def studio():
    from agents.studio import running_studio

    async with running_studio(Agent("Lamps")) as url, httpx2.AsyncClient(timeout=60) as http:
        reply = await http.get(url)
    assert reply.status_code == 200 and "Lamps" in reply.text


async def temporal():
    from temporalio.client import Client

    from agents.temporal import TemporalConversation, conversation_worker

    client = await Client.connect(os.environ["TEST_TEMPORAL_ADDRESS"])
    name = f"install-{os.getpid()}"
    async with (
        PostgresStore(os.environ["DATABASE_URL"]) as store,
        conversation_worker(
            client, lambda id: Conversation(team(), id, store=store), task_queue=name
        ),
    ):
        result = await TemporalConversation(client, name, task_queue=name).send("Hello")
    assert (result.last_agent, result.final_output) == ("billing", "done")


async def triage():
    from agents.triage import LocalTriage

    targets = [Agent("shipping", handoff_examples=["Where is my order?"]), *team().handoffs]
    scores = (await LocalTriage().decide("You billed me two times", targets)).scores
    assert scores["billing"] > scores["shipping"]


async def viz():
    from agents.extensions.visualization import draw_graph

    assert "billing" in draw_graph(team()).source


async def web():
    from agents.toolkit import WebReader

    async with page(f"<p>{ARTICLE}</p>") as url:
        assert ARTICLE in (await WebReader(allow=["127.0.0.1"]).fetch(url)).text


if __name__ == "__main__":
    asyncio.run(globals()[sys.argv[1]]())
