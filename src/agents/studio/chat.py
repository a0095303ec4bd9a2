"""The page of one conversation: the chat, the team, and the timeline.

It draws the log, whoever writes it. Only the words of an unfinished message come from the host.
"""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from uuid import uuid4

from nicegui import ui

from agents._core.unicode import encodable
from agents.conversation import RunInfo
from agents.stores import ConversationInfo, DeferredCall, PendingApproval
from agents.stores.summary import unexpired
from agents.studio import widgets as w
from agents.studio.actions import standing
from agents.studio.board import Board, Card
from agents.studio.calls import Doubt, doubts_in
from agents.studio.cards import ApprovalCard, DeferredCard, DoubtCard, UnfinishedCard, is_abandoned
from agents.studio.desk import Desk
from agents.studio.frame import Frame
from agents.studio.inspector import Inspector
from agents.studio.picture import Picture
from agents.studio.review import Review
from agents.studio.steps import show_steps
from agents.studio.transcript import last_words, show_progress, show_queued, show_turn
from agents.studio.wording import counted, dollars, joined, tokens, whose
from agents.timeline import TimelineReader, Turn
from agents.usage import Usage

_TURNS_AT_ONCE = 10
_IDLE_SECONDS = 1
_GREETING = "Enter sends your message, and Shift+Enter starts a new line."
_HINT = "Model calls, tools, guardrails and handoffs appear here. Click one to look inside."


def chat_page(id: str = "", at: str = "") -> None:
    _Chat(id or uuid4().hex[:12], at)


