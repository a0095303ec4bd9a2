"""Splits a server-sent event stream into its JSON payloads."""

from __future__ import annotations

import codecs
import json
from collections.abc import Iterator

from agents._core.util import Json

DONE: Json = {"object": "[DONE]"}
"""Stands for the `[DONE]` that ends a Chat Completions stream."""

_decode = json.JSONDecoder(strict=False).decode


def parse_object(text: bytes) -> Json:
    """A JSON object, or ValueError."""
    import pydantic_core

    try:
        # Three times as fast, but it forgives nothing. Its cache would hold on to ids.
        value = pydantic_core.from_json(text, cache_strings="keys")
    except ValueError:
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

    def feed(self, chunk: bytes) -> Iterator[Json]:
        """The payloads that this chunk completes. Raises ValueError for data that is no JSON."""
        lines, newline, rest = chunk.rpartition(b"\n")
        if not newline:
            self._unfinished_line.append(rest)
            return iter(())
        block = b"".join((*self._unfinished_line, lines, newline))
        self._unfinished_line = [rest]
        return self._payloads(block)

    def close(self) -> Iterator[Json]:
        """Whatever whole payload is left when the stream ends. A torn one is dropped."""
        yield from self._payloads(b"".join(self._unfinished_line))
        body = b"\n".join(self._other_lines or ()).strip()
        if body.startswith((b"{", b"<")):
            yield parse_object(body)

    def _payloads(self, block: bytes) -> Iterator[Json]:
        if self._other_lines is not None:
            block = block.removeprefix(codecs.BOM_UTF8)
        for line in block.splitlines():
            if line.startswith(b"data:"):
                self._other_lines = None
                # Some servers leave out the blank line after an event, so do not wait for it.
                data = self._unfinished_data + line[5:]
                try:
                    payload = parse_object(data)
                except ValueError:
                    if data.strip() == b"[DONE]":
                        yield DONE
                    elif data.strip():
                        self._unfinished_data = data + b"\n"
                else:
                    self._unfinished_data = b""
                    yield payload
            elif not line and self._unfinished_data:
                raise ValueError(f"an event is not a JSON object: {self._unfinished_data!r:.200}")
            elif self._other_lines is not None:
                self._other_lines.append(line)
