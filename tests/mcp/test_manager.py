import asyncio

import pytest

from agents.mcp import MCPConnectionError, MCPServerManager
from tests.mcp.helpers import Custom

either_way = pytest.mark.parametrize("parallel", [False, True])


class Flaky(Custom):
    """Raises `fault` on connecting, or with an event as its fault, waits for that."""

    def __init__(self, fault=None):
        super().__init__("flaky")
        self.fault, self.tasks, self.began = fault, set(), asyncio.Event()

    async def connect(self):
        self.tasks.add(asyncio.current_task())
        self.began.set()
        if isinstance(self.fault, asyncio.Event):
            await self.fault.wait()
        elif self.fault:
            raise self.fault
        await super().connect()

    async def cleanup(self):
        self.tasks.add(asyncio.current_task())
        await super().cleanup()


@either_way
@pytest.mark.parametrize("fault", [OSError("down"), asyncio.CancelledError()])
async def test_it_goes_on_without_a_server_and_can_try_again(parallel, fault):
    bad, good = Flaky(fault), Flaky()
    async with MCPServerManager([bad, good], connect_in_parallel=parallel) as manager:
        assert (manager.active_servers, manager.failed_servers) == ([good], [bad])
        assert manager.errors == {bad: fault}
        bad.fault = None
        assert await asyncio.create_task(manager.reconnect()) == [bad, good]
        assert (good.events, manager.errors) == (["connect"], {})
    assert good.events == ["connect", "cleanup"]
    assert bad.events == ["cleanup", "connect", "cleanup"]
    assert len(good.tasks) == 1


async def test_keeping_failed_servers_and_restarting_all():
    bad, good = Flaky(OSError()), Flaky()
    async with MCPServerManager([bad, good], drop_failed_servers=False) as manager:
        assert await manager.reconnect(failed_only=False) == [bad, good]
        assert good.events == ["connect", "cleanup", "connect"]


@either_way
@pytest.mark.parametrize(
    ("fault", "options"),
    [
        (OSError(), {"strict": True}),
        (asyncio.CancelledError(), {"suppress_cancelled_error": False}),
    ],
)
async def test_a_failure_that_is_raised_leaves_nothing_connected(parallel, fault, options):
    good, stuck = Flaky(), Flaky(asyncio.Event())
    options = options | {"connect_in_parallel": parallel, "connect_timeout_seconds": None}
    with pytest.raises(type(fault)):
        await MCPServerManager([good, Flaky(fault), stuck], **options).connect_all()
    assert good.events == ["connect", "cleanup"]
    assert stuck.events == (["cleanup"] if parallel else [])


@either_way
async def test_cancelling_leaves_nothing_connected(parallel):
    good, stuck = Flaky(), Flaky(asyncio.Event())
    manager = MCPServerManager([good, stuck], connect_in_parallel=parallel)
    connecting = asyncio.create_task(manager.connect_all())
    await stuck.began.wait()
    connecting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await connecting
    assert (good.events, stuck.events) == (["connect", "cleanup"], ["cleanup"])


async def test_parallel_servers_connect_together():
    second = Flaky()
    servers = [Flaky(second.began), second]
    async with MCPServerManager(servers, connect_in_parallel=True) as manager:
        assert manager.active_servers == servers


async def test_timeouts(caplog):
    class Lingering(Custom):
        async def cleanup(self):
            await asyncio.Event().wait()

    good, stuck = Flaky(), Flaky(asyncio.Event())
    limits = {"connect_timeout_seconds": 0.01, "cleanup_timeout_seconds": 0.01}
    async with MCPServerManager([good, stuck, Lingering("slow")], **limits) as manager:
        assert isinstance(manager.errors[stuck], MCPConnectionError)
    assert good.events == ["connect", "cleanup"]
    assert "'slow' failed to clean up" in caplog.text


async def test_servers_are_disconnected_in_the_reverse_of_the_order_of_connecting():
    closed = []

    class Noted(Flaky):
        async def cleanup(self):
            closed.append(self)

    late, early = Noted(OSError()), Noted()
    async with MCPServerManager([late, early]) as manager:
        late.fault = None
        await manager.reconnect()
        closed.clear()
    assert closed == [late, early]


@either_way
async def test_a_server_that_could_not_be_disconnected_is_not_connected_twice(parallel):
    class Clinging(Custom):
        fault = None

        async def cleanup(self):
            if self.fault:
                raise self.fault
            await super().cleanup()

    clinging, good = Clinging("clinging"), Flaky()
    async with MCPServerManager([clinging, good], connect_in_parallel=parallel) as manager:
        clinging.fault = OSError("busy")
        assert await manager.reconnect(failed_only=False) == [good]
        assert (manager.errors, clinging.events) == ({clinging: clinging.fault}, ["connect"])
        clinging.fault = None
        assert await manager.reconnect() == [clinging, good]
    assert clinging.events == ["connect", "cleanup", "connect", "cleanup"]
