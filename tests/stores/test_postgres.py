import asyncio
import socket
import traceback
from contextlib import suppress
from urllib.parse import urlsplit

import pytest

from agents.exceptions import StoreError, UserError
from agents.stores import PostgresStore
from agents.stores.summary import Snapshot
from tests.stores.helpers import IDLE, add, connected, eventually, output_of, sql

OTHER_CONNECTIONS = """FROM pg_stat_activity
    WHERE application_name = current_setting('application_name') AND pid <> pg_backend_pid()"""


class Network:
    """A relay to the test server that can lose a request, its reply or everything, or go silent."""

    def __init__(self, url):
        self.target = urlsplit(url)
        self.lose = None
        self.down = self.stay_down = self.silent = False
        self.tasks = set()

    async def start(self):
        self.server = await asyncio.start_server(self.relay, "127.0.0.1", 0)
        port = self.server.sockets[0].getsockname()[1]
        user = self.target.netloc.rpartition("@")[0]
        url = self.target._replace(netloc=f"{user}@127.0.0.1:{port}").geturl()
        self.url = url + "&sslmode=disable"

    async def relay(self, from_client, to_client):
        self.tasks.add(asyncio.current_task())
        from_server, to_server = await asyncio.open_connection(
            self.target.hostname, self.target.port
        )
        doomed = False

        async def requests():
            nonlocal doomed
            while (data := await from_client.read(65536)) and not self.down:
                if self.lose and b"MARK" in data:
                    lose, self.lose, self.down = self.lose, None, self.stay_down
                    if lose == "request":
                        return
                    doomed = True
                if not self.silent:
                    to_server.write(data)

        async def replies():
            while (data := await from_server.read(65536)) and not doomed:
                to_client.write(data)

        async def until_done(pump):
            with suppress(ConnectionError):
                await pump
            to_client.close()
            to_server.close()

        await asyncio.gather(until_done(requests()), until_done(replies()))


@pytest.fixture
async def network(postgres_url):
    made = Network(postgres_url)
    await made.start()
    yield made
    made.server.close()
    await asyncio.gather(*made.tasks)


@pytest.mark.postgres
@pytest.mark.parametrize("lose", ["request", "reply"])
@pytest.mark.parametrize("earlier", [[], ["0"]])
async def test_a_commit_cut_off_happens_exactly_once(network, lose, earlier):
    async with PostgresStore(network.url) as store:
        await add(store, "a", *earlier)
        network.lose = lose
        await add(store, "a", '"MARK"', "2")
        assert network.lose is None
        assert await store.read("a") == [*earlier, '"MARK"', "2"]


@pytest.mark.postgres
@pytest.mark.parametrize("lose, expected", [("request", []), ("reply", ['"MARK"', "2"])])
async def test_an_unknown_outcome_is_said_to_be_and_the_store_recovers(network, lose, expected):
    async with PostgresStore(network.url, timeout=0.2, lease=600) as store:
        async with store.claim("a") as claim:
            await claim.append(0, ["0"], IDLE)
            network.lose, network.stay_down = lose, True
            with pytest.raises(StoreError, match="whole or not at all"):
                await claim.append(1, ['"MARK"', "2"], IDLE)
            network.down = False
            for _ in range(20):  # Its short timeout may be less than reconnecting takes.
                with suppress(StoreError):
                    await store.approvals()
                    break
        assert await store.read("a") == ["0", *expected]


async def recovered(store):
    async with asyncio.timeout(60):
        while True:
            with suppress(StoreError):
                return await store.check()
            await asyncio.sleep(0.01)


async def all_fail(calls, match="has not answered within 1 s"):
    """If each took its own timeout in turn, this would take many minutes."""
    async with asyncio.timeout(60):
        errors = await asyncio.gather(*calls, return_exceptions=True)
    assert all(isinstance(error, StoreError) and match in str(error) for error in errors), errors


@pytest.mark.postgres
@pytest.mark.parametrize("trouble", ["down", "silent"])
@pytest.mark.parametrize("one_conversation", [False, True])
async def test_an_outage_fails_the_whole_queue_and_then_passes(network, trouble, one_conversation):
    async with PostgresStore(network.url, timeout=1, pool_size=2) as store:
        await add(store, "a", "0")
        setattr(network, trouble, True)
        await all_fail(add(store, "b" if one_conversation else str(n), "0") for n in range(1000))
        setattr(network, trouble, False)
        await recovered(store)
        assert await store.read("a") == ["0"]


