"""Keeps a benchmark's tables apart from whatever else is in a PostgreSQL database."""

import uuid
from contextlib import contextmanager
from urllib.parse import quote


@contextmanager
def scratch_schema(url):
    """The URL of a new schema, which is dropped afterwards. With no URL, None."""
    if url is None:
        yield None
        return
    import psycopg

    schema = f"benchmark_{uuid.uuid4().hex}"

    def execute(statement):  # No connection is kept, since the caller may fork.
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(statement)

    execute(f"CREATE SCHEMA {schema}")
    try:
        yield f"{url}{'&' if '?' in url else '?'}options={quote(f'-csearch_path={schema}')}"
    finally:
        execute(f"DROP SCHEMA {schema} CASCADE")
