"""Clients across event loops, in real processes that turn every warning into noise or an error."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

PRELUDE = """
import asyncio, gc, logging, sys, threading
from agents.history import History
from agents.messages import Message
from agents.model_settings import ModelSettings
from agents.models.interface import ModelRequest
from agents.models.openai_chatcompletions import OpenAIChatCompletionsModel
from agents.models.provider import default_provider

logging.getLogger("asyncio").addFilter(lambda record: "took" not in record.msg)
settings = ModelSettings(retry={"max_retries": 0})
request = ModelRequest(history=History.of([Message("user", "hi")]), settings=settings)
models = [default_provider.get_model("m")]
assert "openai" not in sys.modules
import openai
models.append(OpenAIChatCompletionsModel("m", openai.AsyncOpenAI()))

async def ask():
    for model in models:
        assert (await model.reply(request)).items[0].text == "done"
        assert [part async for part in model.stream(request)][-1].items[0].text == "done"
    assert len(asyncio.all_tasks()) == 1
"""

PROGRAMS = {
    "one loop after another": """
class Subclass(openai.AsyncOpenAI): ...
given = openai.AsyncOpenAI(http_client=openai.DefaultAsyncHttpxClient())
models += [OpenAIChatCompletionsModel("m", each) for each in (given, Subclass(max_retries=0))]
for _ in range(3):
    asyncio.run(ask())
    gc.collect()
# A pool of the user's holds the last loop's closed connections until its next request.
assert sum(isinstance(each, asyncio.AbstractEventLoop) for each in gc.get_objects()) <= 1
del models[2:], given
gc.collect()
assert not any(isinstance(each, asyncio.AbstractEventLoop) for each in gc.get_objects())
""",
    "a pool that cannot change loops": """
from agents import UserError
client = openai.AsyncOpenAI(http_client=openai.DefaultAioHttpClient())
models.append(OpenAIChatCompletionsModel("m", client))
with asyncio.Runner() as first:
    first.run(ask())
    try:
        asyncio.run(ask())
    except UserError as error:
        assert "Make a client for each loop" in str(error)
    else:
        raise AssertionError
    first.run(ask())
    first.run(client.close())
""",
    "threads": """
threads = [threading.Thread(target=asyncio.run, args=[ask()]) for _ in range(4)]
[thread.start() for thread in threads]
asyncio.run(ask())
[thread.join() for thread in threads]
""",
    "loops still open at exit": """
idle, running = asyncio.new_event_loop(), asyncio.new_event_loop()
idle.run_until_complete(ask())
idle.run_until_complete(ask())
threading.Thread(target=running.run_forever, daemon=True).start()
asyncio.run_coroutine_threadsafe(ask(), running).result()
import warnings
warnings.filterwarnings("ignore", "unclosed event loop")  # Those are this program's own.
""",
    "a stream left open": """
async def abandon():
    global stream
    stream = models[0].stream(request)
    await anext(stream)
asyncio.run(abandon())
""",
}


def run(program, *flags):
    command = [sys.executable, *flags, "-c", PRELUDE + program]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_nothing_is_left_open(wire, program):
    run(program, "-X", "dev", "-W", "error")


def test_loops_closed_without_notice_are_let_go_quietly(wire):
    run("""
for _ in range(3):
    loop = asyncio.new_event_loop()
    loop.run_until_complete(ask())
    loop.close()
gc.collect()
assert sum(isinstance(each, asyncio.AbstractEventLoop) for each in gc.get_objects()) == 1
""")
