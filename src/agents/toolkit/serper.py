"""Searches the web through Serper, which gives Google's results."""

from __future__ import annotations

import os

from pydantic import BaseModel, ValidationError

from agents._core.util import json_bytes
from agents.exceptions import UserError
from agents.toolkit.search import Search, SearchResult
from agents.toolkit.web_errors import WebError

__all__ = ["SerperSearch"]

_REMEDIES = {
    400: "The account may be out of credits.",
    401: "Check SERPER_API_KEY.",
    403: "Check SERPER_API_KEY.",
    429: "Search less often.",
}


class _Entry(BaseModel):
    title: str | None = None
    link: str | None = None
    snippet: str | None = None


class _Answer(BaseModel):
    organic: list[_Entry] = []


class SerperSearch(Search):
    """Needs `api_key` or `SERPER_API_KEY`. `country` and `language` are codes, such as "de"."""

    def __init__(
        self,
        api_key: str | None = None,
        *,
        country: str | None = None,
        language: str | None = None,
        timeout: float = 20,
        base_url: str | None = None,
    ) -> None:
        super().__init__(timeout)
        self._key = (api_key or os.environ.get("SERPER_API_KEY", "")).strip()
        if not self._key:
            raise UserError(
                "No key for web search: set SERPER_API_KEY to one from serper.dev, or use "
                "DDGSSearch, which needs none."
            )
        base_url = base_url or os.environ.get("SERPER_BASE_URL") or "https://google.serper.dev"
        self._url = f"{base_url.rstrip('/')}/search"
        self._locale = {key: code for key, code in (("gl", country), ("hl", language)) if code}

    async def _find(self, query: str, limit: int) -> list[SearchResult]:
        body = await self._post({"q": query, "num": limit, **self._locale})
        try:
            entries = _Answer.model_validate_json(body).organic
        except ValidationError as error:
            raise WebError("The search service's answer is not in Serper's format.") from error
        return [SearchResult(e.title or "", e.link, e.snippet or "") for e in entries if e.link]

    async def _post(self, request: dict[str, object]) -> bytes:
        import aiohttp

        try:
            async with (
                aiohttp.ClientSession(trust_env=True, timeout=aiohttp.ClientTimeout()) as session,
                session.post(
                    self._url,
                    data=json_bytes(request),
                    headers={"X-API-KEY": self._key, "Content-Type": "application/json"},
                    allow_redirects=False,  # The key would go along.
                ) as response,
            ):
                if response.status != 200:
                    problem = f"The search failed with HTTP status {response.status}."
                    raise WebError(f"{problem} {_REMEDIES.get(response.status, '')}".strip())
                return await response.read()
        except aiohttp.ClientError as error:
            raise WebError(f"Could not reach the search service: {error}") from error
