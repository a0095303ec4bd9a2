"""The processes of one conversation in the chaos benchmark. Any of them may be killed."""

import asyncio
import json
import math
import os
import random
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from chaos_ledger import Ledger
from chaos_team import OPTIONS, ORDERS, Fate, mark, team, watched

from agents import ApprovalNotPendingError, CallResult, Conversation, UnresolvedToolCallError
from agents.conversation.host import SWEEP_SECONDS, Host
from agents.exceptions import (
    ClaimLostError,
    ConversationBusyError,
    NotInDoubtError,
    NotWaitingError,
    NotWithHumanError,
    RunCancelledError,
)
from agents.stores import PostgresStore, SQLiteStore

CONTROLS = {
    "retry": 'answer every doubt with "retry", without looking',
    "resume": "resume cancelled runs",
    "sleep": "never start the hosts' recovery",
}
_POLL_SECONDS = 0.1
_LATEST_RESULT = 1.2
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
        return ["customer", "webhook", *racing, *(["sender"] if setup.temporal else [])]

    async def play(self, role):
        async with self.store:
            while True:
                try:
                    return await getattr(self, role)()
                except ClaimLostError:  # On a busy machine, a short lease can lapse.
                    self.ledger.note("lapsed")

    async def customer(self):
        """Says each order once the last has ended, and upsets most. It plays the staff too."""
        chat = await self._client(team(self.id, self.ledger, self.fate))
        while order := self.ledger.order():
            while await self._upset(chat, order) or not await self._has_ended(order):
                if self.ledger.seconds_quiet() > self.setup.patience:
                    self.ledger.note("said", order=None)
                    return
                await asyncio.sleep(_POLL_SECONDS)
            self.ledger.note("said", order=(*ORDERS, None)[ORDERS.index(order) + 1])

    async def _upset(self, chat, order):
        """Do what fate has for the order, if it is time. True if that has to be tried again."""
        kind, after = self.fate.upsets.get(order, (None, math.inf))
        if sum(len(self.ledger.events(k, order=order)) for k in ("asked", "began")) < after:
            return False
        if kind == "cancel":
            if not await self._has_ended(order):
                await self._cancel(chat, order, lingers=after % 2)
            return False
        # On Temporal, a post can arrive after its sender has been killed and replaced.
        if self.ledger.events("upset", order=order) and await self.reader.status() != "with_human":
            return False
        if not self.ledger.events("upsetting", order=order):
            self.ledger.note("upsetting", order=order, first=mark("remark"), last=mark("remark"))
        [texts] = self.ledger.events("upsetting", order=order)
        await asyncio.sleep(random.uniform(0, _POLL_SECONDS))
        try:
            if kind == "takeover":
                await self._take_over(chat, texts)
            else:
                self.fate.passing("during a second message")
                await self._say(chat, texts["first"], kind)
        except (UnresolvedToolCallError, NotWithHumanError):  # The operator resolves doubts.
            await asyncio.sleep(4 * _POLL_SECONDS)
            return True
        self.ledger.note("upset", order=order)
        return False

    async def _say(self, chat, text, if_busy="queue"):
        """After a kill it is sent again, with the same id."""
        with suppress(RunCancelledError):  # By a takeover, after it was taken in.
            await chat.send(text, message_id=text, if_busy=if_busy)
        self.ledger.note("accepted", text=text)

    async def _take_over(self, chat, texts):
        self.fate.passing("during a takeover")
        await chat.take("staff")
        await self._say(chat, texts["first"])
        await chat.post(post := mark("post"), by="staff")
        self.ledger.note("accepted", text=post)
        await chat.hand_back(by="staff")
        if await self.reader.run(texts["last"]):
            await chat.resume()
        await self._say(chat, texts["last"])

    async def _cancel(self, chat, order, lingers):
        await asyncio.sleep(random.uniform(0, _POLL_SECONDS))
        info = await self.reader.info()
        self.ledger.note("cancelling", order=order, is_live=info.has_writer)
        self.fate.passing("during a cancel")
        self.ledger.note("cancel returned", order=order, value=await chat.cancel())
        if lingers:  # Give a host time to revive it. Or else, rush on.
            await asyncio.sleep(1.5 * SWEEP_SECONDS)

    async def _has_ended(self, order):
        ends = ("idle", "cancelled") if order == self.fate.cancelled else ("idle",)
        # In this order, or the status could be from before the run began.
        if not await self.reader.run(order) or await self.reader.status() not in ends:
            return False
        if order != self.fate.cancelled and order in self.fate.upsets:
            return bool(self.ledger.events("upset", order=order))
        return True

    async def webhook(self):
        """Gives each deferred call its result, a little later."""
        chat = await self._client()
        while self.ledger.order():
            for call in await self.reader.deferred():
                order = json.loads(call.arguments)["order"]
                receipt = self.ledger.events("effect", order=order, action=call.tool_name)[0][
                    "receipt"
                ]
                await asyncio.sleep(random.Random(f"{self.id} {order}").uniform(0, _LATEST_RESULT))
                self.fate.passing("before a late result")
                with suppress(NotWaitingError):
                    await chat.complete(call.call_id, receipt)
                    self.ledger.note("completed", receipt=receipt)
                self.fate.passing("after a late result")
            await asyncio.sleep(2 * _POLL_SECONDS)

    async def approver(self):
        chat, name = await self._client(), f"clerk-{os.getpid()}"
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
            async for order, asked_at in self._work():
                chat, resolve = host.conversation(self.id), partial(self._find_out, order)
                with suppress(*_EXPECTED):
                    if asked_at is None:
                        await host.send(chat, order, message_id=order, resolve=resolve).result()
                    else:
                        await host.resume(chat, resolve=resolve, asked_at=asked_at).result()
        finally:
            await host.close()

    async def _work(self):
        """The order, whenever it is new, has a decision or a result to act on, or is in doubt.

        With it comes the log's length if it is to be resumed, and None if it is to be sent.
        A run that was merely cut off is never asked for again. That is left to recovery.
        """
        while order := self.ledger.order():
            info = await self.reader.info()
            if not (info and info.has_writer):
                run = await self.reader.run(order)
                if not run:
                    yield order, None
                elif order == self.fate.cancelled and run.status == "cancelled":
                    if self.setup.control == "resume":
                        yield order, info.record_count
                elif info and (info.in_doubt or await self._awaits_resume(info)):
                    # Sent again, a message goes on from where it is, unless it was cancelled.
                    yield order, None if order == self.fate.cancelled else info.record_count
            await asyncio.sleep(_POLL_SECONDS)

    async def _awaits_resume(self, info):
        return info.status == "running" and not await self.store.due(f"Triage {self.id}", 1)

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
        chat = await self._client()
        async for order, asked_at in self._work():
            with suppress(*_EXPECTED, NotInDoubtError):
                info = await self.reader.info()
                calls = await chat.unresolved() if info and info.in_doubt else []
                answers = {call.call_id: self._find_out(order, call) for call in calls}
                if asked_at is None:
                    await chat.send(order, message_id=order, resolve=answers or None)
                else:
                    await chat.resume(resolve=answers or None)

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

    async def _client(self, agent=None):
        if not self.setup.temporal:
            return Conversation(agent, self.id, store=self.store, **OPTIONS)
        from temporalio.client import Client

        from agents.temporal import TemporalConversation

        client = await Client.connect(self.setup.temporal)
        return TemporalConversation(
            client, self.id, task_queue=self.task_queue, heartbeat_timeout=2
        )
