import asyncio
import json
from dataclasses import dataclass, field

import pytest

from agents import Agent, Conversation, RunContextWrapper, UserError, function_tool
from agents.messages import ToolResult
from agents.studio.actions import Actions
from agents.studio.calls import doubts_in
from agents.studio.state import Studio
from agents.testing import FunctionModel, ScriptedModel, function_call
from agents.timeline import TimelineReader, timeline
from tests.contract.team import until
from tests.studio.team import Shop
from tests.support.hosts import Nearby


async def doubts(chat):
    return await doubts_in(chat.store, await chat.info())


def as_ann(studio):
    return Actions(studio, lambda: "Ann")


class Workers(Nearby):
    """As with any fleet, only plain data crosses over."""

    async def send(self, id, message, options):
        return await super().send(id, message, json.loads(json.dumps(options)))

    async def resume(self, id, options):
        return await super().resume(id, json.loads(json.dumps(options)))


async def test_a_tool_under_way_is_not_in_doubt_until_its_writer_is_gone(store):
    shop = Shop()
    studio, chat = Studio(shop.triage, store=store), await shop.paused(store, "one")
    [call] = await chat.pending()
    shop.may_finish.clear()
    await as_ann(studio).approve(call)
    await shop.refund_began.wait()
    assert await doubts(chat) == []
    await studio.host.close(0)
    await studio.finished("one")
    [doubt] = await doubts(chat)
    assert (doubt.conversation_id, doubt.call.name) == ("one", "refund")


@pytest.mark.parametrize("has_fleet", [False, True])
async def test_a_retry_is_refused_if_someone_has_retried_since(store, has_fleet):
    shop = Shop()
    fleet = Workers(shop.triage, store) if has_fleet else None
    actions = as_ann(Studio(shop.triage, store=store, fleet=fleet))
    chat = await shop.cut_off(store, "one")
    [seen] = await doubts(chat)
    await shop.cut(chat.resume(resolve="retry"))
    with pytest.raises(UserError, match="moved on"):
        await actions.resolve(seen, "retry")
    assert len(shop.refunded) == 2
    await actions.resolve(*await doubts(chat), "retry")
    assert await actions.studio.finished("one") == ""
    assert (len(shop.refunded), await chat.status()) == (3, "idle")


async def test_a_context_cannot_go_with_a_fleet(store):
    with pytest.raises(UserError, match="cannot reach"):
        Studio(Agent("a"), {}, store=store, fleet=Workers(None, store))


async def test_an_approval_is_not_spent_if_there_is_no_context(store):
    shop = Shop()
    chat = await shop.paused(store, "one")
    [call] = await chat.pending()
    with pytest.raises(ZeroDivisionError):
        await as_ann(Studio(shop.triage, lambda: 1 / 0, store=store)).approve(call)
    assert await chat.pending() == [call]


async def test_a_run_that_took_a_decision_up_and_failed_is_not_retried(store):
    began = asyncio.Event()

    @function_tool(needs_approval=True)
    async def pay() -> str:
        return "paid"

    @function_tool
    async def wait() -> str:
        began.set()
        await until(is_decided)
        return "waited"

    async def is_decided():
        return (await chat.run()).approved

    model = ScriptedModel([[function_call("pay"), function_call("wait")], OSError("down"), "Again"])
    studio = Studio(Agent("a", model=model, tools=[pay, wait]), store=store)
    chat, actions = studio.host.conversation("one"), as_ann(studio)
    sending = asyncio.create_task(actions.send("one", "Go"))
    await asyncio.wait_for(began.wait(), 60)
    await until(chat.pending)
    await actions.approve(*await chat.pending())
    await sending
    assert (await chat.status(), studio.setback_of(await chat.info())) == ("failed", "")


async def test_a_run_keeps_its_owners_settings_and_nobody_writes_as_them(store):
    shop, asked = Shop(), []
    chat = Conversation(shop.triage, "one", store=store, owner="kim")
    await chat.send("Please refund me")
    actions = as_ann(
        Studio(shop.triage, store=store, run_config=lambda *whose: asked.append(whose))
    )
    await actions.approve(*await chat.pending())
    await actions.studio.finished("one")
    assert (shop.refunded, set(asked)) == (["A100"], {("kim", None)})
    with pytest.raises(UserError, match="is kim's"):
        await actions.send("one", "Refund me again")


async def test_a_followed_timeline_reads_only_what_is_new(store, monkeypatch):
    chat = Conversation(Agent("a", model=FunctionModel(lambda _: "x" * 9000)), "one", store=store)
    reader, read, starts = TimelineReader(store, "one"), store.read, []
    assert await reader.turns() == []
    for _ in range(4):  # Enough for a snapshot.
        await chat.send("Hi")
    assert len(await reader.turns()) == 4
    length = (await chat.info()).record_count
    await chat.send("Hi")
    monkeypatch.setattr(store, "read", lambda id, at, *to: starts.append(at) or read(id, at, *to))
    assert len(await reader.turns()) == 5
    assert starts == [length - 1]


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

    agent = Agent("a", tools=[add], model=FunctionModel(add_then_count))
    actions = as_ann(Studio(agent, context, store=store))
    for id in ("one", "one", "two"):
        await actions.send(id, "Add")
    assert [turn.answer for turn in await timeline(store, "one")] == ["1", "2"]
    assert [turn.answer for turn in await timeline(store, "two")] == ["1"]
