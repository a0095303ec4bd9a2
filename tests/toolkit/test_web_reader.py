"""Every URL here leads to a server that the test has started, or to none."""

import asyncio
import gzip
import json
import socket
import tracemalloc

import pytest
from aiohttp import web

from agents import Agent, Runner, UserError
from agents.testing import ScriptedModel, function_call
from agents.toolkit import AddressRefusedError, WebError, WebReader
from tests.toolkit.samples import ARTICLE, pdf


def reader(**options):
    return WebReader(allow=["127.0.0.1"], **options)


def typed(body, kind, **headers):
    return {"body": body, "headers": {"Content-Type": kind, **headers}}


async def test_the_main_text_without_the_furniture(site):
    url = site.serve(ARTICLE, "/lamps")
    page = await reader().fetch(site.redirect("/lamps"))
    assert (page.url, page.title) == (url, "Caring for lamps")
    assert "## Bulbs" in page.text and "A café lamp" in page.text
    assert not any(word in page.text for word in ("Basket", "spy", "color", "cookie", "/recycl"))
    assert f"]({site.url}/recycling)" in (await reader(links=True).fetch(url)).text


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("<p>Short.</p>", "Short."),
        ("Bare words", "Bare words"),
        ("<!doctype html><title>Name</title><p>No html tag.</p>", "No html tag."),
        (typed("café €".encode("cp1252"), "text/plain; charset=latin-1"), "café €"),
        (typed("café".encode("utf-16"), "text/plain; charset=utf-8"), "café"),
        (typed("café".encode(), "text/plain; charset=nonsense"), "café"),
        (typed("<meta charset=shift_jis><p>電球</p>".encode("shift_jis"), "text/html"), "電球"),
        (typed("朱镕基".encode("gbk"), "text/plain; charset=gb2312"), "朱镕基"),
        (typed(b"it\x92s", "text/plain; charset=us-ascii"), "it\u2019s"),
        (typed(b"Plain", "text/plain; charset=idna"), "Plain"),
        (typed(b"<meta charset=utf-16><p>Plain</p>", "text/html"), "Plain"),
        (typed("<p>Le café est fermé</p>".encode("cp1252"), "text/html"), "Le café est fermé"),
        (typed(b'{"a": "<b>"}', "application/json"), '{"a": "<b>"}'),
        (typed(gzip.compress(b"Packed"), "text/plain", **{"Content-Encoding": "gzip"}), "Packed"),
        (typed(pdf("One", "Two"), "application/pdf"), "# Page 1\n\nOne\n\n# Page 2\n\nTwo"),
    ],
)
async def test_kinds_and_encodings(site, page, text):
    assert (await reader().fetch(site.serve(page))).text == text


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ({"status": 404}, "HTTP status 404"),
        ({"status": 302}, "HTTP status 302"),
        ({"status": 302, "headers": {"Location": "/"}}, "redirects more than 10 times"),
        ({"status": 302, "headers": {"Location": "http://["}}, "which is not a valid URL"),
        (typed(b"\x89PNG", "image/png"), "it is image/png"),
        (typed(b"%PDF-1.4 and no more", "application/pdf"), "the PDF cannot be read"),
        (typed(b"not gzip", "text/plain", **{"Content-Encoding": "gzip"}), "Could not fetch"),
        ("<html><body><script>draw()</script></body></html>", "may need a browser"),
        ("", "There is no text"),
    ],
)
async def test_what_cannot_be_read_is_explained(site, page, complaint):
    with pytest.raises(WebError, match=complaint):
        await reader().fetch(site.serve(page))


async def test_only_http_urls_are_fetched(site, tmp_path):
    (file := tmp_path / "own.txt").write_text("Mine")
    host = f"127.0.0.1:{site.port}"
    for url in (file.as_uri(), str(file), f"ftp://{host}/", f"ws://{host}/", host, "", "http://"):
        with pytest.raises(WebError, match="not a valid URL"):
            await reader().fetch(url)
    with pytest.raises(WebError, match="user name or password"):
        await reader().fetch(f"http://me:secret@{host}/")
    assert site.connections == 0
    with pytest.raises(WebError, match="redirects to 'file:"):
        await reader().fetch(site.redirect(file.as_uri()))


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"])
async def test_a_private_address_is_refused_before_connecting(site, scheme, host):
    with pytest.raises(AddressRefusedError, match="not at a public address"):
        await WebReader().fetch(f"{scheme}://{host}:{site.port}/")
    assert site.connections == 0


