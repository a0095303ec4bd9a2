"""For calling our server with the official client."""

import pytest
from mcp import Client, types

from agents.mcp import MCPService
from tests.support.scripted import scripted

both_protocols = pytest.mark.parametrize("mode", ["auto", "legacy"])
YES = types.ElicitResult(action="accept", content={"approve": True})


def answering(answer, questions):
    async def on_question(context, params):
        questions.append(params.message)
        return answer

    return on_question


async def ask(service, name, arguments=None, **client_options):
    async with Client(service.server, **client_options) as client:
        return await client.call_tool(name, arguments)


def said(result):
    [block] = result.content
    return f"error: {block.text}" if result.is_error else block.text


def tools_of(*tools, **options):
    return MCPService(scripted("A", tools=list(tools)), expose="tools", **options)


def error_of(result):
    assert result.is_error
    return result.meta["handoff-agents/error"]
