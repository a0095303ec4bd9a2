"""Users, staff, webhooks and crashes, each from a process of its own and at any point in a run."""

import asyncio
import logging
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents import (
    AgentsException,
    ApprovalNotPendingError,
    Conversation,
    ConversationBusyError,
    HandoffLoopError,
    MaxTurnsExceeded,
    RunCancelledError,
    UnresolvedToolCallError,
)
from agents.exceptions import NotWithHumanError
from agents.messages import from_input
from agents.stored.log import StoredLog
from agents.stores import MemoryStore
from agents.timeline import timeline
from tests.engine.test_properties import check_request, seeded
from tests.support.random_teams import Team, plans
from tests.support.scripted import lines

pytestmark = pytest.mark.slow

EXPECTED = (
    ApprovalNotPendingError,
    ConversationBusyError,
    HandoffLoopError,
    MaxTurnsExceeded,
    NotWithHumanError,
    RunCancelledError,
    UnresolvedToolCallError,
)
SENDS = ["queue", "queue", "steer", "interrupt", "reject"]
OTHERS = [
    "approve",
    "refuse",
    "complete",
    "post",
    "hand_back",
    "transfer",
    "cancel",
    "resume",
    "crash",
]
steps = st.tuples(st.sampled_from(SENDS + OTHERS), st.sampled_from([1, 3, 8, 20, None, None]))


@pytest.fixture(autouse=True)
def quick(monkeypatch, caplog):
    caplog.set_level(logging.CRITICAL, "agents")
    monkeypatch.setattr("agents.stored.log.SNAPSHOT_AFTER_CHARS", 0)
    monkeypatch.setattr("agents.conversation.mailbox._LOOK_SECONDS", 0.001)
    monkeypatch.setattr("agents.conversation.mailbox._TOOL_POLL_SECONDS", 0.001)


class Desk:
    def __init__(self, plan):
        self.plan, self.store, self.teams, self.tasks = plan, MemoryStore(), [], []
        self.said, self.posted, self.results = [], [], {}

    def opened(self):
        self.teams.append(team := Team(self.plan, inspect=check_request, people=True))
        return Conversation(team.entry, "c", store=self.store, max_turns=4)

    async def act(self, action, number):
        try:
            await self._act(self.opened(), action, f"<{number}>")
        except EXPECTED:
            pass
        except AgentsException as error:  # A resume is told of another's failure only by its code.
            is_stored = type(error) is AgentsException and action == "resume"
            if not (is_stored and error.code in (MaxTurnsExceeded.code, HandoffLoopError.code)):
                raise

    async def _act(self, chat, action, text):
        if action in SENDS:
            with suppress(MaxTurnsExceeded, HandoffLoopError):
                await chat.send(text, message_id=text, if_busy=action, resolve="skip")
            self.said.append(text)
        elif action in ("approve", "refuse"):
            for waiting in (await chat.pending())[:1]:
                await (chat.approve if action == "approve" else chat.reject)(waiting.call_id)
        elif action == "complete":
            for waiting in (await chat.deferred())[:1]:
                await chat.complete(waiting.call_id, text)
                self.results[waiting.call_id] = text
        elif action == "post":
            await chat.post(text, by="al")
            self.posted.append(text)
        elif action == "transfer":
            await chat.transfer(self.teams[-1].entry.name)
        elif action == "crash":
            for task in self.tasks[:-1][-2:]:
                task.cancel()
        elif await chat.info():
            await (chat.resume(resolve="skip") if action == "resume" else getattr(chat, action)())

    async def wind_down(self):
        """Until all that people gave has been taken in. The models may go on asking for more."""
        for number in range(100, 112):
            await self.act("hand_back", number)
            await self.act("queue", number)
            state = (await StoredLog(self.store, "c").read()).state
            if not (state.inbox or any(each.call.given for each in state.open_calls())):
                return
            await self.act("resume", number)


@seeded(80)
@given(plans, st.lists(steps, min_size=2, max_size=12))
async def test_nothing_is_repeated_or_lost_and_every_request_is_valid(plan, steps):
    desk, before = Desk(plan), asyncio.all_tasks()
    await desk.act("queue", 0)
    for number, (action, ticks) in enumerate(steps, 1):
        desk.tasks.append(asyncio.create_task(desk.act(action, number)))
        if ticks is None:
            await asyncio.wait(desk.tasks)
        for _ in range(ticks or 0):
            await asyncio.sleep(0)
    await asyncio.wait(desk.tasks)
    assert all(task.cancelled() or not task.result() for task in desk.tasks)
    await desk.wind_down()
    assert asyncio.all_tasks() <= before

    ran = [key for team in desk.teams for key in team.ran]
    assert len(ran) == len(set(ran))
    history = lines(from_input(await (chat := desk.opened()).history()))
    shown = await chat.transcript()
    spoken = [e.data["content"] for e in shown if e.type == "message"]
    for text in desk.said:
        assert history.count(f"user: {text}") == spoken.count(text) == 1
    for text in desk.posted:
        assert sum(text in line for line in history) == spoken.count(text) == 1
    whole = await StoredLog(desk.store, "c").read_whole()
    for call_id, text in desk.results.items():
        assert _is_taken(whole.records, call_id, text)

    short = (await StoredLog(desk.store, "c").read()).state
    assert (short.agent, short.custody) == (whole.state.agent, whole.state.custody)
    assert lines(short.view.items) == lines(whole.state.view.items)
    events = [event async for event in chat.events(follow=False)]
    assert len({event.id for event in events}) == len(events)
    assert await timeline(desk.store, "c")


def _is_taken(records, call_id, text):
    """It became the call's result, unless the agent that made the call was stopped first."""
    for record in records:
        outer = record
        while record.kind == "nested":
            record = record.record
        if record.kind == "result_given" and record.call_id == call_id:
            holder = outer.call_id
        if record.kind == "call_finished" and record.output == text:
            return True
    ends = (r for r in records if r.kind == "call_finished" and r.call_id == holder != call_id)
    return any(end.status == "skipped" for end in ends)
