"""The `openai` client for a key and an address. Imported only once a model is called."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import httpx2
import openai

if TYPE_CHECKING:
    from openai._models import FinalRequestOptions


class AsyncOpenAI(openai.AsyncOpenAI):  # The name is sent as the User-Agent.
    """Nothing changes it once it is made, so it can reuse the address and headers of a request.

    To work them out again for each would be a tenth of what a model call costs.
    """

    _latest: tuple[object, httpx2.Request] | None = None
    """A request without its body, and all that it was made from."""

    def _build_request(self, options: FinalRequestOptions, **attempt: Any) -> httpx2.Request:
        body = options.content
        if not isinstance(body, bytes) or options.params:  # A query may hold a list that changes.
            return super()._build_request(options, **attempt)
        cookies = [cookie for cookie in self._client.cookies.jar if not cookie.is_expired()]
        makings = vars(options) | {"content": None}, attempt, cookies
        if not self._latest or self._latest[0] != makings:
            empty = options.model_copy(update={"content": b""})
            self._latest = makings, super()._build_request(empty, **attempt)
        return _with_body(self._latest[1], body)


def _with_body(empty: httpx2.Request, body: bytes) -> httpx2.Request:
    stream = httpx2.ByteStream(body)
    request = httpx2.Request(empty.method, empty.url, stream=stream, extensions=empty.extensions)
    request.headers = empty.headers.copy()
    request.headers["Content-Length"] = str(len(request.read()))
    return request
