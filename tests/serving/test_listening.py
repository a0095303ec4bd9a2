import asyncio
import signal
from contextlib import asynccontextmanager

import httpx2
import pytest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from agents import UserError
from agents.serving import running, serve


async def echo(request):
    return Response(await request.body())


app = Starlette(routes=[Route("/", echo, methods=["POST"])])


async def test_a_chunked_body_is_limited_on_a_real_server():
    async def chunks(count):
        for _ in range(count):
            yield b"12345"

    handler = signal.getsignal(signal.SIGTERM)
    async with running(app, max_body_bytes=10) as url, httpx2.AsyncClient() as client:
        assert url.startswith("http://127.0.0.1:")
        assert (await client.post(url, content=chunks(2))).text == "1234512345"
        assert (await client.post(url, content=chunks(3))).status_code == 413
        assert signal.getsignal(signal.SIGTERM) is handler


async def test_a_port_in_use_is_named():
    async with running(app) as url:
        port = int(url.rpartition(":")[2])
        with pytest.raises(UserError, match=f"Cannot listen on 127.0.0.1:{port}"):
            await serve(app, port=port)


async def test_an_app_that_fails_to_start_raises():
    @asynccontextmanager
    async def lifespan(app):
        raise RuntimeError("no database")
        yield

    with pytest.raises(UserError, match="failed to start"):
        await serve(Starlette(lifespan=lifespan), port=0)


async def test_cancelling_serve_shuts_the_app_down():
    started, stopped = asyncio.Event(), asyncio.Event()

    @asynccontextmanager
    async def lifespan(app):
        started.set()
        yield
        stopped.set()

    task = asyncio.create_task(serve(Starlette(lifespan=lifespan), port=0))
    await started.wait()
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
    assert stopped.is_set()
