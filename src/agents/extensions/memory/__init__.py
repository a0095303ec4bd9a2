"""A session in any database that SQLAlchemy reaches. It needs the `sqlalchemy` extra."""

from agents.extensions.memory.sqlalchemy_session import SQLAlchemySession

__all__ = ["SQLAlchemySession"]
