"""Chooses which of Claude's thinking goes back to it.

Claude signs a thinking block together with the system prompt, tools and messages before it, and
refuses the request if any of those has changed, as they do at each handoff. So a block is stored
with a fingerprint of all that, and is left out of any request whose fingerprint differs.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable

from agents._core.util import json_bytes
from agents.history import Exchange
from agents.messages import Reasoning
from agents.models.anthropic_messages import encoded_messages, text_block
from agents.models.encoding import GO_ON

_USER = b'{"role":"user"'
_THINKING = tuple(
    b'{"role":"assistant","content":[{"type":"%s"' % kind
    for kind in (b"thinking", b"redacted_thinking")
)
_RESULT = b'{"type":"tool_result"'


class Transcript:
    """The encoded messages of one request."""

    def __init__(
        self, exchanges: Iterable[Exchange], origin: str, preamble: bytes, with_thinking: bool
    ) -> None:
        self.messages: list[bytes] = []
        self._hash = hashlib.sha256(preamble)
        self._origin = origin
        for exchange in exchanges:
            encoded = self._encoded(exchange, with_thinking)
            if encoded and not self.messages and not encoded.startswith(_USER):
                self.say("Hello.")  # The user speaks first.
            self._add(encoded)

    @property
    def fingerprint(self) -> str:
        return self._hash.hexdigest()[:24]

    @property
    def turn_lacks_thinking(self) -> bool:
        """Whether a reply since the user last spoke is under way, and began without thinking."""
        first_reply = None
        for encoded in reversed(self.messages):
            if encoded.startswith(_USER):
                break
            first_reply = encoded
        return first_reply is not None and not first_reply.startswith(_THINKING)

    def say(self, text: str) -> None:
        self._add(json_bytes({"role": "user", "content": [text_block(text)]}))

    def end_with_the_user(self) -> None:
        last = self.messages[-1] if self.messages else b""
        if not last.startswith(_USER) and _USER + b',"content":[' + _RESULT not in last:
            self.say(GO_ON)

    def _add(self, encoded: bytes) -> None:
        if encoded:
            self.messages.append(encoded)
            self._hash.update(encoded)

    def _encoded(self, exchange: Exchange, with_thinking: bool) -> bytes:
        origin = self._origin
        signed_for = {
            item.extra.get("prefix")
            for item in exchange.items
            if isinstance(item, Reasoning) and item.origin == origin
        }
        thinks = with_thinking and bool(signed_for) and signed_for == {self.fingerprint}
        key = f"{origin} with thinking" if thinks else origin
        if key not in exchange.encodings:
            items = exchange.seen_by(origin)
            kept = [item for item in items if thinks or not isinstance(item, Reasoning)]
            exchange.encodings[key] = encoded_messages(kept)
        return exchange.encodings[key]
