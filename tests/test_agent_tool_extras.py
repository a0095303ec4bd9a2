"""What an agent's tool tells its extractor, and how it treats a slow listener."""

import asyncio
import json

import pytest
from pydantic import BaseModel, field_validator

from agents import AgentToolInvocation, Runner, UserError, function_tool
from agents.testing import function_call
from agents.tool_context import ToolContext
from tests.support.scripted import Gate, scripted

ASKED = '{"input": "Go"}'


async def test_an_extractor_knows_the_call_even_after_a_pause():
    calls = []
    book = function_tool(lambda: "Booked", name_override="book", needs_approval=True)
    clerk = scripted("clerk", function_call("book"), "Done", tools=[book])
    tool = clerk.as_tool("ask", "Ask.", lambda result: calls.append(result.agent_tool_invocation))
    desk = scripted("desk", function_call("ask", ASKED, "c1"), "Bye", tools=[tool])
    state = (await Runner.run(desk, "Hi")).to_state()
    state.approve(state.get_interruptions()[0])
    assert (await Runner.run(desk, state)).agent_tool_invocation is None
    assert calls == [AgentToolInvocation("ask", "c1", ASKED)]


async def test_a_listener_that_falls_too_far_behind_fails_the_call():
    stuck = asyncio.Event()
    clerk = scripted("clerk", function_call("wait"), "Done", tools=[Gate().tool()])
    tool = clerk.as_tool(on_stream=lambda _: stuck.wait(), on_stream_max_pending_events=2)
    before = asyncio.all_tasks()
    with pytest.raises(UserError, match="More than 2 events"):
        await tool.on_invoke_tool(ToolContext(None), ASKED)
    assert asyncio.all_tasks() == before


async def test_one_that_never_waits_keeps_up_with_a_burst():
    events, look = [], function_tool(lambda: "Seen", name_override="look")
    clerk = scripted("clerk", ["Many words at once", function_call("look")], "Done", tools=[look])
    tool = clerk.as_tool(on_stream=events.append, on_stream_max_pending_events=1)
    assert await tool.on_invoke_tool(ToolContext(None), ASKED) == "Done"
    assert events[-1]["event"].name == "message_output_created"
    with pytest.raises(UserError, match="from 1 up"):
        clerk.as_tool(on_stream=print, on_stream_max_pending_events=0)


async def test_a_file_name_that_is_not_utf8_reaches_the_agent():
    class Order(BaseModel):
        path: str

        @field_validator("path")
        @classmethod
        def as_on_disk(cls, path):
            return f"{path}\udce9"

    clerk = scripted("clerk", "Done")
    await clerk.as_tool(parameters=Order).on_invoke_tool(ToolContext(None), '{"path": "né"}')
    [task] = clerk.model.requests[0].history
    assert json.loads(task.text.encode()) == {"path": "né\udce9"}
