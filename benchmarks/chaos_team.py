"""The agents that the chaos benchmark runs, and the points at which their processes die."""

import asyncio
import os
import random
import re
import signal
import threading
import uuid
from contextlib import asynccontextmanager

from chaos_ledger import request_fault

from agents import Agent, Deferred, RunConfig, Window, function_tool, handoff
from agents.messages import Message, ToolCall, ToolResult, is_from_user, text_of
from agents.models.interface import ModelReply
from agents.testing import FunctionModel, assistant_message, function_call

ORDERS = ("A100", "B200", "C300", "D400", "E500")
ACTIONS = ("restock", "credit", "refund", "inspect", "label", "book")
OPTIONS = {"max_turns": None, "run_config": RunConfig(history_policy=Window(2_000))}

# Where a process can be killed, and how often at the least a whole message passes there.
PLACES = {
    "in a model call": 5,
    "in a tool, before its effect": 3,
    "in a tool, after its effect": 3,
    "in an idempotent tool": 1,
    "in a nested model call": 3,
    "in a nested tool, before its effect": 2,
    "in a nested tool, after its effect": 2,
    "in a handoff": 2,
    "before an append": 30,
    "during an append": 30,
    "after an append": 30,
    "during a snapshot": 1,
    "before an approval": 3,
    "after an approval": 3,
    "before a late result": 1,
    "after a late result": 1,
    "during a cancel": 1,
    "during a second message": 1,
    "during a takeover": 1,
    "at a random moment": 5,
}
# At these places it dies some time later, within so many seconds.
_FUSES = {
    "during an append": 0.002,
    "during a snapshot": 0.002,
    "during a cancel": 0.3,
    "during a second message": 0.6,
    "during a takeover": 0.6,
    "at a random moment": 0.5,
}
_STEPS = 13
"""The model calls and tool calls of a message, but for the last few."""

_SLOW_SECONDS = 0.8
"""Long enough for a decision or a cancel from another process to arrive meanwhile."""

_MARK = re.compile(r"(?:remark|post|result)-[0-9a-f]{12}")


def mark(kind):
    """Text that can be followed from its sender to the log and to the model."""
    return f"{kind}-{uuid.uuid4().hex[:12]}"


class Fate:
    """Where a conversation's processes die, and how it is disturbed. Its id is the seed."""

    def __init__(self, ledger, conversation_id):
        self._ledger, rng = ledger, random.Random(conversation_id)
        self.racers = rng.choice([1, 2])
        # The last message is left to end, as it has to settle what a cancel left in doubt.
        kinds = ["cancel", "takeover", "steer", rng.choice(["queue", "interrupt"])]
        order_of = dict(zip(kinds, rng.sample(ORDERS[:-1], len(kinds)), strict=True))
        self.upsets = {order: (kind, rng.randint(1, _STEPS)) for kind, order in order_of.items()}
        """By order, what happens to it, and after how many steps."""

        self.cancelled = order_of["cancel"]
        orders = {
            "during a cancel": [self.cancelled],
            "during a takeover": [order_of["takeover"]],
            "during a second message": [order_of[kind] for kind in kinds[2:]],
            "during a snapshot": [None],
        }
        self._points = {
            (place, rng.choice(orders.get(place, ORDERS)), rng.randint(1, PLACES[place]))
            for place in rng.choices(list(PLACES), k=rng.randint(3, 5))
        }
        self._fuse = rng.random()

    def passing(self, place):
        if any(place == planned for planned, *_ in self._points):
            # Not every message brings a snapshot.
            order = None if place == "during a snapshot" else self._ledger.order()
            visit = self._ledger.note("passed", place=place, order=order)
            if (place, order, visit) in self._points:
                self._ledger.note("killed", place=place)
                if place in _FUSES:
                    threading.Timer(self._fuse * _FUSES[place], _die).start()
                else:
                    _die()


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def watched(store, ledger, fate):
    """Make the store note each commit that it confirms, and pass through the places to die."""
    claim = store.claim

    @asynccontextmanager
    async def watched_claim(*arguments, **options):
        async with claim(*arguments, **options) as held:
            append, save_snapshot = held.append, held.save_snapshot

            async def watched_append(position, records, summary, rewrites, **options):
                fate.passing("before an append")
                fate.passing("during an append")
                await append(position, records, summary, rewrites, **options)
                for at, text in enumerate(records, position):
                    ledger.note("committed", at=at, text=text)
                fate.passing("after an append")

            async def watched_snapshot(*arguments):
                fate.passing("during a snapshot")
                await save_snapshot(*arguments)

            held.append, held.save_snapshot = watched_append, watched_snapshot
            yield held

    store.claim = watched_claim
    return store


