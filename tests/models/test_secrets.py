"""What is meant for one server reaches no other."""

import json
import sys

import httpx2
import openai
import pytest

from agents import (
    Agent,
    Conversation,
    ModelSettings,
    MultiProvider,
    OpenAIProvider,
    RunConfig,
    Runner,
    SQLiteSession,
    UserError,
)
from agents.models.interface import ModelProvider
from agents.models.provider import default_provider
from agents.testing import FunctionModel
from agents.wrappers import FallbackModel, Limit, LimitedModel
from tests.models.asking import ask, both_ways, request
from tests.support.wire import Wire, say, whole

EXTRAS = {
    "extra_headers": {"Authorization": "Bearer secret"},
    "extra_query": {"key": "secret"},
    "extra_body": {"token": "secret"},
    "extra_args": {"user": "secret", "extra_headers": {"X-Key": "secret"}},
}
ONCE = {"retry": {"max_retries": 0}}
DOWN = {"status": 503}


@pytest.fixture(scope="module")
def other_server():
    with Wire() as running:
        yield running


@pytest.fixture
def other(other_server, monkeypatch):
    """A second server, which `vllm/` names reach."""
    other_server.script()
    monkeypatch.setenv("VLLM_BASE_URL", other_server.url)
    return other_server


def secrets_in(server):
    return [json.dumps(got).count("secret") for got in server.received()]


def limited(model):
    return LimitedModel(model, Limit(concurrent=1))


@both_ways
@pytest.mark.parametrize("wrap", [str, limited, default_provider.get_model])
async def test_a_fallback_is_sent_extras_only_on_the_same_server(wire, other, streamed, wrap):
    wire.script(DOWN, say("spare"))
    other.script(DOWN)
    model = FallbackModel(wrap("first"), wrap("vllm/second"), wrap("third"))
    await ask(model, request(temperature=0.5, **EXTRAS, **ONCE), streamed)
    assert (secrets_in(wire), secrets_in(other)) == ([5, 5], [0])
    assert other.requests()[0]["temperature"] == 0.5


async def test_a_fallback_has_settings_of_its_own(wire, other):
    wire.script(DOWN)
    own = ModelSettings(extra_body={"top_k": 3})
    await ask(FallbackModel("first", ("vllm/second", own)), request(**EXTRAS, **ONCE))
    assert (other.requests()[0]["top_k"], secrets_in(other)) == (3, [0])
    assert "top_k" not in wire.requests()[0]


async def test_a_history_on_one_server_is_not_continued_on_another(wire, other):
    wire.script(DOWN, DOWN)
    model = FallbackModel("first", other.model(api="responses"), "third")
    with pytest.raises(openai.InternalServerError):
        await ask(model, request(previous_response_id="resp_1", **ONCE))
    assert (len(wire.received()), other.received()) == (2, [])


async def test_models_of_your_own_share_no_extras():
    seen = []

    def fail(asked):
        seen.append(asked.settings.extra_query)
        raise ConnectionError

    class Fresh(ModelProvider):
        def get_model(self, name):
            return FunctionModel(fail)

    with pytest.raises(ConnectionError):
        await ask(FallbackModel("first", "second"), request(model_provider=Fresh(), **EXTRAS))
    assert seen == [EXTRAS["extra_query"], None]


def test_extras_are_not_printed():
    assert "secret" not in repr(ModelSettings(**EXTRAS))


@both_ways
async def test_a_wrapped_name_goes_through_the_runs_provider(wire, other, streamed):
    gateway = OpenAIProvider(base_url=other.url, api_key="k")
    await ask(limited("m"), request(model_provider=gateway), streamed)
    assert (wire.received(), len(other.received())) == ([], 1)


async def test_a_wrapped_prefix_is_kept_from_a_provider_that_knows_none(wire, other):
    await ask(limited("vllm/m"), request(model_provider=OpenAIProvider()))
    assert (wire.received(), len(other.received())) == ([], 1)
    gateway = MultiProvider(unknown_prefix_mode="model_id")
    await ask(limited("groq/m"), request(model_provider=gateway))
    assert wire.requests()[0]["model"] == "groq/m"


async def test_names_that_a_provider_sends_apart_share_no_extras(wire, other):
    class Split(ModelProvider):
        def get_model(self, name):
            return limited(name) if name == "first" else other.model()

    wire.script(DOWN)
    await ask(FallbackModel("first", "second"), request(model_provider=Split(), **EXTRAS, **ONCE))
    assert (secrets_in(wire), secrets_in(other)) == ([5], [0])


async def test_an_address_with_its_own_key_gets_nothing_of_openais(wire, other, monkeypatch):
    for name in ("API_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gate: secret\nAuthorization: Bearer secret")
    await ask(OpenAIProvider(base_url=other.url, api_key="own", project="p").get_model("m"))
    headers = other.received()[0]["headers"]
    assert (headers["authorization"], headers["openai-project"]) == ("Bearer own", "p")
    assert secrets_in(other) == [0]
    await ask(OpenAIProvider(base_url=wire.url, api_key="own").get_model("m"))
    assert wire.received()[0]["headers"]["x-gate"] == "secret"


