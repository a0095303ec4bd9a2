"""The processes of one conversation in the chaos benchmark. Any of them may be killed."""

import asyncio
import json
import os
import random
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from chaos_ledger import Ledger
from chaos_team import OPTIONS, ORDERS, Fate, team, watched

from agents import ApprovalNotPendingError, CallResult, Conversation, UnresolvedToolCallError
from agents.conversation.host import SWEEP_SECONDS, Host
from agents.exceptions import ClaimLostError, ConversationBusyError, RunCancelledError
from agents.stores import PostgresStore, SQLiteStore

CONTROLS = {
    "retry": 'answer every doubt with "retry", without looking',
    "resume": "resume cancelled runs",
    "sleep": "never start the hosts' recovery",
}
_POLL_SECONDS = 0.05
_EXPECTED = (ConversationBusyError, RunCancelledError, UnresolvedToolCallError)


@dataclass(frozen=True)
class Setup:
    folder: str
    location: str
    lease: float
    patience: float
    temporal: str | None
    control: str | None

    def store(self):
        kind = PostgresStore if self.location.startswith("postgres") else SQLiteStore
        return kind(self.location, lease=self.lease)


class Process:
    """Each of `roles` is a method. It begins from what the ledger and the store say."""

    def __init__(self, setup, id):
        self.setup, self.id, self.ledger = setup, id, Ledger(setup.folder, id)
        self.fate = Fate(self.ledger, id)
        self.store = watched(setup.store(), self.ledger, self.fate)
        self.reader = Conversation(None, id, store=self.store)
        self.task_queue = f"chaos-{os.path.basename(setup.folder)}-{id}"

    @staticmethod
    def roles(setup, id):
        racing = ["approver", "worker" if setup.temporal else "host"] * Fate(None, id).racers
        return ["customer", *racing, *(["sender"] if setup.temporal else [])]

    async def play(self, role):
        async with self.store:
            while True:
                try:
                    return await getattr(self, role)()
                except ClaimLostError:  # On a busy machine, a short lease can lapse.
                    self.ledger.note("lapsed")

    async def customer(self):
        """Says each message once the last has ended, and cancels some. It never resumes one."""
        chat = await self._without_agents()
        while order := self.ledger.order():
            while not await self._has_ended(order):
                if self.ledger.seconds_quiet() > self.setup.patience:
                    self.ledger.note("said", order=None)
                    return
                steps = [e for k in ("asked", "began") for e in self.ledger.events(k, order=order)]
                if order in self.fate.cancels and len(steps) >= self.fate.cancels[order]:
                    await self._cancel(chat, order)
                await asyncio.sleep(_POLL_SECONDS)
            self.ledger.note("said", order=(*ORDERS, None)[ORDERS.index(order) + 1])

    async def _cancel(self, chat, order):
        await asyncio.sleep(random.uniform(0, _POLL_SECONDS))
        info = await self.reader.info()
        self.ledger.note("cancelling", order=order, is_live=info.has_writer)
        self.fate.passing("during a cancel")
        self.ledger.note("cancel returned", order=order, value=await chat.cancel())
        if self.fate.cancels[order] % 2:  # Give a host time to revive it. Or else, rush on.
            await asyncio.sleep(1.5 * SWEEP_SECONDS)

    async def _has_ended(self, order):
        if await self.reader.status() not in ("idle", "cancelled"):
            return False
        run = await self.reader.run()
        return bool(run and run.message_id == order and run.status in ("completed", "cancelled"))

    async def approver(self):
        chat, name = await self._without_agents(), f"clerk-{os.getpid()}"
        while self.ledger.order():
            for call in await self.reader.pending():
                await asyncio.sleep(random.uniform(0, _POLL_SECONDS))
                self.fate.passing("before an approval")
                try:
                    await chat.approve(call.call_id, by=name)
                except ApprovalNotPendingError:
                    self.ledger.note("beaten", call_id=call.call_id)
                else:
                    self.ledger.note("approved", call_id=call.call_id, by=name)
                self.fate.passing("after an approval")
            await asyncio.sleep(_POLL_SECONDS)

    async def host(self):
        agent = team(self.id, self.ledger, self.fate)
        host = Host(agent, store=self.store, wait=False, **OPTIONS)
        if self.setup.control != "sleep":
            host.start()
        try:
            async for order, is_cancelled in self._work():
                chat, resolve = host.conversation(self.id), partial(self._find_out, order)
                with suppress(*_EXPECTED):
                    if is_cancelled:
                        await host.resume(chat, resolve=resolve).result()
                    else:  # Sent again, a message goes on from where it is, unless cancelled.
                        await host.send(chat, order, message_id=order, resolve=resolve).result()
        finally:
            await host.close()

    async def _work(self):
        """The message to send, whenever it is new, has an approval to act on, or is in doubt.

        A run that was merely cut off is never asked for again. That is left to recovery.
        """
        seen = None
        while order := self.ledger.order():
            info = await self.reader.info()
            if (order, info) != seen and not (info and info.has_writer):
                run, seen = await self.reader.run(order), (order, info)
                is_cancelled = bool(run and run.status == "cancelled")
                if is_cancelled:
                    is_wanted = self.setup.control == "resume"
                else:
                    is_wanted = not run or run.approved or (info and info.in_doubt)
                if is_wanted:
                    yield order, is_cancelled
                    seen = None
            await asyncio.sleep(_POLL_SECONDS)

    def _find_out(self, current_order, call):
        """As an operator would: the call's real result if it took effect."""
        order = json.loads(call.arguments)["order"]
        effects = self.ledger.events("effect", order=order, action=call.name)
        if effects and self.setup.control != "retry":
            self.ledger.note("resolved", how="with its result")
            return CallResult(effects[0]["receipt"])
        answer = "retry" if order == current_order else "skip"
        self.ledger.note("resolved", how=f"by {answer}")
        return answer

    async def sender(self):
        """Resolves from the client, so that Temporal has answers of its own to retry."""
        chat = await self._without_agents()
        async for order, _ in self._work():
            with suppress(*_EXPECTED):
                info = await self.reader.info()
                calls = await chat.unresolved() if info and info.in_doubt else []
                answers = {call.call_id: self._find_out(order, call) for call in calls}
                await chat.send(order, message_id=order, resolve=answers or None)

    async def worker(self):
        from temporalio.client import Client
        from temporalio.worker import UnsandboxedWorkflowRunner

        from agents.temporal import conversation_worker

        agent = team(self.id, self.ledger, self.fate)
        async with conversation_worker(
            await Client.connect(self.setup.temporal),
            lambda id: Conversation(agent, id, store=self.store, **OPTIONS),
            task_queue=self.task_queue,
            workflow_runner=UnsandboxedWorkflowRunner(),  # The sandbox is slow to start.
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
        ):
            await asyncio.Event().wait()  # Clients may need it to the last, so it is stopped.

    async def _without_agents(self):
        if not self.setup.temporal:
            return Conversation(None, self.id, store=self.store)
        from temporalio.client import Client

        from agents.temporal import TemporalConversation

        client = await Client.connect(self.setup.temporal)
        return TemporalConversation(
            client, self.id, task_queue=self.task_queue, heartbeat_timeout=2
        )
