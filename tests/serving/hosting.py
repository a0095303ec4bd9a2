"""What the tests of the HTTP service and of A2A share."""

import asyncio
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from agents import function_tool

ROOT = Path(__file__).parents[2]


@contextmanager
def server_process(*arguments, cwd=ROOT, **variables):
    """Run a Python program that says "Serving on URL" on standard error. Gives it and the URL."""
    env = {k: v for k, v in os.environ.items() if not k.startswith(("OPENAI_", "AGENTS_", "OTEL_"))}
    command = [sys.executable, *map(str, arguments)]
    path = os.pathsep.join(filter(None, [str(ROOT), env.get("PYTHONPATH")]))
    env |= {"PYTHONPATH": path, "OPENAI_API_KEY": "none", **variables}
    with subprocess.Popen(command, cwd=cwd, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            assert line.startswith("Serving on "), line + process.stderr.read()
            yield process, line.split()[-1]
        finally:
            process.kill()
            print(process.stderr.read(), file=sys.stderr)


class Gate:
    """Holds a tool or a model until the test lets it go on."""

    def __init__(self):
        self.reached, self.open = asyncio.Event(), asyncio.Event()
        self.passed, self.cancelled = 0, asyncio.Event()

    async def through(self, value="through"):
        self.reached.set()
        try:
            await self.open.wait()
        except asyncio.CancelledError:
            self.cancelled.set()
            raise
        self.passed += 1
        return value

    def tool(self):
        async def slow() -> str:
            return await self.through()

        return function_tool(slow)


async def until(check):
    async with asyncio.timeout(60):
        while not await check():
            await asyncio.sleep(0.01)
