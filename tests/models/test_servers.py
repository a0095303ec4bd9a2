"""The table of providers. Its hosts are checked as data, and each is pointed at loopback."""

import json
import re
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import openai
import pytest
from aiohttp import test_utils, web
from genai_prices.data_snapshot import get_snapshot

from agents import (
    MultiProvider,
    OpenAIChatCompletionsModel,
    UserError,
    set_default_openai_client,
    set_default_openai_key,
)
from agents.history import History
from agents.messages import Message, ToolCall, ToolResult
from agents.models.provider import default_provider
from agents.models.servers import OPENAI, SERVERS
from tests.models.asking import after, ask, both_ways, request
from tests.support.anthropic_server import KEY
from tests.support.wire import whole

model = default_provider.get_model
HOSTED = [server for server in (OPENAI, *SERVERS.values()) if not server.is_local]
PICTURE = [{"type": "input_image", "image_url": "data:image/png;base64,AAAA"}]


def each(servers):
    return pytest.mark.parametrize("server", list(servers), ids=lambda server: server.name)


@pytest.fixture
def sent(wire, monkeypatch):
    async def send(prefix, asked, streamed=False):
        monkeypatch.setenv(SERVERS[prefix].url_variable, wire.url)
        monkeypatch.setenv(SERVERS[prefix].key_variable, "k")
        await ask(model(f"{prefix}/m"), asked, streamed)
        return wire.requests()[-1]

    return send


def foreign(output="ok", *more):
    """Another provider's two calls and their results."""
    calls = [ToolCall(f"call_from_openai_{n}", "f", "{}", origin="responses:x") for n in "12"]
    results = [ToolResult(call.call_id, output) for call in calls]
    return request(history=History.of([Message("user", "hi"), *calls, *results, *more]))


@each(HOSTED)
def test_the_price_list_knows_the_address_by_the_same_id(server):
    (listed,) = (p for p in get_snapshot().providers if p.id == server.provider)
    assert re.match(listed.api_pattern, server.base_url)
    assert server.base_url.startswith("https://")


def test_local_servers_are_on_loopback_and_no_variable_is_shared():
    every = [OPENAI, *SERVERS.values()]
    assert {urlsplit(s.base_url).hostname for s in every if s.is_local} == {"127.0.0.1"}
    assert len({v for s in every for v in (s.key_variable, s.url_variable)}) == 2 * len(every)


@each([OPENAI, *SERVERS.values()])
def test_the_docs_have_its_row(server):
    page = (Path(__file__).parents[2] / "docs/models.md").read_text(encoding="utf-8")
    row = next(line for line in page.splitlines() if re.match(rf"\|.*`{server.name}/", line))
    assert all(f"`{v}`" in row for v in (server.base_url, server.url_variable, server.key_variable))


@each(SERVERS.values())
async def test_a_provider_is_sent_its_own_key_and_no_other_secret(
    wire, claude, server, monkeypatch
):
    for other in SERVERS.values():
        monkeypatch.setenv(other.key_variable, "secret")
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gate: secret\nauthorization: Bearer secret")
    set_default_openai_key("secret")
    set_default_openai_client(openai.AsyncOpenAI(base_url=wire.url))
    is_claude = server.api == "messages"
    monkeypatch.setenv(server.url_variable, claude.url if is_claude else wire.url)
    monkeypatch.setenv(server.key_variable, f" {KEY}\r\n")
    reply = await ask(model(f"{server.name}/org/small:1b"))
    (got,) = claude.received if is_claude else wire.received()
    assert (got["body"]["model"], reply.provider) == ("org/small:1b", server.provider)
    assert got["headers"]["authorization"] == f"Bearer {KEY}"
    assert "secret" not in json.dumps(got)


