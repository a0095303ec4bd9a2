import asyncio
from email.utils import formatdate

import openai
import pytest

from agents.exceptions import IncompleteReplyError, ModelTimeoutError, UserError
from agents.model_settings import ModelSettings
from agents.models.interface import Restart
from agents.models.retrying import with_retries
from agents.retry import (
    ModelRetryAdvice,
    ModelRetryBackoffSettings,
    ModelRetrySettings,
    RetryDecision,
    retry_policies,
)
from agents.testing import FunctionModel, ScriptedModel
from tests.models.asking import ask, both_apis, both_ways, request, shown
from tests.support.wire import say

NOW = {"retry-after-ms": "1"}


def retry(**fields):
    return ModelRetrySettings(backoff={"initial_delay": 0}, **fields)


async def retried(model, streamed=False, events=None, **fields):
    asked = request(**fields)
    return await ask(with_retries(model, asked.settings), asked, streamed, events)


def test_with_nothing_to_apply_the_model_is_not_wrapped():
    model = ScriptedModel()
    assert with_retries(model, ModelSettings()) is model


@both_ways
@pytest.mark.parametrize(
    ("settings", "attempts"),
    [
        ({}, 3),
        ({"timeout": 60}, 3),
        ({"retry": retry()}, 3),
        ({"retry": retry(max_retries=4)}, 5),
        ({"retry": retry(max_retries=0)}, 1),
        ({"retry": retry(policy=retry_policies.never())}, 1),
    ],
)
async def test_only_one_layer_retries(wire, streamed, settings, attempts):
    wire.script(*[{"status": 503, "headers": NOW}] * 20)
    with pytest.raises(openai.InternalServerError):
        await retried(wire.model(), streamed, **settings)
    assert len(wire.requests()) == attempts


@both_apis
@both_ways
@pytest.mark.parametrize(
    "failure",
    [
        {"status": 429},
        {"status": 500},
        {"status": 400, "headers": {"x-should-retry": "true"}},
        {"raw": '{"error": {"message": "busy", "code": 502}}'},
        {"raw": '{"error": {"message": "busy", "type": "server_error"}}'},
        {"drop": True, "cut": 0},
    ],
)
async def test_passing_failures_are_retried_unseen(wire, api, streamed, failure):
    wire.script(failure, say("fine"))
    events = []
    reply = await retried(wire.model(api=api), streamed, events, retry=retry())
    assert reply.items[0].text == "fine"
    assert not any(isinstance(event, Restart) for event in events)


@pytest.mark.parametrize(
    "failure",
    [
        {"status": 400},
        {"status": 500, "headers": {"x-should-retry": "false"}},
        {"status": 429, "headers": {"retry-after": "3600"}},
        {"status": 429, "headers": {"retry-after": formatdate(2**33, usegmt=True)}},
        {"raw": '{"error": {"message": "no credit", "code": 402}}'},
    ],
)
async def test_lasting_failures_are_not(wire, failure):
    wire.script(failure, say("never"))
    with pytest.raises(openai.APIError):
        await retried(wire.model(), retry=retry())
    assert len(wire.requests()) == 1


@both_apis
async def test_a_restart_comes_between_two_attempts_at_the_text(wire, api):
    wire.script(say("one two three", cut=3 if api == "chat" else 5), say("one two three"))
    events = []
    await retried(wire.model(api=api), True, events, retry=retry())
    (at,) = (index for index, event in enumerate(events) if isinstance(event, Restart))
    assert (shown(events[:at]), shown(events[at:])) == ("one two ", "one two three")
    assert events[at].error.partial_text == "one two "


@both_ways
async def test_the_timeout_is_for_each_attempt(streamed):
    async def slow_at_first(_):
        await asyncio.sleep(60 if len(model.requests) < 3 else 0)
        return "fine"

    model = FunctionModel(slow_at_first)
    with pytest.raises(ModelTimeoutError):
        await retried(model, streamed, timeout=0.05)
    assert (await retried(model, streamed, timeout=0.05, retry=retry())).items[0].text == "fine"
    assert len(model.requests) == 3


async def test_a_models_own_timeout_error_is_not_mistaken_for_ours():
    with pytest.raises(TimeoutError, match="its own"):
        await retried(ScriptedModel([TimeoutError("its own")]), timeout=60)


