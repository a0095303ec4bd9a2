"""What records are made of. These are stored too, so they may never change meaning."""

from __future__ import annotations

import time
from dataclasses import field
from typing import Annotated, Any, TypeAlias

from agents._core.util import immutable
from agents.items import CallStatus
from agents.messages import Content, Item

LIVE = {"exclude": True}
"""Marks a Python object that is not stored, and so is None in a record that has been read back."""


class ByKind:
    """Tells pydantic to read a union by its `kind`, without loading it for a run in memory."""

    @staticmethod
    def __get_pydantic_core_schema__(union: Any, handler: Any) -> Any:
        from pydantic import Field

        return handler.generate_schema(Annotated[union, Field(discriminator="kind")])


class _ByTruth:
    """Tells pydantic to read null as false: logs exist in which a program's None was stored."""

    @staticmethod
    def __get_pydantic_core_schema__(flag: Any, handler: Any) -> Any:
        from pydantic import BeforeValidator

        return handler.generate_schema(Annotated[flag, BeforeValidator(lambda v: v or False)])


AnyItem: TypeAlias = Annotated[Item, ByKind]
Flag: TypeAlias = Annotated[bool, _ByTruth]


@immutable
class Fact:
    at: float = field(default_factory=time.time, compare=False, kw_only=True)


@immutable
class Entry:
    """An item, and the agent whose turn it belongs to."""

    agent: str
    item: AnyItem
    is_handoff: bool = False
    target: str | None = None
    finished: Any = field(default=None, compare=False, metadata=LIVE)
    """For a tool's result, the `CallFinished` that has its Python value."""

    posted: Any = field(default=None, compare=False, metadata=LIVE)
    """For the note that tells a model what staff wrote, the `Posted`."""


@immutable
class Recorded:
    """A call's result, for the same call to be given if it is made again."""

    name: str
    arguments: str
    status: CallStatus
    output: Content
    is_json: bool = False
    hands_to: str | None = None


@immutable
class ServerHistory:
    """The provider holds the history, and is sent only what is new."""

    previous_response_id: str | None = None
    conversation_id: str | None = None


@immutable
class Filtered:
    """What a handoff's filter made of the history."""

    input: tuple[AnyItem, ...]
    shown: tuple[Entry, ...]
    """What the target sees after `input`."""

    kept: tuple[Entry, ...]
    """What results and sessions get of the handoff's own turn."""
