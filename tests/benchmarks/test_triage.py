"""The learning curves of the triage benchmark, in short and on made-up requests."""

import random

from benchmarks.triage import Remembering, Scenario, Task, learning_curve
from tests.triage.helpers import WordEmbedder


async def test_coverage_rises_and_precision_holds():
    rng = random.Random(0)
    random.seed(0)
    groups = [[f"a{agent}i{intent}" for intent in range(8)] for agent in range(3)]

    def texts(intent, count):
        words = [f"{intent}w{n}" for n in range(200 if intent == "oos" else 4)]
        return [" ".join([*rng.sample(words, 3), f"x{rng.randrange(50)}"]) for _ in range(count)]

    intents = ["oos", *(intent for group in groups for intent in group)]
    training, requests = ({i: texts(i, count) for i in intents} for count in (30, 4))
    scenario = Scenario("", Task("", groups, 4), wrong=0.03)
    embedder = Remembering(WordEmbedder())
    curve = await learning_curve(scenario, training, requests, embedder, 300, rng)
    assert list(curve) == list(range(0, 301, 50))
    assert curve[0][0] <= 0.5 < 0.85 < curve[300][0]
    assert curve[300][1] > 0.975
