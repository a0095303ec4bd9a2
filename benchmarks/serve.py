"""`agents serve` end to end: messages a second on one core, and the delay before the first word.

    python benchmarks/serve.py [--postgres URL]

This process plays both the users and the model, so one clock times both sides of the server. It
needs Linux. README.md has the method.
"""

import argparse
import asyncio
import itertools
import json
import os
import random
import resource
import socket
import statistics
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
from aiohttp import web
from scratch_schema import scratch_schema

WORDS, SECONDS_TO_FIRST_WORD, SECONDS_A_WORD = 40, 0.3, 0.01
WARM_UP = 10
TEAM = """
from agents import Agent, OpenAIChatCompletionsModel

model = OpenAIChatCompletionsModel("scripted")
agent = Agent(name="support", instructions="You are a support agent. " * 20, model=model)
"""


def chunk(delta, finish=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    data = {"id": "1", "object": "chat.completion.chunk", "model": "scripted", "choices": [choice]}
    return f"data: {json.dumps(data)}\n\n".encode()


@asynccontextmanager
async def model_server(waits):
    """Its URL. It notes in `waits`, by message, how long it took over the first word."""
    word, end = chunk({"content": "word "}), chunk({}, "stop") + b"data: [DONE]\n\n"

    async def complete(request):
        asked = time.perf_counter()
        message = (await request.json())["messages"][-1]["content"]
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        await asyncio.sleep(SECONDS_TO_FIRST_WORD)
        waits[message] = time.perf_counter() - asked
        for _ in range(WORDS):
            await response.write(word)
            await asyncio.sleep(SECONDS_A_WORD)
        await response.write_eof(end)
        return response

    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        listener = socket.create_server(("127.0.0.1", 0))
        await web.SockSite(runner, listener, backlog=4096).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    finally:
        await runner.cleanup()


@asynccontextmanager
async def agents_serve(folder, store, model_url):
    """Its URL and process id. It is held to one core."""
    Path(folder, "team.py").write_text(TEAM)
    env = {name: os.environ[name] for name in os.environ.keys() & {"PATH", "PYTHONPATH"}}
    env |= {"OPENAI_BASE_URL": model_url, "OPENAI_API_KEY": "none"}
    command = [sys.executable, "-m", "agents", "serve", "team.py", "--port=0", f"--store={store}"]
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*command, cwd=folder, env=env, stderr=pipe)
    os.sched_setaffinity(process.pid, [max(os.sched_getaffinity(0))])
    address = asyncio.get_running_loop().create_future()

    async def watch():
        async for line in process.stderr:
            if line.startswith(b"Serving on "):
                address.set_result(line.split()[-1].decode())
            else:
                sys.stderr.write(line.decode())
        if not address.done():
            address.set_exception(RuntimeError("`agents serve` did not start."))

    watching = asyncio.create_task(watch())
    try:
        yield await address, process.pid
    finally:
        if process.returncode is None:
            process.terminate()
        await watching
        await process.wait()


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


class Users:
    def __init__(self, http, model_waits):
        self._http, self._model_waits, self._numbers = http, model_waits, itertools.count()

    async def send(self, id, after=0):
        """The seconds until the first word, less those that the model took."""
        await asyncio.sleep(after)
        message = f"{next(self._numbers)} " + "words " * 33
        body, received, first = {"message": message, "stream": True}, b"", None
        sent = time.perf_counter()
        async with self._http.post(f"/conversations/{id}/messages", json=body) as response:
            async for data in response.content.iter_any():
                received += data
                if first is None and b"event: text\n" in received:
                    first = time.perf_counter()
        done = received.partition(b"event: done\ndata: ")[2].partition(b"\n")[0]
        if not (first and done and json.loads(done)["output"] == "word " * WORDS):
            raise RuntimeError(f"Conversation {id} got {response.status}: {received[-300:]!r}")
        return first - sent - self._model_waits.pop(message)


async def report(name, pid, sends):
    started, cpu = time.perf_counter(), cpu_seconds(pid)
    delays = await asyncio.gather(*sends)
    seconds, cpu = time.perf_counter() - started, cpu_seconds(pid) - cpu
    cuts = statistics.quantiles(delays, n=100, method="inclusive")
    figures = len(delays) / seconds, len(delays) / cpu, cuts[49] * 1000, cuts[98] * 1000
    print(f"| {name} |", " | ".join(f"{figure:,.0f}" for figure in figures), "|", flush=True)


async def measure(folder, store, size, rate):
    waits, ids = {}, [f"customer-{number}" for number in range(size)]
    connector = aiohttp.TCPConnector(limit=0, force_close=True)
    async with (
        model_server(waits) as model_url,
        agents_serve(folder, store, model_url) as (url, pid),
        aiohttp.ClientSession(url, connector=connector) as http,
    ):
        users = Users(http, waits)
        await asyncio.gather(*(users.send(f"warm-up-{number}") for number in range(WARM_UP)))
        print("| Load | Messages a second | For each second of CPU | Median ms | 99th, ms |")
        print("|---|--:|--:|--:|--:|")
        await report(f"{size:,} at once", pid, [users.send(id) for id in ids])
        moments = random.Random(0)
        sends = [users.send(id, after=moments.uniform(0, size / rate)) for id in ids]
        await report(f"{rate:g} a second", pid, sends)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--postgres", metavar="URL", help="in place of SQLite")
    parser.add_argument("--conversations", type=int, default=1_000)
    parser.add_argument("--rate", type=float, default=20, help="messages a second, when steady")
    options = parser.parse_args()
    if options.conversations < 2 or options.rate <= 0:
        parser.error("--conversations is at least 2, and --rate is more than 0")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)  # Two sockets for each conversation.
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory() as folder, scratch_schema(options.postgres) as url:
        asyncio.run(measure(folder, url or "store.db", options.conversations, options.rate))


if __name__ == "__main__":
    main()
