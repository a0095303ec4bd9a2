"""How much of a session's history a run reads."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

from agents.exceptions import UserError

__all__ = ["SessionSettings", "coerce_session_settings", "resolve_session_limit"]


@dataclass
class SessionSettings:
    """Settings of a session, or of one run through `RunConfig.session_settings`."""

    limit: int | None = None
    """Read only this many of the latest items. None reads them all."""

    def __post_init__(self) -> None:
        if not isinstance(self.limit, int | None):
            raise UserError(f"A session's limit is a whole number or None, not {self.limit!r}.")

    def resolve(self, override: SessionSettings | dict[str, Any] | None) -> SessionSettings:
        """These settings, with whatever `override` sets in place of their own."""
        values = coerce_session_settings(override or {}).to_dict()
        return replace(self, **{name: each for name, each in values.items() if each is not None})

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def coerce_session_settings(value: SessionSettings | dict[str, Any]) -> SessionSettings:
    """Settings from either of the forms that a session accepts."""
    return value if isinstance(value, SessionSettings) else SessionSettings(**value)


def resolve_session_limit(
    explicit_limit: int | None, settings: SessionSettings | dict[str, Any] | None
) -> int | None:
    """The limit given to `get_items`, or failing that the one in the settings."""
    if explicit_limit is None:
        return coerce_session_settings(settings or {}).limit
    return explicit_limit
