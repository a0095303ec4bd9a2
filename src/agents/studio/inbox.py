"""The page of calls that wait for a person, across all conversations."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from agents.studio import widgets as w
from agents.studio.cards import ApprovalCard, DoubtCard
from agents.studio.frame import Frame

_SHOWN = 50


def inbox_page() -> None:
    frame = Frame("Inbox")
    desk = frame.desk
    listed: set[str] = set()
    with w.box("page narrow"):
        w.text("Inbox", tag="h1")
        w.text("A conversation carries on once all its calls are decided.", "muted")
        cards = w.Keyed("stack")

    def outcome(id: str, message: str, tone: str) -> None:
        with w.link(w.chat_url(id), "plain"):
            w.notice(f"{id}: {message}", tone)

    async def refresh() -> None:
        doubts, approvals = await desk.doubts(), await desk.store.approvals()
        listed.update(each.conversation_id for each in doubts)
        listed.update(each.conversation_id for each in approvals)
        waiting: dict[object, Callable[[], object]] = {
            doubt: partial(DoubtCard, desk, doubt, links=True)
            for doubt in doubts
            if doubt.conversation_id not in desk.speaking
        }
        waiting |= {call: partial(ApprovalCard, desk, call, links=True) for call in approvals}
        shown = dict(list(waiting.items())[:_SHOWN])
        if (more := len(waiting) - _SHOWN) > 0:
            shown[more] = partial(w.text, f"And {more:,} more after these.", "muted")
        if not waiting:
            about = "Calls that need approval, or that a crash left in doubt, appear here."
            shown["none"] = partial(w.empty, "task_alt", "Nothing is waiting", about)
        for id in sorted(listed & desk.speaking.keys()):
            shown[id, None] = partial(outcome, id, "carrying on…", "busy")
        for id in sorted(listed & desk.errors.keys()):
            shown[id, desk.errors[id]] = partial(outcome, id, desk.errors[id], "bad")
        cards.show(shown)

    frame.every(0.5, refresh)
