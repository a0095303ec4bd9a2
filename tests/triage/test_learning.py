import asyncio
import random
import threading
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from agents import (
    Agent,
    Conversation,
    GuardrailFunctionOutput,
    InputGuardrail,
    InputGuardrailTripwireTriggered,
    Runner,
    function_tool,
    handoff,
)
from agents.exceptions import StoreError, UserError
from agents.stores import Annotation, MemoryStore, SQLiteStore
from agents.testing import Case, evaluate
from agents.triage import (
    EmbeddingMatcher,
    KeywordMatcher,
    LocalTriage,
    audits,
    evaluate_routing,
    fits,
    lessons,
    triage_progress,
)
from agents.triage.audits import Auditor
from tests.triage.helpers import Says, WordEmbedder, billing, shipping

CUSTOMS = "customs duty form"
_numbers = count()


class Oracle(Says):
    """Hands off by the first word that it has a rule for."""

    def __init__(self):
        super().__init__()
        self.rules = {"customs": "shipping", "parcel": "shipping", "refund": "billing"}

    async def reply(self, request):
        words = list(request.history)[-1].text.split()
        name = next((self.rules[word] for word in words if word in self.rules), None)
        self.replies = [(f"transfer_to_{name}", "{}") if name else "No."]
        return await super().reply(request)


class Desk:
    def __init__(self, store=None, embedder=None, handoffs=None, audit=0, **settings):
        self.store, self.fallback = store or MemoryStore(), Oracle()
        matcher = EmbeddingMatcher(embedder or WordEmbedder())
        self.model = LocalTriage(self.fallback, matcher=matcher, learn=self.store, audit=audit)
        handoffs = handoffs or [billing(), shipping()]
        self.agent = Agent(name="triage", handoffs=handoffs, model=self.model, **settings)

    def chat(self, owner=None):
        return Conversation(self.agent, store=self.store, owner=owner)

    async def hears(self, text, times=4, owner=None):
        """From as many users, unless there is an owner, and never in quite the same words."""
        for _ in range(times):
            await self.chat(owner).send(f"{text} w{next(_numbers)}")

    async def decides(self, text):
        await self.model.refit()
        return await self.model.decide(text, self.agent.handoffs)

    async def routes(self, text):
        return (await self.decides(text)).agent

    async def learned(self):
        return [each.text for each in await lessons.load_lessons(self.store, "triage")]


@pytest.fixture(autouse=True)
def seeded():
    random.seed(0)


@pytest.mark.parametrize("is_streamed", [False, True])
async def test_it_learns_the_fallbacks_choices_from_plain_runs(is_streamed):
    desk = Desk()
    assert await desk.routes(CUSTOMS) is None
    for number in range(4):
        if is_streamed:
            async for _ in Runner.run_streamed(desk.agent, f"{CUSTOMS} {number}").stream_events():
                pass
        else:
            await Runner.run(desk.agent, f"{CUSTOMS} {number}")
    await desk.model.refit()
    assert (await Runner.run(desk.agent, CUSTOMS)).last_agent.name == "shipping"
    assert len(desk.fallback.requests) == 4


async def test_it_learns_what_is_for_nobody():
    desk, text = Desk(audit=1), "update the payment card"
    assert await desk.routes(f"{text} game") == "billing"
    await desk.hears(f"{text} game")
    assert await desk.routes(f"{text} game") is None


async def test_another_worker_with_another_embedder_knows_it_too(tmp_path):
    class Narrower(WordEmbedder):
        def _vector(self, text):
            return super()._vector(text)[100:]

    async with SQLiteStore(tmp_path / "a.db") as one, SQLiteStore(tmp_path / "a.db") as other:
        await (first := Desk(one)).hears(CUSTOMS)
        assert await Desk(other, Narrower()).routes(CUSTOMS) == "shipping"
        await first.model.close()


