"""What some servers demand of a history, and would not find in one that began elsewhere."""

from __future__ import annotations

import hashlib
import json
import re
from itertools import takewhile

from agents._core.util import Json, json_bytes
from agents.messages import Item, Reasoning, text_of
from agents.models.chat_messages import chat_messages
from agents.models.encoding import GO_ON, elements
from agents.models.profiles import Profile

_SHORT_ID = re.compile(r"[A-Za-z0-9]{9}")
# What Google documents as the signature of a call that Gemini did not make.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_NOTED = {"role": "assistant", "content": "Noted."}
_ROLE = b'{"role":"'  # Inside a string, these quotes would be escaped.
_DEVELOPER = _ROLE + b"developer"
_SYSTEM = _ROLE + b"system", _DEVELOPER


def encoded_for(profile: Profile, items: list[Item]) -> bytes:
    """One exchange, as this server takes it."""
    if profile.history_rule == "no_reasoning":
        items = [item for item in items if not isinstance(item, Reasoning)]
    messages = chat_messages(items)
    if rule := _RULES.get(profile.history_rule or ""):
        for message in messages:
            rule(message)
    if profile.orders_roles and [m["role"] for m in messages[-2:]] == ["tool", "user"]:
        messages.insert(-1, _NOTED)
    return elements(messages)


def arranged(
    profile: Profile, instructions: list[str | None], exchanges: list[bytes]
) -> list[bytes]:
    """The instructions and then the exchanges, with every role where the server allows it."""
    if profile.system_messages == "first_only":
        opening = list(takewhile(lambda exchange: exchange.startswith(_SYSTEM), exchanges))
        instructions = [*instructions, *map(_text, opening)]
        exchanges = [
            _as_users(each) if each.startswith(_SYSTEM) else each
            for each in exchanges[len(opening) :]
        ]
    elif profile.system_messages == "no_developer":
        exchanges = [
            each.replace(_DEVELOPER, _SYSTEM[0], 1) if each.startswith(_DEVELOPER) else each
            for each in exchanges
        ]
    if profile.orders_roles:
        exchanges = _with_ordered_roles(exchanges)
    if text := "\n\n".join(filter(None, instructions)):
        return [json_bytes({"role": "system", "content": text}), *exchanges]
    return exchanges


def _text(exchange: bytes) -> str:
    return text_of(json.loads(exchange)["content"])


def _as_users(exchange: bytes) -> bytes:
    return json_bytes({"role": "user", "content": f"<system>{_text(exchange)}</system>"})


def _with_ordered_roles(exchanges: list[bytes]) -> list[bytes]:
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
