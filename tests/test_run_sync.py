import contextvars
import subprocess
import sys

import pytest

from agents import Runner, function_tool
from tests.support.scripted import call, results_seen, scripted

PROGRAMS = {
    "repeated": "for _ in range(3): check(Runner.run_sync(agent, 'hi'))",
    "asyncio.run": "for _ in range(3): check(asyncio.run(Runner.run(agent, 'hi')))",
    "threads": "list(ThreadPoolExecutor(3).map(once, range(6)))",
    "notebook": "async def cell(): check(Runner.run_sync(agent, 'hi'))\nasyncio.run(cell())",
    "fork": (
        "check(Runner.run_sync(Agent('a', model='words-1'), 'hi'))\n"
        "warnings.simplefilter('ignore')\n"
        "child = multiprocessing.get_context('fork').Process(target=once)\n"
        "child.start(); child.join(); assert child.exitcode == 0\n"
        "check(Runner.run_sync(agent, 'hi'))"
    ),
}
PRELUDE = """
import asyncio, multiprocessing, warnings
from concurrent.futures import ThreadPoolExecutor
from agents import Agent, Runner, function_tool
inner = Agent("inner", model="words-1")
@function_tool(failure_error_function=None)
def ask() -> str:
    return Runner.run_sync(inner, "hi").final_output
agent = Agent("a", model="tools-1", tools=[ask])
def check(result):
    assert result.final_output in ("done", "word ")
def once(*_):
    check(Runner.run_sync(agent, "hi"))
"""


@pytest.mark.slow
@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_every_kind_of_event_loop_works_and_exits_quietly(wire, program):
    command = [sys.executable, "-W", "error", "-c", PRELUDE + program]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")


async def test_the_callers_context_variables_reach_tools():
    tenant = contextvars.ContextVar("tenant")
    tenant.set("acme")
    agent = scripted(
        "a", call("who"), "ok", tools=[function_tool(lambda: tenant.get(), name_override="who")]
    )
    Runner.run_sync(agent, "hi")
    assert results_seen(agent) == ["acme"]