async def test_another_providers_address_takes_that_providers_key(wire, monkeypatch):
    keys = []

    def answer(request):
        keys.append(request.headers["authorization"])
        return httpx2.Response(200, text=whole({"content": "mocked"})["raw"])

    async with httpx2.AsyncClient(transport=httpx2.MockTransport(answer)) as http:
        monkeypatch.setattr("agents.models.endpoint.shared_pool", lambda *_: http)
        provider = OpenAIProvider(base_url="https://api.groq.com/openai/v1", use_responses=False)
        with pytest.raises(UserError, match="GROQ_API_KEY"):
            await ask(provider.get_model("m"))
        monkeypatch.setenv("GROQ_API_KEY", "groqs")
        await ask(provider.get_model("m"))
    assert keys == ["Bearer groqs"]


async def test_a_cookie_stays_with_its_port(wire, other):
    wire.script(DOWN | {"headers": {"set-cookie": "session=secret"}})
    await ask(FallbackModel("first", "vllm/second"), request(**ONCE))
    assert secrets_in(other) == [0]


@pytest.fixture
def proxy(other, monkeypatch):
    """Sets a variable to the second server, which answers what it is asked to pass on."""
    for name in ("http", "https", "all", "no"):
        monkeypatch.delenv(f"{name}_proxy", raising=False)
        monkeypatch.delenv(f"{name.upper()}_PROXY", raising=False)
    host = other.url.split("/")[2]
    return lambda variable, scheme: monkeypatch.setenv(variable, f"{scheme}://{host}")


@pytest.mark.parametrize("scheme", ["socks", "socks4", "socks5"])
async def test_a_socks_setting_spares_other_routes(wire, other, claude, proxy, monkeypatch, scheme):
    proxy("ALL_PROXY", scheme)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    await ask(default_provider.get_model("m"))
    await ask(default_provider.get_model("anthropic/m"))
    assert (len(wire.received()), len(claude.received), other.received()) == (1, 1, [])


async def test_an_http_proxy_is_preferred_to_socks(wire, other, proxy):
    proxy("ALL_PROXY", "socks")
    proxy("HTTP_PROXY", "http")
    await ask(default_provider.get_model("m"))
    assert (wire.received(), len(other.received())) == ([], 1)


@pytest.mark.parametrize(("scheme", "remedy"), [("socks", "socksio"), ("socks4", "SOCKS5")])
async def test_a_proxy_that_cannot_be_used_is_not_bypassed(
    wire, proxy, monkeypatch, scheme, remedy
):
    monkeypatch.setitem(sys.modules, "socksio", None)
    proxy("ALL_PROXY", scheme)
    with pytest.raises(UserError, match=f"ALL_PROXY.*{remedy}"):
        await ask(default_provider.get_model("m"))
    assert wire.received() == []


async def test_a_model_on_this_machine_is_not_asked_through_a_proxy(
    wire, other, proxy, monkeypatch
):
    proxy("HTTP_PROXY", "http")
    monkeypatch.setenv("OLLAMA_BASE_URL", wire.url)
    await ask(default_provider.get_model("ollama/m"))
    assert (len(wire.received()), other.received()) == (1, [])


@pytest.mark.parametrize("route", ["handoff", "tool", "conversation"])
async def test_a_runs_extras_stay_with_the_server_that_it_starts_on(wire, other, route):
    second = Agent("b", model="vllm/m")
    first = Agent("a", tools=[second.as_tool("ask", "Ask.")])
    if route != "tool":
        first = Agent("a", handoffs=[second])
    config = RunConfig(model_settings=ModelSettings(temperature=0.5, **EXTRAS))
    if route == "conversation":
        chat = Conversation(first, run_config=config)
        await chat.send("hi")
        await chat.send("more")
    else:
        await Runner.run(first, "hi", run_config=config)
    assert (set(secrets_in(wire)), set(secrets_in(other))) == ({5}, {0})
    assert other.requests()[-1]["temperature"] == 0.5


async def test_an_agents_extras_do_not_follow_it_to_the_runs_model(wire, other):
    agent = Agent("a", model="m", model_settings=ModelSettings(**EXTRAS))
    for name in ("vllm/m", "larger"):
        await Runner.run(agent, "hi", run_config=RunConfig(model=name))
    assert (secrets_in(wire), secrets_in(other)) == ([5], [0])


async def test_a_run_lends_wrappers_its_provider(wire, other):
    config = RunConfig(model_provider=OpenAIProvider(base_url=other.url, api_key="k"))
    await Runner.run(Agent("a", model=limited("m")), "hi", run_config=config)
    assert (wire.received(), len(other.received())) == ([], 1)


async def test_a_conversation_keeps_one_cache_key():
    keys = []
    agent = Agent("a", model=FunctionModel(lambda asked: keys.append(asked.cache_key) or "Yes."))
    chat, session = Conversation(agent), SQLiteSession("7")
    for _ in range(2):
        await chat.send("hi")
        await Runner.run(agent, "hi", session=session)
        await Runner.run(agent, "hi")
    session.close()
    assert keys[:2] == keys[3:5] and len(set(keys)) == 4
