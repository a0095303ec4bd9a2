"""A session on a SQLAlchemy engine, in the same tables as the OpenAI Agents SDK's."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any, Self, TypeVar
from weakref import WeakKeyDictionary

from agents._core.files import create_empty
from agents._core.util import Json, logger, needs_extra, uninterrupted
from agents.exceptions import UserError
from agents.items import TResponseInputItem
from agents.memory.session import SessionABC
from agents.memory.session_settings import (
    SessionSettings,
    coerce_session_settings,
    resolve_session_limit,
)

with needs_extra("sqlalchemy"):
    import sqlalchemy as sql
    from sqlalchemy.exc import DBAPIError, IntegrityError
    from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

__all__ = ["SQLAlchemySession"]

T = TypeVar("T")

# By engine, the lock that its users on one event loop share.
_locks: WeakKeyDictionary[sql.Engine, tuple[asyncio.AbstractEventLoop, asyncio.Lock]]
_locks = WeakKeyDictionary()


class SQLAlchemySession(SessionABC):
    """A session in the database of `engine`, which many sessions and processes may share."""

    def __init__(
        self,
        session_id: str,
        *,
        engine: AsyncEngine,
        create_tables: bool = False,
        sessions_table: str = "agent_sessions",
        messages_table: str = "agent_messages",
        session_settings: SessionSettings | dict[str, Any] | None = None,
        ensure_ascii: bool = True,
    ) -> None:
        if not isinstance(engine, AsyncEngine):
            raise UserError(
                f"engine is a {type(engine).__name__}. Make one with create_async_engine(), "
                "or call SQLAlchemySession.from_url(session_id, url=...)."
            )
        if engine.dialect.name == "sqlite":
            _keep_new_file_private(engine.sync_engine)
        self.session_id = session_id
        self.engine = engine
        self.session_settings = coerce_session_settings(session_settings or {})
        self._sessions, self._messages = _tables(sessions_table, messages_table)
        self._may_lack_tables = create_tables
        self._ensure_ascii = ensure_ascii

    @classmethod
    def from_url(
        cls,
        session_id: str,
        *,
        url: str,
        engine_kwargs: dict[str, Any] | None = None,
        **options: Any,
    ) -> Self:
        """A session with an engine of its own. Close that with `await session.engine.dispose()`."""
        return cls(session_id, engine=create_async_engine(url, **engine_kwargs or {}), **options)

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """The latest `limit` items, the oldest first. The settings give the default limit."""
        limit = resolve_session_limit(limit, self.session_settings)
        found = await self._transact(lambda db: self._latest(db, limit))
        return [item for _, item in reversed(found)]

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Add items at the end: all of them or none."""
        rows = [{"session_id": self.session_id, "message_data": self._encoded(i)} for i in items]

        async def add(db: AsyncConnection) -> None:
            if not await self._lock_session(db):
                await db.execute(self._sessions.insert().values(session_id=self.session_id))
            await db.execute(self._messages.insert(), rows)

        if rows:
            try:
                await self._transact(add)
            except IntegrityError:  # Another writer has just made the session's row.
                await self._transact(add)

    async def pop_item(self) -> TResponseInputItem | None:
        """Remove the latest item and return it, or return None if there is none."""

        async def pop(db: AsyncConnection) -> Any:
            await self._lock_session(db)
            if not (found := await self._latest(db, 1)):
                return None
            row_id, item = found[0]
            await db.execute(self._messages.delete().where(self._messages.c.id == row_id))
            return item

        item: TResponseInputItem | None = await self._transact(pop)
        return item

    async def clear_session(self) -> None:
        """Remove every item of this session."""

        async def clear(db: AsyncConnection) -> None:
            await self._lock_session(db)
            for table in (self._messages, self._sessions):
                await db.execute(table.delete().where(table.c.session_id == self.session_id))

        await self._transact(clear)

    async def _transact(self, work: Callable[[AsyncConnection], Awaitable[T]]) -> T:
        async def whole() -> T:
            if self._may_lack_tables:
                await self._create_tables()
            async with self._transaction() as db:
                return await work(db)

        return await uninterrupted(whole())

    @asynccontextmanager
    async def _transaction(self) -> AsyncIterator[AsyncConnection]:
        # SQLite has one writer at a time, and in memory one connection for every transaction.
        is_sqlite = self.engine.dialect.name == "sqlite"
        async with _lock_of(self.engine) if is_sqlite else nullcontext(), self.engine.begin() as db:
            yield db

    async def _create_tables(self) -> None:
        # Each table may be made by someone else between the look for it and our own attempt.
        for attempts_left in (2, 1, 0):
            try:
                async with self._transaction() as db:
                    await db.run_sync(self._sessions.metadata.create_all)
                break
            except DBAPIError:
                if not attempts_left:
                    raise
        self._may_lack_tables = False

    async def _lock_session(self, db: AsyncConnection) -> bool:
        """Whether the session has a row. To update it makes other writers wait."""
        touch = self._sessions.update().where(self._sessions.c.session_id == self.session_id)
        result = await db.execute(touch.values(updated_at=sql.func.current_timestamp()))
        return bool(result.rowcount)

    async def _latest(self, db: AsyncConnection, limit: int | None) -> list[tuple[int, Any]]:
        """Row ids and items, the newest first. A damaged row does not count towards the limit."""
        columns = self._messages.c
        query = sql.select(columns.id, columns.message_data).order_by(columns.id.desc())
        query = page = query.where(columns.session_id == self.session_id)
        found: list[tuple[int, Any]] = []
        while limit is None or len(found) < limit:
            wanted = None if limit is None else limit - len(found)
            rows = (await db.execute(page.limit(wanted))).all()
            found += [(id, item) for id, data in rows if (item := self._decoded(id, data))]
            if wanted is None or len(rows) < wanted:
                break
            page = query.where(columns.id < rows[-1].id)
        return found

    def _encoded(self, item: object) -> str:
        if not isinstance(item, dict):
            raise UserError(
                f'A session item is a dict such as {{"role": "user", "content": "Hi"}}, '
                f"not {item!r:.200}."
            )
        try:
            text = json.dumps(item, ensure_ascii=self._ensure_ascii, separators=(",", ":"))
        except (TypeError, ValueError) as error:
            raise UserError(f"A session item must hold only JSON values: {error}.") from error
        return text.encode(errors="backslashreplace").decode()  # A lone surrogate, as JSON has it.

    def _decoded(self, row_id: int, data: str) -> Any:
        try:
            if isinstance(item := json.loads(data), dict):
                return item
        except ValueError:
            pass
        logger.warning("Skipped row %s of %s: not a JSON object.", row_id, self._messages.name)
        return None


