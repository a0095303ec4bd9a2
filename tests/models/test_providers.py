"""From a model's name to a server, a key and a client."""

import json
import socket

import httpx2
import openai
import pytest

from agents.exceptions import UserError
from agents.models import get_default_model_settings, is_gpt_5_default
from agents.models.multi_provider import MultiProvider, MultiProviderMap
from agents.models.openai_provider import (
    OpenAIProvider,
    set_default_openai_api,
    set_default_openai_client,
    set_default_openai_key,
)
from agents.models.provider import default_provider
from agents.tool import function_tool
from tests.models.asking import ask, both_apis, both_ways, request
from tests.support.wire import MODELS, whole

ONCE = {"retry": {"max_retries": 0}}


async def received(wire, name=None, provider=default_provider, **fields):
    await ask(provider.get_model(name), request(**fields))
    return wire.received()[-1]


async def test_the_default_name_is_read_at_each_call(wire, monkeypatch):
    first = await received(wire)
    assert (first["path"], first["body"]["model"]) == ("/v1/responses", "gpt-5.6-luna")
    assert is_gpt_5_default()
    monkeypatch.setenv("OPENAI_DEFAULT_MODEL", "second")
    assert (await received(wire))["body"]["model"] == "second"
    monkeypatch.setenv("AGENTS_MODEL", "vllm/Org/Third")
    monkeypatch.setenv("VLLM_BASE_URL", wire.url)
    assert (await received(wire))["body"]["model"] == "Org/Third"
    assert not is_gpt_5_default()


async def test_gpt_5_thinks_little_unless_told_otherwise(wire):
    body = (await received(wire, temperature=1))["body"]
    assert (body["reasoning"], body["text"]) == ({"effort": "none"}, {"verbosity": "low"})
    body = (await received(wire, reasoning={"effort": "high"}))["body"]
    assert body["reasoning"] == {"effort": "high"} and "text" not in body


@pytest.mark.parametrize(
    ("name", "effort", "verbosity"),
    [
        ("gpt-5-2025-08-07", "low", "low"),
        ("gpt-5.4-pro", "medium", "low"),
        ("gpt-5-mini", None, "low"),
        ("gpt-5.2-chat-latest", None, None),
        ("gpt-4.1", None, None),
        ("gpt-35-turbo", None, None),
    ],
)
def test_default_settings(name, effort, verbosity):
    settings = get_default_model_settings(name)
    assert ((settings.reasoning or {}).get("effort"), settings.verbosity) == (effort, verbosity)


async def test_a_named_tool_is_forced_where_the_name_would_be_ignored(wire, monkeypatch):
    monkeypatch.setenv("LLAMACPP_BASE_URL", wire.url)
    tools = [function_tool(lambda: "", name_override=name) for name in "ab"]
    body = (await received(wire, "llamacpp/m", tools=tools, tool_choice="b"))["body"]
    assert [tool["function"]["name"] for tool in body["tools"]] == ["b"]
    assert body["tool_choice"] == "required"


async def test_defaults_that_a_program_sets(wire):
    set_default_openai_api("chat_completions")
    set_default_openai_key("first")
    got = await received(wire)
    assert (got["path"], got["headers"]["authorization"]) == (
        "/v1/chat/completions",
        "Bearer first",
    )
    set_default_openai_client(openai.AsyncOpenAI(api_key="second"))
    assert (await received(wire))["headers"]["authorization"] == "Bearer second"
    provider = OpenAIProvider(api_key="third", project="p", use_responses=True)
    got = await received(wire, provider=provider)
    assert (got["path"], got["headers"]["authorization"]) == ("/v1/responses", "Bearer third")
    assert got["headers"]["openai-project"] == "p"
    with pytest.raises(UserError, match="chat_completions"):
        set_default_openai_api("chat")