@pytest.mark.postgres
@pytest.mark.parametrize("timeout", [1, 4], ids=["our limit first", "libpq's first"])
async def test_a_server_that_is_silent_from_the_start_fails_the_whole_queue(network, timeout):
    network.silent = True
    async with PostgresStore(network.url, timeout=timeout) as store:
        await all_fail((store.read("a") for _ in range(1000)), "PostgreSQL")


@pytest.mark.postgres
async def test_calls_after_a_timeout_try_once_and_do_not_wait_again(network):
    async with PostgresStore(network.url, timeout=1, lease=600) as store, store.claim("a") as claim:
        network.down = True
        await all_fail([claim.append(0, ["0"], IDLE)])
        connections = len(network.tasks)
        await all_fail([claim.append(0, ["0"], IDLE)])
        assert len(network.tasks) <= connections + 1


@pytest.mark.postgres
async def test_a_short_outage_is_ridden_out(network):
    async with PostgresStore(network.url, timeout=60) as store:
        await add(store, "a", "0")
        network.down = True
        writing = asyncio.create_task(add(store, "a", "1"))
        await eventually(lambda: len(network.tasks) > 3)
        network.down = False
        await writing
        assert await store.read("a") == ["0", "1"]


@pytest.mark.postgres
async def test_a_queue_longer_than_the_timeout_fails_nobody_while_it_moves(postgres_url):
    async with PostgresStore(postgres_url, timeout=2, pool_size=2) as store:
        await store.check()
        sql(
            postgres_url,
            """CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS
                'BEGIN PERFORM pg_sleep(0.1); RETURN NULL; END';
            CREATE TRIGGER slow AFTER INSERT ON agents_records EXECUTE FUNCTION slow()""",
        )
        await asyncio.gather(*(add(store, str(number), "0") for number in range(25)))
        assert len(await store.conversations()) == 25


@pytest.mark.postgres
@pytest.mark.parametrize(
    "way", ["postgres_url", pytest.param("pgbouncer_url", marks=pytest.mark.pgbouncer)]
)
async def test_statements_stop_waiting_for_a_lock(way, request):
    url = request.getfixturevalue(way)
    async with PostgresStore(url, timeout=1, pool_size=2) as store:
        await add(store, "a", "0")
        with connected(url) as other:
            other.execute("LOCK agents_records")
            waiting = (
                "SELECT FROM pg_locks WHERE relation = 'agents_records'::regclass AND NOT granted"
            )
            await all_fail(store.read("a") for _ in range(1000))
            await eventually(lambda: not other.execute(waiting).rowcount)
        await recovered(store)
        assert await store.read("a") == ["0"]


@pytest.mark.postgres
async def test_mail_is_handled_once_though_a_reply_is_lost(network):
    async with PostgresStore(network.url, lease=600) as store, store.claim("MARK") as claim:
        for call, expected in [
            (store.post("MARK", "1", "one"), None),
            (store.post("MARK", "2", "two"), None),
            (store.retract("MARK", "1"), True),
            (claim.take_mail(), ["two"]),
            (claim.take_mail(), []),
        ]:
            network.lose = "reply"
            assert await call == expected
            assert network.lose is None


@pytest.mark.postgres
async def test_a_check_fails_where_only_reading_works(postgres_url):
    async with PostgresStore(postgres_url) as store:
        await add(store, "a", "0")
    read_only = "options=-cdefault_transaction_read_only%3Don%20"
    async with PostgresStore(postgres_url.replace("options=", read_only)) as store:
        assert await store.read("a") == ["0"]
        with pytest.raises(StoreError, match="primary server"):
            await store.check()


@pytest.mark.postgres
@pytest.mark.pgbouncer
async def test_stores_work_behind_pgbouncer_and_leave_nothing_in_its_sessions(pgbouncer_url):
    async def converse(store, name):
        for position in range(8):
            await store.post(name, "1", "hello")
            async with store.claim(name) as claim:
                assert await claim.take_mail() == ["hello"]
                await claim.append(position, [name], IDLE)
                await claim.save_snapshot(Snapshot(position, name), {name: position})
            assert await store.read_latest(name) == (Snapshot(position, name), [name])

    async with PostgresStore(pgbouncer_url) as one, PostgresStore(pgbouncer_url) as two:
        await asyncio.gather(*(converse((one, two)[n % 2], str(n)) for n in range(8)))
    left = """SELECT name FROM pg_prepared_statements UNION SELECT name FROM pg_settings
        WHERE source = 'session' AND name NOT IN ('application_name', 'client_encoding')"""
    assert [sql(pgbouncer_url, left) for _ in range(6)] == [[]] * 6


