"""Says what to set when a server is not there. Imported only once a call has failed.

The errors are still those of `openai`, so that programs which catch them go on working.
"""

from __future__ import annotations

import re

import aiohttp
import httpx2
import openai

from agents.exceptions import UserError
from agents.models.connection import Connection
from agents.models.failures import causes

# A 404 that names one of these is about that thing, and not about the path.
_NAMES_A_THING = re.compile(r"model|deployment|\bid\b", re.IGNORECASE)


class NoServerError(openai.APIConnectionError, UserError):
    """Nothing answers at the address."""


class NoSuchApiError(openai.NotFoundError, UserError):
    """The server does not have the API that was called."""


def explained(error: openai.APIError, connection: Connection, path: str) -> Exception | None:
    """A clearer error to raise in place of this one, if there is one."""
    url = connection.client.base_url.copy_with(userinfo=b"", query=None)
    address, setting = str(url).rstrip("/"), connection.address_setting
    if isinstance(error, openai.APIStatusError):
        if error.status_code not in (404, 405, 501) or _NAMES_A_THING.search(error.message):
            return None
        remedy = f"set {setting} to the API's root, which usually ends in /v1"
        if path == "/responses":
            remedy = f'call set_default_openai_api("chat_completions"), or {remedy}'
        message = f"The server at {address} has no {path}: {remedy}."
        return NoSuchApiError(message, response=error.response, body=error.body)
    for cause in causes(error):
        if isinstance(cause, aiohttp.ClientConnectorError | httpx2.ConnectError):
            why = " ".join(str(list(causes(cause))[-1]).split())
            message = f"Cannot connect to {address} ({why}): start the server, or set {setting}."
            return NoServerError(message=message, request=error.request)
        # The aiohttp transport reports a dropped connection as a timeout.
        if isinstance(cause, aiohttp.ClientConnectionError) and not isinstance(cause, TimeoutError):
            message = f"The connection to {address} broke: {cause}"
            return openai.APIConnectionError(message=message, request=error.request)
    return None
