"""The page of one conversation: the chat, the team, and the timeline.

It draws the log, whoever writes it. Only the words of an unfinished message come from the host.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from functools import partial
from uuid import uuid4

from nicegui import ui

from agents._core.unicode import encodable
from agents.conversation import RunInfo
from agents.stores import ConversationInfo
from agents.stores.summary import unexpired
from agents.studio import widgets as w
from agents.studio.actions import Actions, Doubt, doubts_in
from agents.studio.cards import ApprovalCard, DoubtCard
from agents.studio.frame import Frame
from agents.studio.inspector import Inspector
from agents.studio.picture import Picture
from agents.studio.steps import show_steps
from agents.studio.transcript import last_words, show_turn
from agents.studio.wording import counted, dollars, joined, tokens
from agents.timeline import TimelineReader, Turn
from agents.usage import Usage

_TURNS_AT_ONCE = 10
_IDLE_SECONDS = 1
_GREETING = "Enter sends your message, and Shift+Enter starts a new line."
_HINT = "Model calls, tools, guardrails and handoffs appear here. Click one to look inside."
_UNFINISHED = {
    "running": "This turn has not finished, and nobody is working on it.",
    "paused": "The time to approve has run out.",
    "failed": "This turn did not finish.",
    "cancelled": "This turn did not finish.",
}
_ON_ENTER = "(e) => { if (!e.isComposing) { e.preventDefault(); emit(); } }"


def chat_page(id: str = "") -> None:
    _Chat(id or uuid4().hex[:12])


class _Chat:
    def __init__(self, id: str) -> None:
        frame = Frame("Chat")
        studio = frame.studio
        self._id, self._host, self._actions = id, studio.host, Actions(studio)
        self._reader, self._picture = TimelineReader(studio.store, id), Picture(studio.agent)
        self._turns: list[Turn] = []
        self._run: RunInfo | None = None
        self._doubts: list[Doubt] = []
        self._seen: object = None
        self._next_look, self._turns_shown = 0.0, _TURNS_AT_ONCE
        self._is_asking = False
        """A message or a resume from this page has yet to end."""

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
                self._stop_button = w.button("Stop", self._stop, "danger")
                self._stop_button.visible = False
                self._send_button = w.button("Send", self._send, "primary")

    async def _send(self) -> None:
        message = (self._draft.value or "").strip()
        if not message or self._is_asking or self._send_button.props.get("disabled"):
            return
        w.set_enabled(self._send_button, False)
        self._draft.value, self._is_asking = "", True
        ui.navigate.history.replace(w.chat_url(self._id))
        is_logged = await self._actions.send(self._id, message)
        self._is_asking, self._next_look = False, 0
        if not is_logged:  # So that it need not be typed again.
            self._draft.value = self._draft.value or message

    async def _resume(self) -> None:
        if not self._is_asking:
            self._is_asking = True
            await self._actions.resume(self._id)
            self._is_asking, self._next_look = False, 0

    async def _stop(self) -> None:
        if not self._stop_button.props.get("disabled"):
            self._stop_button.text = "Stopping…"
            w.set_enabled(self._stop_button, False)
            await self._actions.stop(self._id)
            self._stop_button.text, self._next_look = "Stop", 0
            w.set_enabled(self._stop_button, True)

    async def _refresh(self) -> None:
        runs = self._host.runs(self._id)
        if not runs and time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + _IDLE_SECONDS * (not runs)
        info = await self._host.store.info(self._id)
        if (seen := (info, self._turns_shown)) != self._seen:
            await self._read(info)
            self._seen = seen
        words = runs[0].text if runs else ""
        is_logged = self._turns and words == last_words(self._turns[-1])
        self._live.visible = bool(runs)
        self._words.text = "" if is_logged else encodable(words)
        self._asks.show(dict(self._what_is_asked(info, is_here=bool(runs))))
        is_held = runs or self._is_asking or (info and (info.has_writer or info.in_doubt))
        w.set_enabled(self._send_button, not is_held)
        self._stop_button.visible = bool(info and info.status in ("running", "paused"))

    async def _read(self, info: ConversationInfo | None) -> None:
        chat = self._host.conversation(self._id)
        self._turns, self._run = await self._reader.turns(), await chat.run()
        self._doubts, spent = await doubts_in(chat, info), Usage()
        for turn in self._turns:
            spent.add(turn.usage)
        totals = joined(counted(len(self._turns), "turn"), tokens(spent), dollars(spent))
        self._totals.text = totals if self._turns else ""
        self._show_turns()
        self._show_team(info.agent if info else self._host.agent.name)

    def _show_turns(self) -> None:
        shown = list(enumerate(self._turns, 1))[-self._turns_shown :]
        keyed = {(n, _progress(turn)): (n, turn) for n, turn in shown}
        inspect = self._inspector.show
        above: dict[object, Callable[[], object]] = {}
        if (earlier := len(self._turns) - len(shown)) > 0:
            label = f"Show earlier turns ({earlier:,})"
            above[label] = partial(w.button, label, self._show_earlier, "quiet")
        codes = {len(self._turns): self._run.error_code} if self._run else {}
        chat = {
            (key, codes.get(n)): partial(show_turn, turn, codes.get(n), inspect)
            for key, (n, turn) in keyed.items()
        }
        steps = {key: partial(show_steps, *each, inspect) for key, each in keyed.items()}
        greeting = partial(w.empty, "forum", f"Talk to {self._host.agent.name}", _GREETING)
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
        self, info: ConversationInfo | None, *, is_here: bool
    ) -> Iterator[tuple[object, Callable[[], object]]]:
        """What the conversation needs of a person. `is_here` if this process is running it."""
        actions = self._actions
        if refusal := actions.refusals.get(self._id):
            yield refusal, partial(w.notice, refusal)
        pending = unexpired(self._run.approvals if self._run else ())
        yield from ((call, partial(ApprovalCard, actions, call)) for call in pending)
        if info is None or info.status == "idle" or is_here:
            return
        yield from ((doubt, partial(DoubtCard, actions, doubt)) for doubt in self._doubts)
        if info.has_writer:
            yield "busy", partial(w.notice, "This turn is under way.", "busy")
        elif not pending and not self._doubts:
            yield info.status, partial(self._offer_to_resume, _UNFINISHED[info.status])

    def _offer_to_resume(self, why: str) -> None:
        with w.box("line notice warn"):
            w.text(why, "grow")
            w.button("Resume", self._resume)


def _progress(turn: Turn) -> object:
    """Differs whenever the turn would be drawn differently."""
    return (
        turn.start,
        turn.status,
        turn.answer,
        turn.reason,
        tuple(step.status for _, step in turn.walk()),
    )
