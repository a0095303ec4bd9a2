import os
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from mcp import types
from mcp.client._memory import InMemoryTransport
from mcp.server import Server

from agents import Runner
from agents.mcp import MCPServer, MCPServerSse, MCPServerStdio, MCPServerStreamableHttp
from tests.support.scripted import call, results_seen, scripted

HERE = Path(__file__).parent
PATIENT = {"client_session_timeout_seconds": 120}


@contextmanager
def listening(script, *arguments):
    """Runs a program whose first line of output ends in its URL."""
    command = [sys.executable, HERE / script, *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            process.url = process.stdout.readline().split()[-1]
            assert process.url.startswith("http://127.0.0.1:")
            yield process
        finally:
            process.kill()


def stdio_shop(ledger, env=None, **options):
    params = {"command": sys.executable, "args": [HERE / "shop.py", "stdio", ledger], "env": env}
    return MCPServerStdio(params, **PATIENT | options)


def http_shop(url, params=None, **options):
    kind = MCPServerSse if url.endswith("/sse") else MCPServerStreamableHttp
    return kind({"url": url, **(params or {})}, **PATIENT | options)


@asynccontextmanager
async def shop_on(transport, ledger, **options):
    if transport == "stdio":
        async with stdio_shop(ledger, **options) as server:
            yield server
    else:
        with listening("shop.py", transport, ledger) as process:
            async with http_shop(process.url, **options) as server:
                yield server


def in_process(options=None, **handlers):
    """Our client on the SDK's low-level server, with messages passed in memory."""

    class InProcess(MCPServerStdio):
        def create_streams(self):
            return InMemoryTransport(Server("made-up", **handlers))

    return InProcess({"command": "unused"}, **PATIENT | (options or {}))


def tool(name, **fields):
    return types.Tool(name=name, **{"input_schema": {"type": "object"}} | fields)


def text_result(text, **fields):
    return types.CallToolResult(content=[types.TextContent(text=text)], **fields)


class Custom(MCPServer):
    """A user's own subclass. Each tool answers with its server's name and its own."""

    def __init__(self, name, *tools, result=None, **options):
        super().__init__(**options)
        self._name, self.result, self.calls, self.events = name, result, [], []
        self.tools = [tool(each) if isinstance(each, str) else each for each in tools]

    @property
    def name(self):
        return self._name

    async def connect(self):
        self.events.append("connect")

    async def cleanup(self):
        self.events.append("cleanup")

    async def list_tools(self, run_context=None, agent=None):
        return self.tools

    async def call_tool(self, tool_name, arguments):
        self.calls.append((tool_name, arguments))
        if isinstance(self.result, Exception):
            raise self.result
        return self.result or text_result(f"{self.name}/{tool_name}")


async def shown(server, name, arguments="{}", **fields):
    """What a model is shown when it calls one of the server's tools."""
    agent = scripted("A", call(name, arguments), "done", mcp_servers=[server], **fields)
    assert (await Runner.run(agent, "go")).final_output == "done"
    [result] = results_seen(agent)
    return result


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True