@pytest.mark.parametrize("host", ["2130706433", "127.1", "0x7f.0.0.1"])
async def test_so_are_its_other_spellings(site, host):
    with pytest.raises(WebError):
        await WebReader().fetch(f"http://{host}:{site.port}/")
    assert site.connections == 0


async def test_so_is_a_redirect_to_one(site, private_site):
    url = site.redirect(private_site.serve(ARTICLE))
    with pytest.raises(AddressRefusedError, match=r"127\.0\.0\.2"):
        await reader().fetch(url)
    assert private_site.connections == 0
    assert "Bulbs" in (await WebReader(allow=["127.0.0.0/8"]).fetch(url)).text


async def test_the_address_that_is_checked_is_the_one_connected_to(site, private_site, monkeypatch):
    """The name's answer changes between look-ups, and the second has both servers in it."""
    good, bad = ("127.0.0.1", site.port), ("127.0.0.2", private_site.port)
    answers = [[good], [bad, good], [bad], [bad, bad]]

    def look_up(*_, **__):
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", one) for one in answers.pop(0)]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    site.serve(ARTICLE)
    url, same = f"http://localhost:{site.port}/", reader()
    for _ in range(2):
        assert "Bulbs" in (await same.fetch(url)).text
    for _ in range(2):
        with pytest.raises(AddressRefusedError):
            await same.fetch(url)
    assert (answers, private_site.connections) == ([], 0)


async def test_a_proxy_variable_is_not_a_way_round(site, private_site, monkeypatch):
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", site.url)
    with pytest.raises(AddressRefusedError):
        await reader().fetch(private_site.serve(ARTICLE))
    assert site.connections == 0


def endless(part, pause):
    async def page(request):
        response = web.StreamResponse(headers={"Content-Type": "text/plain"})
        await response.prepare(request)
        while True:
            await response.write(part)
            await asyncio.sleep(pause)

    return page


async def test_the_size_limit(site):
    limited = reader(max_bytes=1000)
    assert len((await limited.fetch(site.serve(typed(b"x" * 1000, "text/plain")))).text) == 1000
    for page in (typed(b"x" * 1001, "text/plain"), endless(b"x" * 300, 0.001)):
        with pytest.raises(WebError, match="larger than the limit of 1,000 bytes"):
            await limited.fetch(site.serve(page))


async def test_a_small_download_that_unpacks_hugely_is_not_unpacked(site):
    packed = gzip.compress(bytes(40_000_000))
    url = site.serve(typed(packed, "text/plain", **{"Content-Encoding": "gzip"}))
    limited = reader(max_bytes=2 * len(packed))
    tracemalloc.start()
    try:
        with pytest.raises(WebError, match="larger than the limit"):
            await limited.fetch(url)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


async def test_a_page_that_trickles_meets_the_time_limit(site):
    with pytest.raises(WebError, match=r"longer than the limit of 0\.2 s"):
        await reader(timeout=0.2).fetch(site.serve(endless(b"x", 0.02)))


async def test_a_server_that_is_down():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(WebError, match="Could not fetch"):
            await reader().fetch(f"http://127.0.0.1:{closed.getsockname()[1]}/")


async def test_the_tool_reads_on_and_tells_the_model_of_failures(site):
    url = site.serve(typed(b"abcdefgh", "text/plain"))
    asked = [{"url": url}, {"url": url, "start": 5}, {"url": url, "start": 8}, {"url": url + "x"}]
    model = ScriptedModel([[function_call("fetch_page", each) for each in asked], "Done."])
    await Runner.run(Agent(name="a", model=model, tools=[reader().as_tool(max_chars=5)]), "Read")
    first, second, past, missing = (item.output for item in [*model.requests[1].history][-4:])
    assert json.loads(first) == {"url": url, "title": "", "text": "abcde", "next_start": 5}
    assert json.loads(second) == {"url": url, "title": "", "text": "fgh"}
    assert "from 0 to 7" in past and "404" in missing


async def test_an_icons_title_is_not_the_pages(site):
    page = await reader().fetch(site.serve("<body><svg><title>Icon</title></svg><p>Hello</p>"))
    assert page.title == ""


def test_bad_options():
    with pytest.raises(UserError, match=r"browser is Browser\(\)"):
        WebReader(browser=True)
    with pytest.raises(UserError, match="max_chars is a whole number"):
        WebReader().as_tool(max_chars=1e4)
    with pytest.raises(UserError, match="timeout is a number above 0"):
        WebReader(timeout=0)
