"""Our clients against servers made with the official SDK, each in a process of its own."""

import asyncio
import base64
import os
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import httpx2
import pytest
from mcp import MCPError

from agents import Runner, UserError
from agents.mcp import MCPConnectionError, MCPServerStdio, MCPServerStreamableHttp
from tests.mcp.helpers import PATIENT, http_shop, is_alive, listening, shop_on, shown, stdio_shop
from tests.support.scripted import scripted

pytestmark = pytest.mark.slow

every_transport = pytest.mark.parametrize("transport", ["stdio", "http", "sse"])
over_http = pytest.mark.parametrize("transport", ["http", "sse"])


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


@every_transport
async def test_tools_prompts_and_resources(transport, ledger):
    async with shop_on(transport, ledger) as server:
        assert await shown(server, "add", {"a": 1, "b": 2}) == "3"
        assert "There are none left" in await shown(server, "sold_out")
        strict = {"convert_schemas_to_strict": True}
        assert await shown(server, "add", {"a": 1, "b": None}, mcp_config=strict) == "11"

        caption, image = await shown(server, "photo", {"size": 2_000_000})
        assert caption == {"type": "input_text", "text": "The shop front"}
        data = base64.b64encode(b"x" * 2_000_000).decode()
        assert image == {"type": "input_image", "image_url": f"data:image/png;base64,{data}"}

        sums = await asyncio.gather(*(server.call_tool("add", {"a": n}) for n in range(30)))
        assert [each.content[0].text for each in sums] == [str(n + 10) for n in range(30)]

        assert [prompt.name for prompt in (await server.list_prompts()).prompts] == ["greet"]
        prompt = await server.get_prompt("greet", {"name": "you"})
        assert prompt.messages[0].content.text == "Greet you."
        assert [each.uri for each in (await server.list_resources()).resources] == ["shop://hours"]
        [template] = (await server.list_resource_templates()).resource_templates
        assert template.uri_template == "shop://aisle/{number}"
        assert (await server.read_resource("shop://aisle/4")).contents[0].text == "aisle 4"
        with pytest.raises(MCPError):
            await server.read_resource("shop://nowhere")

        waiting = asyncio.create_task(server.call_tool("slow", {}))
        await until(ledger.read_text)
        await server.cleanup()
        with pytest.raises(MCPConnectionError) as caught:
            await waiting
        assert caught.value.may_have_run


@every_transport
async def test_a_call_that_kills_its_server_is_not_repeated(transport, ledger):
    async with shop_on(transport, ledger) as server:
        with pytest.raises(MCPConnectionError, match="was lost") as caught:
            await server.call_tool("charge", {})
    assert caught.value.may_have_run
    assert ledger.read_text() == "charge\n"


@pytest.mark.parametrize("options", [{}, {"max_retry_attempts": None}])
async def test_the_model_is_told_of_a_death_and_the_run_goes_on(ledger, options):
    async with stdio_shop(ledger, **options) as server:
        told = await shown(server, "charge")
    assert told.endswith("was lost. The call may or may not have taken effect.")
    assert ledger.read_text() == "charge\n"


@pytest.mark.parametrize(
    ("name", "options", "answer"),
    [
        ("stock", {}, "plenty"),
        ("charge", {"max_retry_attempts": 1, "retry_backoff_seconds_base": 0}, "charged"),
    ],
)
async def test_it_is_repeated_if_harmless_or_asked_for(name, options, answer, ledger):
    async with stdio_shop(ledger, **options) as server:
        assert await shown(server, name) == answer
    assert ledger.read_text().split() == [name, name]


async def test_a_child_that_died_while_idle_is_started_again_once(ledger):
    async with stdio_shop(ledger) as server:
        first = int(await shown(server, "pid"))
        os.kill(first, signal.SIGKILL)
        await until(lambda: server.session is None)
        results = await asyncio.gather(*(server.call_tool("pid", {}) for _ in range(5)))
        [second] = {int(result.content[0].text) for result in results}
        assert second != first
    assert not is_alive(first) and not is_alive(second)


@over_http
async def test_a_server_that_goes_and_comes_back(transport, ledger):
    with listening("shop.py", transport, ledger) as process:
        made = []

        def factory(**options):
            made.append(httpx2.AsyncClient(**options))
            return made[-1]

        params = {"headers": {"X-Key": "k\n"}, "httpx_client_factory": factory, "timeout": 77}
        async with http_shop(process.url, params) as server:
            assert await shown(server, "header", {"name": "x-key"}) == "k"
            assert made[0].timeout.connect == 77
            process.kill()
            await asyncio.to_thread(process.wait)
            with pytest.raises(MCPConnectionError, match="that it is running"):
                await Runner.run(scripted("A", "unreached", mcp_servers=[server]), "go")
            with pytest.raises(MCPConnectionError) as caught:
                await server.call_tool("charge", {})
            assert not caught.value.may_have_run
            with listening("shop.py", transport, ledger, urlsplit(process.url).port):
                assert await shown(server, "add", {"a": 1}) == "11"
    assert all(client.is_closed for client in made)


