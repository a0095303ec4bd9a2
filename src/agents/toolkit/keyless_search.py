"""Searches the web with no key, through the public search pages that `ddgs` reads."""

from __future__ import annotations

import asyncio
import os
import re

from agents._core.unicode import encodable
from agents._core.util import needs_extra
from agents.exceptions import UserError
from agents.toolkit.search import Search, SearchResult
from agents.toolkit.serper import SerperSearch
from agents.toolkit.web_errors import WebError

__all__ = ["DDGSSearch", "web_search"]


class DDGSSearch(Search):
    """Needs the `search` extra. `country` and `language` are codes, such as "de".

    `ddgs` picks among public sites, such as DuckDuckGo, Yahoo, Startpage, Wikipedia and Grokipedia.
    It cannot tell a refusal from a search that found nothing, so both raise `WebError`.
    """

    def __init__(
        self, *, country: str | None = None, language: str | None = None, timeout: float = 20
    ) -> None:
        super().__init__(timeout)
        with needs_extra("search"):
            import ddgs

        self._client_type = ddgs.DDGS
        self._region = f"{_code('country', country or 'us')}-{_code('language', language or 'en')}"

    async def _find(self, query: str, limit: int) -> list[SearchResult]:
        return await asyncio.to_thread(self._ask_engines, encodable(query), limit)

    def _ask_engines(self, query: str, limit: int) -> list[SearchResult]:
        from ddgs.exceptions import DDGSException

        try:
            # A client of its own, since its parsers are not safe to share between threads.
            rows = self._client_type().text(query, region=self._region, max_results=limit)
        except DDGSException as error:
            # To `ddgs`, a refusal looks like a page with no results. Its text may name a proxy.
            raise WebError(
                "No search engine gave a result. They may be out of reach or refusing requests, "
                "or nothing may match."
            ) from error
        return [SearchResult(row["title"], row["href"], row["body"]) for row in rows if row["href"]]


def web_search(
    *, country: str | None = None, language: str | None = None, timeout: float = 20
) -> Search:
    """A `SerperSearch` if the environment is set up for one, and otherwise a `DDGSSearch`."""
    # A blank key is a secret that failed to load, and no reason to send queries elsewhere.
    uses_serper = "SERPER_API_KEY" in os.environ or "SERPER_BASE_URL" in os.environ
    kind = SerperSearch if uses_serper else DDGSSearch
    return kind(country=country, language=language, timeout=timeout)


def _code(name: str, given: str) -> str:
    """Without a variant, as in pt-BR, which `ddgs` cannot take. It puts the code in host names."""
    found = isinstance(given, str) and re.fullmatch(r"([a-z]{2,3})(-[a-z]+)?", given.lower())
    if not found:
        raise UserError(f'{name} is a code such as "de", not {given!r:.100}.')
    return found[1]
