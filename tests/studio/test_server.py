import aiohttp
import pytest

from agents import Agent, UserError
from agents.studio import running_studio

AGENT = Agent("a")
SOCKET = "/_nicegui_ws/socket.io/?EIO=4&transport=websocket"
POLLING = "/_nicegui_ws/socket.io/?EIO=4&transport=polling"


async def status(url, path, headers=None):
    async with aiohttp.ClientSession() as client, client.get(url + path, headers=headers) as reply:
        return reply.status


async def opens_socket(url, headers=None):
    async with aiohttp.ClientSession() as client:
        try:
            async with client.ws_connect(url + SOCKET, headers=headers) as socket:
                return "sid" in await socket.receive_str()
        except aiohttp.WSServerHandshakeError:
            return False


async def test_other_sites_and_names_are_refused():
    async with running_studio(AGENT, allowed_hosts=["studio.test"]) as url:
        for headers, expected in [
            ({"Origin": url}, 200),
            ({"Host": "studio.test"}, 200),
            ({"Origin": "http://other.test"}, 403),
            ({"Host": "other.test"}, 421),
        ]:
            assert await status(url, "/inbox", headers) == expected
            assert await opens_socket(url, headers) == (expected == 200)


async def test_pages_forbid_other_origins_and_frames():
    async with running_studio(AGENT) as url, aiohttp.request("GET", url) as reply:
        policy = reply.headers["content-security-policy"]
    assert "default-src 'self'" in policy
    assert "frame-ancestors 'none'" in policy


async def test_a_token_guards_pages_and_sockets():
    async with running_studio(AGENT, token="secret\n") as url:
        for path in ("/", "/conversations", POLLING, "/?token=secret"):
            assert await status(url, path) == 401
        assert not await opens_socket(url)
        assert not await opens_socket(url, {"Authorization": "Bearer guess"})
        assert await opens_socket(url, {"Authorization": "Bearer secret"})

        form = {"data": {"token": "secret"}, "allow_redirects": False}
        async with aiohttp.request("POST", url, headers={"Origin": "http://o.test"}, **form) as no:
            assert (no.status, no.cookies) == (403, {})
        async with aiohttp.request("POST", url, **form) as signed_in:
            [cookie] = signed_in.cookies.values()
        assert "secret" not in cookie.value
        known = {"Cookie": f"{cookie.key}={cookie.value}"}
        assert await status(url, "/", known) == 200
        assert await opens_socket(url, known)
        assert not await opens_socket(url, {**known, "Origin": "http://other.test"})
        assert await status(url, "/", {"Cookie": f"{cookie.key}=guess"}) == 401


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"host": "0.0.0.0"}, "pass token="),
        ({"token": ""}, "not empty"),
        ({"store": "desk.db"}, "takes a Store"),
    ],
)
async def test_a_mistake_is_refused_before_anything_listens(options, problem):
    with pytest.raises(UserError, match=problem):
        async with running_studio(AGENT, **options):
            pass


async def test_a_process_serves_one_studio_at_a_time():
    async with running_studio(AGENT):
        with pytest.raises(UserError, match="already"):
            async with running_studio(AGENT):
                pass