async def test_other_tasks_clean_up_and_the_child_sees_only_its_variables(ledger, monkeypatch):
    monkeypatch.setenv("PARENTS_SECRET", "x")
    server = stdio_shop(ledger, env={"GIVEN": "yes"})
    await asyncio.gather(server.connect(), server.connect())
    assert await shown(server, "variable", {"name": "GIVEN"}) == "yes"
    assert await shown(server, "variable", {"name": "PARENTS_SECRET"}) == "unset"
    pid = int(await shown(server, "pid"))
    with pytest.raises(UserError, match="event loop that connected it"):
        Runner.run_sync(scripted("A", "unreached", mcp_servers=[server]), "go")
    await asyncio.create_task(server.cleanup())
    assert not is_alive(pid)
    await server.cleanup()
    with pytest.raises(UserError, match="is not connected"):
        await server.list_tools()


async def test_the_users_exception_comes_out_as_it_is(ledger):
    with pytest.raises(KeyError):
        async with stdio_shop(ledger) as server:
            pid = int(await shown(server, "pid"))
            raise KeyError
    assert not is_alive(pid)


MUTE = "import os, sys, time; open(sys.argv[1], 'w').write(str(os.getpid())); time.sleep(600)"


async def test_cancelling_connect_ends_a_child_that_never_answers(ledger):
    server = MCPServerStdio({"command": sys.executable, "args": ["-c", MUTE, ledger]}, **PATIENT)
    connecting = asyncio.create_task(server.connect())
    await until(ledger.read_text)
    connecting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await connecting
    assert not is_alive(int(ledger.read_text()))


def test_a_program_that_forgets_to_clean_up_leaves_no_child(ledger):
    program = f"""
import asyncio
from tests.mcp.helpers import shown, stdio_shop
async def main():
    server = stdio_shop({str(ledger)!r})
    await server.connect()
    print(await shown(server, "pid"))
asyncio.run(main())
"""
    root = os.path.join(os.path.dirname(__file__), "..", "..")
    command = [sys.executable, "-W", "error", "-c", program]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=120)
    assert done.stderr == ""
    assert not is_alive(int(done.stdout))


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"command": "/no/such/program"}, "No such file"),
        ({"command": sys.executable, "args": ["-c", "pass"]}, "standard error"),
    ],
)
async def test_a_child_that_does_not_start(params, cause):
    server = MCPServerStdio(params, name="files", **PATIENT)
    with pytest.raises(MCPConnectionError, match=f"connect to MCP server 'files'.*{cause}"):
        await server.connect()
    assert server.session is None


@pytest.mark.parametrize("path", ["mcp", "sse"])
async def test_a_closed_port_is_reported_without_the_urls_secrets(path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://me:secret@127.0.0.1:{reserved.getsockname()[1]}/secret/{path}"
        server = http_shop(url)
        with pytest.raises(MCPConnectionError, match="that it is running") as caught:
            await server.connect()
    assert "secret" not in f"{caught.value} {server!r}"
    assert server.name.endswith(": " + url.replace("me:secret@", ""))


@pytest.mark.parametrize(
    ("make", "problem"),
    [
        (lambda: MCPServerStdio({"comand": "x"}), "command: Field required; comand"),
        (lambda: MCPServerStdio({"command": "x", "args": "-y"}), "args: .* list"),
        (lambda: MCPServerStdio({"command": "x"}, max_list_pages=0), "from 1 up"),
        (lambda: MCPServerStdio({"command": "x"}, max_list_pages=1.5), "whole number"),
        (lambda: MCPServerStdio({"command": "x"}, max_retry_attempts=0.5), "whole number"),
        (lambda: MCPServerStdio({"command": "x"}, retry_backoff_seconds_base=-1), "from 0 up"),
        (lambda: MCPServerStdio({"command": "x"}, False, None, -1), "from 0 up"),
        (lambda: MCPServerStreamableHttp({"url": "localhost/mcp"}), "starting with http"),
        (lambda: http_shop("http://h/mcp", {"headers": {"A": "secret\nB: c"}}), "one line"),
    ],
)
def test_bad_settings_are_refused_at_once(make, problem):
    with pytest.raises(UserError, match=problem) as caught:
        make()
    assert "secret" not in str(caught.value)
