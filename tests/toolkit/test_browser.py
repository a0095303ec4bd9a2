"""Pages of the tests' own, which name only the tests' own servers."""

import asyncio
import os
import socket

import pytest

from agents import UserError
from agents.toolkit import AddressRefusedError, Browser, WebError, WebReader

pytestmark = pytest.mark.browser


def reader(**options):
    # No sandbox, since containers run tests as root.
    browser = Browser(os.environ["TEST_BROWSER"], sandbox=False)
    return WebReader(allow=["127.0.0.1"], browser=browser, **{"timeout": 120} | options)


def scripted(script, markup=""):
    return f"<html><body><p id=out>Waiting</p>{markup}<script>{script}</script></body></html>"


async def test_scripts_run_and_navigate_through_redirects(site):
    site.serve({"text": "café lamps"}, "/shop/data")
    site.serve(scripted("fetch('data').then(r => r.text()).then(t => out.innerText = t)"), "/shop/")
    site.redirect("/shop/")
    page = await reader().fetch(site.serve(scripted("location = '/moved'")))
    assert (page.url, page.text) == (f"{site.url}/shop/", "café lamps")
    assert [path for path, *_ in site.requests].count("/") == 1


async def test_nothing_that_a_page_loads_reaches_a_refused_address(site, private_site):
    private = private_site.serve("Secret")
    site.redirect(private)
    site.serve({"text": f"fetch('{private}')", "content_type": "text/javascript"}, "/worker.js")
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.2", 0))
        udp.setblocking(False)
        datagrams = f"127.0.0.2:{udp.getsockname()[1]}"
        markup = f"""<img src={private}><iframe src={private}></iframe><iframe src=/moved></iframe>
            <script src={private}></script><link rel=stylesheet href={private}>
            <link rel=preconnect href={private}><link rel=prefetch href={private}>"""
        script = f"""
            new Worker('/worker.js'); new SharedWorker('/worker.js'); open('{private}');
            new WebSocket('{private.replace("http", "ws")}'); new EventSource('{private}');
            navigator.sendBeacon('{private}'); new WebTransport('https://{datagrams}/');
            const peer = new RTCPeerConnection({{iceServers: [
                {{urls: 'stun:{datagrams}'}},
                {{urls: 'turn:127.0.0.2:{private_site.port}?transport=tcp',
                  username: 'a', credential: 'b'}}]}});
            peer.createDataChannel('x'); peer.setLocalDescription();
            Promise.allSettled([fetch('{private}'), fetch('/moved'), fetch('/slow')])
                .then(all => out.innerText = all.map(one => one.status).join(' '));"""

        async def slow(request):
            await asyncio.sleep(1)  # Time for the rest to try.
            site.serve("Late", "/slow")
            return await site.answer(request)

        site.serve(slow, "/slow")
        page = await reader().fetch(site.serve(scripted(script, markup)))
        assert page.text == "rejected rejected fulfilled"
        assert private_site.connections == 0
        with pytest.raises(BlockingIOError):
            udp.recv(100)


async def test_a_page_that_moves_to_a_refused_address(site, private_site):
    with pytest.raises(AddressRefusedError):
        await reader().fetch(site.serve(scripted(f"location = '{private_site.serve('Secret')}'")))
    assert private_site.connections == 0


async def test_what_a_page_loads_counts_towards_the_size_limit(site):
    site.serve({"text": "x" * 600}, "/part")
    with pytest.raises(WebError, match="larger than the limit"):
        await reader(max_bytes=1000).fetch(site.serve(scripted("fetch('/part'); fetch('/part')")))


async def test_a_script_that_never_ends_meets_the_time_limit(site):
    with pytest.raises(WebError, match="longer than the limit"):
        await reader(timeout=4).fetch(site.serve(scripted("while (true) {}")))


async def test_a_missing_browser_is_explained(site, tmp_path):
    missing = WebReader(allow=["127.0.0.1"], browser=Browser(tmp_path / "chromium"))
    with pytest.raises(UserError, match="playwright install chromium"):
        await missing.fetch(site.serve("<p>Hello</p>"))
