"""CPU and disk for a stored message as its conversation grows, beside other SDKs.

    python benchmarks/stored.py [--postgres URL]

The exit status is 1 if a target is missed. README.md has the method.
"""

import argparse
import os
import random
import sqlite3
import statistics
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from overhead.processes import HERE, environments, scripted_server, worker
from scratch_schema import scratch_schema
from stored_contenders import CONTENDERS, is_postgres

US, THEM, LANGGRAPH = CONTENDERS
UNSEEN = f"{US}, unseen"
MOST_CPU, MOST_BYTES = 0.6, 1_500
WARM_UP = 20
TURN = 4
"""The messages that a contender sends to one conversation before the next has its turn."""

_TABLES = "FROM pg_class WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace"
_TABLE_NAMES = f"SELECT oid::regclass::text {_TABLES}"
_SCHEMA_SIZE = f"SELECT sum(pg_total_relation_size(oid)) {_TABLES}"


class Contender:
    """One SDK's store, and the process that is using it."""

    def __init__(self, name, python, location, env):
        self.name, self._python, self._location, self._env = name, python, location, env
        self._process = ExitStack()

    def restart(self):
        self.close()
        program = Path(__file__).with_name("stored_contenders.py")
        process = worker(self._python, self.name, self._location, env=self._env, program=program)
        self._ask = self._process.enter_context(process)
        self.send("warm-up", WARM_UP)

    def close(self):
        self._process.close()

    def send(self, id, count=1):
        return self._ask(f"send {id} {count}")

    def prefill(self, id, count):
        self._ask(f"prefill {id} {count}")

    def size(self):
        if is_postgres(self._location):
            import psycopg

            with psycopg.connect(self._location, autocommit=True) as database:
                for (table,) in database.execute(_TABLE_NAMES).fetchall():
                    database.execute(f"VACUUM FULL {table}")  # Dead rows' space would be reused.
                return int(database.execute(_SCHEMA_SIZE).fetchone()[0])
        with closing(sqlite3.connect(self._location)) as database:
            query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            return database.execute(query).fetchone()[0]


@contextmanager
def contenders(pythons, postgres, env):
    with ExitStack() as stack:
        folder, made = stack.enter_context(tempfile.TemporaryDirectory()), []
        for name, python in pythons.items():
            location = stack.enter_context(scratch_schema(postgres)) or f"{folder}/{name}.db"
            made.append(stack.enter_context(closing(Contender(name, python, location, env))))
        yield made


def plan(length, rounds):
    """Each round's conversation, and their length at first. One that has grown much is replaced."""
    rounds_each = min(rounds, max(3, length // 4 // TURN))
    ids = [f"{length}-{number // rounds_each}" for number in range(rounds)]
    return ids, max(2, length - rounds_each * TURN // 2)


def fill(contender, options):
    """The lengths that it takes part at, and bytes a message at the longest that is really sent."""
    lengths, bytes_each = [], None
    for length in sorted(options.messages):
        ids, count = plan(length, options.rounds)
        is_sent = length <= options.prefill_above
        if contender.name == LANGGRAPH and not is_sent:
            continue  # It has no quick way to write so many checkpoints.
        before = contender.size()
        for id in set(ids):
            (contender.send if is_sent else contender.prefill)(id, count)
        if is_sent:
            bytes_each = (contender.size() - before) / (count * len(set(ids)))
        lengths.append(length)
    return lengths, bytes_each


def measure(entrants, options):
    """By row, the mean microseconds at each length, and the bytes a message."""
    lengths, sizes, samples = {}, {}, defaultdict(lambda: defaultdict(list))
    for each in entrants:
        print(f"filling the store of {each.name}", file=sys.stderr)
        each.restart()
        lengths[each.name], sizes[each.name] = fill(each, options)
    for number in range(options.rounds):
        print(f"round {number + 1} of {options.rounds}", file=sys.stderr)
        for each in entrants:
            each.restart()
        for length in random.sample(options.messages, len(options.messages)):
            id = plan(length, options.rounds)[0][number]
            for each in random.sample(entrants, len(entrants)):
                if length not in lengths[each.name]:
                    continue
                each.send("warm-up", 2)  # Connections close and caches cool while others run.
                spent = [each.send(id) for _ in range(TURN)]
                if each.name == US:
                    samples[UNSEEN][length].append(spent.pop(0))
                samples[each.name][length] += spent
    # The mean, as only some messages write a snapshot, and a median would leave that out.
    rows = [name for name in (US, UNSEEN, THEM, LANGGRAPH) if name in samples]
    cpu = {row: {at: statistics.mean(all) for at, all in samples[row].items()} for row in rows}
    return cpu, sizes


def table(cpu, sizes):
    def cell(row, length):
        if length not in cpu[row]:
            return ""
        spent, is_compared = cpu[row][length], THEM in cpu and row != THEM
        return f"{spent / 1000:.1f}" + (
            f" ({spent / cpu[THEM][length]:.2f})" if is_compared else ""
        )

    lengths = sorted(cpu[US])
    lines = [["ms of CPU at message", *(f"{length:,}" for length in lengths), "Bytes a message"]]
    lines.append(["---", *["--:"] * (len(lengths) + 1)])
    for row in cpu:
        size = "" if sizes.get(row) is None else f"{sizes[row]:,.0f}"
        lines.append([row, *(cell(row, length) for length in lengths), size])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def misses(cpu, sizes):
    for row in (US, UNSEEN):
        for length, spent in sorted(cpu[row].items()):
            if (share := spent / cpu[THEM][length]) > MOST_CPU:
                yield f"MISSED: {row}, at {length:,}: {share:.2f} of {THEM}, not {MOST_CPU}"
    if (sizes[US] or 0) > MOST_BYTES:
        yield f"MISSED: {sizes[US]:,.0f} bytes a message, not {MOST_BYTES:,}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--postgres", metavar="URL", help="in place of SQLite")
    parser.add_argument("--messages", type=int, nargs="+", default=[20, 100, 1_000, 10_000])
    parser.add_argument("--prefill-above", type=int, default=1_000, metavar="MESSAGES")
    parser.add_argument("--rounds", type=int, default=12, help="each has new processes")
    parser.add_argument("--alone", action="store_true", help="only ours, on this Python")
    parser.add_argument("--python", default="3.12")
    parser.add_argument("--environments", type=Path, default=HERE / ".environments")
    options = parser.parse_args()
    if min(options.rounds, *options.messages) < 1:
        parser.error("every number is at least 1")

    if options.alone:
        pythons, inherited = {US: sys.executable}, dict(os.environ)
    else:
        ours, peers = environments(options.environments, options.python)
        pythons, inherited = {US: ours, THEM: peers, LANGGRAPH: peers}, {}
    with (
        scripted_server(pythons[US]) as env,
        contenders(pythons, options.postgres, inherited | env) as entrants,
    ):
        cpu, sizes = measure(entrants, options)
    missed = [] if options.alone else list(misses(cpu, sizes))
    print(table(cpu, sizes), *missed, sep="\n")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