async def test_a_policy_sees_the_facts(wire):
    seen = []

    async def policy(context):
        seen.append(context)
        return RetryDecision(retry=True, delay=0)

    wire.script({"status": 429, "headers": {"retry-after": "500"}}, say("a b", cut=2), say("ok"))
    await retried(wire.model(), True, retry=retry(policy=policy))
    first, second = seen
    assert (first.attempt, first.max_retries, first.stream) == (1, 2, True)
    assert (first.normalized.status_code, first.normalized.retry_after) == (429, 500)
    assert second.normalized.is_network_error
    assert (first.response_started, second.response_started) == (False, True)


P = retry_policies


@pytest.mark.parametrize(
    ("policy", "headers", "attempts"),
    [
        (P.http_status([418]), {}, 2),
        (P.http_status([500]), {}, 1),
        (P.network_error(), {}, 1),
        (P.retry_after(), NOW, 2),
        (P.retry_after(), {}, 1),
        (P.any(P.provider_suggested(), P.http_status([418])), {}, 2),
        (P.any(P.provider_suggested(), P.http_status([418])), {"x-should-retry": "false"}, 1),
        (P.all(P.retry_after(), P.http_status([418])), NOW, 2),
        (P.all(P.retry_after(), P.http_status([418])), {}, 1),
        (P.all(), {}, 1),
        (P.any(), {}, 1),
    ],
)
async def test_policies(wire, policy, headers, attempts):
    wire.script(*[{"status": 418, "headers": headers}] * 3)
    with pytest.raises(openai.APIStatusError):
        await retried(wire.model(), retry=retry(max_retries=1, policy=policy))
    assert len(wire.requests()) == attempts


async def test_a_turn_is_not_added_twice_to_a_servers_conversation(wire):
    model, script = wire.model(api="responses"), [say("a b", cut=4), say("ok")]
    wire.script(*script)
    with pytest.raises(IncompleteReplyError):
        await retried(model, True, retry=retry(), conversation_id="conv")
    wire.script(*script)
    approving = retry(policy=lambda _: RetryDecision(True, approve_unsafe_replay=True))
    assert (await retried(model, True, retry=approving, conversation_id="conv")).items[
        0
    ].text == "ok"


async def test_a_model_may_give_its_own_advice():
    class Advising(ScriptedModel):
        def get_retry_advice(self, request):
            return ModelRetryAdvice(suggested=isinstance(request.error, KeyError))

    assert (await retried(Advising([KeyError(), "ok"]), retry=retry())).items[0].text == "ok"
    with pytest.raises(KeyError):
        await retried(ScriptedModel([KeyError(), "ok"]), retry=retry())


def test_backoff_grows_to_its_limit():
    backoff = ModelRetryBackoffSettings(initial_delay=1, max_delay=5, jitter=False)
    assert [backoff.delay(attempt) for attempt in (1, 2, 3, 4, 5000)] == [1, 2, 4, 5, 5]
    assert 0.25 * 0.75 <= ModelRetryBackoffSettings().delay(1) <= 0.25


def test_settings_are_overlaid():
    base = ModelSettings(
        temperature=1,
        top_p=0.5,
        extra_args={"a": 1},
        retry={"max_retries": 5, "backoff": {"max_delay": 9}},
    )
    before = base.to_json_dict()
    merged = base.resolve(
        {"temperature": 0, "extra_args": {"b": 2}, "retry": {"backoff": {"jitter": False}}}
    )
    assert (merged.temperature, merged.top_p, merged.extra_args) == (0, 0.5, {"a": 1, "b": 2})
    assert merged.to_json_dict()["retry"] == {
        "max_retries": 5,
        "backoff": {"initial_delay": None, "max_delay": 9, "multiplier": None, "jitter": False},
    }
    assert base.to_json_dict() == before and base.resolve(None) is base


def test_extras_stay_out_of_traces():
    traced = ModelSettings(top_p=0.5, extra_headers={"X-Key": "secret"}).to_traceable_dict()
    assert traced["top_p"] == 0.5 and "secret" not in str(traced)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"timeout": 0}, "timeout"),
        ({"idle_timeout": float("nan")}, "idle_timeout"),
        ({"retry": 3}, "ModelRetrySettings"),
        ({"retry": {"retries": 3}}, "max_retries"),
        ({"retry": {"max_retries": -1}}, "max_retries"),
        ({"retry": {"backoff": {"max_delay": "1"}}}, "max_delay"),
    ],
)
def test_bad_settings_are_named(fields, words):
    with pytest.raises(UserError, match=words):
        ModelSettings(**fields)
