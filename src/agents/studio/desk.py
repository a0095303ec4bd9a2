"""The foot of a chat: who has the conversation, and the box in which to write."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial

from nicegui import ui

from agents._core.unicode import encodable
from agents.stores import ConversationInfo
from agents.studio import widgets as w
from agents.studio.actions import Actions
from agents.studio.state import explained

_MODES = {
    "user": ("As the user", "Send"),
    "reply": ("Reply", "Send reply"),
    "note": ("Private note", "Add note"),
}
_ON_ENTER = "(e) => { if (!e.isComposing) { e.preventDefault(); emit(); } }"


class Desk:
    def __init__(self, actions: Actions, id: str, on_change: Callable[[], None]) -> None:
        self._actions, self._id, self._on_change = actions, id, on_change
        self._mode = self._usual_mode = "user"
        self._is_held = self._is_sending = self._is_posting = False
        self._record_count = 0
        self._leaving: str | None = None
        """What has been submitted. It stays in the box until the log has grown."""

        with w.box("stack desk") as self._box:
            self._problem, self._setback = w.notice(), w.notice()
            self._custody = w.Keyed()
            with w.box("line wraps tabs"):
                self._tabs = {
                    mode: w.button(label, partial(self._switch, mode), "tab")
                    for mode, (label, _) in _MODES.items()
                }
                self._take = w.button("Take", self._taking(force=False), "quiet last")
            with w.box("line composer"):
                self._draft = w.field("Message", lines=True).classes("grow").props("autofocus")
                self._draft.on("keydown.enter.exact", self._submit, js_handler=_ON_ENTER)
                self._stop_button = w.button("Stop", self._stop, "danger")
                self._send_button = w.button("Send", self._submit, "primary")
        self._switch("user")
        self.show(None, is_here=False)

    def show(self, info: ConversationInfo | None, *, is_here: bool) -> None:
        """`is_here` if this process is running the conversation."""
        if info and info.record_count != self._record_count:
            self._record_count = info.record_count
            self._clear_draft()
        is_humans = bool(info and info.status == "with_human")
        usual = "reply" if is_humans or (info and info.owner) else "user"
        # What has been typed for one audience must never come to be meant for another.
        if usual != self._usual_mode and self._mode != "note" and not self._draft.value:
            self._switch(usual)
        self._usual_mode = usual
        self._tabs["user"].visible = not (info and info.owner) or self._mode == "user"
        self._tabs["reply"].visible = self._tabs["note"].visible = info is not None
        self._take.visible = info is not None and not is_humans
        self._stop_button.visible = bool(info and info.status in ("running", "paused"))
        self._is_held = is_here or bool(info and (info.has_writer or info.in_doubt))
        self._enable()
        # A turn that has not finished has a card, which tells of its own setback.
        is_at_rest = info and info.status in ("idle", "paused", "with_human")
        setback = self._actions.studio.setback_of(info) if is_at_rest else ""
        self._setback.text = "" if self._problem.text else encodable(setback)
        if info and is_humans:
            key = info.queue, info.taken_by, info.taken_by == self._actions.name()
            self._custody.show({key: partial(self._show_custody, info)})
        else:
            self._custody.show({})

    def _switch(self, mode: str) -> None:
        self._mode, self._send_button.text = mode, _MODES[mode][1]
        self._box.props["data-mode"] = mode
        for each, tab in self._tabs.items():
            tab.props["aria-pressed"] = str(each == mode).lower()
        self._enable()

    def _enable(self) -> None:
        is_busy = self._is_held or self._is_sending if self._mode == "user" else self._is_posting
        w.set_enabled(self._send_button, not is_busy)

    async def _attempt(self, act: Callable[[], Awaitable[None]]) -> bool:
        self._problem.text, problem = "", ""
        try:
            await act()
        except Exception as error:
            problem = explained(error)
        if not self._box.is_deleted:
            self._problem.text = encodable(problem)
        self._on_change()
        return not problem

    async def _submit(self) -> None:
        text, mode = (self._draft.value or "").strip(), self._mode
        if not text or self._send_button.props.get("disabled"):
            return
        self._leaving = text
        ui.navigate.history.replace(w.chat_url(self._id))
        if mode == "user":
            self._is_sending = True
            self._enable()
            is_kept = await self._attempt(lambda: self._actions.send(self._id, text))
            self._is_sending = False
        else:
            self._is_posting, post = True, partial(self._actions.post, private=mode == "note")
            self._enable()
            is_kept = await self._attempt(lambda: post(self._id, text))
            self._is_posting = False
        if is_kept:
            self._clear_draft()
        self._leaving = None
        if not (is_kept or self._draft.value):  # So that it need not be typed again.
            self._draft.value = text
            self._switch(mode)

    def _clear_draft(self) -> None:
        if self._leaving == (self._draft.value or "").strip():
            self._draft.value = ""
        self._leaving = None

    async def _stop(self) -> None:
        if not self._stop_button.props.get("disabled"):
            self._stop_button.text = "Stopping…"
            w.set_enabled(self._stop_button, False)
            await self._attempt(lambda: self._actions.stop(self._id))
            self._stop_button.text = "Stop"
            w.set_enabled(self._stop_button, True)

    def _taking(self, *, force: bool) -> Callable[[], Awaitable[bool]]:
        return lambda: self._attempt(lambda: self._actions.take(self._id, force=force))

    def _show_custody(self, info: ConversationInfo) -> None:
        is_mine = info.taken_by == self._actions.name()
        with w.box(f"stack notice custody guarded {'busy' if is_mine else 'warn'}"):
            with w.box("line"):
                if is_mine:
                    w.text("You have this conversation. The agents are silent.", "grow")
                    opener = w.button("Hand back", lambda: toggle(is_open=True))
                elif info.taken_by:
                    w.text(f"{info.taken_by} has this conversation.", "grow wrap")
                    w.button("Take over", self._taking(force=True))
                else:
                    w.text(f"Waiting for {info.queue or 'a person'}.", "grow wrap")
                    w.button("Take", self._taking(force=False), "primary")

            def toggle(*, is_open: bool) -> None:
                form.visible, opener.visible = is_open, not is_open

            if is_mine:
                form = self._hand_back_form(lambda: toggle(is_open=False))
                form.visible = False

    def _hand_back_form(self, close: Callable[[], None]) -> ui.element:
        async def hand_back(*, speaks: bool) -> None:
            said, target = (note.value or "").strip(), names[to.value]
            await self._attempt(
                lambda: self._actions.hand_back(self._id, said, target, speaks=speaks)
            )

        names = [None, *sorted(self._actions.studio.host.agent_names())]
        labels = {n: encodable(name or "The agent who had it") for n, name in enumerate(names)}
        with w.box("stack") as form:
            with w.box("line wraps"):
                note = w.field("A note for the agent (optional)").classes("grow")
                to = ui.select(labels, value=0, label="To").props("outlined dense")
                to.classes("field menu")
            with w.box("actions"):
                w.button("Hand it back", lambda: hand_back(speaks=False), "primary")
                w.button("Hand back and have it answer", lambda: hand_back(speaks=True))
                w.button("Keep it", close)
        return form
