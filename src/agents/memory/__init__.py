"""Sessions: a history that `Runner` reads before a run and adds to as the run goes."""

from agents.memory.session import Session, SessionABC, SessionInputCallback, await_session_mutation
from agents.memory.session_settings import (
    SessionSettings,
    coerce_session_settings,
    resolve_session_limit,
)
from agents.memory.sqlite_session import SQLiteSession

__all__ = [
    "SQLiteSession",
    "Session",
    "SessionABC",
    "SessionInputCallback",
    "SessionSettings",
    "await_session_mutation",
    "coerce_session_settings",
    "resolve_session_limit",
]
