"""Local triage on CLINC150: teams of several shapes, and how one learns from its traffic.

    python benchmarks/triage.py FOLDER [--only examples | --only learning]

FOLDER holds `domains.json` and `data_full.json` from the `data` folder of
github.com/clinc/oos-eval (Larson et al., 2019; CC BY 3.0), or `train_val.json`, which is
`data_full.json` without its test splits. Examples are drawn from the training split.
"""

import argparse
import asyncio
import json
import math
import random
import statistics
import time
from collections import defaultdict
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import numpy as np

from agents import Agent, RunConfig, Runner
from agents.messages import Message, ToolCall
from agents.models.interface import ModelReply, NativeModel
from agents.stores import MemoryStore
from agents.triage import EmbeddingMatcher, LocalTriage, OnnxEmbedder

OUT_OF_SCOPE = 0.18
FOR_NOBODY = 0.1
"""The share of the traffic that is out of scope, in the learning curves."""

HELD_OUT = 1_000
POINTS = 6


@dataclass
class Task:
    name: str
    groups: list[list[str]]
    """The intents of each agent."""
    examples: int
    strangers: list[str] | None = None
    """The intents that are out of scope. None means the data set's own out-of-scope requests."""


def tasks(domains, rng):
    """The same shapes for every seed, with a fresh choice of domains and intents."""
    groups = list(domains.values())
    picked = rng.sample(groups, len(groups))
    intents = rng.sample([intent for group in groups for intent in group], 150)
    money = rng.sample(domains["banking"] + domains["credit_cards"], 30)
    others = [intent for group in picked[3:] for intent in group]
    return [
        *(Task("10 domains", groups, count) for count in (150, 75, 30, 15, 10)),
        Task("1 domain", picked[:1], 15),
        Task("2 domains", picked[:2], 30),
        Task("3 domains", picked[:3], 75),
        Task("3 domains", picked[:3], 15),
        Task("30 thirds of domains", [group[n::3] for group in groups for n in range(3)], 15),
        Task("10 random sets of 15 intents", [intents[n::10] for n in range(10)], 75),
        Task("3 domains, against the other 7", picked[:3], 30, others),
        Task("5 intents, against the other 145", [[i] for i in intents[:5]], 10, intents[5:]),
        Task("30 intents, against the other 120", [[i] for i in intents[:30]], 10, intents[30:]),
        Task("20 money intents, against the other 10", [[i] for i in money[:20]], 15, money[20:]),
    ]


def team(task, training, rng):
    """Agents whose examples are spread evenly over their intents."""
    agents = []
    for number, group in enumerate(task.groups):
        pools = [rng.sample(training[i], len(training[i])) for i in rng.sample(group, len(group))]
        examples = [text for texts in zip(*pools, strict=False) for text in texts]
        agents.append(Agent(name=f"agent {number}", handoff_examples=examples[: task.examples]))
    return agents


class Remembering:
    """Embeds each text once, however many tasks use it."""

    def __init__(self, embedder):
        self.embedder, self.vectors = embedder, {}

    async def embed(self, texts):
        new = [text for text in texts if text not in self.vectors]
        self.vectors.update(zip(new, np.float32(await self.embedder.embed(new)), strict=True))
        return [self.vectors[text] for text in texts]


async def measure(task, agents, requests, embedder):
    """Coverage and precision when sure, then the same for the best match above the floor."""
    model = LocalTriage(matcher=EmbeddingMatcher(embedder))
    inside = [
        (await model.decide(text, agents), agent.name)
        for agent, group in zip(agents, task.groups, strict=True)
        for intent in group
        for text in requests[intent]
    ]
    outside = [
        await model.decide(text, agents)
        for intent in task.strangers or ["oos"]
        for text in requests[intent]
    ]
    figures = []
    for routed in ({"sure"}, {"sure", "best_match"}):
        covered = statistics.fmean(d.reason in routed for d, _ in inside)
        right = statistics.fmean(d.reason in routed and d.agent == name for d, name in inside)
        intruded = statistics.fmean(d.reason in routed for d in outside)
        handed_off = (1 - OUT_OF_SCOPE) * covered + OUT_OF_SCOPE * intruded
        figures += [covered, (1 - OUT_OF_SCOPE) * right / handed_off]
    return figures


async def timings(agents, texts, embedder):
    """Seconds for the first decision, which embeds and fits the examples, and for later ones."""
    model = LocalTriage(matcher=EmbeddingMatcher(embedder))
    seconds = []
    for text in texts:
        started = time.perf_counter()
        await model.decide(text, agents)
        seconds.append(time.perf_counter() - started)
    return seconds[0], seconds[1:]


