"""A server made with the official SDK alone: `python shop.py stdio|http|sse LEDGER [PORT]`."""

import asyncio
import os
import socket
import sys
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

transport, ledger, *port = sys.argv[1:]
shop = MCPServer("Shop", log_level="CRITICAL")


def note(word):
    """Records a call where the test can read it, and gives how many there have been."""
    with open(ledger, "a") as file:
        file.write(f"{word}\n")
    return Path(ledger).read_text().split().count(word)


@shop.tool()
def add(a: int, b: int = 10) -> int:
    """Add two numbers."""
    return a + b


@shop.tool()
def pid() -> int:
    return os.getpid()


@shop.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@shop.tool()
def header(name: str, ctx: Context) -> str:
    return ctx.request_context.request.headers.get(name, "unset")


@shop.tool()
def sold_out() -> str:
    raise ToolError("There are none left")


@shop.tool()
def photo(size: int):
    return ["The shop front", Image(data=b"x" * size, format="png")]


@shop.tool()
async def slow():
    note("slow")
    await asyncio.Event().wait()


@shop.tool()
def charge() -> str:
    return "charged" if note("charge") > 1 else os._exit(1)


@shop.tool(annotations=ToolAnnotations(read_only_hint=True))
def stock() -> str:
    return "plenty" if note("stock") > 1 else os._exit(1)


@shop.prompt()
def greet(name: str) -> str:
    return f"Greet {name}."


@shop.resource("shop://hours")
def hours() -> str:
    return "9 to 5"


@shop.resource("shop://aisle/{number}")
def aisle(number: str) -> str:
    return f"aisle {number}"


if transport == "stdio":
    shop.run()
else:
    listener = socket.create_server(("127.0.0.1", int(port[0]) if port else 0))
    app, path = (
        (shop.sse_app(), "sse") if transport == "sse" else (shop.streamable_http_app(), "mcp")
    )
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/{path}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
