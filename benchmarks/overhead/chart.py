"""Draws CPU for each model call as an SVG bar chart that reads on a light or a dark page."""

from __future__ import annotations

from collections.abc import Mapping

_ROW, _LABELS, _PANEL, _BAR = 24, 150, 300, 230
_TITLES = {"short": "3-call run", "long": "101-call run"}


def chart(figures: Mapping[str, Mapping[str, float]]) -> str:
    names = sorted(figures, key=lambda name: figures[name]["short"])
    parts = [
        f'<text x="{_LABELS - 10}" y="{y + 13}" text-anchor="end">{name}</text>'
        for y, name in zip(range(34, 10**4, _ROW), names, strict=False)
    ]
    for panel, (workload, title) in enumerate(_TITLES.items()):
        left, most = _LABELS + panel * _PANEL, max(row[workload] for row in figures.values())
        parts.append(
            f'<text x="{left}" y="20" font-weight="bold">CPU for each call, {title}</text>'
        )
        for index, name in enumerate(names):
            value, y = figures[name][workload], 34 + index * _ROW
            width, colour = _BAR * value / most, "#2f81f7" if "handoff" in name else "#9aa4b0"
            parts.append(
                f'<rect x="{left}" y="{y}" width="{width:.0f}" height="17" fill="{colour}"/>'
            )
            parts.append(
                f'<text x="{left + width + 6:.0f}" y="{y + 13}">{value / 1000:.1f} ms</text>'
            )
    size = f'viewBox="0 0 {_LABELS + 2 * _PANEL} {40 + len(names) * _ROW}"'
    style = 'font-family="sans-serif" font-size="13" fill="#768390"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>', *parts, "</svg>\n"]
    )
