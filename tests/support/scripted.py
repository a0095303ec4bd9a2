"""Shorthand for tests that script an agent's replies."""

import asyncio

from agents import Agent, GuardrailFunctionOutput, function_tool
from agents.messages import Message, ToolCall, ToolResult
from agents.testing import ScriptedModel, function_call

call = function_call


def scripted(name, *replies, **fields):
    return Agent(name, model=ScriptedModel(replies), **fields)


def seen(agent, index=-1):
    """What the agent's model was shown in one request, as a line for each item."""
    return lines(agent.model.requests[index].history)


def lines(items):
    return [_line(item) for item in items]


def results_seen(agent, index=-1):
    history = agent.model.requests[index].history
    return [item.output for item in history if isinstance(item, ToolResult)]


def _line(item):
    match item:
        case Message(role):
            return f"{role}: {item.text}"
        case ToolCall(_, name):
            return f"call: {name}"
        case ToolResult(_, output):
            return f"result: {output}"
    return item.kind


def trips_on(word):
    def check(context, agent, subject):
        return GuardrailFunctionOutput(word, tripwire_triggered=word in str(subject))

    return check


async def events_of(result):
    return [event async for event in result.stream_events()]


def text_of(events):
    raw = (event.data for event in events if event.type == "raw_response_event")
    return "".join(data.delta for data in raw if data.type == "response.output_text.delta")


class Bank:
    """Makes `pay` tools, and lists the payments that they really made."""

    def __init__(self):
        self.paid = []

    def tool(self, **options):
        async def pay(to: str, amount: int = 1) -> str:
            self.paid.append((to, amount) if amount != 1 else to)
            return f"paid {to}"

        return function_tool(pay, **options)


class Gate:
    """Holds up a model or a tool until the test lets it through."""

    def __init__(self):
        self._reached, self._opened = asyncio.Event(), asyncio.Event()

    async def reply(self, request=None):
        self._reached.set()
        await self._opened.wait()
        return "through"

    def tool(self, **options):
        async def wait() -> str:
            return await self.reply()

        return function_tool(wait, **options)

    async def reached(self):
        async with asyncio.timeout(60):
            await self._reached.wait()
        self._reached.clear()

    def open(self):
        self._opened.set()
