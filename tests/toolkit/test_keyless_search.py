"""The real `ddgs`, left with one engine, whose page is a mock on loopback."""

import asyncio
import os

import pytest
from aiohttp import web
from ddgs.engines import ENGINES

from agents import Agent, Runner, UserError
from agents.testing import ScriptedModel, function_call
from agents.toolkit import DDGSSearch, SearchResult, SerperSearch, WebError, web_search

PAGE = "".join(
    f'<div class="body"><h2>Lamp {n}</h2><a href="https://{n}.example/">It is {n}.</a></div>'
    for n in "abc"
)


@pytest.fixture(autouse=True)
async def only_the_mock(site, monkeypatch):
    class Mock(ENGINES["text"]["duckduckgo"]):
        search_url = f"{site.url}/"

    monkeypatch.setitem(ENGINES, "text", {"duckduckgo": Mock})
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SERPER_"):
            monkeypatch.delenv(name)


async def test_the_request_and_the_results(site):
    async def page(request):
        asked.update(request.query)
        return web.Response(text=PAGE, content_type="text/html")

    site.serve(page)
    asked, search = {}, DDGSSearch(country="BR", language="pt-BR")
    assert await search.search('caf\u00e9 "x"&l=y \ud800', limit=2) == [
        SearchResult("Lamp a", "https://a.example/", "It is a."),
        SearchResult("Lamp b", "https://b.example/", "It is b."),
    ]
    assert (asked["q"], asked["l"]) == ('caf\u00e9 "x"&l=y ?', "br-pt")


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (PAGE, "https://c.example/"),
        ({"status": 429}, "refusing"),
        ("<p>Are you human?", "refusing"),
    ],
)
async def test_what_the_tool_tells_the_model(site, answer, told):
    site.serve(answer)
    model = ScriptedModel([function_call("search_web", {"query": "lamps"}), "Done."])
    await Runner.run(Agent(name="a", model=model, tools=[web_search().as_tool()]), "Search")
    assert told in [*model.requests[1].history][-1].output


async def test_a_slow_engine(site):
    async def slow(_):
        arrived.set()
        await released.wait()
        return web.Response(text=PAGE)

    site.serve(slow)
    arrived, released = asyncio.Event(), asyncio.Event()
    try:
        with pytest.raises(WebError, match="longer than"):
            await DDGSSearch(timeout=0.5).search("lamps")
    finally:
        await arrived.wait()  # The thread has its engine, and so cannot pick a real one later.
        released.set()


async def test_serper_is_used_if_it_is_set_up_at_all(monkeypatch):
    assert type(web_search()) is DDGSSearch
    monkeypatch.setenv("SERPER_API_KEY", "key")
    assert type(web_search()) is SerperSearch
    monkeypatch.setenv("SERPER_API_KEY", "")
    with pytest.raises(UserError, match="set SERPER_API_KEY"):
        web_search()


@pytest.mark.parametrize("options", [{"country": "Germany"}, {"language": 1}, {"timeout": 0}])
async def test_bad_options(options):
    with pytest.raises(UserError, match=next(iter(options))):
        DDGSSearch(**options)
