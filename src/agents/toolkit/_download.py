"""Downloads a URL within the address rule and a size limit."""

from __future__ import annotations

import socket
from dataclasses import dataclass
from typing import Any

import aiohttp
from yarl import URL

from agents.toolkit.addresses import Networks, is_allowed
from agents.toolkit.web_errors import AddressRefusedError, WebError

_MAX_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)


@dataclass(frozen=True, slots=True)
class Download:
    url: str
    """After any redirects."""

    body: bytes
    media_type: str
    charset: str | None
    redirected: bool = False

    @property
    def content_type(self) -> str:
        return f"{self.media_type}; charset={self.charset}" if self.charset else self.media_type


class Downloader:
    """The downloads of one fetch, which share `max_bytes` and any cookies that they are given."""

    def __init__(self, allowed: Networks, max_bytes: int, user_agent: str) -> None:
        self._allowed, self.max_bytes = allowed, max_bytes
        self._received = 0
        # The session ignores proxy variables, as it must: a proxy would pick the address unseen.
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(socket_factory=self._checked_socket),
            headers={"User-Agent": user_agent},
            timeout=aiohttp.ClientTimeout(),
        )

    async def aclose(self) -> None:
        await self._session.close()

    @property
    def is_over_limit(self) -> bool:
        return self._received > self.max_bytes

    def too_large(self) -> WebError:
        return WebError(f"The page is larger than the limit of {self.max_bytes:,} bytes.")

    async def get(self, url: str) -> Download:
        target = _web_url(url)
        for redirects in range(_MAX_REDIRECTS + 1):
            try:
                async with self._session.get(target, allow_redirects=False) as response:
                    if response.status not in _REDIRECTS or "Location" not in response.headers:
                        return await self._read(response, redirects > 0)
                    target = _web_url(response.headers["Location"], base=target)
            except (aiohttp.ClientError, OSError, ValueError) as error:
                raise _explained(error, target) from error
        raise WebError(f"{url} redirects more than {_MAX_REDIRECTS} times.")

    def _checked_socket(self, address_info: tuple[Any, ...]) -> socket.socket:
        """Every connection starts here, after the name is looked up for the only time."""
        family, kind, protocol, _, (address, *_) = address_info
        if not is_allowed(address, self._allowed):
            # An OSError, so that the host's other addresses are tried. The same words for each
            # let the connector pass one of them on, and not a summary.
            raise _Refused("not a public address")
        return socket.socket(family, kind, protocol)

    async def _read(self, response: aiohttp.ClientResponse, redirected: bool) -> Download:
        if response.status >= 300:
            raise WebError(f"{response.url} answered with HTTP status {response.status}.")
        if (response.content_length or 0) > self.max_bytes:
            raise self.too_large()
        body = bytearray()
        # The client decompresses only as far as is read.
        async for part in response.content.iter_chunked(65_536):
            self._received += len(part)
            if self.is_over_limit:
                raise self.too_large()
            body += part
        url = str(response.url)
        return Download(url, bytes(body), response.content_type, response.charset, redirected)


class _Refused(OSError):
    pass


def _web_url(text: str, base: URL | None = None) -> URL:
    try:
        url = base.join(URL(text)) if base else URL(text.strip())
        if url.scheme in ("http", "https") and url.host:
            if url.user or url.password:
                raise WebError("A URL with a user name or password in it is not fetched.")
            return url
    except ValueError:
        pass
    subject = f"{base} redirects to {text!r:.200}, which" if base else f"{text!r:.200}"
    raise WebError(f"{subject} is not a valid URL that starts with http:// or https://.")


def _explained(error: Exception, url: URL) -> WebError:
    if isinstance(error.__cause__, _Refused):
        return AddressRefusedError(
            f"{url.host} is not at a public address, so it was not fetched. "
            "Only the program can allow it, with WebReader(allow=[...])."
        )
    return WebError(f"Could not fetch {url}: {' '.join(str(error).split()):.300}")