def _keep_new_file_private(engine: sql.Engine) -> None:
    if not sql.event.contains(engine, "do_connect", _create_file):
        sql.event.listen(engine, "do_connect", _create_file)


def _create_file(dialect: object, record: object, arguments: list[Any], options: Json) -> None:
    """SQLite would make it readable by all. A URI has its own say on whether to make a file."""
    name = arguments[0]
    if name not in ("", ":memory:") and not (options.get("uri") and name.startswith("file:")):
        create_empty(Path(name))


def _lock_of(engine: AsyncEngine) -> asyncio.Lock:
    loop, held = asyncio.get_running_loop(), _locks.get(engine.sync_engine)
    if held is None or held[0] is not loop:
        held = _locks[engine.sync_engine] = loop, asyncio.Lock()
    return held[1]


@lru_cache(maxsize=32)  # SQLAlchemy caches its compiled statements by table object.
def _tables(sessions: str, messages: str) -> tuple[sql.Table, sql.Table]:
    def timestamp(name: str) -> sql.Column[Any]:
        now = sql.text("CURRENT_TIMESTAMP")
        return sql.Column(name, sql.TIMESTAMP, server_default=now, nullable=False)

    metadata = sql.MetaData()
    key = sql.Column("session_id", sql.String, primary_key=True)
    owners = sql.Table(sessions, metadata, key, timestamp("created_at"), timestamp("updated_at"))
    return owners, sql.Table(
        messages,
        metadata,
        sql.Column("id", sql.Integer, primary_key=True),
        sql.Column("session_id", sql.ForeignKey(key, ondelete="CASCADE"), nullable=False),
        sql.Column("message_data", sql.Text, nullable=False),
        timestamp("created_at"),
        sql.Index(f"idx_{messages}_session_id", "session_id", "id"),
        sqlite_autoincrement=True,
    )
