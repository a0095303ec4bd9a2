"""The service as a process of its own."""

import asyncio
import signal
import sys

import httpx2
import openai
import pytest

from agents.stores import SQLiteStore
from tests.server.calling import events, problem, send, text
from tests.serving.hosting import ROOT, server_process, until

pytestmark = pytest.mark.slow


def team(tmp_path, crowd=1, lease=60):
    return server_process("-m", "tests.server.team", tmp_path / "desk.db", crowd, lease)


def client_of(url):
    headers = {"authorization": "Bearer secret"}
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=0)
    return httpx2.AsyncClient(base_url=url, headers=headers, timeout=120, limits=limits)


async def is_in_tool(tmp_path):
    async with SQLiteStore(tmp_path / "desk.db") as store:
        return any("call_started" in record for record in await store.read("c"))


def test_the_official_openai_client_drives_it(tmp_path):
    asked = {"model": "Desk", "messages": [{"role": "user", "content": "keys"}]}
    with team(tmp_path) as (_, url), openai.OpenAI(base_url=f"{url}/v1", api_key="secret") as api:
        assert [model.id for model in api.models.list()] == ["Desk"]
        whole = api.chat.completions.create(**asked)
        with api.chat.completions.stream(**asked, stream_options={"include_usage": True}) as stream:
            pieces = [event.delta for event in stream if event.type == "content.delta"]
            streamed = stream.get_final_completion()
        with pytest.raises(openai.AuthenticationError):
            api.with_options(api_key="wrong").models.list()
    assert pieces == ["found ", "keys ", "after ", "keys"]
    for reply in (whole, streamed):
        assert reply.choices[0].message.content == "found keys after keys"
        assert (reply.choices[0].finish_reason, reply.usage.total_tokens) == ("stop", 0)


async def test_200_streams_at_once_with_none_lost_or_mixed(tmp_path):
    async def converse(client, n):
        first = await send(client, f"a{n}", f"c{n}", stream=True)
        second = await send(client, f"b{n}", f"c{n}", stream=True)
        assert text(first) == f"found a{n} after a{n}"
        assert text(second) == events(second)[-1][1]["output"] == f"found b{n} after a{n} and b{n}"
        items = (await client.get(f"/conversations/c{n}/messages")).json()["items"]
        said = [item["content"] for item in items if item["type"] == "message"]
        assert said == [f"a{n}", text(first), f"b{n}", text(second)]

    with team(tmp_path, crowd=200) as (_, url):
        async with client_of(url) as client:
            await asyncio.gather(*(converse(client, n) for n in range(200)))
            listed = await client.get("/conversations", params={"status": "idle", "limit": 1000})
    assert len(listed.json()["conversations"]) == 200


async def test_a_call_cut_off_by_a_kill_is_resolved_after_a_restart(tmp_path):
    with team(tmp_path, crowd=2, lease=2) as (process, url):
        async with client_of(url) as client:
            sending = asyncio.create_task(send(client, "keys"))
            await until(lambda: is_in_tool(tmp_path))
            process.kill()
            with pytest.raises(httpx2.TransportError):
                await sending
    with team(tmp_path) as (_, url):
        async with client_of(url) as client:
            refused = await send(client, "Hello?", stream=True)
            assert problem(refused) == (409, "calls_in_doubt")
            [call] = refused.json()["error"]["calls"]
            path = "/conversations/c/resume"
            wrong = await client.post(path, json={"resolve": {"other": "skip"}})
            assert problem(wrong) == (409, "not_in_doubt")
            resolve = {call["call_id"]: {"result": "found by hand"}}
            done = await client.post(path, json={"resolve": resolve})
    assert (call["name"], done.json()["output"]) == ("look_up", "found by hand after keys")


async def test_the_example(wire, tmp_path):
    script = ROOT / "examples/http_service/server.py"
    with server_process(script, "0", cwd=tmp_path, OPENAI_BASE_URL=wire.url) as (_, url):
        wire.script(
            {"calls": [{"name": "transfer_to_billing", "arguments": "{}"}]},
            {"calls": [{"name": "refund", "arguments": '{"order": "A17"}'}]},
            {"text": "It is refunded."},
        )
        client = await asyncio.create_subprocess_exec(
            sys.executable, script.with_name("client.py"), url, stdout=asyncio.subprocess.PIPE
        )
        output = (await client.communicate())[0].decode()
    assert "[Billing]" in output
    assert "Approving refund" in output
    assert "It is refunded." in output


async def test_sigterm_lets_a_stream_finish(wire, tmp_path):
    script = ROOT / "examples/http_service/server.py"
    wire.script({"text": "In the end.", "delay": 1})
    with server_process(script, 0, cwd=tmp_path, OPENAI_BASE_URL=wire.url) as (process, url):
        body = {"message": "Hi", "stream": True}
        path = "/conversations/c/messages"
        async with client_of(url) as client, client.stream("POST", path, json=body) as reply:
            process.terminate()
            await reply.aread()
        assert text(reply) == "In the end."
        assert process.wait(60) == -signal.SIGTERM
