"""What every page has: the header, and a way to keep up with the store."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from nicegui import ui

from agents._core.unicode import encodable
from agents.exceptions import AgentsException
from agents.studio.actions import STUDIO, Studio
from agents.studio.widgets import STYLE, box, link, notice, text

_MOST_COUNTED = 99
_PAGES = {
    "Chat": ("/", "chat_bubble_outline"),
    "Conversations": ("/conversations", "list"),
    "Inbox": ("/inbox", "inbox"),
    "Routing": ("/routing", "alt_route"),
}


class Frame:
    def __init__(self, page: str) -> None:
        self.studio: Studio = ui.context.client.request.scope[STUDIO]
        ui.add_head_html(f"<style>{STYLE}</style>")
        ui.page_title(f"{page} · Studio")
        ui.colors(primary="#6366f1")
        with box("top", "header"):
            with box("brand"):
                box("logo", "img").props('src=/favicon.ico alt=""')
                text("Studio", "strong")
                text(self.studio.agent.name, "muted clip")
            with box(tag="nav"):
                for name, (target, icon) in _PAGES.items():
                    with link(target).props("aria-current=page" if name == page else ""):
                        ui.icon(icon)
                        text(name, tag="span")
                        if name == "Inbox":
                            self._waiting = text("", "count", "span")
        self._problems = box("problems")
        self.every(2, self._count_waiting)

    def every(self, seconds: float, refresh: Callable[[], Awaitable[None]]) -> None:
        """Refresh now and again. While that fails, as when the store is down, say why."""
        with self._problems:
            problem = notice()

        async def attempt() -> None:
            try:
                await refresh()
            except AgentsException as error:
                problem.text = encodable(str(error))
            else:
                problem.text = ""

        ui.timer(seconds, attempt)

    async def _count_waiting(self) -> None:
        store, limit = self.studio.store, _MOST_COUNTED + 1
        count = len(await store.approvals(limit=limit))
        count += len(await store.conversations(limit=limit, in_doubt=True))
        self._waiting.text = f"{_MOST_COUNTED}+" if count > _MOST_COUNTED else str(count or "")