class _Chat:
    def __init__(self, id: str, at: str) -> None:
        frame = Frame("Chat")
        studio = self._studio = frame.studio
        self._id, self._host, self._actions = id, studio.host, frame.actions
        self._reader, self._picture = TimelineReader(studio.store, id), Picture(studio.agent)
        self._turns: list[Turn] = []
        self._run: RunInfo | None = None
        self._doubts: list[Doubt] = []
        self._waits: tuple[list[PendingApproval], list[DeferredCall]] = [], []
        self._seen: ConversationInfo | None = None
        self._has_read = False
        self._next_look = 0.0
        self._earlier: set[int] = set()
        """The numbers of the turns that the reader has asked for, besides the latest."""

        self._inspector = Inspector()
        self._review = Review(frame.actions, studio.host.conversation(id), at)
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
        frame.every(2, self._review.refresh)

    def _lay_out_chat(self) -> None:
        with w.box("panel chat", "section"):
            with w.box("line panel-top"):
                w.text("Chat", tag="h2")
                w.text(self._id, "muted small mono clip grow")
                with w.link("/", "button quiet"):
                    w.text("New chat")
            self._whose = w.text("", "whose muted small clip")
            with w.box("scroller"), w.box("messages").props("role=log"):
                self._transcript = w.Keyed()
                with w.box("bubble theirs live") as self._live:
                    self._speaker, self._words = w.text("", "speaker"), w.text("", "lines")
                self._live.visible = False
                self._passing, self._board = w.Keyed(), Board(keeps_finished=False)
                self._tidy = w.button("Clear finished", self._board.clear, "quiet")
                self._tidy.visible = False
            self._desk = Desk(self._actions, self._id, self._look_now)

    def _look_now(self) -> None:
        self._next_look = 0

    async def _refresh(self) -> None:
        is_here, runs = self._studio.is_running(self._id), self._host.runs(self._id)
        if not is_here and time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + _IDLE_SECONDS * (not is_here)
        info = await self._host.store.info(self._id)
        if info != self._seen or not self._has_read:
            await self._read(info)
            self._seen, self._has_read = info, True
        words = runs[0].text if runs else ""
        is_logged = self._turns and words == last_words(self._turns[-1])
        self._live.visible = bool(runs)
        self._words.text = "" if is_logged else encodable(words)
        is_here = is_here or self._studio.is_running(self._id)
        self._passing.show(dict(self._what_is_passing(info, is_here=is_here)))
        await self._board.show(dict(self._what_is_asked(info, is_here=is_here)))
        self._tidy.visible = self._board.has_finished
        self._desk.show(info, is_here=is_here)

    async def _read(self, info: ConversationInfo | None) -> None:
        chat = self._host.conversation(self._id)
        self._turns, self._run = await self._reader.turns(), await chat.run()
        self._waits = await chat.pending(), await chat.deferred()
        self._doubts, spent = await doubts_in(chat.store, info), Usage()
        about = json.dumps(info.metadata, ensure_ascii=False) if info and info.metadata else ""
        self._whose.text = encodable(joined(whose(info), about)) if info else ""
        for turn in self._turns:
            spent.add(turn.usage)
        totals = joined(counted(len(self._turns), "turn"), tokens(spent), dollars(spent))
        self._totals.text = totals if self._turns else ""
        await self._review.follow(self._turns)
        self._show_turns()
        if not self._has_read:
            await self._review.refresh()
        self._show_team(info.agent if info else self._host.agent.name)

    def _show_turns(self) -> None:
        review, inspect, count = self._review, self._inspector.show, len(self._turns)
        chat: dict[object, Callable[[], object]] = {}
        steps: dict[object, Callable[[], object]] = {}
        last_shown = 0
        for n, turn in enumerate(self._turns, 1):
            if n <= count - _TURNS_AT_ONCE and n not in self._earlier and n != review.sought_turn:
                continue
            if skipped := n - 1 - last_shown:
                label = f"Show earlier turns ({skipped:,})"
                more = partial(w.button, label, partial(self._show_before, n), "quiet")
                chat[n, label] = steps[n, label] = more
            last_shown, key, messages = n, (n, _progress(turn)), review.messages_of(n)
            code = self._run.error_code if self._run and n == count else None
            draw = partial(show_turn, turn, code, inspect, messages, review.draw)
            chat[key, code, len(messages)] = draw
            steps[key] = partial(show_steps, n, turn, inspect)
        greeting = partial(w.empty, "forum", f"Talk to {self._host.agent.name}", _GREETING)
        hint = partial(w.empty, "timeline", "No steps yet", _HINT)
        self._transcript.show(chat or {None: greeting})
        self._timeline.show(steps or {None: hint})

    def _show_before(self, number: int) -> None:
        is_latest = number > len(self._turns) - _TURNS_AT_ONCE
        # The latest are kept too, or a new turn would open a gap after those asked for.
        stop = len(self._turns) + 1 if is_latest else number
        self._earlier.update(range(number - _TURNS_AT_ONCE, stop))
        self._show_turns()

    def _show_team(self, active: str) -> None:
        steps = [step for turn in self._turns for _, step in turn.walk()]
        handoffs = [(s.agent, s.name) for s in steps if (s.kind, s.status) == ("handoff", "ok")]
        as_tools = [(s.agent, run.name) for s in steps if s.kind == "tool" for run in s.steps]
        self._graph.content = encodable(self._picture.svg(active, [*handoffs, *as_tools]))
        path = [name for link in handoffs[-5:] for name in link]
        path = [name for index, name in enumerate(path) if not index or name != path[index - 1]]
        self._path.text = encodable(" → ".join(["…"] * (len(handoffs) > 5) + path))
        self._speaker.text = encodable(active)

    def _what_is_passing(
        self, info: ConversationInfo | None, *, is_here: bool
    ) -> Iterator[tuple[object, Callable[[], object]]]:
        watch = self._studio.watches.get(self._id)
        for call_id, progress in list(watch.progress.items()) if watch else ():
            yield (call_id, progress), partial(show_progress, *progress)
        if info and info.has_writer and info.status == "running" and not is_here:
            yield "busy", partial(w.notice, "This turn is under way.", "busy")
        for key in enumerate(self._reader.queued):
            yield key, partial(show_queued, key[1])

    def _what_is_asked(
        self, info: ConversationInfo | None, *, is_here: bool
    ) -> Iterator[tuple[object, Callable[[], Card]]]:
        """What the conversation needs of a person. `is_here` if this process is running it."""
        actions, approvals, deferred = self._actions, *self._waits
        approvals, deferred = unexpired(approvals), unexpired(deferred)
        yield from ((call, partial(ApprovalCard, actions, call)) for call in approvals)
        yield from ((call.call_id, partial(DeferredCard, actions, call)) for call in deferred)
        if info is None or is_here or info.has_writer:
            return
        yield from ((doubt, partial(DoubtCard, actions, doubt)) for doubt in self._doubts)
        has_expired = info.status == "paused" and not (approvals or deferred)
        has_ended = has_expired or info.status in ("failed", "cancelled")
        if (has_ended and not self._doubts) or is_abandoned(self._studio, info):
            yield standing(info), partial(UnfinishedCard, actions, info)


def _progress(turn: Turn) -> object:
    """Differs whenever the turn would be drawn differently."""
    return (
        turn.start,
        turn.status,
        turn.answer,
        turn.reason,
        turn.message,
        turn.is_redacted,
        tuple(turn.remarks),
        tuple(
            (step.status, len(step.details), step.details.get("text")) for _, step in turn.walk()
        ),
    )
