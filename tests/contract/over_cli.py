import asyncio
import json
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE

from tests.contract.edge import Edge, Reply
from tests.contract.team import mark

TEAM = "tests.contract.team:agent"


class Command(Edge):
    streams = False  # With --json, which has the codes, no words come ahead of the end.
    is_for_staff = True

    async def send(self, id, text, stream=False):
        return await self._reply("run", TEAM, text, "-c", id)

    async def approve(self, id, call_id):
        return await self._reply("approvals", "approve", id, call_id, "--resume", TEAM)

    async def cancel(self, id):
        assert (await self._run("conversations", "cancel", id))[0]["cancelled"]

    async def recover(self, id):
        await self._reply("run", TEAM, "-c", id, "--resume")

    async def _reply(self, *words):
        told, shown = await self._run(*words)
        waiting = [call["call_id"] for call in told.get("approvals", ())]
        return Reply(told.get("output"), told.get("error", {}).get("code"), waiting, shown=shown)

    async def _run(self, *words):
        command = ["-m", "agents", *words, "--json", "--store", str(mark("store.db"))]
        process = await asyncio.create_subprocess_exec(
            sys.executable,
            *command,
            cwd=Path(__file__).parents[2],
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=PIPE,
        )
        try:
            result, progress = await process.communicate()
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
        assert result, progress
        return json.loads(result), (result + progress).decode()


@asynccontextmanager
async def opened(store):
    yield Command()
