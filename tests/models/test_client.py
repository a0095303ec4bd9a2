"""What is sent for one request, through our client or the user's, is not left over for the next."""

import time

import openai
import pytest

from agents import OpenAIChatCompletionsModel
from agents.models.endpoint import Endpoint
from tests.models.asking import ask, request
from tests.support.wire import say


def busy(**headers):
    return {"status": 503, "headers": {"retry-after-ms": "1", **headers}}


@pytest.fixture(params=["ours", "stock"])
async def model(request, wire):
    async with openai.AsyncOpenAI(api_key="none", base_url=wire.url) as stock:
        ours = Endpoint(api_key="none", base_url=wire.url)
        yield OpenAIChatCompletionsModel("scripted", ours if request.param == "ours" else stock)


def header(wire, name):
    return [each["headers"].get(name) for each in wire.received()]


async def test_each_request_has_its_own_body(wire, model):
    texts = ["a", "a much longer one 🙂", "", "b"]
    for text in texts:
        await ask(model, request(f"{text}."))
    assert [body["messages"][0]["content"] for body in wire.requests()] == [f"{t}." for t in texts]
    assert header(wire, "transfer-encoding") == [None] * 4


async def test_each_request_has_its_own_headers_and_timeout(wire, model):
    headers = {"X-Tenant": "a"}
    await ask(model, request(extra_headers=headers))
    headers["X-Tenant"] = "b"
    await ask(model, request(extra_headers=headers))
    await ask(model, request(extra_args={"timeout": 7}))
    await ask(model)
    assert header(wire, "x-tenant") == ["a", "b", None, None]
    assert header(wire, "x-stainless-read-timeout") == ["600", "600", "7", "600"]


async def test_a_query_that_is_changed_in_place(wire, model):
    query = {"filter": {"region": "eu"}}
    await ask(model, request(extra_query=query))
    query["filter"]["region"] = "us"
    await ask(model, request(extra_query=query))
    await ask(model)
    assert [list(each["query"].values()) for each in wire.received()] == [["eu"], ["us"], []]


async def test_retries_are_counted(wire, model):
    wire.script(busy(), busy(), say("a"), say("b"))
    await ask(model)
    await ask(model)
    assert header(wire, "x-stainless-retry-count") == ["0", "1", "2", "0"]


async def test_cookies_are_sent_back_until_they_change_or_expire(wire, model, monkeypatch):
    for cookie in ("node=1", "node=2; Max-Age=60"):
        refusal = {"status": 400, "headers": {"set-cookie": cookie}}
        wire.script(refusal, say("a"), say("b"))
        with pytest.raises(openai.BadRequestError):
            await ask(model)
        await ask(model)
    in_an_hour = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: in_an_hour)
    await ask(model)
    assert header(wire, "cookie") == ["node=1", "node=2", None]


async def test_a_redirect_keeps_the_body(wire, model):
    elsewhere = wire.url.replace("/v1", "/chat-only/v1/chat/completions")
    wire.script({"status": 307, "headers": {"location": elsewhere}}, say("a"), say("b"))
    await ask(model)
    await ask(model)
    first, redirected, later = wire.received()
    assert redirected["path"] == "/chat-only/v1/chat/completions"
    assert redirected["body"] == first["body"]
    assert redirected["headers"] == first["headers"]
    assert later["path"] == first["path"]


async def test_an_error_holds_the_request_that_failed(wire, model):
    wire.script(say("a"), {"status": 400}, say("c"))
    await ask(model, request("first"))
    with pytest.raises(openai.BadRequestError) as raised:
        await ask(model, request("second"))
    await ask(model, request("the third"))
    failed = raised.value.request
    assert b"second" in failed.content
    assert failed.headers["content-length"] == str(len(failed.content))
