"""Calls to our server that end early: cancelled, cut off, left unapproved or refused unread."""

import asyncio
import tracemalloc

import httpx2
import pytest
from mcp import Client

from agents import RunConfig, ToolContext, function_tool
from agents.mcp import MCPService, approvals, job
from agents.patterns import Transaction
from agents.serving import running
from tests.mcp.served import YES, answering, ask, both_protocols, error_of, tools_of
from tests.support.scripted import call, scripted


class Slow:
    def __init__(self):
        self.began, self.may_end, self.ended = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self.has_finished = False
        self.tool = function_tool(self.work)

    async def work(self):
        self.began.set()
        try:
            await self.may_end.wait()
            self.has_finished = True
        finally:
            await asyncio.sleep(0.01)
            self.ended.set()


@both_protocols
async def test_a_cancel_lets_a_tool_finish_and_begins_nothing_more(mode, monkeypatch):
    cancel, has_stopped = job.Job.cancel, asyncio.Event()

    async def watched(self):
        asyncio.get_running_loop().call_later(0.5, slow.may_end.set)
        await cancel(self)
        has_stopped.set()

    monkeypatch.setattr(job.Job, "cancel", watched)
    slow = Slow()
    agent = scripted("A", call("work"), "Done.", tools=[slow.tool])
    async with (
        running(MCPService(agent).http_app()) as url,
        Client(f"{url}/mcp", mode=mode) as client,
    ):
        calling = asyncio.create_task(client.call_tool("a", {"input": "go"}))
        await slow.began.wait()
        calling.cancel()
        await asyncio.wait_for(has_stopped.wait(), 60)
    assert (slow.has_finished, len(agent.model.requests)) == (True, 1)


@both_protocols
async def test_a_tool_that_outlasts_its_grace_is_cut_off(mode, monkeypatch):
    monkeypatch.setattr(job, "GRACE_SECONDS", 0)
    slow = Slow()
    async with (
        running(tools_of(slow.tool).http_app()) as url,
        Client(f"{url}/mcp", mode=mode) as client,
    ):
        calling = asyncio.create_task(client.call_tool("work"))
        await slow.began.wait()
        calling.cancel()
        await asyncio.wait_for(slow.ended.wait(), 60)
        assert (slow.has_finished, len((await client.list_tools()).tools)) == (False, 1)


@pytest.mark.slow
@both_protocols
async def test_a_server_that_is_out_of_time_gives_no_more_grace(mode, monkeypatch):
    async def call_it(url):
        async with Client(f"{url}/mcp", mode=mode) as client:
            await client.call_tool("work")

    monkeypatch.setattr(job, "GRACE_SECONDS", 60)
    slow = Slow()
    way_out = asyncio.get_running_loop().call_later(50, slow.may_end.set)
    async with running(tools_of(slow.tool).http_app(), shutdown_seconds=0) as url:
        calling = asyncio.create_task(call_it(url))
        await slow.began.wait()
    assert slow.ended.is_set() and not slow.has_finished
    way_out.cancel()
    calling.cancel()
    await asyncio.gather(calling, return_exceptions=True)


def sale(held, bank):
    def release(context: ToolContext, seat):
        held.remove(seat)

    @function_tool(undo=release)
    def reserve() -> str:
        held.append("F12")
        return "F12"

    steps = [call("reserve"), call("pay", {"to": "x"})] * 2
    clerk = scripted("Clerk", *steps, tools=[reserve, bank.tool(needs_approval=True)])
    return Transaction("Sale", agent=clerk)


async def test_a_transaction_that_cannot_be_approved_is_rolled_back(bank):
    result = await ask(MCPService(sale(held := [], bank)), "sale", {"input": "go"})
    assert error_of(result) == {"code": "approval_required", "tools_ran": True}
    assert (held, bank.paid) == ([], [])


async def test_so_is_one_whose_ticket_is_dropped(bank, monkeypatch):
    monkeypatch.setattr(approvals, "MAX_WAITING", 1)
    service = MCPService(sale(held := [], bank), approvals="ask_caller")
    async with Client(service.server, elicitation_callback=answering(YES, [])) as client:
        for _ in range(2):
            await client.session.call_tool("sale", {"input": "go"}, allow_input_required=True)
            assert held == ["F12"]


async def test_an_approval_that_comes_too_late_runs_nothing(bank):
    async def late(context, question):
        await asyncio.sleep(0.02)
        return YES

    config = RunConfig(approval_timeout=0.01)
    service = tools_of(bank.tool(needs_approval=True), approvals="ask_caller", run_config=config)
    result = await ask(service, "pay", {"to": "x"}, elicitation_callback=late)
    assert (error_of(result)["code"], bank.paid) == ("not_pending", [])


@pytest.mark.parametrize(
    ("value", "status"),
    [
        (lambda: "[" + "1," * 2_000_000 + "1]", 413),
        (lambda: "[" * 2_000_000 + "]" * 2_000_000, 413),
        (lambda: "[" * 19_000 + "]" * 19_000, 400),
    ],
    ids=["tiny values", "deep", "deep within the limit"],
)
async def test_a_costly_body_is_refused_in_small_memory(value, status):
    params = f'{{"name": "a", "arguments": {{"input": {value()}}}}}'
    body = f'{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {params}}}'.encode()
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    async with (
        running(MCPService(scripted("A")).http_app()) as url,
        httpx2.AsyncClient(trust_env=False) as http,
    ):
        tracemalloc.start()
        try:
            response = await http.post(f"{url}/mcp", headers=headers, content=body)
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert response.status_code == status and peak < 50_000_000
