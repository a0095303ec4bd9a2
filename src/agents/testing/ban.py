"""The switch that keeps tests away from real models."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from agents.models.ban import bans


@contextmanager
def forbid_real_models() -> Iterator[None]:
    """Make every call to a provider raise `RealModelCall`, in all of this process's threads.

    If something catches that error, the end of the block raises it again.
    """
    key = object()
    refused = bans[key] = []
    try:
        yield
    finally:
        del bans[key]
    if refused:
        refused[0].add_note("The error was caught, and is raised again as the ban ends.")
        raise refused[0]
