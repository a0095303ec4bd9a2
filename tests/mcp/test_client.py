"""Listings, caches, timeouts, retries and sessions, against the SDK's low-level server."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from mcp import MCPError, types
from mcp.server import Server
from starlette.responses import Response

from agents import Agent, RunContextWrapper, UserError
from agents.mcp import MCPConnectionError, create_static_tool_filter
from agents.serving import running
from tests.mcp.helpers import http_shop, in_process, shown, text_result, tool


def listing(*names):
    async def on_list_tools(request, params):
        on_list_tools.count += 1
        return types.ListToolsResult(tools=[tool(name) for name in names])

    on_list_tools.count = 0
    return on_list_tools


def paged(next_cursor):
    async def on_list_tools(request, params):
        number = int(params.cursor or 0)
        return types.ListToolsResult(tools=[tool(f"t{number}")], next_cursor=next_cursor(number))

    return on_list_tools


async def names_of(server, *arguments):
    return [each.name for each in await server.list_tools(*arguments)]


async def test_every_page_is_read():
    async def prompts(request, params):
        page = [types.Prompt(name=params.cursor or "first")]
        return types.ListPromptsResult(prompts=page, next_cursor=None if params.cursor else "next")

    tools = paged(lambda n: str(n + 1) if n < 2 else None)
    async with in_process(
        {"max_list_pages": 3}, on_list_tools=tools, on_list_prompts=prompts
    ) as server:
        assert await names_of(server) == ["t0", "t1", "t2"]
        assert [each.name for each in (await server.list_prompts()).prompts] == ["first", "next"]


@pytest.mark.parametrize(
    ("pages", "listed"),
    [
        ({None: ("a", ""), "": ("b", "2"), "2": ("c", None)}, "abc"),
        ({None: ("a", ""), "": ("a", "")}, "a"),
        ({None: ("a", "1"), "1": ("b", ""), "": ("a", "1")}, "ab"),
        ({None: ("a", "")}, "a"),
    ],
    ids=["goes on", "starts over", "starts over later", "refuses"],
)
async def test_an_empty_cursor_may_or_may_not_be_the_end(pages, listed):
    async def prompts(request, params):
        if params.cursor not in pages:
            raise MCPError(types.INVALID_PARAMS, "Invalid cursor")
        name, cursor = pages[params.cursor]
        return types.ListPromptsResult(prompts=[types.Prompt(name=name)], next_cursor=cursor)

    async with in_process({"max_list_pages": len(listed)}, on_list_prompts=prompts) as server:
        assert [each.name for each in (await server.list_prompts()).prompts] == [*listed]


@pytest.mark.parametrize(
    ("next_cursor", "problem"),
    [(lambda n: str(n + 1), "more than 5 pages"), (lambda n: str(1 + n % 2), "repeats a cursor")],
)
async def test_an_endless_listing_is_refused(next_cursor, problem):
    async with in_process({"max_list_pages": 5}, on_list_tools=paged(next_cursor)) as server:
        with pytest.raises(UserError, match=problem):
            await server.list_tools()
        assert server.cached_tools is None


async def test_a_server_with_no_tools_offers_none():
    async with in_process() as server:
        assert await server.list_tools() == []


@pytest.mark.parametrize(("cache", "counts"), [(True, [1, 2]), (False, [2, 3])])
async def test_the_cache(cache, counts):
    tools = listing("a")
    async with in_process({"cache_tools_list": cache}, on_list_tools=tools) as server:
        (await server.list_tools()).clear()
        assert await names_of(server) == ["a"]
        before = tools.count
        server.invalidate_tools_cache()
        await server.list_tools()
    assert [before, tools.count] == counts


async def test_filters():
    async def by_role(context, tool):
        return {"a": True, "b": context.run_context.context == "admin"}[tool.name]

    async with in_process({"cache_tools_list": True}, on_list_tools=listing(*"abc")) as server:
        server.tool_filter = create_static_tool_filter(["a", "b"], ["b"])
        assert await names_of(server) == ["a"]
        assert "There is no tool named 'b'" in await shown(server, "b")
        server.tool_filter = create_static_tool_filter([])
        assert await names_of(server) == []
        server.tool_filter = by_role
        assert await names_of(server, RunContextWrapper("admin"), Agent("A")) == ["a", "b"]
        assert await names_of(server, RunContextWrapper("guest"), Agent("A")) == ["a"]
        with pytest.raises(UserError, match=r"list_tools\(run_context, agent\)"):
            await server.list_tools()
        for mistake in ({"blocked_tools": ["a"]}, {"allowed_tool_names": "abc"}, ["a"]):
            server.tool_filter = mistake
            with pytest.raises(UserError, match="A tool_filter is"):
                await server.list_tools()


@pytest.mark.parametrize(
    ("lists", "left", "warned_of"),
    [
        ({"blocked_tool_names": ["a_b"]}, ["c.d", "c_d"], []),
        ({"blocked_tool_names": ["mcp_S__a_b"]}, ["c.d", "c_d"], []),
        ({"blocked_tool_names": ["c_d"]}, ["a.b", "c.d"], []),
        ({"allowed_tool_names": ["a_b"]}, [], ["Did you mean 'a.b'?"]),
    ],
)
async def test_a_filter_blocks_by_offered_names_too_and_warns_once(lists, left, warned_of, caplog):
    options = {"name": "S", "tool_filter": lists, "require_approval": {"a.b": "always"}}
    async with in_process(options, on_list_tools=listing("a.b", "c.d", "c_d")) as server:
        assert await names_of(server) == left
        await shown(server, "absent")
    assert [message.partition("_names. ")[2] for message in caplog.messages] == warned_of


async def test_a_mistyped_blocked_name_stops_the_run():
    options = {"tool_filter": {"blocked_tool_names": ["wipes"]}}
    async with in_process(options, on_list_tools=listing("wipe")) as server:
        with pytest.raises(UserError, match=r"blocked_tool_names\. Did you mean 'wipe'"):
            await shown(server, "wipe")


@pytest.mark.parametrize("verdict", [None, "no", 1])
async def test_only_true_passes_a_filter(verdict):
    options = {"tool_filter": lambda *_: verdict}
    async with in_process(options, on_list_tools=listing("a")) as server:
        assert "There is no tool named 'a'" in await shown(server, "a")


async def test_meta_reaches_the_server():
    async def on_call_tool(request, params):
        return text_result(request.meta["who"])

    def resolver(call):
        return {"who": f"{call.server_name} {call.tool_name} {call.arguments.pop('x')}"}

    options = {"tool_meta_resolver": resolver, "name": "S"}
    async with in_process(options, on_list_tools=listing("a"), on_call_tool=on_call_tool) as server:
        assert await shown(server, "a", {"x": 1}) == "S a 1"


async def test_a_call_that_times_out_is_cancelled_and_not_repeated():
    calls, stopped = [], asyncio.Event()

    async def on_call_tool(request, params):
        calls.append(params.name)
        try:
            await asyncio.Event().wait()
        finally:
            stopped.set()

    options = {"client_session_timeout_seconds": 1, "cache_tools_list": True, "name": "S"}
    async with in_process(options, on_list_tools=listing("a"), on_call_tool=on_call_tool) as server:
        assert await shown(server, "a") == (
            "The tool failed: MCP server 'S' did not answer in time. "
            "The call may or may not have taken effect."
        )
        await asyncio.wait_for(stopped.wait(), 60)
    assert calls == ["a"]


@pytest.mark.parametrize(
    ("code", "waits"), [(types.INTERNAL_ERROR, [2, 4, 5]), (types.INVALID_PARAMS, [])]
)
async def test_retries_back_off_and_spare_a_request_that_is_wrong(code, waits, monkeypatch):
    async def on_call_tool(request, params):
        raise MCPError(code, "no")

    async def sleep(seconds):
        waited.append(seconds)

    options = {
        "max_retry_attempts": 3,
        "retry_backoff_seconds_base": 2,
        "retry_backoff_seconds_max": 5,
    }
    waited = []
    async with in_process(options, on_list_tools=listing("a"), on_call_tool=on_call_tool) as server:
        with monkeypatch.context() as patch:
            patch.setattr(asyncio, "sleep", sleep)
            assert (await shown(server, "a")).endswith("answered: no")
    assert waited == waits


@asynccontextmanager
async def with_sessions():
    """A server from before protocol 2026-07-28. Gives its URL, sessions to forget, and a log."""
    expired, methods = set(), []

    async def on_call_tool(request, params):
        methods.append("call")
        await request.session.send_notification(
            types.ToolListChangedNotification(), request.request_id
        )
        return text_result("ok")

    tools = listing("a")
    app = Server("old", on_list_tools=tools, on_call_tool=on_call_tool).streamable_http_app()

    async def old(scope, receive, send):
        headers = dict(scope.get("headers", ()))
        session = headers.get(b"mcp-session-id", b"").decode()
        methods.append(scope.get("method"))
        if headers.get(b"mcp-method") == b"server/discover" or scope.get("method") == "GET":
            await Response(status_code=405)(scope, receive, send)
        else:
            await (Response(status_code=404) if session in expired else app)(scope, receive, send)

    async with running(old) as url:
        yield f"{url}/mcp", expired, methods


async def test_an_expired_session_is_renewed_and_the_call_runs_once():
    async with with_sessions() as (url, expired, methods), http_shop(url) as server:
        expired.add(server.session_id)
        assert (await server.call_tool("a", {})).content[0].text == "ok"
        assert server.session_id not in {None, *expired}
    assert methods.count("call") == 1
    assert methods[-1] == "DELETE"


async def test_renewal_and_the_goodbye_can_be_turned_off():
    async with with_sessions() as (url, expired, methods):
        params = {"terminate_on_close": False}
        async with http_shop(url, params, renew_expired_session=False) as server:
            expired.add(server.session_id)
            with pytest.raises(MCPConnectionError, match="ended the session"):
                await server.call_tool("a", {})
    assert not {"call", "DELETE"} & set(methods)


async def test_a_notice_of_new_tools_is_handled_and_empties_the_cache():
    notices = asyncio.Queue()
    options = {"cache_tools_list": True, "message_handler": notices.put}
    async with with_sessions() as (url, _, methods), http_shop(url, **options) as server:
        await server.list_tools()
        await server.call_tool("a", {})
        notice = await asyncio.wait_for(notices.get(), 60)
        assert isinstance(notice, types.ToolListChangedNotification)
        before = methods.count("POST")
        await server.list_tools()
        await server.list_tools()
        assert methods.count("POST") == before + 1


@pytest.mark.parametrize("path", ["mcp", "sse"])
@pytest.mark.parametrize(("status", "advice"), [(401, "headers or auth"), (404, "check the URL")])
async def test_a_refusal_names_its_status(path, status, advice):
    async def refuse(scope, receive, send):
        if scope["type"] == "http":
            await Response(status_code=status)(scope, receive, send)

    async with running(refuse) as url:
        with pytest.raises(MCPConnectionError, match=f"HTTP {status}: .*{advice}") as caught:
            await http_shop(f"{url}/secret/{path}").connect()
    assert "secret" not in str(caught.value)
