"""A worker process is killed, and another takes its place."""

import asyncio
import os
import signal
import sys
from pathlib import Path

import pytest

from agents import ApprovalNotPendingError, CallResult, Conversation, UnresolvedToolCallError
from agents.temporal import WorkerError
from tests.temporal.desk import desk

pytestmark = [pytest.mark.temporal, pytest.mark.postgres]


class Worker:
    """A process that is started again whenever it dies."""

    def __init__(self, folder):
        self.folder, self.kills = folder, 0
        self.may_restart = asyncio.Event()
        self.has_died = asyncio.Event()
        self.may_restart.set()

    def die_at(self, step):
        (self.folder / f"die at {step}").touch()

    @property
    def steps(self):
        return (self.folder / "steps").read_text().splitlines()

    async def keep_running(self, *arguments):
        while await self.may_restart.wait():
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "tests.temporal.desk", *arguments, self.folder),
                cwd=Path(__file__).parents[2],
            )
            try:
                assert await process.wait() == -signal.SIGKILL
            finally:
                if process.returncode is None:
                    process.kill()
                    await process.wait()
            self.kills += 1
            self.has_died.set()


@pytest.fixture
async def worker(fleet, postgres_url, tmp_path):
    worker, address = Worker(tmp_path), os.environ["TEST_TEMPORAL_ADDRESS"]
    running = asyncio.create_task(worker.keep_running(address, fleet.task_queue, postgres_url))
    yield worker
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running


async def test_a_send_and_an_approval_carry_on_where_they_were_killed(fleet, worker):
    chat = fleet.chat(heartbeat_timeout=2)
    worker.die_at("ask")
    [call] = (await chat.send("Refund A100")).interruptions
    worker.die_at("approved")
    await chat.approve(call.call_id, by="clerk-1", arguments={"amount": 25})
    worker.die_at("answer")
    assert (await chat.resume()).final_output.endswith("Refunded 25.")
    assert worker.kills == 3
    assert (worker.steps.count("route"), worker.steps.count("refund 25")) == (1, 1)


async def test_a_retried_approval_does_not_take_another_decision_for_its_own(fleet, worker):
    chat = fleet.chat(heartbeat_timeout=2)
    [call] = (await chat.send("Refund A100")).interruptions
    worker.die_at("approving")
    worker.may_restart.clear()
    approving = asyncio.create_task(chat.approve(call.call_id, by="clerk-1"))
    await worker.has_died.wait()
    await Conversation(desk(print), chat.id, store=fleet.store).approve(call.call_id, by="clerk-2")
    worker.may_restart.set()
    with pytest.raises(ApprovalNotPendingError):
        await approving


async def test_one_retry_allows_one_more_run_however_often_temporal_tries(fleet, worker):
    chat = fleet.chat(heartbeat_timeout=2)
    [call] = (await chat.send("Refund A100")).interruptions
    await chat.approve(call.call_id)

    for runs, resolve in enumerate([None, "retry"], start=1):
        worker.die_at("refund 40")
        with pytest.raises(UnresolvedToolCallError) as raised:
            await chat.resume(resolve=resolve)
        assert worker.steps.count("refund 40") == runs

    [doubt] = raised.value.calls
    assert (doubt.call_id, doubt.name, doubt.arguments) == (call.call_id, "refund", call.arguments)
    assert (doubt.agent, worker.steps.count(f"key {doubt.idempotency_key}")) == ("Billing", 2)
    assert await chat.unresolved() == [doubt]
    result = await chat.resume(resolve={doubt.call_id: CallResult({"receipt": 7})})
    assert result.final_output == 'Done. {"receipt": 7}'
    assert worker.steps.count("refund 40") == 2


async def test_a_worker_that_can_look_a_call_up_needs_no_client_to_resolve_it(fleet, worker):
    chat = fleet.chat(heartbeat_timeout=2)
    [call] = (await chat.send("Refund A100")).interruptions
    await chat.approve(call.call_id)
    worker.die_at("refund 40")
    (worker.folder / "receipt").write_text("Receipt 7.")
    assert (await chat.resume()).final_output == "Done. Receipt 7."
    assert (worker.kills, worker.steps.count("refund 40")) == (1, 1)


async def test_the_client_is_told_when_no_attempt_is_left(fleet, worker):
    worker.die_at("route")
    with pytest.raises(WorkerError, match=r"WorkerLost: .*resume\(\) carries on"):
        await fleet.chat(attempts=1, heartbeat_timeout=2).send("Refund A100")
    assert (await fleet.chat().resume()).interruptions
