"""A few questions in a dialog, which stays open with the reason if the answers are refused."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from nicegui import ui

from agents._core.unicode import encodable
from agents.studio import widgets as w
from agents.studio.state import explained

_QUOTED_CHARS = 300


class Form:
    def __init__(self) -> None:
        with ui.dialog().props("no-backdrop-dismiss") as self._dialog:
            self._sheet = w.box("panel padded stack form")

    @contextmanager
    def asking(
        self, heading: str, about: str, verb: str, act: Callable[[], Awaitable[str | None]]
    ) -> Iterator[None]:
        """The block makes the fields. `act` may return words that say what it did."""

        async def submit() -> None:
            if submit_button.props.get("disabled"):
                return
            w.set_enabled(submit_button, False)
            try:
                done = await act()
            except Exception as error:
                problem.text = encodable(explained(error))
                w.set_enabled(submit_button, True)
                return
            if sheet.is_deleted:  # Another form has taken its place.
                return
            if done:
                with sheet.clear():
                    w.notice(done, "good")
                    w.button("Close", self._dialog.close, "last")
            else:
                self._dialog.close()

        with self._sheet.clear():
            w.text(heading, tag="h2")
            w.text(about[:_QUOTED_CHARS] + "…" * (len(about) > _QUOTED_CHARS), "wrap quoted")
            with w.box("stack") as sheet:
                yield
                problem = w.notice()
                with w.box("actions last"):
                    w.button("Cancel", self._dialog.close)
                    submit_button = w.button(verb, submit, "primary")
        self._dialog.open()

    def field(self, label: str, hint: str, value: str = "", *, lines: bool = False) -> ui.input:
        made = w.field(label, value, lines=lines).props("stack-label")
        made.props["label"], made.props["placeholder"] = label, hint
        return made


def listed(field: ui.input, between: str) -> list[str]:
    return [each.strip() for each in encodable(field.value or "").split(between) if each.strip()]
