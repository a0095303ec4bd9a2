"""Breaks lines between words, in text that arrives a piece at a time."""

from __future__ import annotations

import re

from rich.cells import cell_len

_PIECES = re.compile(r"\n|[ \t]|[^ \t\n]+")
_LONGEST_WORD = 30
"""A longer one, such as an address or a Chinese sentence, is left for the terminal to break."""


class Wrapper:
    def __init__(self, width: int, column: int = 0) -> None:
        self._width, self._column = width, column
        self._gap = self._word = ""
        self._is_code = self._is_long = False

    def feed(self, text: str) -> str:
        """What can be shown now. A word is held until it is whole."""
        shown = []
        for piece in _PIECES.findall(text):
            if piece in " \t\n":
                shown.append(self._release())
                self._gap, self._is_long = self._gap + piece, False
                if piece == "\n":
                    shown.append(self._gap)
                    self._gap, self._column = "", 0
            else:
                self._word += piece
                self._is_long |= cell_len(self._word) > _LONGEST_WORD
                shown.append(self._release() if self._is_long else "")
        return "".join(shown)

    def end(self) -> str:
        """The rest, as far as the end of a line."""
        rest = self._release()
        return rest + "\n" * bool(self._column)

    def _release(self) -> str:
        if not self._word:
            return ""
        word, gap = self._word, self._gap
        self._word = self._gap = ""
        self._is_code ^= word.startswith("```") and word.count("```") == 1
        self._column += cell_len(gap.expandtabs() + word)
        # Code gets copied, and a line break would change its meaning.
        if self._column > self._width and gap and not (self._is_code or self._is_long):
            self._column = cell_len(word)
            return "\n" + word
        self._column = (self._column - 1) % self._width + 1 if self._column else 0
        return gap + word