def test_prefixes():
    assert default_provider.get_model("openai/org/m").name == "org/m"
    assert MultiProvider(openai_prefix_mode="model_id").get_model("openai/m").name == "openai/m"
    assert MultiProvider(unknown_prefix_mode="model_id").get_model("org/m").name == "org/m"
    mapping = MultiProviderMap()
    mapping.add_provider("mine", OpenAIProvider(use_responses=False))
    assert isinstance(MultiProvider(provider_map=mapping).get_model("mine/m"), MODELS["chat"])
    with pytest.raises(UserError, match=r"anthropic, azure, .*, xai, .*'openai/org/m'"):
        default_provider.get_model("org/m")
    with pytest.raises(UserError, match="needs a name"):
        default_provider.get_model("ollama/")


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("OPENAI_API_KEY", ""),
        ("OPENAI_API_KEY", "sk-“pasted”"),
        ("OPENAI_BASE_URL", "example.invalid/v1"),
        ("OPENAI_BASE_URL", "http://example.invalid:port"),
    ],
)
async def test_a_bad_variable_is_named_when_the_model_is_called(wire, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    model = default_provider.get_model(None)
    with pytest.raises(UserError, match=variable):
        await ask(model)


@both_ways
async def test_no_server(monkeypatch, streamed):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unanswered.getsockname()[1]}"
        monkeypatch.setenv("OLLAMA_BASE_URL", f"http://{address}")
        with pytest.raises(UserError, match=f"{address}.*OLLAMA_BASE_URL") as raised:
            await ask(default_provider.get_model("ollama/m"), request(**ONCE), streamed)
    assert isinstance(raised.value, openai.APIConnectionError)


@both_ways
async def test_a_server_without_responses(wire, monkeypatch, streamed):
    monkeypatch.setenv("OPENAI_BASE_URL", wire.url.replace("/v1", "/chat-only/v1"))
    with pytest.raises(UserError, match=r'set_default_openai_api\("chat_completions"\)') as raised:
        await ask(default_provider.get_model("m"), streamed=streamed)
    assert isinstance(raised.value, openai.NotFoundError)
    set_default_openai_api("chat_completions")
    assert (await ask(default_provider.get_model("m"), streamed=streamed)).items[0].text == "done"


async def test_a_missing_model_is_not_taken_for_a_missing_api(wire):
    wire.script({"status": 404, "message": "The model `m` does not exist"})
    with pytest.raises(openai.NotFoundError, match="does not exist"):
        await ask(default_provider.get_model("m"))


@both_apis
async def test_a_users_client_keeps_its_settings_and_a_change_of_key(wire, api):
    client = openai.AsyncOpenAI(api_key="a", default_headers={"X-A": "1"}, default_query={"v": "2"})
    model = MODELS[api]("m", client)
    await ask(model)
    client.api_key = "b"
    await ask(model)
    first, second = wire.received()
    assert (first["headers"]["x-a"], first["query"]) == ("1", {"v": "2"})
    assert [r["headers"]["authorization"] for r in (first, second)] == ["Bearer a", "Bearer b"]


async def test_a_users_transport_is_used_and_openai_is_sent_its_own_token_limit():
    bodies = []

    def answer(request):
        bodies.append(json.loads(request.content))
        return httpx2.Response(200, text=whole({"content": "mocked"})["raw"])

    async with httpx2.AsyncClient(transport=httpx2.MockTransport(answer)) as http:
        client = openai.AsyncOpenAI(api_key="k", base_url="http://x.openai.com", http_client=http)
        reply = await ask(MODELS["chat"]("m", client), request(max_tokens=9))
    assert (reply.items[0].text, bodies[0]["max_completion_tokens"]) == ("mocked", 9)


async def test_a_sync_client_is_refused(wire):
    with openai.OpenAI() as client, pytest.raises(UserError, match="AsyncOpenAI"):
        await ask(MODELS["chat"]("m", client))


@both_ways
@pytest.mark.parametrize(
    ("api", "deployment", "path"),
    [
        ("chat", None, "/openai/deployments/my model?/chat/completions"),
        ("chat", "fixed", "/openai/deployments/fixed/chat/completions"),
        ("responses", None, "/openai/responses"),
        ("responses", "fixed", "/openai/responses"),
    ],
)
async def test_azure(wire, monkeypatch, streamed, api, deployment, path):
    monkeypatch.delenv("OPENAI_BASE_URL")
    client = openai.AsyncAzureOpenAI(
        azure_endpoint=wire.url.removesuffix("/v1"),
        azure_deployment=deployment,
        azure_ad_token_provider=lambda: "token",
        api_version="2026-01-01",
    )
    reply = await ask(MODELS[api]("my model?", client), streamed=streamed)
    (got,) = wire.received()
    assert (got["path"], got["query"]) == (path, {"api-version": "2026-01-01"})
    assert got["headers"]["authorization"] == "Bearer token"
    assert reply.provider == "azure"
