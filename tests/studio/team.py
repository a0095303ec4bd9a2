"""A small desk for the studio's tests, and things that a user does to a page."""

import asyncio

from agents import Agent, Conversation, Usage, function_tool, handoff
from agents.extensions.handoff_filters import remove_all_tools
from agents.messages import ToolResult
from agents.models.interface import ModelReply
from agents.testing import FunctionModel, assistant_message, function_call
from agents.triage import KeywordMatcher, LocalTriage


class Shop:
    def __init__(self):
        self.refunded = []
        self.refund_began, self.may_finish = asyncio.Event(), asyncio.Event()
        self.may_finish.set()

        @function_tool(needs_approval=True)
        async def refund(order: str) -> str:
            """Refund an order."""
            self.refunded.append(order)
            self.refund_began.set()
            await self.may_finish.wait()
            return f"refunded {order}"

        billing = Agent(
            "Billing",
            instructions="You handle refunds.",
            tools=[refund],
            model=FunctionModel(refund_then_report),
            handoff_tags=["refund"],
        )
        sales = Agent("Sales", model=FunctionModel(lambda _: "In stock."), handoff_tags=["buy"])
        self.triage = Agent(
            "Triage",
            model=LocalTriage(matcher=KeywordMatcher()),
            handoffs=[handoff(billing, input_filter=remove_all_tools), sales],
        )

    async def paused(self, store, id):
        chat = Conversation(self.triage, id, store=store)
        await chat.send("Please refund me")
        return chat

    async def cut_off(self, store, id):
        """A conversation whose refund began and has no result."""
        chat = await self.paused(store, id)
        await chat.approve((await chat.pending())[0].call_id)
        await self.cut(chat.resume())
        return chat

    async def cut(self, work):
        self.may_finish.clear()
        self.refund_began.clear()
        task = asyncio.ensure_future(work)
        await self.refund_began.wait()
        task.cancel()
        await asyncio.wait([task])
        self.may_finish.set()


def refund_then_report(request):
    last = list(request.history)[-1]
    if isinstance(last, ToolResult):
        item = assistant_message(f"Outcome: {last.output}")
    else:
        item = function_call("refund", {"order": "A100"}, "call_refund")
    usage = Usage(requests=1, input_tokens=1000, output_tokens=100, total_tokens=1100)
    return ModelReply([item], usage, model="gpt-4.1", provider="openai")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


async def say(page, message):
    await page.locator(".node.active").wait_for()
    await page.get_by_label("Message", exact=True).fill(message)
    await button(page, "Send").click()


def card(page, text):
    return page.locator(".card", has_text=text)


async def told(chat):
    return (await chat.history())[-1]["content"][0]["text"]
