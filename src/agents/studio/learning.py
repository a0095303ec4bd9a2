"""The panel that shows how each triage that learns in the studio's store is doing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta

from nicegui import ui

from agents._core.pricing import in_dollars
from agents._core.util import Json
from agents.stores import Store
from agents.studio import widgets as w
from agents.studio.state import explained
from agents.studio.wording import percent
from agents.triage import TriagePeriod, TriageProgress, triage_progress

_VIEWS = {
    "hour": ("2 days", timedelta(hours=1), timedelta(days=2)),
    "day": ("30 days", timedelta(days=1), timedelta(days=30)),
    "week": ("A year", timedelta(weeks=1), timedelta(weeks=52)),
}
_COLUMNS: dict[str, Callable[[TriagePeriod], str]] = {
    "requests": lambda p: f"{p.requests:,}",
    "routed locally": lambda p: percent(p.local_share),
    "agreement": lambda p: percent(p.agreement),
    "at least": lambda p: percent(p.agreement_bound),
    "audits": lambda p: f"{p.audits:,}",
    "calls saved": lambda p: f"{p.calls_saved:,}",
    "dollars saved": lambda p: (
        "unknown" if p.dollars_saved is None else in_dollars(p.dollars_saved)
    ),
}
_ABOUT = (
    "Agreement is how often the fallback, asked in an audit, chose as triage did. "
    "It is at least the lower figure, with 95% confidence. Times are UTC."
)
# These can be read on the light page and on the dark one.
_LOCAL, _AGREED, _DOLLARS, _INK, _GRID = "#7478f5", "#1fa97a", "#d18b1c", "#858c9d", "#858c9d33"
_DASHED: Json = {"lineStyle": {"type": "dashed"}, "symbol": "triangle", "symbolSize": 7}


def learning_panel(store: Store) -> None:
    """It is hidden if nothing has learned in the store for a year."""

    async def load(*, is_first: bool = False) -> None:
        chosen = view.value
        _, every, reach = _VIEWS[chosen]
        try:
            found = await triage_progress(store, every=every, since=datetime.now(UTC) - reach)
        except Exception as error:
            panel.visible = True
            with body.clear():
                w.notice(explained(error))
            return
        if body.is_deleted or chosen != view.value:
            return
        if is_first and not found:
            view.value = "week"
            return
        panel.visible = panel.visible or bool(found)
        with body.clear():
            for each in found:
                _show(each, every)
            w.text(_ABOUT if found else "Nothing was routed in that time.", "muted small")

    with w.box("panel padded stack learning", "section") as panel:
        with w.box("line wraps"):
            w.text("Triage that learns", "grow", "h2")
            view = w.choices({name: each[0] for name, each in _VIEWS.items()}, "day")
        body = w.box("stack")
    panel.visible = False
    view.on_value_change(lambda: load())
    ui.timer(0, lambda: load(is_first=True), once=True)


def _show(progress: TriageProgress, every: timedelta) -> None:
    periods = progress.periods
    when = "%d %b %H:%M" if every < timedelta(days=1) else "%d %b %Y"
    # A period with no traffic keeps its place on the axis.
    count = (periods[-1].start - periods[0].start) // every + 1
    starts = [periods[0].start + n * every for n in range(count)]
    known = {each.start: each for each in periods}
    labels = [f"{start:{when.removesuffix(' %Y')}}" for start in starts]

    def series(name: str, field: str, colour: str, scale: int = 1, **style: object) -> Json:
        values = (getattr(known.get(start), field, None) for start in starts)
        data = [v if v is None else round(v * scale, 1 if scale > 1 else 7) for v in values]
        return {"name": name, "type": "line", "data": data, "color": colour, **style}

    w.text(progress.name, "strong wrap")
    w.figures({label: figure(progress.total) for label, figure in _COLUMNS.items()})
    with w.box("pair"):
        shares = [
            series("Routed locally", "local_share", _LOCAL, 100),
            series("Agreement", "agreement", _AGREED, 100),
            series("At least", "agreement_bound", _AGREED, 100, **_DASHED),
        ]
        _chart(labels, shares, [_axis("{value}%") | {"max": 100}])
        saved = [
            series("Calls saved", "calls_saved", _LOCAL, type="bar", barMaxWidth=24),
            series("Dollars saved", "dollars_saved", _DOLLARS, yAxisIndex=1),
        ]
        dollars = _axis("${value}") | {"splitLine": {"show": False}}
        _chart(labels, saved, [_axis("{value}") | {"minInterval": 1}, dollars])
    _table(periods, when)


def _axis(label: str) -> Json:
    lines = {"lineStyle": {"color": _GRID}}
    return {"min": 0, "axisLabel": {"formatter": label, "color": _INK}, "splitLine": lines}


def _chart(labels: list[str], series: list[Json], axes: list[Json]) -> None:
    options = {
        "animation": False,
        "tooltip": {"trigger": "axis"},
        "legend": {"top": 0, "textStyle": {"color": _INK}},
        "grid": {"top": 40, "bottom": 24, "left": 48, "right": 56},
        "xAxis": {"type": "category", "data": labels, "axisLabel": {"color": _INK}},
        "yAxis": axes,
        "series": series,
    }
    ui.echart(options, renderer="svg").classes("chart")


def _table(periods: Sequence[TriagePeriod], when: str) -> None:
    with w.box(tag="details"):
        w.text("As a table", "muted small", "summary")
        with w.box("sideways"), w.box("periods", "table"):
            with w.box(tag="tr"):
                for heading in ("from", *_COLUMNS):
                    w.text(heading, "muted small figure", "th")
            for period in reversed(periods):
                with w.box(tag="tr"):
                    w.text(f"{period.start:{when}}", "figure", "td")
                    for figure in _COLUMNS.values():
                        w.text(figure(period), "figure", "td")
