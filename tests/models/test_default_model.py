"""Which provider answers when no model is named."""

import re
from pathlib import Path

import openai
import pytest

from agents import Agent, RunConfig, Runner
from agents.models import default_models, endpoint, get_default_model
from agents.models.litellm_model import LitellmProvider
from agents.models.multi_provider import MultiProvider, MultiProviderMap
from agents.models.openai_provider import (
    OpenAIProvider,
    set_default_openai_api,
    set_default_openai_client,
    set_default_openai_key,
)
from agents.models.provider import default_provider, inner_model
from agents.models.servers import SERVERS

USUAL = "gpt-5.6-luna"
LOOPBACK = "http://127.0.0.1:1/v1"


@pytest.fixture(autouse=True)
def nothing_set(monkeypatch):
    for name in (*default_models._OTHER_PLANS, "AGENTS_MODEL", "OPENAI_DEFAULT_MODEL"):
        monkeypatch.delenv(name, raising=False)
    for name, value in vars(endpoint.OpenAIDefaults()).items():
        monkeypatch.setattr(endpoint.defaults, name, value)
    default_models._announce_once.cache_clear()


def chosen(provider=default_provider):
    model = provider.get_model(None)
    return model.destination()[0], model.name


async def test_a_key_alone_is_enough_and_is_announced_once(wire_server, monkeypatch, caplog):
    wire_server.script()
    monkeypatch.setenv("GROQ_API_KEY", "groq-secret")
    monkeypatch.setenv("GROQ_BASE_URL", wire_server.url)
    for _ in range(2):
        assert (await Runner.run(Agent("a"), "hi")).final_output == "done"
    sent = wire_server.received()[0]
    assert sent["body"]["model"] == "openai/gpt-oss-120b" and "groq-secret" in str(sent["headers"])
    assert caplog.messages == [
        "Using groq/openai/gpt-oss-120b at GROQ_BASE_URL, since no model is named and "
        "GROQ_API_KEY is set. Set AGENTS_MODEL to choose."
    ]


def test_the_order_is_the_documented_one(monkeypatch):
    page = (Path(__file__).parents[2] / "docs/models.md").read_text()
    rows = re.findall(r"^\| `(\w+_API_KEY)` \| `(\w+)/(.+)` \|$", page, re.MULTILINE)
    assert len(rows) == len(default_models._MODELS_BY_PREFIX)
    for variable, prefix, name in reversed(rows):
        monkeypatch.setenv(variable, "key")
        assert chosen() == (prefix, name)


def test_keys_for_other_things_and_blank_ones_choose_nothing(monkeypatch):
    for name in ("GOOGLE_API_KEY", "HF_TOKEN", "GITHUB_TOKEN", "PERPLEXITY_API_KEY"):
        monkeypatch.setenv(name, "key")
    monkeypatch.setenv("ANTHROPIC_API_KEY", " ")
    assert chosen() == ("openai", USUAL)


@pytest.mark.parametrize("value", ["", LOOPBACK])
@pytest.mark.parametrize(
    "variable",
    [
        *("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_API_BASE", "OPENAI_PROJECT_ID"),
        *("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT", "OLLAMA_BASE_URL", "VLLM_BASE_URL"),
    ],
)
def test_a_sign_of_another_server_stops_the_choice(monkeypatch, caplog, variable, value):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key")
    monkeypatch.setenv(variable, value)
    assert chosen() == ("openai", USUAL) and not caplog.messages


def test_a_name_wins(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key")
    assert default_provider.get_model("m").destination()[0] == "openai"
    monkeypatch.setenv("OPENAI_DEFAULT_MODEL", "second")
    assert chosen() == ("openai", "second")
    monkeypatch.setenv("AGENTS_MODEL", "ollama/first")
    assert chosen() == ("ollama", "first")


@pytest.mark.parametrize(
    "set_up",
    [
        lambda: set_default_openai_key("key"),
        lambda: set_default_openai_api("chat_completions"),
        lambda: set_default_openai_client(openai.AsyncOpenAI(api_key="k", base_url=LOOPBACK)),
    ],
)
def test_so_does_a_default_set_in_code(monkeypatch, set_up):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key")
    set_up()
    assert chosen() == ("openai", USUAL)


def test_and_a_provider_of_the_programs_own(monkeypatch, caplog):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key")
    (prefixes := MultiProviderMap()).add_provider("ours", OpenAIProvider(base_url=LOOPBACK))
    for provider in (
        OpenAIProvider(),
        MultiProvider(openai_base_url=LOOPBACK),
        MultiProvider(openai_api_key=""),
        MultiProvider(unknown_prefix_mode="model_id"),
        MultiProvider(provider_map=prefixes),
    ):
        assert chosen(provider) == ("openai", USUAL)
    assert LitellmProvider().get_model(None).name == get_default_model() == USUAL
    assert not caplog.messages


async def test_a_nested_agent_stays_on_the_runs_gateway(wire_server, monkeypatch):
    wire_server.script()
    monkeypatch.setenv("GROQ_API_KEY", "groq-secret")
    monkeypatch.setenv(SERVERS["groq"].url_variable, wire_server.url)
    gateway = MultiProvider(openai_base_url=wire_server.url, openai_api_key="ours")
    inner = Agent("inner", model=inner_model(None)).as_tool("ask", "Ask.")
    await Runner.run(Agent("a", tools=[inner]), "hi", run_config=RunConfig(model_provider=gateway))
    assert [body["model"] for body in wire_server.requests()] == [USUAL] * 3
