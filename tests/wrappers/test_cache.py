from contextvars import ContextVar
from functools import partial

import pytest

from agents import (
    Agent,
    AgentOutputSchema,
    Runner,
    UserError,
    WebSearchTool,
    function_tool,
    handoff,
)
from agents.exceptions import IncompleteReplyError
from agents.messages import Message, Reasoning
from agents.models.interface import ModelReply
from agents.testing import FunctionModel, ScriptedModel, function_call
from agents.usage import Usage
from agents.wrappers import CachedModel, SemanticCachedModel, shelf, sqlite_shelf
from tests.models.asking import ask, both_apis, both_ways, calls, request, shown
from tests.support.wire import say

user = ContextVar("user", default="first")
IMAGE = {"type": "input_image", "image_url": "data:image/png;base64,AAAA"}


class Letters:
    """An embedder for which the order of words, and digits, make no difference."""

    async def embed(self, texts):
        return [[text.lower().count(letter) for letter in "aeioubcdghlnprst"] for text in texts]


def semantic(model, **options):
    return SemanticCachedModel(model, **{"scope": user.get, "embedder": Letters()} | options)


def exact(model, **options):
    return CachedModel(model, scope=user.get, **options)


@pytest.fixture(params=[exact, semantic])
def kind(request):
    return request.param


@pytest.fixture(params=["memory", "file"])
def cached(kind, request, tmp_path):
    in_file = {"path": tmp_path / "replies.db", "namespace": "test"}
    return partial(kind, **(in_file if request.param == "file" else {}))


@pytest.fixture
def counter():
    """Answers with the number of times that it has been asked."""
    model = FunctionModel(lambda _: str(len(model.requests)))
    return model


async def answers(model, *questions):
    return "".join([(await ask(model, request(text))).items[0].text for text in questions])


@both_apis
@both_ways
async def test_a_repeat_is_free(wire, cached, api, streamed):
    model = cached(wire.model(api=api))
    first = await ask(model, streamed=streamed)
    again = await ask(model, request(timeout=9), True, events := [])
    assert (again.items[0].text, shown(events), len(wire.requests())) == ("done", "done", 1)
    assert first.usage.requests == 1 and again.usage == Usage()
    assert (again.response_id, again.request_id, again.items[0].id) == (None, None, None)
    assert (again.model, again.provider) == ("scripted", "openai")


async def test_any_other_difference_is_a_miss(cached, counter):
    def tool(description):
        return function_tool(lambda: "", name_override="t", description_override=description)

    different = [
        request(),
        request(instructions="Be brief."),
        request(temperature=1),
        request(extra_headers={"X-Tenant": "b"}),
        request(tools=[tool("One.")]),
        request(tools=[tool("Two.")]),
        request(handoffs=[handoff(Agent("b"))]),
        request(output_schema=AgentOutputSchema(int)),
        request([{"role": "user", "content": "My name is X."}, {"role": "user", "content": "hi"}]),
    ]
    model = cached(counter)
    for asked in different * 2:
        await ask(model, asked)
    assert counter.requests == different


async def test_scopes_share_nothing_and_nobody_is_no_scope(cached, counter):
    model, heard = cached(counter), ""
    for name in ("a", "b", "a", None, None, "", "", 0, 0):
        token = user.set(name)
        heard += await answers(model, "hi")
        user.reset(token)
    assert heard == "121345677"


async def test_it_is_bounded_and_forgets(cached, counter, monkeypatch):
    monkeypatch.setattr(shelf, "monotonic", lambda: now)
    monkeypatch.setattr(sqlite_shelf, "time", lambda: now)
    model, now = cached(counter, max_entries=2, ttl=10), 0
    assert await answers(model, "a", "b", "a", "c", "a", "b") == "121314"
    now = 9
    assert await answers(model, "b") == "4"
    now = 10
    assert await answers(model, "b", "b") == "55"
    model.clear()
    assert await answers(model, "b") == "6"


