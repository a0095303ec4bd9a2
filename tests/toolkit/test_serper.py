"""Against a mock of Serper's format, and never the service itself."""

import asyncio
import json

import pytest

from agents import Agent, Runner, ToolError, UserError
from agents.testing import ScriptedModel, function_call
from agents.toolkit import SearchResult, SerperSearch, WebError

ORGANIC = [
    {"title": "Lamps", "link": "https://a.example/", "snippet": "All lamps.", "position": 1},
    {"title": "No link"},
    {"title": "Bulbs", "link": "https://b.example/"},
    {"title": "Shades", "link": "https://c.example/"},
]


@pytest.fixture(autouse=True)
async def settings(site, monkeypatch):
    monkeypatch.setenv("SERPER_BASE_URL", site.url)
    monkeypatch.setenv("SERPER_API_KEY", "the-key\n")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


async def test_the_request_and_the_results(site):
    site.serve({"text": json.dumps({"organic": ORGANIC})}, "/search")
    query = 'café "lamps"&num=100\n'
    assert await SerperSearch(country="fr").search(query, limit=2) == [
        SearchResult("Lamps", "https://a.example/", "All lamps."),
        SearchResult("Bulbs", "https://b.example/", ""),
    ]
    ((_, headers, body),) = site.requests
    assert headers["X-API-KEY"] == "the-key"
    assert json.loads(body) == {"q": query, "num": 2, "gl": "fr"}


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        ({"text": json.dumps({"organic": ORGANIC})}, "https://a.example/"),
        ({"text": '{"credits": 1}'}, "Nothing was found"),
        ({"status": 403, "text": "the-key is wrong"}, "Check SERPER_API_KEY"),
        ({"status": 307, "headers": {"Location": "/elsewhere"}}, "HTTP status 307"),
        ("<p>Sign in</p>", "not in Serper's format"),
    ],
)
async def test_what_the_tool_tells_the_model(site, answer, told):
    site.serve(answer, "/search")
    model = ScriptedModel([function_call("search_web", {"query": "lamps"}), "Done."])
    await Runner.run(Agent(name="a", model=model, tools=[SerperSearch().as_tool()]), "Search")
    output = [*model.requests[1].history][-1].output
    assert told in output and "the-key" not in output and len(site.requests) == 1


async def test_a_slow_service(site):
    site.serve(lambda _: asyncio.Event().wait(), "/search")
    with pytest.raises(WebError, match="longer than"):
        await SerperSearch(timeout=0.05).search("lamps")


async def test_a_search_with_no_time_limit(site):
    site.serve({"text": json.dumps({"organic": ORGANIC})}, "/search")
    (found,) = await SerperSearch(timeout=float("inf")).search("lamps", limit=1)
    assert found.url == "https://a.example/"


async def test_mistakes_cost_no_request(site, monkeypatch):
    for query in (" ", "x" * 2001):
        with pytest.raises(ToolError, match="from 1 to 2,000"):
            await SerperSearch().search(query)
    monkeypatch.delenv("SERPER_API_KEY")
    with pytest.raises(UserError, match="set SERPER_API_KEY"):
        SerperSearch()
    assert site.requests == []
