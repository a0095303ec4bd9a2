"""The context variables through which ChatKit adds headers, one for each of OpenAI's APIs.

ChatKit imports the first from here, and the second from `openai_responses`.
"""

from contextvars import ContextVar

HEADERS_OVERRIDE: ContextVar[dict[str, str] | None] = ContextVar("chat_headers", default=None)
RESPONSES_HEADERS_OVERRIDE: ContextVar[dict[str, str] | None] = ContextVar(
    "responses_headers", default=None
)