class Fallback(NativeModel):
    """Hands off to `choice`, which is set before each run."""

    choice, calls = None, 0

    async def reply(self, request):
        self.calls += 1
        ways = [way for way in request.handoffs if way.agent_name == self.choice]
        return ModelReply(
            [ToolCall("", ways[0].tool_name, "{}") if ways else Message("assistant", "Done.")]
        )


@dataclass
class Scenario:
    name: str
    task: Task
    wrong: float = 0
    """The share of the fallback's labels that are another, at random."""
    withheld: float = 0
    """The share of the intents that have no examples, and no traffic until halfway."""
    moved: float = 0
    """The share of the intents that belong to another agent from halfway."""


def scenarios(domains, rng):
    groups = list(domains.values())
    intents = rng.sample([intent for group in groups for intent in group], 150)
    money = rng.sample(domains["banking"] + domains["credit_cards"], 30)
    usual = Task("", groups, 15)
    siblings = [[intent for intent in group if intent in intents[25:]] for group in groups]
    return [
        Scenario("10 domains", usual),
        Scenario("10 domains, 3% of labels wrong", usual, wrong=0.03),
        Scenario(
            "10 domains, drift halfway: a third of the intents are new", usual, withheld=1 / 3
        ),
        Scenario(
            "10 domains, drift halfway: a tenth of the intents change agent", usual, moved=0.1
        ),
        Scenario(
            "10 domains, against 25 of their own intents", Task("", siblings, 15, intents[:25])
        ),
        Scenario(
            "8 agents on money, against 4 money intents",
            Task("", [money[n:26:8] for n in range(8)], 15, money[26:]),
        ),
        Scenario(
            "60 intents, against the other 90",
            Task("", [[i] for i in intents[:60]], 15, intents[60:]),
        ),
    ]


