import asyncio
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from datetime import UTC, datetime
from subprocess import PIPE

import psycopg

from agents.stores import DeferredCall, PendingApproval, Summary
from agents.stores.summary import Snapshot

IDLE = Summary("Triage", "idle", "Hello")

_PRELUDE = """
import asyncio, sys, time
from agents.exceptions import *
from agents.stores import *
location = sys.argv[1]
open_store = PostgresStore if location.startswith("postgres") else SQLiteStore
IDLE = Summary("Triage", "idle", "Hello")
async def add(store, name, *records):
    async with store.claim(name) as claim:
        await claim.append(len(await store.read(name)), records, IDLE)
"""


async def add(store, conversation_id, *records, summary=IDLE):
    async with store.claim(conversation_id) as claim:
        await claim.append(len(await store.read(conversation_id)), records, summary)


async def add_everything(store, id, text, **fields):
    """A new conversation with the text in every place that holds any."""
    call = (id, "call", "Billing", "refund", text, datetime.now(UTC))
    waits = {"approvals": [PendingApproval(*call)], "deferred": [DeferredCall(*call, None, text)]}
    summary = Summary("A", "paused", text, reason=text, metadata={"k": text}, **waits, **fields)
    async with store.claim(id) as claim:
        await claim.append(0, [text, text], summary)
        await claim.save_snapshot(Snapshot(1, text), {"message": 0})
    await store.post(id, "letter", text)


def stored_bytes(location):
    """All that is in SQLite's files, or in PostgreSQL's rows."""
    if not location.startswith("postgres"):
        # By another process: closing a file in this one would drop SQLite's locks on it.
        return subprocess.check_output(["cat", location, f"{location}-wal"])
    tables = sql(location, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
    rows = [row for (table,) in tables for row in sql(location, f"TABLE {table}")]
    return repr(rows).encode()


@contextmanager
def connected(location):
    """Another program's connection, which commits at the end of the block."""
    connect = psycopg.connect if location.startswith("postgres") else sqlite3.connect
    with closing(connect(location)) as connection, connection:
        yield connection


def sql(location, statement):
    """Run a statement as another program would. `{p}` is the prefix of the store's tables."""
    prefix = "agents_" if location.startswith("postgres") else ""
    with connected(location) as connection:
        cursor = connection.execute(statement.replace("{p}", prefix))
        return cursor.fetchall() if cursor.description else []


@asynccontextmanager
async def program(location, source):
    """A real process that runs `source`, with warnings on."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-u", "-W", "error", "-c", _PRELUDE + textwrap.dedent(source), location),
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()


async def output_of(location, source):
    """What the program prints. It must end well and print no warning."""
    async with program(location, source) as process:
        out, errors = await process.communicate()
    assert (process.returncode, errors.decode()) == (0, "")
    return out.decode()


async def eventually(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)
