"""Sets up a SQLite file that has one purpose, and refuses one that has another."""

from __future__ import annotations

import sqlite3
from dataclasses import dataclass

from agents._core.install import upgrade_advice
from agents.exceptions import StoreError
from agents.stores.sqlite_file import transaction


@dataclass(frozen=True, kw_only=True)
class SQLiteFormat:
    purpose: str
    application_id: int
    first_schema: tuple[str, ...]
    """The statements that make version 1."""

    latest_version: int

    def prepare(self, db: sqlite3.Connection, path: object) -> None:
        if _is_empty(db):
            with transaction(db, "IMMEDIATE"):
                # Another process may have got here first.
                if _is_empty(db):
                    for statement in self.first_schema:
                        db.execute(statement)
                    db.execute(f"PRAGMA application_id = {self.application_id}")
                    db.execute("PRAGMA user_version = 1")
        if db.execute("PRAGMA application_id").fetchone() != (self.application_id,):
            raise StoreError(
                f"{path} is a database of another kind. Give the {self.purpose} a file of its own."
            )
        if version_of(db) > self.latest_version:
            raise StoreError(f"{path} was made by a later version. {upgrade_advice()}")


def version_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _is_empty(db: sqlite3.Connection) -> bool:
    return not db.execute("SELECT 1 FROM sqlite_master").fetchall()
