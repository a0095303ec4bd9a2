"""Wrappers, instrumentors and mocks see the calls that they would with any other program."""

import functools
import hashlib
import json
from types import SimpleNamespace
from unittest.mock import AsyncMock, MagicMock

import httpx2
import openai
import pydantic
import pytest
from openai.resources.chat import AsyncCompletions
from openai.resources.responses import AsyncResponses
from openai.types.chat import ChatCompletion

from agents import ModelSettings, function_tool, retry_policies
from agents.exceptions import IncompleteReplyError
from agents.models import watched_client
from agents.models.chatcmpl_helpers import HEADERS_OVERRIDE
from agents.models.openai_responses import _HEADERS_OVERRIDE
from tests.models.asking import ask, both_apis, both_ways, calls, request, shown
from tests.support.wire import MODELS, call, say, sse, whole

CLASSES = {"chat": AsyncCompletions, "responses": AsyncResponses}


def resource(client, api):
    return client.chat.completions if api == "chat" else client.responses


def spy(monkeypatch, owner, name):
    seen, original = [], getattr(owner, name)

    @functools.wraps(original)
    async def wrapper(*args, **kwargs):
        seen.append((args, kwargs))
        return await original(*args, **kwargs)

    monkeypatch.setattr(owner, name, wrapper)
    return seen


@pytest.fixture
async def client(wire):
    async with openai.AsyncOpenAI() as client:
        yield client


@both_apis
@both_ways
@pytest.mark.parametrize("where", ["instance", "class"])
async def test_a_wrapped_create_changes_nothing_else(
    wire, client, monkeypatch, api, streamed, where
):
    model = MODELS[api]("m", client if where == "instance" else None)
    asked = request(
        tools=[function_tool(lambda city: "", name_override="f")],
        extra_args={"user": "u"},
        extra_body={"top_k": 2},
        extra_headers={"X-A": "1"},
        extra_query={"v": "2"},
    )
    wire.script(*[say("One moment.") | call("f", {"city": "Oslo"}, id="c1")] * 2)
    plain = await ask(model, asked, streamed)
    owner = resource(client, api) if where == "instance" else CLASSES[api]
    seen = spy(monkeypatch, owner, "create")
    watched = await ask(model, asked, streamed, events := [])
    ((_, arguments),) = seen
    assert (arguments["model"], arguments["user"]) == ("m", "u")
    assert arguments["extra_body"] == {"top_k": 2}
    before, after = wire.received()
    assert (after["body"], after["query"]) == (before["body"], before["query"])
    assert after["headers"]["x-a"] == "1"
    assert (calls(watched), watched.usage) == (calls(plain), plain.usage)
    assert watched.request_id.startswith("req_")
    assert shown(events) == "One moment." * streamed


@pytest.mark.parametrize("where", ["instance", "class"])
async def test_an_instrumented_request_gets_typed_arguments(wire, client, monkeypatch, where):
    seen = spy(monkeypatch, client if where == "instance" else openai.AsyncOpenAI, "request")
    await ask(MODELS["chat"]("m", client if where == "instance" else None))
    (((*_, cast_to, options), _),) = seen
    assert (cast_to, options.json_data["messages"][0]["content"]) == (ChatCompletion, "hi")


@both_apis
async def test_an_untouched_client_is_handed_bytes(wire, client, monkeypatch, api):
    monkeypatch.setattr(watched_client, "create", None)
    assert resource(client, api)
    for given in (None, client):
        assert (await ask(MODELS[api]("m", given))).items[0].text == "done"


@pytest.mark.parametrize(
    "make", [MagicMock, SimpleNamespace, lambda: MagicMock(openai.AsyncOpenAI)]
)
async def test_a_mock_needs_only_create(make):
    mock, reply = (
        make(),
        ChatCompletion.model_construct(**json.loads(whole({"content": "A"})["raw"])),
    )
    message = SimpleNamespace(content="B")
    replies = [reply, SimpleNamespace(choices=[SimpleNamespace(message=message)])]
    mock.chat = SimpleNamespace(completions=SimpleNamespace(create=AsyncMock(side_effect=replies)))
    model = MODELS["chat"]("m", mock)
    assert [(await ask(model)).items[0].text for _ in replies] == ["A", "B"]


@both_apis
async def test_failures_are_as_without_a_wrapper(wire, monkeypatch, api):
    spy(monkeypatch, CLASSES[api], "create")
    model = wire.model(api=api)
    wire.script(
        {"status": 503}, say("a b c d", cut=4, drop=True), sse({"error": {"message": "No."}})
    )
    with pytest.raises(openai.InternalServerError):
        await ask(model, request(retry={"max_retries": 0}))
    with pytest.raises(IncompleteReplyError) as raised:
        await ask(model, streamed=True)
    assert raised.value.partial_text.startswith("a ")
    with pytest.raises(openai.APIError, match="reported an error: No"):
        await ask(model, streamed=True)


@pytest.mark.parametrize(
    ("api", "variable"), [("chat", HEADERS_OVERRIDE), ("responses", _HEADERS_OVERRIDE)]
)
async def test_the_headers_that_chatkit_sets(wire, api, variable):
    model, token = wire.model(api=api), variable.set({"User-Agent": "ChatKit"})
    await ask(model)
    variable.reset(token)
    await ask(model)
    assert [got["headers"]["user-agent"] == "ChatKit" for got in wire.received()] == [True, False]


@both_apis
@pytest.mark.parametrize(
    ("host", "own", "sent"),
    [
        ("api.openai.com", {}, hashlib.sha256(b"ours").hexdigest()[:32]),
        ("api.openai.com", {"prompt_cache_key": "theirs"}, "theirs"),
        ("gateway.invalid", {}, None),
    ],
)
async def test_only_openai_is_sent_a_cache_key(api, host, own, sent):
    bodies = []

    def answer(request):
        bodies.append(json.loads(request.content))
        return httpx2.Response(200, text=whole({"content": "mocked"}, output=[])["raw"])

    async with httpx2.AsyncClient(transport=httpx2.MockTransport(answer)) as http:
        client = openai.AsyncOpenAI(api_key="k", base_url=f"https://{host}/v1", http_client=http)
        await ask(MODELS[api]("m", client), request(cache_key="ours", extra_args=own))
    assert bodies[0].get("prompt_cache_key") == sent


def test_settings_are_a_pydantic_field():
    class Config(pydantic.BaseModel):
        settings: ModelSettings

    given = {"temperature": "0.5", "reasoning": {"effort": "low"}, "retry": {"max_retries": 1}}
    config = Config(settings=given)
    assert (config.settings.temperature, config.settings.retry.max_retries) == (0.5, 1)
    assert Config.model_validate_json(config.model_dump_json()) == config
    assert "temperature" in json.dumps(Config.model_json_schema())
    live = ModelSettings(
        reasoning=openai.types.Reasoning(effort="low"), retry={"policy": retry_policies.never()}
    )
    assert Config(settings=live).settings is live
    assert '"effort":"low"' in Config(settings=live).model_dump_json()
    with pytest.raises(pydantic.ValidationError):
        Config(settings={"temperature": "warm"})