@each(SERVERS.values())
async def test_a_missing_key_is_never_replaced_by_openais(wire, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    monkeypatch.setenv(server.url_variable, wire.url.removesuffix("/v1"))
    if server.is_local:
        await ask(model(f"{server.name}/m"))
        assert "secret" not in json.dumps(wire.received())
    else:
        with pytest.raises(UserError, match=f"set {server.key_variable}"):
            await ask(model(f"{server.name}/m"))
        assert wire.received() == []


def test_azure_has_no_address_until_it_is_given_one(monkeypatch):
    azure = SERVERS["azure"]
    with pytest.raises(UserError, match="No base URL: set AZURE_OPENAI_ENDPOINT"):
        azure.checked_address(azure.address())
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://shop.invalid/")
    assert azure.checked_address(azure.address()) == "https://shop.invalid/openai/v1"


def test_a_gateway_keeps_names_that_begin_like_a_providers():
    gateway = MultiProvider(unknown_prefix_mode="model_id")
    assert gateway.get_model("anthropic/claude").name == "anthropic/claude"
    assert gateway.get_model("ollama/small").name == "small"


async def test_a_users_client_is_known_by_its_host():
    bodies = []

    def answer(request):
        bodies.append(json.loads(request.content))
        return httpx2.Response(200, text=whole({"content": "mocked"})["raw"])

    async with httpx2.AsyncClient(transport=httpx2.MockTransport(answer), trust_env=False) as http:
        url = SERVERS["gemini"].base_url
        client = openai.AsyncOpenAI(api_key="k", base_url=url, http_client=http)
        reply = await ask(OpenAIChatCompletionsModel("m", client), foreign())
    assert reply.provider == "google"
    assert "extra_content" in bodies[0]["messages"][1]["tool_calls"][0]


async def test_gemini_gets_its_own_signature_back_and_a_stand_in_for_others(wire, sent):
    first, second = (await sent("gemini", foreign()))["messages"][1]["tool_calls"]
    assert first["extra_content"]["google"]["thought_signature"].startswith("skip_")
    assert "extra_content" not in second
    signed = {"google": {"thought_signature": "own"}}
    call = {"id": "c", "function": {"name": "f", "arguments": "{}"}, "extra_content": signed}
    wire.script(whole({"tool_calls": [call]}))
    history = after(await ask(model("gemini/m")), ToolResult("c", "ok"))
    body = await sent("gemini", request(history=history))
    assert body["messages"][1]["tool_calls"][0]["extra_content"] == signed
    assert "extra_content" not in json.dumps(await sent("groq", request(history=history)))


async def test_deepseek_finds_reasoning_on_every_reply(sent):
    assert (await sent("deepseek", foreign()))["messages"][1]["reasoning_content"]


@pytest.mark.parametrize(
    ("asked", "roles"),
    [
        (foreign(), "u a t t"),
        (foreign("ok", Message("user", '{"role":"tool"')), "u a t t a u"),
        (foreign("ok", Message("assistant", "So.")), "u a t t a u"),
        (foreign(PICTURE), "u a t t a u"),
    ],
)
async def test_mistral_gets_short_ids_and_roles_in_its_order(sent, asked, roles):
    body = await sent("mistral", asked, streamed=True)
    messages = body["messages"]
    assert [message["role"][0] for message in messages] == roles.split()
    ids = [call["id"] for call in messages[1]["tool_calls"]]
    assert all(re.fullmatch("[A-Za-z0-9]{9}", each) for each in ids)
    assert "stream_options" not in body


@both_ways
@pytest.mark.parametrize(
    ("prefix", "status", "says", "has", "told"),
    [
        ("ollama", 404, "model 'big' not found", ["b", "a"], "It has ollama/a, ollama/b. Get"),
        ("ollama", 404, "model 'big' not found", None, "It has none"),
        ("vllm", 404, "The model `big` does not exist.", [*map(str, range(99))], "and 69 more"),
        ("llamacpp", 400, "model 'big' not found", ["smol"], "It has llamacpp/smol."),
        ("vllm", 404, "The model `big` does not exist.", "no list", "`big` does not exist"),
    ],
)
async def test_a_missing_model_is_reported_with_those_there_are(
    monkeypatch, streamed, prefix, status, says, has, told
):
    async def refuse(_):
        return web.json_response({"error": {"message": says}}, status=status)

    async def listing(_):
        return web.json_response({"object": "list", "data": has and [{"id": n} for n in has]})

    app = web.Application()
    app.router.add_post("/v1/chat/completions", refuse)
    if has != "no list":
        app.router.add_get("/v1/models", listing)
    async with test_utils.TestServer(app, host="127.0.0.1") as server:
        monkeypatch.setenv(SERVERS[prefix].url_variable, str(server.make_url("")))
        with pytest.raises(openai.NotFoundError, match=told) as raised:
            await ask(model(f"{prefix}/big"), streamed=streamed)
    assert isinstance(raised.value, UserError) == (has != "no list")
