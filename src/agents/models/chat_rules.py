"""What some servers demand of a history, and would not find in one that began elsewhere."""

from __future__ import annotations

import hashlib
import re

from agents._util import Json, json_bytes
from agents.messages import Item
from agents.models.chat_messages import chat_messages
from agents.models.encoding import GO_ON, elements
from agents.models.servers import Server

_SHORT_ID = re.compile(r"[A-Za-z0-9]{9}")
# What Google documents as the signature of a call that Gemini did not make.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_NOTED = {"role": "assistant", "content": "Noted."}
_ROLE = b'{"role":"'  # Inside a string, these quotes would be escaped.


def encoded_for(server: Server, items: list[Item]) -> bytes:
    """One exchange, as this server takes it."""
    messages = chat_messages(items)
    if server.history_rule:
        for message in messages:
            _RULES[server.history_rule](message)
    if server.orders_roles and [m["role"] for m in messages[-2:]] == ["tool", "user"]:
        messages.insert(-1, _NOTED)
    return elements(messages)


def with_ordered_roles(exchanges: list[bytes]) -> list[bytes]:
    """The exchanges, with a filler wherever only an assistant or only a user may speak."""
    ordered: list[bytes] = []
    for exchange in exchanges:
        if (
            ordered
            and _ends_with(ordered[-1], b"tool")
            and not _starts_with(exchange, b"assistant")
        ):
            ordered.append(json_bytes(_NOTED))
        ordered.append(exchange)
    if ordered and _ends_with(ordered[-1], b"assistant"):
        ordered.append(json_bytes({"role": "user", "content": GO_ON}))
    return ordered


def _starts_with(exchange: bytes, role: bytes) -> bool:
    return exchange.startswith(_ROLE + role)


def _ends_with(exchange: bytes, role: bytes) -> bool:
    return exchange.startswith(_ROLE + role, exchange.rfind(_ROLE))


def _sign_calls(message: Json) -> None:
    if calls := message.get("tool_calls"):
        calls[0].setdefault("extra_content", _UNSIGNED)  # Only a reply's first call is signed.


def _add_reasoning(message: Json) -> None:
    if message["role"] == "assistant":
        message.setdefault("reasoning_content", " ")


def _shorten_ids(message: Json) -> None:
    for call in message.get("tool_calls", ()):
        call["id"] = _short(call["id"])
    if "tool_call_id" in message:
        message["tool_call_id"] = _short(message["tool_call_id"])


def _short(call_id: str) -> str:
    if _SHORT_ID.fullmatch(call_id):
        return call_id
    return hashlib.sha256(call_id.encode(errors="replace")).hexdigest()[:9]


_RULES = {
    "signed_calls": _sign_calls,
    "reasoned_replies": _add_reasoning,
    "short_ids": _shorten_ids,
}
