"""Tool names that every provider accepts, derived from whatever users call things."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Container
from difflib import get_close_matches
from functools import lru_cache, partial
from typing import Any

_MAX_LENGTH = 64
_LEGAL = re.compile(rf"[A-Za-z0-9_-]{{1,{_MAX_LENGTH}}}")

REMOTE_APPROVAL = "remote_approval"
"""The tool by which a remote agent asks for an approval."""


def legal_name(name: str) -> str:
    """`name` if it is legal. Otherwise a legal form, with a digest of what had to be left out."""
    if _LEGAL.fullmatch(name):
        return name
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if name.isascii() and 0 < len(plain) <= _MAX_LENGTH:
        return plain
    return _with_digest(plain, name)


@lru_cache(maxsize=1024)  # An agent's handoffs are named again at every turn.
def snake_name(name: str) -> str:
    """A legal lower-case name: `transfer_to_Billing Agent` gives `transfer_to_billing_agent`."""
    return legal_name("".join(c if c.isalnum() or not c.isascii() else "_" for c in name).lower())


def unique_name(name: str, owner: str, taken: Container[str]) -> str:
    """`name`, or if that is taken a variant of it that is always the same for this `owner`."""
    while name in taken:
        name = _with_digest(name, owner + name)
    return name


def did_you_mean(name: str, known: list[str]) -> str:
    """A sentence that offers the nearest valid name, or nothing if none is near."""
    nearest = get_close_matches(name, known, n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def _with_digest(stem: str, source: str) -> str:
    digest = hashlib.sha256(source.encode(errors="replace")).hexdigest()[:8]
    return f"{stem.rstrip('_')[: _MAX_LENGTH - 9] or 'tool'}_{digest}"


def callable_name(function: Callable[..., Any]) -> str:
    """What a function, a partial or a callable object goes by."""
    while isinstance(function, partial) and not hasattr(function, "__name__"):
        function = function.func
    return getattr(function, "__name__", type(function).__name__)
