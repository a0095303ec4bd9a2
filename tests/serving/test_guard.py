"""The guard, driven with made-up ASGI scopes. Nothing here opens a socket."""

import json

import pytest

from agents import UserError
from agents.serving import guarded
from agents.serving.rules import Rules

LOCAL, OUTSIDE = "127.0.0.1", "192.0.2.7"


async def echo(scope, receive, send):
    body = (await receive())["body"]
    await send({"type": "http.response.start", "status": 200, "headers": []})
    await send({"type": "http.response.body", "body": body})


async def exchange(app, *, chunks=(b"",), headers=None, cut=False, **scope):
    headers = {"host": "localhost:8000", **(headers or {})}
    scope = {
        "type": "http",
        "method": "POST",
        "path": "/",
        "server": (LOCAL, 8000),
        "client": (LOCAL, 50000),
        "headers": [(k.encode(), v.encode("latin-1")) for k, v in headers.items()],
        **scope,
    }
    incoming = [{"type": "http.request", "body": chunk, "more_body": True} for chunk in chunks]
    incoming.append({"type": "http.disconnect" if cut else "http.request"})
    sent = []

    async def receive():
        return incoming.pop(0)

    async def send(message):
        sent.append(message)

    await app(scope, receive, send)
    return sent


async def status(app, **request):
    return (await exchange(app, **request))[0]["status"]


@pytest.mark.parametrize("host", ["127.0.0.1", "127.8.9.1", "::1", "localhost", "::ffff:127.0.0.1"])
def test_loopback_needs_no_token(host):
    assert Rules().check_address(host) is None


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", OUTSIDE, "localhost.example", "desk"])
def test_any_other_address_needs_a_token(host):
    with pytest.raises(UserError, match="token="):
        Rules().check_address(host)
    Rules(token="secret").check_address(host)
    Rules(own_auth=True).check_address(host)


@pytest.mark.parametrize(
    "route",
    [{"server": (OUTSIDE, 80)}, {"client": (OUTSIDE, 1)}, {"server": None}],
    ids=["another address", "through a local proxy", "unknown"],
)
async def test_the_rule_holds_under_any_server(route):
    assert await status(guarded(echo), **route) == 403
    assert await status(guarded(echo, own_auth=True), **route) == 200
    bearer = {"authorization": "Bearer secret"}
    assert await status(guarded(echo, token="secret"), headers=bearer, **route) == 200


@pytest.mark.parametrize("given", ["", "Bearer", "Bearer secre", "Basic secret", "Bearer sécret"])
async def test_a_token_is_needed_on_loopback_too(given):
    start, _ = await exchange(guarded(echo, token="secret"), headers={"authorization": given})
    assert start["status"] == 401
    assert (b"www-authenticate", b"Bearer") in start["headers"]


async def test_a_token_read_from_a_file_works():
    app = guarded(echo, token="\ufeffsecret\r\n")
    assert await status(app, headers={"authorization": "bearer secret"}) == 200
    assert "secret" not in repr(app.rules)


async def test_public_paths_are_open_for_reading_only():
    app = guarded(echo, token="secret", public_paths=["/health"])
    assert await status(app, method="GET", path="/desk/health", root_path="/desk") == 200
    assert await status(app, method="POST", path="/health") == 401
    assert await status(app, method="GET", path="/health/more") == 401


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("LOCALHOST", 200),
        ("[::1]:80", 200),
        (OUTSIDE, 200),
        ("desk.example:443", 200),
        ("a.team.example", 200),
        ("myteam.example", 421),
        ("localhost.other.example", 421),
        ("localhost/health?", 421),
        ("", 421),
    ],
)
async def test_hosts(host, expected):
    app = guarded(echo, allowed_hosts=["Desk.example", "*.team.example"])
    assert await status(app, headers={"host": host}) == expected


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        ("http://localhost:8000", 200),
        ("https://chat.example", 200),
        ("http://localhost:3000", 403),
        ("http://chat.example", 403),
        ("null", 403),
    ],
)
async def test_origins(origin, expected):
    app = guarded(echo, allowed_origins=["https://chat.example/"])
    assert await status(app, headers={"origin": origin}) == expected


async def test_an_allowed_origin_passes_preflight_without_the_token():
    app = guarded(echo, token="secret", allowed_origins=["https://chat.example"])
    headers = {"origin": "https://chat.example", "access-control-request-method": "POST"}
    start, *_ = await exchange(app, method="OPTIONS", headers=headers)
    assert start["status"] == 200
    assert (b"access-control-allow-origin", b"https://chat.example") in start["headers"]


async def test_bodies_are_limited_however_they_come():
    app = guarded(echo, max_body_bytes=6)
    assert (await exchange(app, chunks=[b"abc", b"def"]))[1]["body"] == b"abcdef"
    assert await status(app, chunks=[b"abc", b"defg"]) == 413
    assert await status(app, headers={"content-length": "7"}) == 413
    assert await exchange(app, chunks=[b"abc"], cut=True) == []


async def test_exception_text_goes_to_the_log_only(caplog):
    async def failing(scope, receive, send):
        raise RuntimeError("password=hunter2")

    start, body = await exchange(guarded(failing))
    assert (start["status"], json.loads(body["body"])["error"]["code"]) == (500, "internal_error")
    assert b"hunter2" not in body["body"]
    assert "hunter2" in caplog.text


async def test_websockets_are_guarded_too():
    sent = await exchange(guarded(echo, token="secret"), type="websocket")
    assert sent == [{"type": "websocket.close", "code": 1008}]


async def test_guarding_again_adds_options_and_never_drops_the_token():
    app = guarded(guarded(echo, token="secret"), token=None, allowed_hosts=["desk"])
    assert await status(app, headers={"host": "desk"}) == 401
    assert await status(app, headers={"host": "desk", "authorization": "Bearer secret"}) == 200


@pytest.mark.parametrize(
    "options",
    [
        {"token": ""},
        {"token": "two words"},
        {"allowed_hosts": "desk"},
        {"allowed_hosts": ["https://desk.example"]},
        {"allowed_origins": ["*"]},
        {"max_body_bytes": 0},
        {"tokn": "secret"},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(UserError, match=next(iter(options))):
        guarded(echo, **options)
