"""Runs a page's scripts in Chromium before it is read."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agents.toolkit._download import Download, Downloader

__all__ = ["Browser"]


class Browser:
    """`WebReader(browser=Browser())`. Each fetch starts a new Chromium, with an empty profile.

    `executable` is a Chromium or Chrome, by default the one from `playwright install chromium`.
    Its `sandbox` contains a hostile page, and cannot start as root.

    Turn the sandbox off only in a container that isolates the browser anyway.

    The browser has no network. The reader makes its GET requests, without the page's own headers
    and within one `max_bytes`, and waits up to 5 seconds for them to stop. There are no forms,
    WebSockets, images or logins.
    """

    def __init__(
        self, executable: str | os.PathLike[str] | None = None, *, sandbox: bool = True
    ) -> None:
        from agents.toolkit import _chromium  # Here, so that the package needs no extra.

        self._chromium = _chromium
        self._executable = os.fspath(executable) if executable else None
        self._sandbox = sandbox

    async def _render(self, document: Download, downloader: Downloader) -> Download:
        return await self._chromium.render(document, downloader, self._executable, self._sandbox)
