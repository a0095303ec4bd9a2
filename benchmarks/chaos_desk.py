"""The program that the chaos benchmark kills: a returns desk, its customer and its operator."""

import asyncio
import json
import os
import random
import signal
import threading
import uuid
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from chaos_ledger import Ledger

from agents import (
    Agent,
    ApprovalNotPendingError,
    CallResult,
    Conversation,
    UnresolvedToolCallError,
    function_tool,
    handoff,
)
from agents.exceptions import ClaimLostError
from agents.messages import ToolCall, is_from_user
from agents.models.interface import ModelReply
from agents.stores import PostgresStore, SQLiteStore
from agents.testing import FunctionModel, assistant_message, function_call

ORDERS = ("A100", "B200")
EFFECTS = [f"{t} {o}" for t in ("restock", "credit", "refund", "label", "book") for o in ORDERS]

# Where a process can be killed, and how often at the least a conversation passes there.
PLACES = {
    "in a model call": 12,
    "in a tool, before its effect": 6,
    "in a tool, after its effect": 6,
    "in an idempotent tool": 2,
    "in a nested model call": 6,
    "in a nested tool, before its effect": 4,
    "in a nested tool, after its effect": 4,
    "in a handoff": 4,
    "before an append": 60,
    "during an append": 60,
    "after an append": 60,
    "before an approval": 6,
    "after an approval": 6,
}
_APPEND_SECONDS = 0.002


@dataclass(frozen=True)
class Setup:
    folder: str
    location: str
    lease: float
    blind: bool = False
    """Answer every doubt with "retry", without looking at the ledger."""

    def store(self):
        kind = PostgresStore if self.location.startswith("postgres") else SQLiteStore
        return kind(self.location, lease=self.lease)


class Fate:
    """The one to three points at which a conversation's process dies. Its id is the seed."""

    def __init__(self, ledger, conversation_id):
        self._ledger, rng = ledger, random.Random(conversation_id)
        self.racers = rng.choice([1, 2])
        places = rng.choices(list(PLACES), k=rng.randint(1, 3))
        self._points = {(place, rng.randint(1, PLACES[place])) for place in places}
        self._delay = rng.uniform(0, _APPEND_SECONDS)

    def passing(self, place):
        if any(place == planned for planned, _ in self._points):
            visit = self._ledger.note("passed", place=place)
            if (place, visit) in self._points:
                self._ledger.note("killed", place=place)
                if place == "during an append":
                    threading.Timer(self._delay, _die).start()
                else:
                    _die()


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


class WatchedConversation(Conversation):
    """The desk's conversation, with its commits and approvals noted in the ledger."""

    def __init__(self, setup, store, id):
        self.ledger = Ledger(setup.folder, id)
        self.fate = Fate(self.ledger, id)
        super().__init__(_desk(self.ledger, self.fate), id, store=store, max_turns=None)

    async def approve(self, call_id, **keywords):
        self.fate.passing("before an approval")
        await super().approve(call_id, **keywords)
        self.fate.passing("after an approval")


def watched(setup, store):
    """Make the store note each commit that it confirms, and pass through the places to die."""
    claim = store.claim

    @asynccontextmanager
    async def watched_claim(id, wait=True):
        ledger = Ledger(setup.folder, id)
        fate = Fate(ledger, id)
        async with claim(id, wait) as held:
            append = held.append

            async def watched_append(position, records, summary):
                fate.passing("before an append")
                fate.passing("during an append")
                await append(position, records, summary)
                for at, text in enumerate(records, position):
                    ledger.note("committed", at=at, text=text)
                fate.passing("after an append")

            held.append = watched_append
            yield held

    store.claim = watched_claim
    return store


def _desk(ledger, fate):
    def tool(name, kind="tool", **options):
        async def act(order: str) -> str:
            fate.passing(f"in a {kind}, before its effect")
            await asyncio.sleep(0.002)  # So that calls in one reply overlap.
            receipt = uuid.uuid4().hex
            ledger.note("effect", action=f"{name} {order}", receipt=receipt)
            await asyncio.sleep(0.002)
            fate.passing(f"in a {kind}, after its effect")
            return receipt

        return function_tool(act, name_override=name, **options)

    @function_tool(idempotent=True)
    async def look_up(order: str) -> str:
        fate.passing("in an idempotent tool")
        return f"{order} was delivered."

    def model(script, place):
        """Each reply calls the tools of the script's next line. After the last, it answers."""

        def reply(request):
            history = [*request.history]
            start = max(i for i, item in enumerate(history) if is_from_user(item))
            order = history[start].text
            made = {item.name for item in history[start:] if isinstance(item, ToolCall)}
            line = next((line for line in script if line[0] not in made), ())
            reply_id = uuid.uuid4().hex
            ledger.note("asked", step=f"{place} {order} {line}", reply=reply_id)
            fate.passing(place)
            items = [function_call(n, _arguments(n, order), f"{n}_{reply_id}") for n in line]
            return ModelReply(items or [assistant_message(f"{order} done")], response_id=reply_id)

        return FunctionModel(reply)

    script = [
        ["transfer_to_billing"],
        ["restock", "credit", "look_up"],
        ["refund"],
        ["courier"],
        ["transfer_to_triage"],
    ]
    courier = Agent(
        "Courier",
        model=model([["label"], ["book"]], "in a nested model call"),
        tools=[tool("label", "nested tool"), tool("book", "nested tool", needs_approval=True)],
    )
    tools = [tool("restock"), tool("credit"), look_up, tool("refund", needs_approval=True)]
    triage = Agent("Triage", model=model(script, "in a model call"))
    billing = Agent("Billing", model=triage.model, tools=[*tools, courier.as_tool("courier", "")])

    def on_handoff(context):
        fate.passing("in a handoff")

    triage.handoffs = [handoff(billing, on_handoff=on_handoff, needs_approval=True)]
    billing.handoffs = [handoff(triage, on_handoff=on_handoff)]
    return triage


def _arguments(name, order):
    if name.startswith("transfer_to_"):
        return {}
    return {"input" if name == "courier" else "order": order}


async def see_through(chat, setup, clerk, resolve):
    """Take a conversation to its end from wherever it stands, whoever else is doing the same."""
    ledger = Ledger(setup.folder, chat.id)
    for order in ORDERS:
        while True:
            with suppress(ClaimLostError):  # On a busy machine, a short lease can lapse.
                try:
                    result = await chat.send(order, message_id=order)
                    if result.final_output == f"{order} done":
                        break
                    await _approve_all(chat, ledger, clerk)
                    await chat.resume()
                except UnresolvedToolCallError:
                    with suppress(UnresolvedToolCallError):  # It may be killed again.
                        await resolve()


async def _approve_all(chat, ledger, clerk):
    for call in await chat.pending():
        try:
            await chat.approve(call.call_id, by=clerk)
        except ApprovalNotPendingError:
            ledger.note("beaten", call_id=call.call_id)
        else:
            ledger.note("approved", call_id=call.call_id)


def operator(setup, id):
    """Resolves a call in doubt: with its real result if it took effect, and otherwise "retry"."""
    ledger = Ledger(setup.folder, id)

    def find_out(call):
        action = f"{call.name} {json.loads(call.arguments)['order']}"
        receipts = [e["receipt"] for e in ledger.events("effect") if e["action"] == action]
        happened = receipts and not setup.blind
        ledger.note("resolved", how="with its result" if happened else "by retry")
        return CallResult(receipts[0]) if happened else "retry"

    return find_out
