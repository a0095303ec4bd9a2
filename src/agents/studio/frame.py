"""What every page has: the header, who is at the desk, and a way to keep up with the store."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from urllib.parse import unquote

from nicegui import ui

from agents._core.unicode import encodable
from agents.exceptions import AgentsException
from agents.serving.live import live_conversations
from agents.studio import widgets as w
from agents.studio.actions import Actions
from agents.studio.cards import is_abandoned
from agents.studio.state import STUDIO, Studio

NAME_COOKIE = "agents-studio-name"
_MAX_NAME_CHARS = 60
_MOST_COUNTED = 99
_PAGES = {
    "Chat": ("/", "chat_bubble_outline"),
    "Conversations": ("/conversations", "list"),
    "Inbox": ("/inbox", "inbox"),
    "Queue": ("/queue", "support_agent"),
    "Feedback": ("/feedback", "thumbs_up_down"),
    "Routing": ("/routing", "alt_route"),
}
_KEEP_NAME = f"""(name) => {{
    const kept = encodeURIComponent(name.toWellFormed());
    document.cookie = `{NAME_COOKIE}=${{kept}}; path=/; max-age=31536000; samesite=strict`;
}}"""


class Frame:
    def __init__(self, page: str) -> None:
        request = ui.context.client.request
        self.studio: Studio = request.scope[STUDIO]
        ui.add_head_html(f"<style>{w.STYLE}</style><script>{w.SCRIPT}</script>")
        ui.page_title(f"{page} · Studio")
        ui.colors(primary="#6366f1")
        self._counts = {}
        with w.box("top", "header"):
            with w.box("brand"):
                w.box("logo", "img").props('src=/favicon.ico alt=""')
                w.text("Studio", "strong")
                w.text(self.studio.agent.name, "muted clip")
            with w.box(tag="nav"):
                for label, (target, icon) in _PAGES.items():
                    with w.link(target).props("aria-current=page" if label == page else ""):
                        ui.icon(icon)
                        w.text(label, tag="span")
                        self._counts[label] = w.text("", f"count of-{label.lower()}", "span")
            given = unquote(request.cookies.get(NAME_COOKIE, "")) or self.studio.default_name
            name = w.field("Your name", given).classes("me").props(f"maxlength={_MAX_NAME_CHARS}")
            name.on("update:value", js_handler=_KEEP_NAME)
            with name.add_slot("prepend"):
                ui.icon("person_outline")
        self.actions = Actions(
            self.studio, lambda: encodable(" ".join((name.value or "").split()))[:_MAX_NAME_CHARS]
        )
        self._problems = w.box("problems")
        self.every(2, self._count_waiting)

    def every(
        self, seconds: float, refresh: Callable[[], Awaitable[None]]
    ) -> Callable[[], Awaitable[None]]:
        """Refresh now and again, and give a way to at once. While that fails, say why."""
        with self._problems:
            problem = w.notice()

        async def attempt() -> None:
            try:
                await refresh()
            except AgentsException as error:
                problem.text = encodable(str(error))
            else:
                problem.text = ""

        ui.timer(seconds, attempt)
        return attempt

    async def _count_waiting(self) -> None:
        store, limit = self.studio.store, _MOST_COUNTED + 1
        calls = len(await store.approvals(limit=limit)) + len(await store.deferred(limit=limit))
        running = await live_conversations(store, status="running", limit=limit)
        stuck = [info for info in running if is_abandoned(self.studio, info)]
        stuck += await live_conversations(store, status="failed", limit=limit)
        stuck += await store.conversations(limit=limit, in_doubt=True)
        inbox, queue = calls + len({info.id for info in stuck}), len(await store.queue(limit=limit))
        for label, count in ("Inbox", inbox), ("Queue", queue):
            shown = f"{_MOST_COUNTED}+" if count > _MOST_COUNTED else str(count or "")
            self._counts[label].text = shown
