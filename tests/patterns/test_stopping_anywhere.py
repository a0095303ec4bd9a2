"""Patterns within patterns, with a store that goes down at one commit after another."""

import math
import os
from dataclasses import dataclass
from itertools import count

import pytest

from agents import Agent, CallResult, Conversation, StoreError, ToolContext, function_tool
from agents.messages import ToolResult
from agents.patterns import (
    END,
    AgentNode,
    Pipeline,
    Staged,
    Swarm,
    Transaction,
    TransactionFailed,
    Workflow,
)
from agents.stores import MemoryStore
from agents.testing import FunctionModel
from tests.patterns.cast import approve_all
from tests.support.scripted import call

STRIDE = max(1, 7 // int(os.environ.get("TEST_EFFORT", "1")))


class Outage(MemoryStore):
    def __init__(self, commits):
        super().__init__()
        self.commits_left = commits

    async def _append(self, *args):
        self.commits_left -= 1
        if self.commits_left < 0:
            raise StoreError("Down.")
        await super()._append(*args)


@dataclass
class Job:
    text: str
    laps: int = 0


def build(effects, fails):
    def undo(context, result):
        effects.append((context.idempotency_key, f"-{result}"))

    @function_tool(undo=undo)
    async def act(context: ToolContext, name: str) -> str:
        effects.append((context.idempotency_key, name))
        return name

    def actor(name, tools):
        def reply(request):
            has_acted = isinstance([*request.history][-1], ToolResult)
            return name if has_acted else call("act", {"name": name})

        return Agent(name, model=FunctionModel(reply), tools=tools)

    @function_tool(idempotent=True)
    async def lap(job: Job):
        return {"laps": job.laps + 1}

    swarm = Swarm("s", members=[actor("a", [act]), actor("b", [act])])
    staged = Staged("staged", agent=actor("c", []), actions=[act])
    workflow = Workflow(
        "w",
        state=Job,
        input="text",
        nodes={"lap": lap, "staged": AgentNode(Pipeline("q", steps=[staged, ok]), into="text")},
        edges={"lap": {"lap": lambda job: job.laps < 2, "staged": True}, "staged": END},
    )
    last = Agent("last", model=FunctionModel(lambda _: OSError() if fails else "Done."))
    return Transaction("t", agent=Pipeline("p", steps=[swarm, workflow, last]))


@function_tool(idempotent=True)
async def ok(result: dict) -> str:
    return result["actions"][0]["status"]


async def to_the_end(agent, store, effects):
    def look_up(doubted):
        done = dict(effects).get(doubted.idempotency_key)
        return CallResult(done) if done else "retry"

    chat = Conversation(agent, "c", store=store)
    try:
        result = await chat.send("go", message_id="1", resolve=look_up)
        return (await approve_all(chat) if result.interruptions else result).final_output
    except TransactionFailed as failed:
        return sorted(each.output for each in failed.undone)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fails", "ending", "expected"),
    [(False, "Done.", "a b c"), (True, ["a", "b", "c"], "-a -b -c a b c")],
)
async def test_every_effect_and_every_undo_happens_once(fails, ending, expected):
    agent = build(effects := [], fails)
    for commits in count(step=STRIDE):
        effects.clear()
        store = Outage(commits)
        try:
            await to_the_end(agent, store, effects)
            break
        except StoreError:
            store.commits_left = math.inf
        assert await to_the_end(agent, store, effects) == ending, commits
        assert sorted(name for _, name in effects) == expected.split(), commits
    assert commits > 50
