"""Kill real processes in mid-conversation, and check that nothing is repeated or lost.

    python benchmarks/chaos.py --runs 200
    python benchmarks/chaos.py --runs 200 --postgres URL
    python benchmarks/chaos.py --runs 20 --postgres URL --temporal ADDRESS
    python benchmarks/chaos.py --runs 200 --blind      the control, which must find repeats

The seed fixes where each conversation's processes die. It does not fix how racing ones interleave.
The exit status is 1 if there is any fault. It needs fork(), so it does not run on Windows.
"""

import argparse
import asyncio
import multiprocessing
import os
import signal
import sys
import tempfile
import time
import uuid
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from datetime import timedelta
from functools import partial
from multiprocessing.connection import wait

from chaos_desk import (
    EFFECTS,
    ORDERS,
    PLACES,
    Fate,
    Setup,
    WatchedConversation,
    operator,
    see_through,
    watched,
)
from chaos_ledger import FAULTS, Ledger, audit
from scratch_schema import scratch_schema

from agents import Agent, Conversation
from agents.testing import ScriptedModel

FORK, SPAWN = multiprocessing.get_context("fork"), multiprocessing.get_context("spawn")
PATIENCE = 240
"""Seconds after which a conversation counts as stuck."""


def in_processes(setup, ids, at_once):
    # Forked from here, a process starts in milliseconds with everything imported and built.
    asyncio.run(Conversation(Agent("Warm", model=ScriptedModel(["up"]))).send("Warm up"))
    with ProcessPoolExecutor(at_once, FORK) as supervisors:
        return sum(supervisors.map(partial(supervise, setup), ids), Counter())


def supervise(setup, id):
    """Run one conversation, with a new process in place of each that is killed."""
    counts, running = Counter(), {}

    def start():
        process = FORK.Process(target=lambda: asyncio.run(take_part(setup, id)))
        process.start()
        running[process.sentinel] = process

    for _ in range(Fate(None, id).racers):
        start()
    deadline = time.monotonic() + PATIENCE
    while running and (ended := wait(running, deadline - time.monotonic())):
        for process in map(running.pop, ended):
            process.join()
            if process.exitcode == -signal.SIGKILL:
                counts["processes killed"] += 1
                start()
            elif process.exitcode:
                counts["errors"] += 1
    for stuck in running.values():
        counts["errors"] += 1
        stuck.kill()
        stuck.join()
    return counts


async def take_part(setup, id):
    async with watched(setup, setup.store()) as store:
        chat = WatchedConversation(setup, store, id)
        resolve = partial(chat.resume, resolve=operator(setup, id))
        await see_through(chat, setup, f"clerk-{os.getpid()}", resolve)


async def on_temporal(setup, ids, at_once, address):
    """The clients live in this process. Two workers do the dying."""
    from temporalio.client import Client

    from agents.temporal import TemporalConversation

    client, task_queue = await Client.connect(address), f"chaos-{uuid.uuid4().hex}"
    counts, room = Counter(), asyncio.Semaphore(at_once)

    async def keep_a_worker():
        while True:
            process = SPAWN.Process(target=work, args=(setup, address, task_queue))
            process.start()
            try:
                while process.is_alive():
                    await asyncio.sleep(0.05)
            finally:
                process.kill()
                process.join()
            counts["processes killed" if process.exitcode == -signal.SIGKILL else "errors"] += 1

    async def converse(id):
        chat = TemporalConversation(client, id, task_queue=task_queue, heartbeat_timeout=2)
        clerks = [f"clerk-{number}" for number in range(Fate(None, id).racers)]
        find_out, one_operator = operator(setup, id), asyncio.Lock()

        async def resolve():  # From the client, so that Temporal has answers of its own to retry.
            async with one_operator:
                calls = await chat.unresolved()
                await chat.resume(resolve={call.call_id: find_out(call) for call in calls})

        async with room, asyncio.timeout(PATIENCE):
            await asyncio.gather(*(see_through(chat, setup, clerk, resolve) for clerk in clerks))

    workers = [asyncio.create_task(keep_a_worker()) for _ in range(2)]
    try:
        for error in filter(
            None, await asyncio.gather(*map(converse, ids), return_exceptions=True)
        ):
            counts["errors"] += 1
            print(repr(error), file=sys.stderr)
    finally:
        for worker in workers:
            worker.cancel()
            with suppress(asyncio.CancelledError):
                await worker
    return counts


def work(setup, address, task_queue):
    import logging

    from temporalio.client import Client

    from agents.temporal import conversation_worker

    async def serve():
        await conversation_worker(
            await Client.connect(address),
            partial(WatchedConversation, setup, watched(setup, setup.store())),
            task_queue=task_queue,
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
        ).run()

    logging.disable(logging.WARNING)  # Calls in doubt and lost races are expected here.
    asyncio.run(serve())


async def audited(setup, ids):
    counts = Counter()
    async with setup.store() as store:
        statuses = {info.id: info.status for info in await store.conversations(limit=len(ids))}
        for id in ids:
            events = Ledger(setup.folder, id).events()
            counts += audit(events, await store.read(id), statuses.get(id), EFFECTS)
            kills = [f"killed {e['place']}" for e in events if e["event"] == "killed"]
            counts.update(kills or ["never killed"])
            counts.update(f"resolved {e['how']}" for e in events if e["event"] == "resolved")
            counts["approval races lost"] += sum(e["event"] == "beaten" for e in events)
            counts["with two racing"] += Fate(None, id).racers == 2
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--runs", type=int, default=200, help="conversations, each killed 1-3 times"
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--postgres", metavar="URL", help="in place of SQLite")
    parser.add_argument("--temporal", metavar="ADDRESS", help="run on two Temporal workers")
    parser.add_argument("--blind", action="store_true", help='resolve every doubt with "retry"')
    parser.add_argument("--at-once", type=int, default=4, help="conversations at a time")
    parser.add_argument("--lease", type=float, default=1, help="seconds")
    args = parser.parse_args()
    if args.temporal and not args.postgres:
        parser.error("--temporal needs --postgres")
    if min(args.runs, args.at_once) < 1:
        parser.error("--runs and --at-once are at least 1")

    ids = [f"seed-{args.seed}-run-{number}" for number in range(args.runs)]
    with tempfile.TemporaryDirectory() as folder, scratch_schema(args.postgres) as url:
        setup = Setup(folder, url or f"{folder}/store.db", args.lease, args.blind)
        if args.temporal:
            counts = asyncio.run(on_temporal(setup, ids, args.at_once, args.temporal))
        else:
            counts = in_processes(setup, ids, args.at_once)
        counts += asyncio.run(audited(setup, ids))

    faults = [*FAULTS, "errors", "never killed"]
    print(f"conversations: {len(ids)}\nmessages: {len(ids) * len(ORDERS)}")
    for name in (
        *("with two racing", "processes killed", *(f"killed {place}" for place in PLACES)),
        *("resolved with its result", "resolved by retry", "approval races lost"),
        *("effects", "commits checked", *faults),
    ):
        print(f"{name}: {counts[name]}")
    return int(any(counts[name] for name in faults))


if __name__ == "__main__":
    sys.exit(main())
