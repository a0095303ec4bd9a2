"""Says what to set when a server is not there. Imported only once a call has failed.

The errors are still those of `openai`, so that programs which catch them go on working.
"""

from __future__ import annotations

import re

import openai

from agents.exceptions import UserError
from agents.models.connection import OpenAIConnection
from agents.models.network import broken, unreachable

# A 404 that names one of these is about that thing, and not about the path.
_NAMES_A_THING = re.compile(r"model|deployment|\bid\b", re.IGNORECASE)
_NO_SUCH_MODEL = re.compile(r"model\b.*\b(not found|does not exist)", re.IGNORECASE)
_MOST_MODELS_TOLD = 30
_SECONDS_TO_LIST = 5


# Their `code` is the provider's.
class NoServerError(openai.APIConnectionError, UserError):  # type: ignore[misc]
    """Nothing answers at the address."""


class NoSuchApiError(openai.NotFoundError, UserError):  # type: ignore[misc]
    """The server does not have the API that was called."""


class NoSuchModelError(openai.NotFoundError, UserError):  # type: ignore[misc]
    """A local server does not have the model."""


async def explained(
    error: openai.APIError, connection: OpenAIConnection, path: str, model: str
) -> Exception | None:
    """A clearer error to raise in place of this one, if there is one."""
    if not isinstance(error, openai.APIStatusError):
        if message := unreachable(error, connection):
            return NoServerError(message=message, request=error.request)
        if message := broken(error, connection):
            return openai.APIConnectionError(message=message, request=error.request)
        return None
    lacks_model = error.status_code in (400, 404) and _NO_SUCH_MODEL.search(error.message)
    if lacks_model and connection.server.is_local:
        return await _with_models_listed(error, connection, model)
    if error.status_code not in (404, 405, 501) or _NAMES_A_THING.search(error.message):
        return None
    remedy = f"set {connection.address_setting} to the API's root, which usually ends in /v1"
    if path == "/responses" and connection.server.name == "openai":
        remedy = f'call set_default_openai_api("chat_completions"), or {remedy}'
    message = f"The server at {connection.address} has no {path}: {remedy}."
    return NoSuchApiError(message, response=error.response, body=error.body)


async def _with_models_listed(
    error: openai.APIStatusError, connection: OpenAIConnection, model: str
) -> Exception | None:
    client = connection.client.with_options(max_retries=0, timeout=_SECONDS_TO_LIST)
    try:
        names = sorted(entry.id for entry in (await client.models.list()).data or ())
    except (openai.APIError, AttributeError, TypeError, ValueError):
        return None  # The server's own words are then the best there are.
    prefix = connection.server.name
    has = ", ".join(f"{prefix}/{name}" for name in names[:_MOST_MODELS_TOLD]) or "none"
    if len(names) > _MOST_MODELS_TOLD:
        has += f" and {len(names) - _MOST_MODELS_TOLD} more"
    message = f"The server at {connection.address} has no model {model!r}. It has {has}."
    if prefix == "ollama":
        message += " Get others with `ollama pull NAME`."
    return NoSuchModelError(message, response=error.response, body=error.body)
