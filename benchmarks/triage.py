"""Local triage on CLINC150, arranged as teams of several shapes.

    python benchmarks/triage.py FOLDER

FOLDER holds `domains.json` and `data_full.json` from the `data` folder of
github.com/clinc/oos-eval (Larson et al., 2019; CC BY 3.0), or `train_val.json`, which is
`data_full.json` without its test splits. Examples are drawn from the training split.
"""

import argparse
import asyncio
import json
import random
import statistics
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from agents import Agent
from agents.triage import EmbeddingMatcher, LocalTriage, OnnxEmbedder

OUT_OF_SCOPE = 0.18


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


def by_intent(data, *splits):
    texts = defaultdict(list)
    for split in splits:
        for text, intent in data[split]:
            texts[intent].append(text)
    return texts


async def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", choices=["val", "test"], default="val")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--seed", type=int, default=100)
    args = parser.parse_args()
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

    embedder = OnnxEmbedder()
    remembering = Remembering(embedder)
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
    first, later = await timings(agents, sample, embedder)
    median, slow = np.quantile(later, [0.5, 0.95]) * 1000
    print(
        f"\n10 agents of 75 examples: first decision {first:.1f} s, "
        f"then median {median:.1f} ms, 95th percentile {slow:.1f} ms"
    )


if __name__ == "__main__":
    asyncio.run(main())