async def test_it_refits_unasked_and_no_request_waits_for_that(monkeypatch):
    began, release, ended, fit = *(threading.Event() for _ in range(3)), fits._Team.fit

    def held(*arguments):
        began.set()
        release.wait(30)
        fit(*arguments)
        ended.set()

    await (first := Desk()).hears(CUSTOMS)
    await first.model.refit()
    monkeypatch.setattr(fits._Team, "fit", held)
    desk = Desk(first.store)
    await desk.hears("hello", 1)
    await asyncio.to_thread(began.wait, 30)
    assert (await Runner.run(desk.agent, "where is my parcel")).last_agent.name == "shipping"
    assert not ended.is_set()
    release.set()
    await asyncio.to_thread(ended.wait, 30)
    assert (await desk.model.decide(CUSTOMS, desk.agent.handoffs)).agent == "shipping"


async def test_it_survives_a_change_of_agents():
    await (desk := Desk()).hears(CUSTOMS)
    await desk.hears("voucher gift code")
    examples = ["voucher gift code", "my voucher expired", "gift code lost", "buy a gift voucher"]
    desk.agent.handoffs.append(Agent(name="gifts", handoff_examples=examples))
    assert await desk.routes(CUSTOMS) == "shipping"
    assert await desk.routes("voucher gift code") == "gifts"  # It was for nobody only until now.
    del desk.agent.handoffs[1:]
    assert await desk.routes(CUSTOMS) is None


async def test_a_disabled_handoff_does_not_teach_that_its_requests_are_for_nobody():
    desk = Desk(handoffs=[handoff(billing(), is_enabled=lambda run, _: run.context), shipping()])
    desk.fallback.rules.clear()
    for number in range(6):
        await Runner.run(desk.agent, f"refund my payment {number}", context=False)
    assert len(await desk.learned()) == 6
    assert await desk.routes("refund my payment") == "billing"


async def test_it_is_erased_with_its_owner_or_conversation():
    desk = Desk()
    await desk.hears(CUSTOMS, 1, "ann")
    await (chat := desk.chat()).send(f"{CUSTOMS} please")
    await Conversation(desk.agent, owner="ann").send(f"{CUSTOMS} from another store")
    await desk.model.correct(f"{CUSTOMS} again", "shipping", owner="ann")
    assert (len(await desk.learned()), await desk.routes(CUSTOMS)) == (4, "shipping")
    await desk.store.erase(owner="ann")
    await desk.store.delete(chat.id)
    assert (await desk.learned(), await desk.routes(CUSTOMS)) == ([], None)


async def test_one_user_cannot_steer_it_or_crowd_others_out(monkeypatch):
    monkeypatch.setattr(lessons, "MAX_PER_USER", 10)
    monkeypatch.setattr(lessons, "MAX_LESSONS", 14)
    await (desk := Desk(audit=1)).hears(CUSTOMS)
    desk.fallback.rules = {"refund": "shipping", "penguins": "billing", "customs": "billing"}
    for text in ("sing about penguins", "refund my payment", CUSTOMS):
        await desk.hears(text, 15, "mallory")
        assert await desk.routes(text) != desk.fallback.rules.get(text.split()[0], "billing")
    assert await desk.routes("where is my parcel") == "shipping"
    kept = await lessons.load_lessons(desk.store, "triage")
    assert len({lesson.voice for lesson in kept}) == 5
    await desk.hears("hello", 20)
    assert len(await desk.learned()) == 14


async def test_a_persons_correction_outweighs_the_fallback():
    await (desk := Desk()).hears(CUSTOMS)
    await desk.model.correct(CUSTOMS, "billing")
    await desk.model.correct("where is my parcel", None)
    assert await desk.routes(CUSTOMS) == "billing"
    assert await desk.routes("where is my parcel") is None


@pytest.mark.parametrize(("by", "expected"), [("sam", "billing"), ("program", "shipping")])
async def test_a_transfer_by_staff_is_a_correction(by, expected):
    desk = Desk()
    await (chat := desk.chat("ann")).send("track my order")
    await chat.transfer("billing", by=by)
    assert await desk.routes("track my order") == expected
    await desk.store.erase(owner="ann")
    assert await desk.routes("track my order") == "shipping"


