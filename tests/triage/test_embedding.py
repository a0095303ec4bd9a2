import asyncio
import math

import numpy as np
import pytest

from agents import Agent
from agents.exceptions import UserError
from agents.triage import EmbeddingMatcher, LocalTriage, Target
from agents.triage._ridge import Ridge
from tests.triage.helpers import Says, WordEmbedder, billing, shipping


def triage(embedder=None, fallback=True):
    matcher = EmbeddingMatcher(embedder or WordEmbedder())
    return LocalTriage(Says("fallback") if fallback else None, matcher=matcher)


@pytest.mark.parametrize("offset", [0, 3], ids=["spread out", "all cosines above 0.85"])
async def test_routes_what_is_like_the_examples_whatever_the_embedders_scale(offset):
    model, team = triage(WordEmbedder(offset)), [billing(), shipping()]
    assert (await model.decide("refund my card payment", team)).agent == "billing"
    assert (await model.decide("my parcel is late", team)).agent == "shipping"
    assert (await model.decide("refund parcel", team)).reason == "unsure"
    assert (await model.decide("sing about penguins", team)).reason == "no_match"


async def test_a_single_target_does_not_get_everything():
    model, team = triage(), [billing()]
    assert (await model.decide("refund my card payment", team)).reason == "sure"
    assert (await model.decide("sing about penguins", team)).agent is None


async def test_descriptions_alone_are_never_sure_but_give_a_best_match():
    team = [
        Agent(name="billing", handoff_description="refunds and invoices"),
        Agent(name="shipping", handoff_description="parcels and couriers"),
    ]
    decision = await triage().decide("refunds and invoices", team)
    assert (decision.reason, decision.threshold) == ("unsure", math.inf)
    assert (await triage(fallback=False).decide("couriers", team)).agent == "shipping"
    assert (await triage(fallback=False).decide("sing about penguins", team)).agent is None


async def test_agents_with_the_same_examples_are_left_to_the_fallback():
    twin = billing()
    twin.name = "accounts"
    assert (await triage().decide("refund my payment", [billing(), twin])).reason == "unsure"


async def test_examples_are_embedded_once_and_changes_are_noticed():
    embedder, team = WordEmbedder(), [billing(), shipping()]
    model = triage(embedder)
    await asyncio.gather(*(model.decide(f"question {n}", team) for n in range(5)))
    assert embedder.seen.count("late delivery") == 1

    embedder.seen.clear()
    team[1].handoff_examples.append("stuck in customs")
    assert (await model.decide("stuck in customs!", team)).agent == "shipping"
    assert list((await model.decide("hello", team[:1])).scores) == ["billing"]
    assert embedder.seen == ["stuck in customs", "stuck in customs!", "hello"]


def test_one_matcher_serves_several_event_loops():
    model = triage()
    for team in [billing(), shipping()], [billing()]:
        assert asyncio.run(model.decide("refund my payment", team)).agent == "billing"


async def test_a_cancelled_request_leaves_the_fit_to_the_others():
    started, release = asyncio.Event(), asyncio.Event()

    class Slow(WordEmbedder):
        async def embed(self, texts):
            started.set()
            await release.wait()
            return await super().embed(texts)

    model, team = triage(Slow()), [billing(), shipping()]
    first, second = (asyncio.create_task(model.decide("late delivery", team)) for _ in range(2))
    await started.wait()
    first.cancel()
    release.set()
    assert (await second).agent == "shipping"


async def test_a_failed_fit_is_tried_again():
    class Flaky(WordEmbedder):
        up = False

        async def embed(self, texts):
            if not self.up:
                raise ConnectionError
            return await super().embed(texts)

    embedder, team = Flaky(), [billing(), shipping()]
    model = triage(embedder)
    with pytest.raises(ConnectionError):
        await model.decide("late delivery", team)
    embedder.up = True
    assert (await model.decide("late delivery", team)).agent == "shipping"


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (lambda texts: [[1.0]], "one for each text"),
        (lambda texts: [[1.0] * len(text) for text in texts], "same size"),
        (lambda texts: [[1.0] * len(texts) for _ in texts], "same size"),
        (lambda texts: [[math.nan] for _ in texts], "finite"),
    ],
)
async def test_bad_vectors_are_refused(answer, complaint):
    class Broken:
        async def embed(self, texts):
            return answer(texts)

    with pytest.raises(UserError, match=complaint):
        await triage(Broken()).decide("hello", [billing()])


async def test_too_many_examples_are_refused_before_any_is_embedded():
    embedder = WordEmbedder()
    target = Target("a", examples=tuple(map(str, range(5001))))
    with pytest.raises(UserError, match="limit is 5,000"):
        await EmbeddingMatcher(embedder).match("hello", (target,))
    assert not embedder.seen


@pytest.mark.parametrize("budget", [0.02, 0.05, 0.1])
def test_the_threshold_holds_its_budget_on_fresh_traffic_with_unseen_subjects(budget):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(200, 32))

    def draw(subjects):
        points = centres[subjects] + 1.5 * rng.normal(size=(len(subjects), 32))
        return points / np.linalg.norm(points, axis=1, keepdims=True)

    owners = np.repeat(np.arange(12), 40)
    fit = Ridge(draw(owners), owners, [True] * 480, draw(np.arange(176, 200)), budget)
    subjects = np.concatenate([rng.integers(12, size=4000), rng.integers(12, 176, size=1000)])
    scores = fit.scores(draw(subjects))
    ranked = np.sort(scores, axis=1)
    routed = ranked[:, -1] - np.maximum(ranked[:, -2], 0) >= fit.threshold
    assert np.mean(routed & (scores.argmax(axis=1) != subjects)) < 1.5 * budget
    assert routed[:4000].mean() > 0.3
