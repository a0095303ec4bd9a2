"""Fixtures that run a test on every store. Import them in a conftest.py.

`store` is a new, empty store. `location` is where two stores or processes can meet: pass it to
`open_store`. `postgres_url` leads to a schema of the test's own, and `pgbouncer_url` to a
database of its own behind PgBouncer.
"""

import asyncio
import os
import uuid
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote, urlsplit

import pytest

from agents.stores import MemoryStore, PostgresStore, SQLiteStore

__all__ = ["location", "open_store", "pgbouncer_url", "postgres_url", "store"]

POSTGRES = pytest.param("postgres", marks=pytest.mark.postgres)


def open_store(location, **options):
    kind = PostgresStore if location.startswith("postgres") else SQLiteStore
    return kind(location, **options)


@pytest.fixture
def postgres_url():
    import psycopg

    server, schema = os.environ["TEST_POSTGRES_URL"], f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        options = f"options={quote(f'-csearch_path={schema}')}&application_name={schema}"
        yield f"{server}{'&' if '?' in server else '?'}{options}"
        connection.execute(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture
def pgbouncer_url():
    import psycopg

    # Not a schema, as PgBouncer does not pass `options` on.
    database = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(os.environ["TEST_POSTGRES_URL"], autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {database}")
        yield urlsplit(os.environ["TEST_PGBOUNCER_URL"])._replace(path=f"/{database}").geturl()
        connection.execute(f"DROP DATABASE {database} WITH (FORCE)")


@pytest.fixture(params=["sqlite", POSTGRES])
def location(request):
    return _location(request)


@pytest.fixture(params=["memory", "sqlite", POSTGRES])
def store(request):
    # Not async, so that tests which run their own loops can use it too.
    made = MemoryStore() if request.param == "memory" else open_store(_location(request))
    yield made
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, made.close()).result()


def _location(request):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return str(request.getfixturevalue("tmp_path") / "store.db")