async def test_a_transfer_later_in_the_conversation_is_none():
    await (chat := (desk := Desk()).chat()).send("track my order")
    await chat.send("and my bill")
    await chat.transfer("billing", by="sam")
    assert not await desk.learned()


def guard(desk=None, **verdict):
    """With a desk, it rules only once that desk's fallback has answered."""

    async def check(*_):
        while desk and not desk.fallback.requests:
            await asyncio.sleep(0)
        return GuardrailFunctionOutput(None, **{"tripwire_triggered": False} | verdict)

    return InputGuardrail(check, run_in_parallel=bool(desk))


@pytest.mark.parametrize("whose", ["triage", "specialist"])
async def test_blocked_text_is_not_learned(whose):
    desk = Desk()
    holder = desk.agent if whose == "triage" else desk.agent.handoffs[1]
    holder.input_guardrails = [guard(desk, tripwire_triggered=True)]
    with pytest.raises(InputGuardrailTripwireTriggered):
        await desk.chat().send(f"{CUSTOMS} SECRET")
    assert desk.fallback.requests
    assert not await desk.learned()


@pytest.mark.parametrize("whose", ["triage", "specialist"])
async def test_masked_text_is_learned_only_as_masked(whose):
    desk = Desk()
    holder = desk.agent if whose == "triage" else desk.agent.handoffs[1]
    holder.input_guardrails = [guard(masks={"SECRET": "[card]"})]
    await (chat := desk.chat()).send(f"{CUSTOMS} SECRET")
    await chat.transfer("billing", by="sam")
    assert await desk.learned() == ([f"{CUSTOMS} [card]"] if whose == "triage" else [])


async def test_a_paused_run_teaches_only_if_no_guardrail_is_still_to_come():
    @function_tool(needs_approval=True)
    def pay() -> str:
        return "paid"

    desk = Desk(handoffs=[billing(), shipping(tools=[pay], model=Says(("pay", "{}")))])
    await desk.chat().send("customs first")
    desk.agent.handoffs[1].handoffs.append(Agent(name="vendor", input_guardrails=[guard()]))
    await desk.chat().send("customs second")
    assert await desk.learned() == ["customs first"]


async def test_evaluations_and_what_it_cannot_read_teach_nothing():
    desk = Desk(audit=1)
    requests = [(CUSTOMS, "shipping"), ("where is my parcel", "shipping")]
    report = await evaluate_routing(desk.agent, requests)
    assert [each.local for each in report.results] == [False, True]
    await evaluate(desk.agent, [Case(input=CUSTOMS, agent="shipping")])
    assert await triage_progress(desk.store) == []
    await desk.hears("I don't want a refund", 1)
    assert len(desk.fallback.requests) == 3
    assert not await desk.learned()


async def test_it_stops_routing_when_the_fallback_disagrees_and_learns_the_change():
    desk, text = Desk(audit=0.5), "where is my parcel"
    desk.fallback.rules["parcel"] = "billing"
    await desk.model.refit()  # So that none is due in the background.
    await desk.hears(text, 8)
    assert (await desk.model.decide("send my invoice", desk.agent.handoffs)).reason == "drifting"
    await desk.model.refit()
    await desk.hears("refund my payment", 80)
    decision = await desk.decides(text)
    assert decision.agent == "billing", decision


def test_it_audits_more_when_the_traffic_shifts():
    auditor = Auditor(0.03)
    for number in range(1_000):
        auditor.saw(is_sure=bool(number % 10))
    assert auditor.rate == 0.03
    for number in range(50):
        auditor.saw(is_sure=bool(number % 2))
    assert auditor.rate == 0.25


async def test_a_store_that_is_down_fails_no_run(caplog):
    desk = Desk()
    await desk.store.close()
    assert (await Runner.run(desk.agent, CUSTOMS)).last_agent.name == "shipping"
    assert "could not keep" in caplog.text
    with pytest.raises(StoreError):
        await desk.model.refit()