def team(conversation_id, ledger, fate):
    """A returns desk. It is named for the conversation, so that hosts recover only their own."""

    def tool(name, kind="tool", seconds=0.004, **options):
        async def act(order: str) -> str:
            ledger.note("began", order=order, action=name)
            fate.passing(f"in a {kind}, before its effect")
            half = random.Random(f"{conversation_id} {order} {name}").uniform(0, seconds / 2)
            if name == "restock" and fate.upsets.get(order, ("",))[0] == "steer":
                half += _SLOW_SECONDS  # Or the run would mostly pause before it could be steered.
            await asyncio.sleep(half)
            receipt = uuid.uuid4().hex
            ledger.note("effect", order=order, action=name, receipt=receipt)
            await asyncio.sleep(half)
            fate.passing(f"in a {kind}, after its effect")
            return receipt

        return function_tool(act, name_override=name, **options)

    @function_tool(idempotent=True)
    async def look_up(order: str) -> str:
        ledger.note("began", order=order, action="look_up")
        fate.passing("in an idempotent tool")
        return f"{order} was delivered."

    @function_tool
    async def inspect(order: str) -> Deferred:
        ledger.note("began", order=order, action="inspect")
        fate.passing("in a tool, before its effect")
        ledger.note("effect", order=order, action="inspect", receipt=mark("result"), is_late=True)
        fate.passing("in a tool, after its effect")
        return Deferred()

    def model(script, place):
        """Each reply calls the tools of the script's next line. After the last, it answers.

        It never calls a tool twice for one order, so any repeat is the engine's.
        """

        async def reply(request):
            history = [*request.history]
            start = max(i for i, e in enumerate(history) if is_from_user(e) and e.text in ORDERS)
            order = history[start].text
            made = {item.name for item in history[start:] if isinstance(item, ToolCall)}
            line = next((line for line in script if line[0] not in made), ())
            if line is script[1] and "transfer_to_billing" in [t.name for t in request.tools]:
                line = script[0]  # A new message withdrew the handoff.
            reply_id = uuid.uuid4().hex
            ledger.note(
                "asked",
                order=order,
                step=f"{place} {len(history) - start}",
                reply=reply_id,
                seen=_MARK.findall(" ".join(map(_text, history))),
                fault=request_fault(history),
            )
            fate.passing(place)
            fate.passing("at a random moment")
            await asyncio.sleep(random.uniform(0, 0.05))
            items = [function_call(n, _arguments(n, order), f"{n}_{reply_id}") for n in line]
            return ModelReply(items or [assistant_message(f"{order} done")], response_id=reply_id)

        return FunctionModel(reply)

    script = [
        ["transfer_to_billing"],
        ["restock", "credit", "look_up", "refund", "inspect"],
        ["courier"],
        ["transfer_back"],
    ]
    courier = Agent(
        "Courier",
        model=model([["label"], ["book"]], "in a nested model call"),
        tools=[
            tool("label", "nested tool", _SLOW_SECONDS / 2),
            tool("book", "nested tool", needs_approval=True),
        ],
    )
    tools = [
        *(tool("restock", seconds=_SLOW_SECONDS), tool("credit"), look_up, inspect),
        *(tool("refund", needs_approval=True), courier.as_tool("courier", "")),
    ]
    triage = Agent(f"Triage {conversation_id}", model=model(script, "in a model call"))
    billing = Agent("Billing", model=triage.model, tools=tools)

    def on_handoff(context):
        fate.passing("in a handoff")

    triage.handoffs = [handoff(billing, on_handoff=on_handoff, needs_approval=True)]
    billing.handoffs = [handoff(triage, tool_name_override="transfer_back", on_handoff=on_handoff)]
    return triage


def _text(item):
    if isinstance(item, ToolResult):
        return text_of(item.output)
    return item.text if isinstance(item, Message) else ""


def _arguments(name, order):
    if name.startswith("transfer_"):
        return {}
    return {"input" if name == "courier" else "order": order}