@pytest.mark.parametrize(
    ("asked", "reply"),
    [
        (request(), ModelReply([Message("assistant", "cut")], finish="length")),
        (request(), Message("assistant", [{"type": "refusal", "refusal": "No."}])),
        (request(), ""),
        (request(tools=[WebSearchTool()]), "news"),
        (request(previous_response_id="r"), "so"),
        (request(conversation_id="c"), "so"),
    ],
)
async def test_what_is_never_kept(cached, asked, reply):
    model = cached(inner := ScriptedModel([reply] * 2))
    await ask(model, asked)
    await ask(model, asked)
    inner.assert_complete()


async def test_nor_is_a_stream_that_broke(wire):
    wire.script(say("one two", cut=2), say("whole"))
    model = CachedModel(wire.model())
    with pytest.raises(IncompleteReplyError):
        await ask(model, streamed=True)
    assert await answers(model, "hi") == "whole"


async def test_a_repeated_call_has_a_new_id_and_no_reasoning():
    made = [Reasoning("Hm.", id="rs_1"), function_call("pay", {"to": "x"}, "call_1")]
    model = CachedModel(ScriptedModel([made]))
    replies = [await ask(model) for _ in range(3)]
    assert len({calls(reply)[0][0] for reply in replies}) == 3
    assert [len(reply.items) for reply in replies] == [2, 1, 1]


async def test_a_whole_run_is_repeated_and_its_tools_run_again(wire, bank):
    agent = Agent("a", model=CachedModel("m"), tools=[bank.tool()])
    results = [await Runner.run(agent, "Pay.") for _ in range(2)]
    assert [result.context_wrapper.usage.requests for result in results] == [2, 0]
    assert (results[1].final_output, len(bank.paid)) == ("done", 2)


async def test_a_repeated_call_needs_its_own_approval(wire, bank):
    agent = Agent("a", model=CachedModel("m"), tools=[bank.tool(needs_approval=True)])
    first = await Runner.run(agent, "Pay.")
    (state := first.to_state()).approve(first.interruptions[0])
    await Runner.run(agent, state)
    assert len((await Runner.run(agent, "Pay.")).interruptions) == len(bank.paid) == 1


async def test_other_words_for_the_same(counter):
    questions = ["Is the shop open?", "is the shop open", "Do you sell bulbs?"]
    assert await answers(semantic(counter), *questions) == "112"
    assert await answers(exact(counter), *questions) == "345"


async def test_numbers_and_addresses_must_match(counter):
    questions = ["Where is order 1041?", "Where is order 1042?", "where is order 1041"]
    assert await answers(semantic(counter), *questions) == "121"
    assert await answers(semantic(counter), "Write to ab@c.d", "Write to ba@c.d") == "34"


async def test_only_short_text_from_the_user_is_compared(counter):
    pictured = [{"role": "user", "content": [{"type": "input_text", "text": "This?"}, IMAGE]}]
    called = {"type": "function_call", "call_id": "c", "name": "f"}
    for question in ("word " * 101, pictured, [{"role": "user", "content": "hi"}, called], "?", []):
        before = len(counter.requests)
        await answers(semantic(counter), question, question)
        assert len(counter.requests) == before + 2


async def test_a_tool_call_is_never_repeated_for_other_words():
    model = semantic(inner := ScriptedModel([["Paying.", function_call("pay")]] * 2))
    await ask(model)
    await ask(model)
    inner.assert_complete()


async def test_an_embedder_that_is_down_is_done_without(counter):
    class Down:
        async def embed(self, texts):
            raise ConnectionError

    assert await answers(semantic(counter, embedder=Down()), "hi", "hi") == "12"


@pytest.mark.embeddings
async def test_with_the_default_embedder(counter):
    questions = ["How do I reset my password?", "How can I reset my password?", "How do I pay?"]
    assert await answers(semantic(counter, embedder=None), *questions) == "112"


@pytest.mark.parametrize(
    "options",
    [
        {"scope": None},
        {"scope": "a"},
        {"ttl": 0},
        {"ttl": None},
        {"max_entries": 0},
        {"threshold": 92},
        {"path": ""},
        {"path": True},
        {"namespace": 1},
    ],
)
def test_bad_options(options):
    with pytest.raises(UserError, match=next(iter(options))):
        semantic("m", **options)
