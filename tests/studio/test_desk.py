import asyncio
from dataclasses import dataclass, field

import pytest

from agents import Agent, RunContextWrapper, function_tool
from agents.messages import ToolResult
from agents.studio.desk import Desk
from agents.testing import FunctionModel, function_call
from agents.timeline import timeline
from tests.studio.team import Shop


async def test_a_tool_under_way_is_not_in_doubt_until_its_writer_is_gone(store):
    shop = Shop()
    desk = Desk(shop.triage, store)
    [call] = await (await shop.paused(store, "one")).pending()
    shop.may_finish.clear()
    await desk.approve(call)
    await shop.refund_began.wait()
    assert await desk.doubts() == []
    await desk.close(0)
    [doubt] = await desk.doubts()
    assert (doubt.conversation_id, doubt.call.name) == ("one", "refund")


async def test_a_retry_is_refused_if_someone_has_retried_since(store):
    shop = Shop()
    desk, chat = Desk(shop.triage, store), await shop.cut_off(store, "one")
    [seen] = await desk.doubts()
    await shop.cut(chat.resume(resolve="retry"))
    desk.resolve(seen, "retry")
    await desk.close(30)
    assert len(shop.refunded) == 2
    assert "moved on" in desk.errors["one"]
    assert await desk.doubts() != [seen]


async def test_a_decision_is_carried_through_though_its_caller_goes(store):
    shop = Shop()
    desk, chat = Desk(shop.triage, store), await shop.paused(store, "one")
    clicked = asyncio.create_task(desk.approve((await chat.pending())[0]))
    await asyncio.sleep(0)
    clicked.cancel()
    await desk.close(30)
    assert (shop.refunded, await chat.status()) == (["A100"], "idle")


@dataclass
class Basket:
    items: list[str] = field(default_factory=list)


@pytest.mark.parametrize("context", [Basket(), Basket, {"items": []}])
async def test_conversations_do_not_share_a_context(store, context):
    @function_tool
    def add(run: RunContextWrapper) -> int:
        items = run.context["items"] if isinstance(run.context, dict) else run.context.items
        items.append("lamp")
        return len(items)

    def add_then_count(request):
        last = list(request.history)[-1]
        return last.output if isinstance(last, ToolResult) else function_call("add")

    desk = Desk(Agent("a", tools=[add], model=FunctionModel(add_then_count)), store, context)
    for id in ("one", "one", "two"):
        desk.send(id, "Add")
        await desk.close(30)
    assert [turn.answer for turn in await timeline(store, "one")] == ["1", "2"]
    assert [turn.answer for turn in await timeline(store, "two")] == ["1"]
