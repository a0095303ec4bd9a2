"""The page of one conversation: the chat, the team, and the timeline.

It draws the log, whoever writes it. Only the words of an unfinished message come from the desk.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from uuid import uuid4

from nicegui import ui

from agents._core.unicode import encodable
from agents.exceptions import ConversationBusyError
from agents.stored.log import StoredLog, approvals_of
from agents.stores import PendingApproval
from agents.stores.summary import unexpired
from agents.studio import widgets as w
from agents.studio.cards import ApprovalCard, DoubtCard
from agents.studio.desk import Doubt
from agents.studio.frame import Frame
from agents.studio.inspector import Inspector
from agents.studio.picture import Picture
from agents.studio.steps import show_steps
from agents.studio.transcript import last_words, show_turn
from agents.studio.wording import counted, dollars, joined, tokens
from agents.timeline import Turn, turns_of

_TURNS_AT_ONCE = 10
_IDLE_SECONDS = 1
_GREETING = "Enter sends your message, and Shift+Enter starts a new line."
_HINT = "Model calls, tools, guardrails and handoffs appear here. Click one to look inside."
_UNFINISHED = {
    "running": "This turn is under way in another process, or was cut off.",
    "paused": "The time to approve has run out.",
}
_ON_ENTER = "(e) => { if (!e.isComposing) { e.preventDefault(); emit(); } }"


def chat_page(id: str = "") -> None:
    _Chat(id or uuid4().hex[:12])


class _Chat:
    def __init__(self, id: str) -> None:
        frame = Frame("Chat")
        self._id, self._desk = id, frame.desk
        self._log, self._picture = StoredLog(self._desk.store, id), Picture(self._desk.agent)
        self._turns: list[Turn] = []
        self._pending: list[PendingApproval] = []
        self._seen: object = None
        self._next_look, self._turns_shown = 0.0, _TURNS_AT_ONCE
        self._sent: tuple[str, int] | None = None
        """The message that was sent last, and how many turns there were before it."""

        self._inspector = Inspector()
        with w.box("workbench"):
            self._lay_out_chat()
            with w.box("side"):
                with w.box("panel team", "section"):
                    with w.box("line panel-top"):
                        w.text("Team", tag="h2")
                        self._path = w.text("", "muted small clip grow figure path")
                    self._graph = ui.html(sanitize=False).classes("picture")
                with w.box("panel timeline", "section"):
                    with w.box("line panel-top"):
                        w.text("Timeline", "grow", "h2")
                        self._totals = w.text("", "muted small figure")
                    with w.box("scroller"):
                        self._timeline = w.Keyed("turns")
        frame.every(0.08, self._refresh)

    def _lay_out_chat(self) -> None:
        with w.box("panel chat", "section"):
            with w.box("line panel-top"):
                w.text("Chat", tag="h2")
                w.text(self._id, "muted small mono clip grow")
                with w.link("/", "button quiet"):
                    w.text("New chat")
            with w.box("scroller"), w.box("messages").props("role=log"):
                self._transcript = w.Keyed()
                with w.box("bubble theirs live") as self._live:
                    self._speaker, self._words = w.text("", "speaker"), w.text("", "lines")
                self._live.visible = False
                self._asks = w.Keyed()
            with w.box("line composer"):
                self._draft = w.field("Message", lines=True).classes("grow").props("autofocus")
                self._draft.on("keydown.enter.exact", self._send, js_handler=_ON_ENTER)
                self._send_button = w.button("Send", self._send, "primary")

    def _send(self) -> None:
        message = (self._draft.value or "").strip()
        is_held = self._send_button.props.get("disabled") or self._id in self._desk.speaking
        if message and not is_held:
            w.set_enabled(self._send_button, False)
            self._sent, self._draft.value = (message, len(self._turns)), ""
            self._desk.send(self._id, message)
            self._next_look = 0
            ui.navigate.history.replace(w.chat_url(self._id))

    async def _refresh(self) -> None:
        words = self._desk.speaking.get(self._id)
        if words is None and time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + _IDLE_SECONDS * (words is None)
        log = await self._log.read()
        if (seen := (len(log.records), log.records[-1:], self._turns_shown)) != self._seen:
            self._seen, self._turns = seen, turns_of(log)
            self._pending = approvals_of(self._id, log.state)
            spent = log.state.total_usage
            totals = joined(counted(len(self._turns), "turn"), tokens(spent), dollars(spent))
            self._totals.text = totals if self._turns else ""
            self._show_turns()
            self._show_team(log.state.agent or self._desk.agent.name)
        doubts: list[Doubt] | None = None
        if words is None:
            self._settle_draft()
            with suppress(ConversationBusyError):
                doubts = await self._desk.doubts_in(self._id, self._log)
        is_logged = self._turns and words == last_words(self._turns[-1])
        self._live.visible = words is not None
        self._words.text = "" if is_logged else encodable(words or "")
        self._asks.show(dict(self._what_is_asked(doubts)) if words is None else {})
        w.set_enabled(self._send_button, doubts == [] and self._id not in self._desk.speaking)

    def _settle_draft(self) -> None:
        """Give back a message that never reached the log, so that it need not be typed again."""
        if self._sent and self._id not in self._desk.speaking:
            if self._id in self._desk.errors and len(self._turns) == self._sent[1]:
                self._draft.value = self._draft.value or self._sent[0]
            self._sent = None

    def _show_turns(self) -> None:
        shown = list(enumerate(self._turns, 1))[-self._turns_shown :]
        keyed = {(n, _progress(turn)): (n, turn) for n, turn in shown}
        inspect = self._inspector.show
        above: dict[object, Callable[[], object]] = {}
        if (earlier := len(self._turns) - len(shown)) > 0:
            label = f"Show earlier turns ({earlier:,})"
            above[label] = partial(w.button, label, self._show_earlier, "quiet")
        chat = {key: partial(show_turn, turn, inspect) for key, (_, turn) in keyed.items()}
        steps = {key: partial(show_steps, *each, inspect) for key, each in keyed.items()}
        greeting = partial(w.empty, "forum", f"Talk to {self._desk.agent.name}", _GREETING)
        hint = partial(w.empty, "timeline", "No steps yet", _HINT)
        self._transcript.show({**above, **chat} or {None: greeting})
        self._timeline.show({**above, **steps} or {None: hint})

    def _show_earlier(self) -> None:
        self._turns_shown, self._next_look = self._turns_shown + _TURNS_AT_ONCE, 0

    def _show_team(self, active: str) -> None:
        steps = [step for turn in self._turns for _, step in turn.walk()]
        handoffs = [(s.agent, s.name) for s in steps if (s.kind, s.status) == ("handoff", "ok")]
        as_tools = [(s.agent, run.name) for s in steps if s.kind == "tool" for run in s.steps]
        self._graph.content = encodable(self._picture.svg(active, [*handoffs, *as_tools]))
        path = [name for link in handoffs[-5:] for name in link]
        path = [name for index, name in enumerate(path) if not index or name != path[index - 1]]
        self._path.text = encodable(" → ".join(["…"] * (len(handoffs) > 5) + path))
        self._speaker.text = encodable(active)

    def _what_is_asked(
        self, doubts: list[Doubt] | None
    ) -> Iterator[tuple[object, Callable[[], object]]]:
        """What the conversation needs of a person. `doubts` is None if another writer has it."""
        desk = self._desk
        if error := desk.errors.get(self._id):
            yield error, partial(w.notice, error)
        pending = unexpired(self._pending)
        yield from ((call, partial(ApprovalCard, desk, call)) for call in pending)
        yield from ((doubt, partial(DoubtCard, desk, doubt)) for doubt in doubts or ())
        status = self._turns[-1].status if self._turns else "ok"
        if doubts is None:
            yield "busy", partial(w.notice, "Another process is running a tool here.", "busy")
        elif status in _UNFINISHED and not pending and not doubts:
            why = "This turn did not finish." if error else _UNFINISHED[status]
            yield why, partial(self._offer_to_resume, why)

    def _offer_to_resume(self, why: str) -> None:
        def resume() -> None:
            if self._id not in self._desk.speaking:
                self._desk.resume(self._id)

        with w.box("line notice warn"):
            w.text(why, "grow")
            w.button("Resume", resume)


def _progress(turn: Turn) -> object:
    """Differs whenever the turn would be drawn differently."""
    return turn.start, turn.status, turn.answer, tuple(step.status for _, step in turn.walk())