@pytest.mark.postgres
async def test_a_claim_survives_the_server_dropping_every_connection(postgres_url):
    async with PostgresStore(postgres_url) as store, store.claim("a") as claim:
        await asyncio.gather(*(add(store, str(number), "0") for number in range(30)))
        assert sql(postgres_url, f"SELECT pg_terminate_backend(pid, 5000) {OTHER_CONNECTIONS}")
        await claim.append(0, ["0"], IDLE)
        assert await store.read("a") == ["0"]


@pytest.mark.postgres
async def test_a_writer_cut_off_mid_append_is_replaced(network, postgres_url):
    async with (
        PostgresStore(network.url, timeout=0.2, lease=0.5) as cut_off,
        PostgresStore(postgres_url) as successor,
    ):
        await add(cut_off, "a", "0")
        network.lose, network.stay_down = "reply", True
        with pytest.raises(StoreError):
            await add(cut_off, "a", '"MARK"')
        await add(successor, "a", "2")
        assert await successor.read("a") == ["0", '"MARK"', "2"]


@pytest.mark.postgres
async def test_the_servers_disk_full_error_undoes_the_whole_append(postgres_url):
    async with PostgresStore(postgres_url) as store:
        await add(store, "a", "0")
        sql(
            postgres_url,
            """CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS
                'BEGIN RAISE disk_full; END';
            CREATE TRIGGER fail AFTER INSERT ON agents_records
                FOR EACH ROW WHEN (NEW.position = 2) EXECUTE FUNCTION fail()""",
        )
        with pytest.raises(StoreError, match="Free some disk space"):
            await add(store, "a", "1", "2")
        assert await store.read("a") == ["0"]


@pytest.mark.postgres
async def test_connections_are_bounded_and_all_closed(postgres_url):
    def count():
        return sql(postgres_url, f"SELECT count(*) {OTHER_CONNECTIONS}")[0][0]

    async with PostgresStore(postgres_url, pool_size=2) as store:
        await asyncio.gather(*(add(store, str(number), "0") for number in range(50)))
        await eventually(lambda: 1 <= count() <= 2)
    await eventually(lambda: count() == 0)


@pytest.mark.postgres
async def test_a_server_that_defaults_to_serializable_works(postgres_url):
    strict = "options=-cdefault_transaction_isolation%3Dserializable%20"
    stores = [PostgresStore(postgres_url.replace("options=", strict)) for _ in range(4)]
    await asyncio.gather(*(add(store, name, "0") for store in stores for name in "abc" * 3))
    assert await stores[0].read("b") == ["0"] * 12
    await asyncio.gather(*(store.close() for store in stores))


@pytest.mark.postgres
async def test_it_shares_a_database_with_other_tables(postgres_url):
    sql(postgres_url, "CREATE TABLE conversations (id integer)")
    async with PostgresStore(postgres_url) as store:
        await add(store, "a", "0")
        assert await store.read("a") == ["0"]


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://desk:hunter2@127.0.0.1:{}/desk",
        "postgresql://desk@127.0.0.1:{}/desk?password=hunter2\n",
        "host=127.0.0.1 port={} password=hunter2",
    ],
)
async def test_no_server_is_explained_without_the_password(form):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        async with PostgresStore(form.format(silent.getsockname()[1])) as store:
            with pytest.raises(StoreError, match="server is running") as raised:
                await store.read("a")
    assert "127.0.0.1" in repr(store)
    assert "hunter2" not in repr(store) + "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://desk:hunter2%zz@db.invalid/desk",
        "postgresql://desk:x@hunter2@db.invalid/desk",
        "postgresql://desk:12/hunter2@db.invalid/desk",
        "postgresql://desk:hunter2/x@db.invalid/desk",
        "postgresql+asyncpg://desk:hunter2@db.invalid/desk",
        "",
        None,
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(UserError, match="needs a URL") as raised:
        PostgresStore(url)
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("name, value", [("pool_size", 1), ("timeout", 0)])
def test_bad_options_are_refused(name, value):
    with pytest.raises(UserError, match=name):
        PostgresStore("postgresql://db.invalid/desk", **{name: value})


async def test_psycopg_is_needed_only_by_this_store():
    source = """
        assert "psycopg" not in sys.modules
        sys.modules["psycopg"] = None
        try:
            open_store(location)
        except ModuleNotFoundError as error:
            print(error)
    """
    assert "[postgres]" in await output_of("postgresql://db.invalid/desk", source)
