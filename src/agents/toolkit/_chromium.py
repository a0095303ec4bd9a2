"""Renders a page in a Chromium that has no network: the downloader fetches all that it loads."""

from __future__ import annotations

import asyncio
from contextlib import AsyncExitStack, suppress

from agents._core.util import cancel_and_wait, needs_extra, uninterrupted
from agents.exceptions import UserError
from agents.toolkit._download import Download, Downloader
from agents.toolkit.web_errors import WebError

with needs_extra("browser"):
    from playwright import async_api as playwright

# Routing sees neither WebSockets, WebRTC nor the browser's own traffic. These cut all of it off.
_NO_NETWORK = [
    "--host-resolver-rules=MAP * ~NOTFOUND",  # It applies to IP addresses as well as names.
    "--no-proxy-server",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",  # The headless shell's spelling.
]
_WITHOUT_TEXT = ("image", "media", "font")
_SETTLING_MS = 5000


async def render(
    document: Download, downloader: Downloader, executable: str | None, sandbox: bool
) -> Download:
    """The document as its scripts leave it."""
    relay, opened = _Relay(document, downloader), AsyncExitStack()
    try:
        # A start or a stop that was cut short would leave processes behind.
        page = await uninterrupted(_new_page(opened, executable, sandbox))
        await page.context.route("**/*", relay.answer)
        await page.goto(document.url, wait_until="domcontentloaded", timeout=0)
        with suppress(playwright.TimeoutError):  # Some pages never stop asking.
            await page.wait_for_load_state("networkidle", timeout=_SETTLING_MS)
        url, html = page.url, await page.content()
    except playwright.Error as error:
        cause = error.message.partition("\n")[0]
        raise relay.failure or WebError(f"Could not render {document.url}: {cause}") from error
    finally:
        opened.push_async_callback(relay.stop)
        await uninterrupted(opened.aclose())
    if relay.failure:
        raise relay.failure
    body = html.encode(errors="replace")
    if downloader.is_over_limit or len(body) > downloader.max_bytes:
        raise downloader.too_large()
    return Download(url, body, "text/html", "utf-8")


async def _new_page(
    opened: AsyncExitStack, executable: str | None, sandbox: bool
) -> playwright.Page:
    driver = await opened.enter_async_context(playwright.async_playwright())
    try:
        browser = await driver.chromium.launch(
            executable_path=executable, chromium_sandbox=sandbox, args=_NO_NETWORK
        )
    except playwright.Error as error:
        raise UserError(
            "Could not start Chromium. Run `playwright install chromium`, or give Browser the path "
            f"of one. As root, it needs sandbox=False. The cause: {error.message:.300}"
        ) from error
    opened.push_async_callback(browser.close)
    return await browser.new_page(service_workers="block", accept_downloads=False)


class _Relay:
    """Answers the browser's requests."""

    def __init__(self, document: Download, downloader: Downloader) -> None:
        self.failure: WebError | None = None
        """Why the page could not go where a script or a refresh sent it."""

        self._document: Download | None = document
        self._downloader = downloader
        self._tasks: list[asyncio.Task[None]] = []
        self._stopped = False

    def answer(self, route: playwright.Route) -> None:
        if not self._stopped:
            self._tasks.append(asyncio.create_task(self._answer(route)))

    async def stop(self) -> None:
        self._stopped = True
        await cancel_and_wait(*self._tasks)

    async def _answer(self, route: playwright.Route) -> None:
        request = route.request
        if request.method != "GET" or request.resource_type in _WITHOUT_TEXT:
            await route.abort("aborted")
            return
        # The first request is for the document, which has been downloaded already.
        document, self._document = self._document, None
        try:
            download = document or await self._downloader.get(request.url)
        except WebError as error:
            if request.is_navigation_request() and _is_top(request.frame):
                self.failure = error
                # The browser would wait for ever for an aborted page to load.
                await route.fulfill(content_type="text/html", body="")
            else:
                await route.abort("aborted")
            return
        if not document and request.is_navigation_request() and download.redirected:
            # The browser would follow a real redirect by itself, without asking here.
            headers = {"Content-Type": "text/html", "Refresh": f"0; url={download.url}"}
            await route.fulfill(headers=headers, body="")
            return
        await route.fulfill(content_type=download.content_type, body=download.body)


def _is_top(frame: playwright.Frame) -> bool:
    return frame is frame.page.context.pages[0].main_frame
