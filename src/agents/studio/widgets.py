"""The pieces that pages are built of. Text reaches the browser through `text`, as a text node."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from importlib.resources import files
from typing import Any, TypeVar
from urllib.parse import urlencode

from nicegui import ui
from nicegui.elements.mixins.text_element import TextElement

from agents._core.unicode import encodable

T = TypeVar("T")

STYLE = files(__package__).joinpath("studio.css").read_text(encoding="utf-8")
SCRIPT = files(__package__).joinpath("studio.js").read_text(encoding="utf-8")
_FOLDED_CHARS = 20_000
_TONES = {
    "good": ("ok", "approved"),
    "busy": ("running",),
    "warn": ("paused", "in doubt", "hidden", "with a person"),
    "bad": ("failed", "invalid", "blocked", "rejected", "bounced"),
}


def box(classes: str = "", tag: str = "div") -> ui.element:
    return ui.element(tag).classes(classes)


def text(value: str, classes: str = "", tag: str = "div") -> TextElement:
    return TextElement(tag=tag, text=encodable(value)).classes(classes)


def long_text(value: str, classes: str = "") -> None:
    """Text that keeps its lines, and is cut short until the rest is asked for."""
    shown = text(value[:_FOLDED_CHARS], f"lines {classes}")

    def unfold() -> None:
        shown.text = encodable(value)
        more.delete()

    if len(value) > _FOLDED_CHARS:
        more = button(f"Show all {len(value):,} characters", unfold, "quiet")


def button(label: str, action: Callable[[], Any] | None, classes: str = "") -> TextElement:
    made = text(label, f"button {classes}", "button")
    return made.on("click", action, []) if action else made


def set_enabled(element: ui.element, is_enabled: bool) -> None:
    if element.props.get("disabled", False) == is_enabled:
        element.props["disabled"] = not is_enabled


def link(target: str, classes: str = "") -> ui.element:
    made = box(classes, "a")
    made.props["href"] = target
    return made


def tab(label: str, target: str, is_current: bool) -> None:
    with link(target, "tab").props("aria-current=page" if is_current else ""):
        text(label, "clip")


def url(path: str, **query: object) -> str:
    given = {name: encodable(str(value)) for name, value in query.items() if value}
    return f"{path}?{urlencode(given)}" if given else path


def chat_url(conversation_id: str) -> str:
    return url("/", id=conversation_id)


def badge(status: str) -> None:
    tone = next((tone for tone, statuses in _TONES.items() if status in statuses), "")
    text(status, f"badge {tone}", "span")


def notice(message: str = "", tone: str = "bad") -> TextElement:
    """It takes no room while it is empty."""
    return text(message, f"notice lines {tone}").props("role=status")


def empty(icon: str, heading: str, explanation: str) -> None:
    with box("empty"):
        ui.icon(icon)
        text(heading, "strong")
        text(explanation, "muted")


def field(label: str, value: str = "", *, lines: bool = False) -> ui.input:
    made = (ui.textarea if lines else ui.input)(placeholder=label, value=encodable(value))
    made.props["aria-label"] = label
    return made.props("outlined dense autogrow" if lines else "outlined dense").classes("field")


def choices(labels: dict[str, str], value: str) -> ui.toggle:
    """A value that is not among them, as from an address, gives way to the first."""
    made = ui.toggle(labels, value=value if value in labels else next(iter(labels)))
    return made.props("unelevated no-caps").classes("choices")


def figures(by_label: Mapping[str, str]) -> None:
    with box("figures"):
        for label, figure in by_label.items():
            if figure:
                with box():
                    text(figure, "big")
                    text(label, "muted small clip")


def bars(rows: Sequence[tuple[str, float, str]], lit: str | None = None) -> None:
    """Each row is a name, a length from 0 to 1, and the figure to print."""
    with box("bars"):
        for name, length, figure in rows:
            text(name, "wrap name")
            with box("track"):
                fill = box("fill" if lit in (None, name) else "fill dim")
                fill.style(f"width: {min(max(length, 0), 1):.1%}")
            text(figure, "figure")


def latest_of(items: Sequence[T], show: Callable[[T], None], size: int = 100) -> None:
    """The last few items, under a button for those before them."""

    def show_earlier() -> None:
        with earlier.clear():
            latest_of(items[:-size], show, size)

    if len(items) > size:
        with box("contents") as earlier:
            button(f"Show earlier ({len(items) - size:,})", show_earlier, "quiet")
    for item in items[-size:]:
        show(item)


class Keyed:
    """A list that redraws only the entries that changed, so that typing and selections survive."""

    def __init__(self, classes: str = "contents") -> None:
        self._box = box(classes)
        self._drawn: dict[Hashable, ui.element] = {}

    def show(self, wanted: Mapping[Any, Callable[[], Any]]) -> None:
        for key in self._drawn.keys() - wanted.keys():
            self._drawn.pop(key).delete()
        for index, (key, draw) in enumerate(wanted.items()):
            if key not in self._drawn:
                with self._box, box("contents") as self._drawn[key]:
                    draw()
            if self._box.default_slot.children[index] is not self._drawn[key]:
                self._drawn[key].move(target_index=index)
