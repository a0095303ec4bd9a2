"""The panel that evaluates routing on a file of labelled requests, and draws the result."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

from nicegui import ui
from nicegui.events import UploadEventArguments

from agents._core.rows import is_json
from agents._core.unicode import encodable
from agents._core.util import resolved
from agents.agent import Agent
from agents.handoffs import handoffs_of
from agents.run_config import CallModelData, ModelInputData
from agents.studio import widgets as w
from agents.studio.frame import Frame
from agents.studio.state import Studio, explained
from agents.studio.wording import counted, dollars, percent, span
from agents.triage import RoutingReport, evaluate_routing
from agents.triage.labelled import read_labelled

Requests: TypeAlias = list[tuple[str, str | None]]

MAX_FILE_BYTES = 4_000_000
_MISSES = 20
_FEW_AGENTS = 3
_ABOUT = 'From a CSV or JSON Lines file with "text" and "agent" fields. The agent may be "none".'


class Job:
    """An evaluation. It belongs to the studio, so it and its result outlive the tab."""

    def __init__(self, studio: Studio, agent: Agent[Any], name: str, requests: Requests) -> None:
        self.name, self.total, self.asked = name, len(requests), 0
        self.result: RoutingReport | str | None = None
        self.task = studio.spawn(self._evaluate(studio, agent, requests))

    async def _evaluate(self, studio: Studio, agent: Agent[Any], requests: Requests) -> None:
        async def count(data: CallModelData[Any]) -> ModelInputData:
            self.asked += 1
            own_filter = given.call_model_input_filter
            return await resolved(own_filter(data)) if own_filter else data.model_data

        try:
            config = replace(given := await studio.config(), call_model_input_filter=count)
            self.result = await evaluate_routing(
                agent, requests, progress=False, context=await studio.context(), run_config=config
            )
        except Exception as error:
            self.result = explained(error)


class Evaluation:
    def __init__(self, frame: Frame, agent: Agent[Any]) -> None:
        self._studio, self._agent = frame.studio, agent
        with w.box("panel padded stack evaluation", "section"):
            self._upload = ui.upload(
                auto_upload=True,
                max_file_size=MAX_FILE_BYTES,
                on_upload=self._read,
                on_rejected=lambda: self._fail("That file is over 4 MB. Try a sample of it."),
            ).style("display: none")
            self._upload.on("failed", lambda: self._fail("The upload failed. Try again."), [])
            with w.box("line wraps"):
                with w.box("grow"):
                    w.text("Evaluation", tag="h2")
                    w.text(_ABOUT, "muted small")
                pick = f"() => runMethod({self._upload.id}, 'pickFiles', [])"
                w.button("Choose a file", None).on("click", js_handler=pick)
            self._offer, self._job = w.box("stack"), w.Keyed("stack")
        frame.every(0.3, self._show_job)

    def _fail(self, problem: str) -> None:
        self._upload.reset()  # While it holds a file, it takes no other.
        with self._offer.clear():
            w.notice(problem)

    async def _read(self, event: UploadEventArguments) -> None:
        self._upload.reset()
        name, content = event.file.name, await event.file.read()
        agents = [option.agent_name for option in handoffs_of(self._agent)]
        with TemporaryDirectory() as folder:
            path = Path(folder, "requests.jsonl" if is_json(Path(name)) else "requests.csv")
            try:
                path.write_bytes(content)
                requests = read_labelled(path, agents, "none")
            except Exception as error:
                self._fail(explained(error).replace(str(path), name))
                return
        # Each may be a paid call, so nothing is asked until the user has seen how many there are.
        with self._offer.clear(), w.box("line wraps notice busy"):
            w.text(f"{name}: the agent's model is asked once for each request.", "grow wrap")
            label = f"Evaluate {counted(len(requests), 'request')}"
            w.button(label, lambda: self._start(name, requests), "primary")

    def _start(self, name: str, requests: Requests) -> None:
        jobs = self._studio.evaluations
        if self._agent in jobs and not jobs[self._agent].task.done():
            self._fail("An evaluation is under way. Wait for it, or cancel it.")
        else:
            jobs[self._agent] = Job(self._studio, self._agent, name, requests)
            self._offer.clear()

    async def _show_job(self) -> None:
        if (job := self._studio.evaluations.get(self._agent)) is None:
            return
        self._job.show({(job, job.task.done()): partial(self._draw, job)})
        if not job.task.done():
            self._count.text = encodable(f"{job.name}: {job.asked:,} of {job.total:,} asked")
            self._fill.style(f"width: {job.asked / job.total:.1%}")

    def _draw(self, job: Job) -> None:
        if not job.task.done():
            with w.box("line wraps notice busy").props("role=status"):
                self._count = w.text("", "wrap")
                with w.box("track grow"):
                    self._fill = w.box("fill")
                w.button("Cancel", job.task.cancel)
        elif isinstance(job.result, RoutingReport):
            _show_report(job.name, job.result)
        elif job.result:
            w.notice(job.result)
        else:
            w.notice(f"{job.name}: cancelled after {job.asked:,} of {job.total:,}.", "warn")


def _show_report(name: str, report: RoutingReport) -> None:
    figures = {
        f"requests in {name}": f"{len(report.results):,}",
        "accuracy": percent(report.accuracy),
        "coverage": percent(report.coverage),
        "precision": percent(report.precision),
        "median latency": span(report.latency()),
        "cost": dollars(report.usage),
    }
    w.figures(figures)
    if errors := sum(result.error is not None for result in report.results):
        w.notice(f"{counted(errors, 'request')} failed: a miss each, and not in the matrix.")
    with w.box("pair" if len(report.agents) <= _FEW_AGENTS else "stack many"):
        _matrix(report)
        _misses(report)


def _matrix(report: RoutingReport) -> None:
    counts, names = report.confusion, [*report.agents, None]
    with w.box("sideways"), w.box("matrix", "table"):
        with w.box(tag="tr"):
            w.text("expected ↓ chosen →", "muted small", "th")
            for chosen in names:
                with w.box(tag="th"):
                    w.text(_name(chosen), "chosen")
        for expected in names:
            total = sum(counts[expected, chosen] for chosen in names)
            with w.box(tag="tr"):
                w.text(_name(expected), "expected", "th")
                for chosen in names:
                    count, tone = counts[expected, chosen], "hit" if chosen == expected else "miss"
                    cell = w.text(f"{count:,}", tone if count else "muted", "td")
                    cell.style(f"--share: {count / (total or 1):.2f}")


def _misses(report: RoutingReport) -> None:
    misses = report.misses
    with w.box("stack misses"):
        shown = f"Worst misses ({min(len(misses), _MISSES)} of {len(misses):,})"
        w.text(shown if misses else "No misses", tag="h3")
        for miss in misses[:_MISSES]:
            got = f"{miss.error!r:.200}" if miss.error else _name(miss.chosen)
            with w.box("item"):
                w.text(miss.text[:300], "wrap")
                w.text(f"expected {_name(miss.expected)}, got {got}", "muted small wrap")


def _name(agent: str | None) -> str:
    return "no agent" if agent is None else agent
