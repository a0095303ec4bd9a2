"""Splits a server-sent event stream into its JSON payloads."""

from __future__ import annotations

import codecs
import json

from agents._util import Json

DONE: Json = {"object": "[DONE]"}
"""Stands for the `[DONE]` that ends a Chat Completions stream."""

_decode = json.JSONDecoder(strict=False).decode


def parse_object(text: bytes) -> Json:
    """A JSON object, or ValueError."""
    value = _decode(text.removeprefix(codecs.BOM_UTF8).decode(errors="replace"))
    if not isinstance(value, dict):
        raise ValueError(f"expected a JSON object, not {type(value).__name__}")
    return value


class SseDecoder:
    """Takes bytes as they arrive. A plain JSON body, sent instead of a stream, is one payload."""

    def __init__(self) -> None:
        self._unfinished_line: list[bytes] = []
        self._unfinished_data = b""
        self._other_lines: list[bytes] | None = []
        """What came before any data did. None once data has come."""

    def feed(self, chunk: bytes) -> list[Json]:
        """The payloads that this chunk completes. Raises ValueError for data that is no JSON."""
        lines, newline, rest = chunk.rpartition(b"\n")
        if not newline:
            self._unfinished_line.append(rest)
            return []
        block = b"".join((*self._unfinished_line, lines, newline))
        self._unfinished_line = [rest]
        return self._payloads(block)

    def close(self) -> list[Json]:
        """Whatever whole payload is left when the stream ends. A torn one is dropped."""
        payloads = self._payloads(b"".join(self._unfinished_line))
        body = b"\n".join(self._other_lines or ()).strip()
        return [parse_object(body)] if body.startswith((b"{", b"<")) else payloads

    def _payloads(self, block: bytes) -> list[Json]:
        payloads = []
        if self._other_lines is not None:
            block = block.removeprefix(codecs.BOM_UTF8)
        for line in block.splitlines():
            if line.startswith(b"data:"):
                self._other_lines = None
                # Some servers leave out the blank line after an event, so do not wait for it.
                data = self._unfinished_data + line[5:]
                try:
                    payloads.append(parse_object(data))
                    self._unfinished_data = b""
                except ValueError:
                    if data.strip() == b"[DONE]":
                        payloads.append(DONE)
                    elif data.strip():
                        self._unfinished_data = data + b"\n"
            elif not line and self._unfinished_data:
                raise ValueError(f"an event is not a JSON object: {self._unfinished_data!r:.200}")
            elif self._other_lines is not None:
                self._other_lines.append(line)
        return payloads