async def learning_curve(scenario, training, requests, embedder, count, rng):
    """At each point, the figures on held-out requests, and those of the runs since the last."""
    task = scenario.task
    first = [rng.sample(g, len(g) - int(len(g) * scenario.withheld)) for g in task.groups]
    agents = team(Task("", first, task.examples), training, rng)
    before = {intent: agents[n].name for n, group in enumerate(first) for intent in group}
    after = {intent: agents[n].name for n, group in enumerate(task.groups) for intent in group}
    for intent in rng.sample(sorted(after), int(len(after) * scenario.moved)):
        after[intent] = rng.choice([a.name for a in agents if a.name != after[intent]])
    examples = {text for agent in agents for text in agent.handoff_examples}

    def shuffled(texts, intents):
        found = [(text, i) for i in intents for text in texts[i] if text not in examples]
        return rng.sample(found, len(found))

    strangers = task.strangers or ["oos"]
    inside, outside = (cycle(shuffled(training, each)) for each in (after, strangers))
    unseen = shuffled(requests, after)[:HELD_OUT], shuffled(requests, strangers)[:HELD_OUT]
    fallback = Fallback()
    model = LocalTriage(fallback, matcher=EmbeddingMatcher(embedder), learn=MemoryStore())
    for agent in agents:
        agent.model = Fallback()
    triage = Agent(name="triage", handoffs=agents, model=model)
    config, labels = RunConfig(tracing_disabled=True), [None, *(agent.name for agent in agents)]

    curve, runs = {0: [*await held_out(model, agents, *unseen, before), math.nan, math.nan]}, []
    for number in range(1, count + 1):
        truth = before if number <= count // 2 else after
        is_for_nobody = rng.random() < FOR_NOBODY
        text, intent = next(outside if is_for_nobody else (e for e in inside if e[1] in truth))
        right = fallback.choice = truth.get(intent)
        if rng.random() < scenario.wrong:
            fallback.choice = rng.choice([label for label in labels if label != right])
        fallback.calls = 0
        result = await Runner.run(triage, text, run_config=config)
        is_local = not fallback.calls
        runs.append((not is_for_nobody, is_local, result.last_agent.name == right))
        is_point = number % (count // POINTS) == 0
        # Runs that take no time leave none for the refits that would happen in the background.
        if is_point or number % 125 == 0:
            await model.refit()
        if is_point:
            in_scope, local, correct = np.array(runs).T
            live = local[in_scope].mean(), (correct & local).sum() / (local.sum() or math.nan)
            curve[number], runs = [*await held_out(model, agents, *unseen, truth), *live], []
    await model.close()
    return curve


async def held_out(model, agents, inside, outside, truth):
    """Coverage and precision. `decide` teaches nothing."""
    pairs = [((await model.decide(t, agents)).agent, truth[i]) for t, i in inside if i in truth]
    covered = statistics.fmean(chosen is not None for chosen, _ in pairs)
    right = statistics.fmean(chosen == name for chosen, name in pairs)
    intruded = statistics.fmean([bool((await model.decide(t, agents)).agent) for t, _ in outside])
    handed_off = (1 - FOR_NOBODY) * covered + FOR_NOBODY * intruded
    return covered, (1 - FOR_NOBODY) * right / (handed_off or math.nan)


async def print_learning(args, domains, training, requests, embedder):
    curves = defaultdict(list)
    for seed in range(args.seed, args.seed + args.draws):
        rng = random.Random(seed)
        random.seed(seed)  # Which decisions are audited.
        for each in scenarios(domains, rng):
            curve = await learning_curve(each, training, requests, embedder, args.requests, rng)
            curves[each.name].append(curve)
    for name, draws in curves.items():
        print(
            f"\n### {name}\n\n| Requests | Held out | Worst draw | In the runs |\n|---|---|---|---|"
        )
        for number in draws[0]:
            figures = np.ma.masked_invalid([curve[number] for curve in draws])
            mean, worst = (each.filled(math.nan) for each in (figures.mean(0), figures.min(0)))
            print(f"| {number:,} | {pair(*mean[:2])} | {pair(*worst[:2])} | {pair(*mean[2:])} |")


def pair(coverage, precision):
    return "-" if math.isnan(precision) else f"{coverage:.0%} / {precision:.1%}"


def by_intent(data, *splits):
    texts = defaultdict(list)
    for split in splits:
        for text, intent in data[split]:
            texts[intent].append(text)
    return texts


async def print_examples(args, domains, training, requests, remembering):
    draws = defaultdict(list)
    for seed in range(args.seed, args.seed + args.draws):
        rng = random.Random(seed)
        for task in tasks(domains, rng):
            figures = await measure(task, team(task, training, rng), requests, remembering)
            draws[task.name, task.examples].append(figures)

    print("| Agents | Examples each | Coverage | Precision | Worst draw | With no fallback |")
    print("|---|---|---|---|---|---|")
    for (name, examples), figures in draws.items():
        mean, worst = np.mean(figures, axis=0), np.min(figures, axis=0)
        print(
            f"| {name} | {examples} | {mean[0]:.0%} | {mean[1]:.1%} "
            f"| {worst[0]:.0%} / {worst[1]:.1%} | {mean[2]:.0%} / {mean[3]:.0%} |"
        )
    rng = random.Random(args.seed)
    agents = team(Task("timed", list(domains.values()), 75), training, rng)
    sample = rng.sample([text for texts in requests.values() for text in texts], 500)
    first, later = await timings(agents, sample, remembering.embedder)
    median, slow = np.quantile(later, [0.5, 0.95]) * 1000
    print(
        f"\n10 agents of 75 examples: first decision {first:.1f} s, "
        f"then median {median:.1f} ms, 95th percentile {slow:.1f} ms"
    )


async def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", choices=["val", "test"], default="val")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--only", choices=["examples", "learning"])
    parser.add_argument("--requests", type=int, default=3_000, help="in a learning curve")
    args = parser.parse_args()
    if args.requests < 10 * POINTS:
        parser.error(f"--requests must be at least {10 * POINTS}")
    files = [args.folder / name for name in ("data_full.json", "train_val.json")]
    file = next((path for path in files if path.is_file()), None)
    if not file or not (args.folder / "domains.json").is_file():
        parser.error(f"{args.folder} must hold domains.json and data_full.json")
    data = json.loads(file.read_text(encoding="utf-8"))
    if args.split not in data:
        parser.error(f"{file} has no {args.split} split")
    domains = json.loads((args.folder / "domains.json").read_text(encoding="utf-8"))
    training = by_intent(data, "train")
    # No out-of-scope request is ever an example, so those of the training split are unseen too.
    splits = ["val", "oos_val", "oos_train"] if args.split == "val" else ["test", "oos_test"]
    requests = by_intent(data, *splits)

    remembering = Remembering(OnnxEmbedder())
    if args.only != "learning":
        await print_examples(args, domains, training, requests, remembering)
    if args.only != "examples":
        # Here out-of-scope requests are learned from, so others are held out.
        learned = ["train", "oos_train", *(["oos_val"] if args.split == "test" else [])]
        traffic, unseen = (
            by_intent(data, *learned),
            by_intent(data, args.split, f"oos_{args.split}"),
        )
        await print_learning(args, domains, traffic, unseen, remembering)


if __name__ == "__main__":
    asyncio.run(main())
