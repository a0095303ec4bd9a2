"""Kill real processes in mid-conversation, and check that nothing is repeated, lost or revived.

    python benchmarks/chaos.py --runs 100
    python benchmarks/chaos.py --runs 100 --postgres URL
    python benchmarks/chaos.py --runs 20 --postgres URL --temporal ADDRESS
    python benchmarks/chaos.py --runs 20 --control retry      a control, which must find faults

The seed fixes where each conversation's processes die, and when it is cancelled, taken over or sent
a second message. It does not fix how the processes interleave.
The exit status is 1 if there is any fault. It needs fork(), so it does not run on Windows.
"""

import argparse
import asyncio
import importlib
import logging
import multiprocessing
import signal
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing.connection import wait

from chaos_ledger import FAULTS, Ledger, audit
from chaos_roles import CONTROLS, Process, Setup
from chaos_team import ACTIONS, ORDERS, PLACES, Fate
from scratch_schema import scratch_schema

from agents import Agent, Conversation
from agents.testing import ScriptedModel

FORK = multiprocessing.get_context("fork")


def in_processes(setup, ids, at_once):
    # Forked from here, a process starts in milliseconds with everything imported and built.
    asyncio.run(Conversation(Agent("Warm", model=ScriptedModel(["up"]))).send("Warm up"))
    if setup.temporal:
        importlib.import_module("agents.temporal")
        logging.disable(logging.WARNING)  # Calls in doubt and lost races are expected here.
    with ProcessPoolExecutor(at_once, FORK) as supervisors:
        return sum(supervisors.map(partial(supervise, setup), ids), Counter())


def supervise(setup, id):
    """Run one conversation, with a new process in place of each that is killed."""
    counts, running, ledger = Counter(), {}, Ledger(setup.folder, id)

    def start(role):
        process = FORK.Process(target=lambda: asyncio.run(Process(setup, id).play(role)), name=role)
        process.start()
        running[process.sentinel] = process

    ledger.note("said", order=ORDERS[0])
    for role in Process.roles(setup, id):
        start(role)
    while any(process.name != "worker" for process in running.values()):
        ended = wait(running, setup.patience)
        if not ended and ledger.seconds_quiet() > 2 * setup.patience:
            counts["errors"] += 1
            break
        for process in map(running.pop, ended):
            process.join()
            if process.exitcode == -signal.SIGKILL:
                counts["processes killed"] += 1
                start(process.name)
            elif process.exitcode:
                counts["errors"] += 1
    for process in running.values():
        process.kill()
        process.join()
    return counts


async def audited(setup, ids):
    counts = Counter()
    async with setup.store() as store:
        for id in ids:
            events, chat = Ledger(setup.folder, id).events(), Conversation(None, id, store=store)
            said = [e["order"] for e in events if e["event"] == "said" and e["order"]]
            statuses, order = dict.fromkeys(said), None
            for run in reversed([run async for run in chat.runs()]):
                order = run.message_id if run.message_id in ORDERS else order
                statuses[order] = run.status
            found = audit(events, await store.read(id), statuses, ACTIONS)
            found["unfinished"] += await chat.status() != "idle" and not found["unfinished"]
            if faults := [name for name in FAULTS if found[name]]:
                print(f"{id}: {', '.join(faults)}. {statuses}", file=sys.stderr)
            counts += found
            counts["orders"] += len(said)
            counts["with a snapshot"] += (await store.read_latest(id))[0] is not None
            counts["with two racing"] += Fate(None, id).racers == 2
            counts.update(filter(None, map(heading, events)))
    return counts


def heading(event):
    match event:
        case {"event": "killed", "place": place}:
            return f"killed {place}"
        case {"event": "resolved", "how": how}:
            return f"resolved {how}"
        case {"event": "beaten"}:
            return "approvals refused"
        case {"event": "lapsed"}:
            return "claims lapsed"
        case {"event": "cancelling", "is_live": True}:
            return "cancels while a process had the run"
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=100, help="conversations")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--postgres", metavar="URL", help="in place of SQLite")
    parser.add_argument("--temporal", metavar="ADDRESS", help="run on Temporal workers")
    controls = "; ".join(f"{name}: {what}" for name, what in CONTROLS.items())
    parser.add_argument("--control", choices=CONTROLS, help=controls)
    parser.add_argument("--at-once", type=int, default=2, help="conversations at a time")
    parser.add_argument("--lease", type=float, default=2, help="seconds")
    parser.add_argument("--patience", type=float, default=60, help="seconds with no progress")
    parser.add_argument("--keep", metavar="FOLDER", help="leave the ledgers in a new folder here")
    args = parser.parse_args()
    if args.temporal and not args.postgres:
        parser.error("--temporal needs --postgres")
    if args.temporal and args.control:
        parser.error("the controls do not run on Temporal")
    if min(args.runs, args.at_once) < 1:
        parser.error("--runs and --at-once are at least 1")

    ids = [f"seed-{args.seed}-run-{number}" for number in range(args.runs)]
    with tempfile.TemporaryDirectory() as scratch, scratch_schema(args.postgres) as url:
        folder = tempfile.mkdtemp(dir=args.keep or scratch)
        location = url or f"{folder}/store.db"
        setup = Setup(folder, location, args.lease, args.patience, args.temporal, args.control)
        counts = in_processes(setup, ids, args.at_once)
        counts += asyncio.run(audited(setup, ids))

    faults = [*FAULTS, "errors"]
    print(f"conversations: {len(ids)}")
    for name in (
        *("orders", "with a snapshot", "with two racing"),
        *("processes killed", *(f"killed {place}" for place in PLACES), "recoveries"),
        "claims lapsed",
        *("resolved with its result", "resolved by retry", "resolved by skip"),
        *("approvals checked", "approvals refused"),
        *("cancels checked", "cancels while a process had the run"),
        *("takeovers", "second messages and posts checked", "messages that waited in the inbox"),
        *("messages that steered a run", "calls that outlived a message", "late results checked"),
        *("effects", "commits checked", "requests checked", *faults),
    ):
        print(f"{name}: {counts[name]}")
    return int(any(counts[name] for name in faults))


if __name__ == "__main__":
    sys.exit(main())
