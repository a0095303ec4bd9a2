"""Serves an agent's tools over MCP: on stdio, or on HTTP with `--port`. It needs no model."""

import argparse
import asyncio
from contextlib import suppress

from agents import Agent, ToolError, UserError, function_tool
from agents.mcp import MCPService
from agents.serving import serve

copies = {"Emma": 2, "Middlemarch": 0}


@function_tool(idempotent=True)
async def copies_in(title: str) -> int:
    """How many copies of a book are on the shelf."""
    return copies.get(title, 0)


@function_tool
async def borrow(title: str) -> str:
    """Take out a book."""
    if not copies.get(title):
        raise ToolError(f"No copy of {title} is in.")
    copies[title] -= 1
    return f"{title} is due back in three weeks."


librarian = Agent(name="Librarian", tools=[copies_in, borrow])
service = MCPService(librarian, expose="tools")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int)
    port = parser.parse_args().port
    serving = service.serve_stdio() if port is None else serve(service.http_app(), port=port)
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(serving)
    except UserError as error:  # Such as a port that is in use.
        raise SystemExit(error) from None
