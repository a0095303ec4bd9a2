import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing

import pytest

from agents import UserError
from agents.testing import FunctionModel, ScriptedModel
from agents.wrappers import Limit, LimitedModel, limit
from agents.wrappers.gate import Gate
from tests.models.asking import ask, both_ways, request


class Crowd(FunctionModel):
    """Counts the calls that are under way at once."""

    def __init__(self):
        super().__init__(self.answer)
        self.now = self.most = 0
        self.lock = threading.Lock()

    async def answer(self, _):
        with self.lock:
            self.now += 1
            self.most = max(self.most, self.now)
        await asyncio.sleep(0.002)
        with self.lock:
            self.now -= 1
        return "done"


async def waiting(work):
    task = asyncio.ensure_future(work)
    await asyncio.sleep(0)
    assert not task.done()
    return task


@both_ways
async def test_models_share_a_limit_and_calls_keep_their_order(streamed):
    crowd, shared = Crowd(), Limit(concurrent=3)
    asked = [request(str(number)) for number in range(20)]
    await asyncio.gather(*(ask(LimitedModel(crowd, shared), each, streamed) for each in asked))
    assert (crowd.most, crowd.requests) == (3, asked)


def test_threads_and_loops_share_one():
    model = LimitedModel(crowd := Crowd(), Limit(concurrent=2, requests=10**6))

    async def several():
        await asyncio.gather(*(ask(model) for _ in range(10)))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: asyncio.run(several()), range(8)))
    assert (crowd.most, len(crowd.requests)) == (2, 80)


async def test_a_stream_holds_its_place_until_it_is_closed_or_fails():
    model = LimitedModel(ScriptedModel(["a b", KeyError(), "c"]), Limit(concurrent=1))
    async with aclosing(model.stream(request())) as parts:
        await anext(parts)
        second = await waiting(ask(model))
    with pytest.raises(KeyError):
        await second
    assert (await ask(model)).items[0].text == "c"


@pytest.mark.parametrize(
    "steps", ["cancel leave", "leave cancel", "leave tick cancel", "cancel tick leave"]
)
async def test_a_cancelled_caller_neither_takes_nor_adds_a_place(steps):
    gate = Gate(1)
    await gate.__aenter__()
    cancelled, patient = [await waiting(gate.__aenter__()) for _ in range(2)]
    for step in steps.split():
        if step == "cancel":
            cancelled.cancel()
        else:
            await (gate.__aexit__() if step == "leave" else asyncio.sleep(0))
    await asyncio.wait_for(patient, 60)
    assert cancelled.cancelled()
    (await waiting(gate.__aenter__())).cancel()


async def test_the_rate(monkeypatch):
    clock = [0.0]

    async def sleep(seconds):
        await asyncio.sleep(0)
        clock[0] += seconds

    monkeypatch.setattr(limit, "monotonic", lambda: clock[0])
    monkeypatch.setattr(limit, "sleep", sleep)
    model = LimitedModel(FunctionModel(lambda _: f"{clock[0]:g}"), Limit(requests=2, per=10))
    await ask(model)
    clock[0] = 4
    replies = await asyncio.gather(*(ask(model) for _ in range(5)))
    assert [reply.items[0].text for reply in replies] == ["4", "10", "14", "20", "24"]


@pytest.mark.parametrize(
    "options", [{}, {"concurrent": 0}, {"requests": 1.5}, {"requests": 1, "per": None}]
)
def test_bad_limits(options):
    with pytest.raises(UserError, match=["concurrent", *options][-1]):
        Limit(**options)


def test_a_number_is_not_a_limit():
    with pytest.raises(UserError, match=r"Limit\(concurrent=4\)"):
        LimitedModel("m", 4)
