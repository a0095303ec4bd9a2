"""What handoff filters left in each agent's view, kept in a session for the runs that come later.

A session holds only items, so a view rides on the handoff's last one, in its `provider_data`.
It is what its agent may see of everything up to that item, written as a change to the last such.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from agents._core.util import Json
from agents.items import as_input_items
from agents.messages import Item


@dataclass
class _View:
    id: str = ""
    items: list[Any] = field(default_factory=list)


class SessionViews:
    def __init__(self) -> None:
        self._views: dict[str, _View] = {}
        self._writes_changes = False

    def read(self, stored: Iterable[Any], agent: str, *, is_whole: bool) -> list[Any]:
        """The session's items as the agent may see them."""
        self._writes_changes = is_whole  # A reader of only the latest items may lack the base.
        items: list[Any] = []
        start = 0
        for item in stored:
            noted = dict(item.get("provider_data") or {}) if isinstance(item, dict) else {}
            if change := noted.pop("view", None):
                item = {k: v for k, v in (item | {"provider_data": noted}).items() if v != {}}
            items.append(item)
            if change:
                self._apply(change)
                if change["agent"] == agent:
                    start = len(items) if agent in self._views else 0
        return [*self._views.get(agent, _View()).items, *items[start:]]

    def is_narrowed(self, agent: str) -> bool:
        return agent in self._views

    def change_to(self, agent: str, view: Iterable[Item] | None) -> Json | None:
        """What to save, if anything, for the agent to have this view. None is everything."""
        if view is None and agent not in self._views:
            return None
        change: Json = {"agent": agent}
        if view is not None:
            items = as_input_items(view)
            base = self._views.get(agent, _View()) if self._writes_changes else _View()
            differences = (
                n for n, (a, b) in enumerate(zip(base.items, items, strict=False)) if a != b
            )
            kept = next(differences, min(len(base.items), len(items)))
            change |= {
                "id": os.urandom(4).hex(),
                "base": base.id,
                "kept": kept,
                "items": items[kept:],
            }
        self._apply(change)
        return change

    def _apply(self, change: Json) -> None:
        if "id" not in change:
            self._views.pop(change["agent"], None)
            return
        view = self._views.setdefault(change["agent"], _View())
        del view.items[change["kept"] if view.id == change["base"] else 0 :]
        view.items += change["items"]
        view.id = change["id"]
