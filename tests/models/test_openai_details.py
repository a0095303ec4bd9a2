"""What programs that subclass, configure or close OpenAI's models count on."""

import json
from contextlib import asynccontextmanager

import httpx2
import openai
import pydantic_core
import pytest

from agents import (
    Agent,
    ModelRetryAdvice,
    ModelRetryAdviceRequest,
    ModelRetryNormalizedError,
    ModelSettings,
    MultiProvider,
    OpenAIChatCompletionsModel,
    RetryPolicyContext,
    RunConfig,
    Runner,
    retry_policies,
)
from agents.models.multi_provider import MultiProviderMap
from tests.models.asking import ask, both_ways, request
from tests.support.wire import drain, whole

OLD, NEW = "max_tokens", "max_completion_tokens"


@asynccontextmanager
async def mocked_openai(bodies):
    def answer(sent):
        bodies.append(json.loads(sent.content))
        return httpx2.Response(200, text=whole({"content": "Hi"}, "stop")["raw"])

    async with httpx2.AsyncClient(transport=httpx2.MockTransport(answer)) as http:
        yield openai.AsyncOpenAI(
            api_key="k", base_url="https://api.openai.com/v1", http_client=http
        )


@pytest.mark.parametrize("where", ["extra_args", "extra_body"])
@pytest.mark.parametrize(
    ("extras", "limits"),
    [
        ({"seed": 1}, {NEW: 50}),
        ({NEW: 70}, {NEW: 70}),
        ({OLD: 70}, {OLD: 70}),
        ({NEW: openai.omit}, {OLD: 50}),
        ({"prediction": {"type": "content", "content": "Hi"}}, {OLD: 50}),
    ],
)
async def test_the_token_limit_has_one_name_that_suits_the_extras(where, extras, limits):
    async with mocked_openai(bodies := []) as client:
        asked = request(max_tokens=50, **{where: extras})
        await ask(OpenAIChatCompletionsModel("m", client), asked)
    assert {name: bodies[0][name] for name in bodies[0].keys() & {OLD, NEW}} == limits


@both_ways
async def test_a_subclass_sends_the_conversations_cache_key(streamed):
    class Logged(OpenAIChatCompletionsModel):
        async def get_response(self, *args, **kwargs):
            return await super().get_response(*args, **kwargs)

    config = RunConfig(group_id="chat 1")
    async with mocked_openai(bodies := []) as client:
        for kind in (OpenAIChatCompletionsModel, Logged):
            agent = Agent("desk", model=kind("m", client))
            if streamed:
                await drain(Runner.run_streamed(agent, "Hi", run_config=config))
            else:
                await Runner.run(agent, "Hi", run_config=config)
    assert bodies[0]["prompt_cache_key"] == bodies[1]["prompt_cache_key"]


def test_a_model_gives_the_advice_that_retries_follow():
    sent = httpx2.Request("POST", "https://models.invalid")
    busy = httpx2.Response(503, request=sent, headers={"retry-after": "3"})
    error = openai.APIStatusError("Busy", response=busy, body={"error": {"code": "busy"}})
    model = OpenAIChatCompletionsModel("m")
    advice = model.get_retry_advice(ModelRetryAdviceRequest(error, 1, False))
    assert (advice.suggested, advice.retry_after, advice.normalized.error_code) == (True, 3, "busy")


def test_a_word_of_the_providers_own_for_replay_safety_is_unknown():
    facts, advice = ModelRetryNormalizedError(), ModelRetryAdvice(replay_safety="likely")
    assert RetryPolicyContext(OSError(), 1, 2, False, facts, advice).replay_safety == "unknown"


def test_settings_with_a_policy_are_json_even_with_no_schema():
    settings = ModelSettings(retry={"max_retries": 4, "policy": retry_policies.never()})
    data = json.loads(pydantic_core.to_json({"settings": settings}))
    assert data["settings"]["retry"] == {"max_retries": 4, "backoff": None}


class Pool(list):
    """A provider that is false while it is empty."""

    closes = 0

    def get_model(self, name):
        return name

    async def aclose(self):
        self.closes += 1
        raise OSError(self)


async def test_every_provider_is_used_and_closed_once_whatever_the_others_do():
    first, second, providers = Pool(), Pool(), MultiProviderMap()
    providers.set_mapping({"a": first, "b": second, "c": first})
    provider = MultiProvider(provider_map=providers)
    assert provider.get_model("b/small") == "small"
    with pytest.raises(OSError) as raised:
        await provider.aclose()
    assert raised.value.args[0] is first
    assert (first.closes, second.closes) == (1, 1)
