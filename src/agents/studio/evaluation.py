"""The panel that evaluates routing on a file of labelled requests, and draws the result."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nicegui import ui
from nicegui.events import UploadEventArguments

from agents._core.rows import is_json
from agents.agent import Agent
from agents.exceptions import UserError
from agents.handoffs import handoffs_of
from agents.studio import widgets as w
from agents.studio.state import Studio, explained
from agents.studio.wording import counted, dollars, percent, span
from agents.triage import RoutingReport, evaluate_routing
from agents.triage.labelled import read_labelled

MAX_FILE_BYTES = 4_000_000
_MISSES = 20
_ABOUT = 'From a CSV or JSON Lines file with "text" and "agent" fields. The agent may be "none".'


class Evaluation:
    def __init__(self, studio: Studio, agent: Agent[Any]) -> None:
        self._studio, self._agent = studio, agent
        with w.box("panel padded stack", "section"):
            self._upload = ui.upload(
                auto_upload=True,
                max_file_size=MAX_FILE_BYTES,
                on_upload=self._read,
                on_rejected=lambda: self._fail("That file is over 4 MB. Try a sample of it."),
            ).style("display: none")
            with w.box("line"):
                with w.box("grow"):
                    w.text("Evaluation", tag="h2")
                    w.text(_ABOUT, "muted small")
                pick = f"() => runMethod({self._upload.id}, 'pickFiles', [])"
                w.button("Choose a file", None).on("click", js_handler=pick)
            self._result = w.box("stack")

    def _fail(self, problem: str) -> None:
        with self._result.clear():
            w.notice(problem)

    async def _read(self, event: UploadEventArguments) -> None:
        self._upload.reset()
        name, content = event.file.name, await event.file.read()
        agents = [option.agent_name for option in handoffs_of(self._agent)]
        with TemporaryDirectory() as folder:
            path = Path(folder, "requests.jsonl" if is_json(Path(name)) else "requests.csv")
            path.write_bytes(content)
            try:
                requests = read_labelled(path, agents, "none")
            except UserError as error:
                self._fail(str(error).replace(str(path), name))
                return
        # Each may be a paid call, so nothing is asked until the user has seen how many there are.
        with self._result.clear(), w.box("line notice busy"):
            w.text(f"{name}: the agent's model is asked once for each request.", "grow wrap")
            label = f"Evaluate {counted(len(requests), 'request')}"
            w.button(label, lambda: self._evaluate(name, requests), "primary")

    async def _evaluate(self, name: str, requests: list[tuple[str, str | None]]) -> None:
        with self._result.clear():
            working = w.notice(f"Evaluating {counted(len(requests), 'request')}…", "busy")
        report: RoutingReport | Exception
        try:
            context, config = await self._studio.context(), self._studio.config
            report = await evaluate_routing(
                self._agent, requests, context=context, run_config=config
            )
        except Exception as error:
            report = error
        if working.is_deleted:  # The tab was closed, or another file was chosen.
            return
        if isinstance(report, Exception):
            self._fail(explained(report))
        else:
            with self._result.clear():
                _show_report(name, report)


def _show_report(name: str, report: RoutingReport) -> None:
    figures = {
        f"requests in {name}": f"{len(report.results):,}",
        "accuracy": percent(report.accuracy),
        "coverage": percent(report.coverage),
        "precision": percent(report.precision),
        "median latency": span(report.latency()),
        "cost": dollars(report.usage),
    }
    with w.box("figures"):
        for label, figure in figures.items():
            if figure:
                with w.box():
                    w.text(figure, "big")
                    w.text(label, "muted small clip")
    if errors := sum(result.error is not None for result in report.results):
        w.notice(f"{counted(errors, 'request')} failed: a miss each, and not in the matrix.")
    with w.box("pair"):
        _matrix(report)
        _misses(report)


def _matrix(report: RoutingReport) -> None:
    counts, names = report.confusion, [*report.agents, None]
    with w.box("sideways"), w.box("matrix", "table"):
        with w.box(tag="tr"):
            w.text("expected ↓ chosen →", "muted small", "th")
            for chosen in names:
                w.text(_name(chosen), "clip", "th")
        for expected in names:
            total = sum(counts[expected, chosen] for chosen in names)
            with w.box(tag="tr"):
                w.text(_name(expected), "clip", "th")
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