async def test_progress_sums_the_workers_from_the_store_alone():
    await (first := Desk()).hears("where is my parcel", 6)
    await (second := Desk(first.store, audit=1)).hears("where is my parcel", 3)
    await second.hears("send my invoice", 1)
    (found,) = await triage_progress(first.store)
    total = found.total
    assert (found.name, total.requests, total.calls_saved, total.audits) == ("triage", 10, 6, 4)
    assert (total.local_share, total.agreement) == (0.6, 0.75)
    assert total.agreement_bound == pytest.approx(0.356, abs=0.001)
    assert total.dollars_saved == pytest.approx(6 * (1000 * 0.4 + 100 * 1.6) / 1e6)


async def test_progress_over_time_and_with_no_price():
    store, monday = MemoryStore(), datetime(2026, 1, 5, tzinfo=UTC)
    counts = {"requests": 2, "local": 1, "calls": {"|homemade": [1, 10, 0, 1]}}
    data = {"name": "desk", "counts": counts}
    times = [monday + timedelta(hours=hours) for hours in (1, 23, 49)]
    await store.annotate([Annotation("triage/counts", str(at), data, at=at) for at in times])
    (found,) = await triage_progress(store)
    assert [(p.start.day, p.requests) for p in found.periods] == [(5, 4), (7, 2)]
    assert (found.total.dollars_saved, found.total.agreement) == (None, None)
    with pytest.raises(UserError, match="whole hours"):
        await triage_progress(store, every=timedelta(minutes=90))


async def test_mistakes_in_setting_up():
    store, matcher = MemoryStore(), EmbeddingMatcher(WordEmbedder())
    for wrong, complaint in [
        ({"fallback": None}, "Give it a fallback"),
        ({"learn": "agents.db"}, "learn is a store"),
        ({"matcher": KeywordMatcher()}, "Only an EmbeddingMatcher"),
        ({"audit": 3}, "audit is a share"),
        ({"learn_as": ""}, "learn_as is a name"),
    ]:
        with pytest.raises(UserError, match=complaint):
            LocalTriage(**{"fallback": Says("?"), "matcher": matcher, "learn": store} | wrong)
    with pytest.raises(UserError, match="learn=store"):
        await LocalTriage(matcher=matcher).refit()
    await (desk := Desk()).routes("hello")
    with pytest.raises(UserError, match="billing"):
        await desk.model.correct("hello", "biling")
    with pytest.raises(UserError, match="no conversation"):
        await desk.model.correct("hello", "billing", conversation_id="gone")


async def test_a_request_like_one_that_was_overruled_is_audited_once(monkeypatch):
    desk, draws = Desk(audit=0.001), iter([0.0])
    monkeypatch.setattr(random, "random", lambda: next(draws, 0.5))
    # So that the disagreement alone does not have every decision checked.
    monkeypatch.setattr(audits, "_CHECK_ALL", 100)
    await desk.model.refit()
    desk.fallback.rules["parcel"] = "billing"
    await desk.hears("where is my parcel", 2, owner="ann")
    await desk.hears("send my invoice", 1)
    assert len(desk.fallback.requests) == 1

    desk.fallback.rules["parcel"] = "shipping"
    await desk.hears("where is my parcel", 3)
    assert len(desk.fallback.requests) == 2
    kept = await lessons.load_lessons(desk.store, "triage")
    assert [each.stands_for for each in kept] == [1_000, 0]


@pytest.mark.parametrize(("audit", "asked"), [(0.001, 2), (0, 1)])
async def test_an_unforeseen_answer_to_a_deferred_request_is_followed_up(monkeypatch, audit, asked):
    monkeypatch.setattr(random, "random", lambda: 0.5)
    desk = Desk(audit=audit)
    await desk.model.refit()
    desk.fallback.rules["parcel"] = "billing"
    desk.model.threshold = 10
    await desk.hears("where is my parcel", 1)
    desk.model.threshold = None
    await desk.hears("send my invoice", 1)
    await desk.hears("where is my parcel", 1)
    assert len(desk.fallback.requests) == asked
