"""Two uvicorn workers on PostgreSQL serve 1,000 owners at once."""

import asyncio
import os
import re
import signal
import subprocess
import sys
from collections import defaultdict

import httpx2
import pytest

from tests.server.calling import problem, send, text
from tests.serving.hosting import ROOT, until

TENANTS = ["", "@acme"]
OWNERS = [f"user{n}{tenant}" for n in range(500) for tenant in TENANTS]


@pytest.fixture
async def url(postgres_url, tmp_path):
    resource, log = pytest.importorskip("resource"), tmp_path / "uvicorn.log"
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    command = [sys.executable, "-m", "uvicorn", "tests.server.crowd:app", "--port", "0"]
    command += ["--workers", "2", "--no-access-log", "--timeout-worker-healthcheck", "300"]
    env = os.environ | {"CROWD_STORE": postgres_url}

    async def are_both_up():
        assert server.poll() is None, log.read_text()
        return log.read_text().count("startup complete") == 2

    with (
        log.open("w") as file,
        subprocess.Popen(command, cwd=ROOT, env=env, stderr=file, process_group=0) as server,
    ):
        try:
            await until(are_both_up)
            yield re.search(r"http://[\d.:]+", log.read_text())[0]
        finally:
            os.killpg(server.pid, signal.SIGKILL)
            resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
            print(log.read_text()[:5000])


@pytest.mark.postgres
async def test_nothing_is_mixed(url):
    workers, everyone = defaultdict(set), asyncio.Barrier(len(OWNERS))

    def client_of(user):
        async def note_worker(response):
            workers[user].add(response.headers["x-worker"])

        # Each request has a connection of its own, which either worker may take.
        headers = {"x-user": user, "connection": "close"}
        hooks = {"response": [note_worker]}
        return httpx2.AsyncClient(
            base_url=url, headers=headers, timeout=600, verify=False, event_hooks=hooks
        )

    async def converse(n, user):
        id, staff = f"c{n}", f"staff{TENANTS[n % 2]}"
        answer = f"account of {user} after a{n}"
        expected = [f"a{n}", answer]
        async with client_of(user) as client:
            await everyone.wait()
            assert (await send(client, f"a{n}", id)).json().get("output") == answer
            if n % 5:
                expected += [f"b{n}", f"{answer} and b{n}"]
                assert text(await send(client, f"b{n}", id, stream=True)) == expected[-1]
            else:
                expected += [f"person{n}", f"hello{n}"]
                assert (await send(client, f"person{n}", id)).json()["status"] == "with_human"
                body, headers = {"text": f"hello{n}"}, {"x-user": staff}
                await client.post(f"/conversations/{id}/posts", json=body, headers=headers)
            await everyone.wait()
            # The namesake in the other tenant, or a neighbour in the same one.
            other = n ^ (1 if n % 3 else 2)
            assert problem(await send(client, "mine", f"c{other}")) == (403, "forbidden")
            await everyone.wait()
            items = (await client.get(f"/conversations/{id}/messages")).json()["items"]
            assert [item["content"] for item in items if item["type"] != "handoff"] == expected
            listed = (await client.get("/conversations")).json()["conversations"]
            assert [(each["id"], each["title"]) for each in listed] == [(id, f"a{n}")]

    async with asyncio.TaskGroup() as group:
        for n, user in enumerate(OWNERS):
            group.create_task(converse(n, user))
    assert max(map(len, workers.values())) == 2
    async with client_of("staff@acme") as staff:
        listed = (await staff.get("/conversations?limit=1000")).json()["conversations"]
    assert {each["id"] for each in listed} == {f"c{n}" for n in range(1, len(OWNERS), 2)}
