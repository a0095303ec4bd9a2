import os
import signal
import socket
import sys
import uuid
from pathlib import Path

import httpx2
import pytest
from mcp import Client, StdioServerParameters

from agents import Conversation, Runner
from agents.stores import SQLiteStore
from tests.cli.helpers import parsed, wait_until_stalled
from tests.contract.team import until

pytestmark = pytest.mark.slow


def url_of(process):
    said = []
    for line in process.stderr:
        if "http://" in line:
            return next(word for word in line.split() if word.startswith("http://"))
        said.append(line)
    pytest.fail("".join(said))


def assert_stops_cleanly(process, number):
    process.send_signal(number)
    output, progress = process.communicate(timeout=120)
    assert (process.returncode, output) == (0, "") and "Traceback" not in progress, progress


def test_http(agents, start, write):
    write(".env", "AGENTS_TOKEN=test-token")
    server = start("serve", "desk.py", "--port", "0", "--context", "Customer")
    with httpx2.Client(base_url=url_of(server), timeout=120, trust_env=False) as http:
        assert http.get("/conversations").status_code == 401
        http.headers["authorization"] = "Bearer test-token"
        for id in "12":
            reply = http.post(f"/conversations/{id}/messages", json={"message": "visit"})
            assert reply.json()["output"] == "Done: Visit 1 of nobody."
    assert_stops_cleanly(server, signal.SIGTERM)
    assert len(parsed(agents("conversations", "list", "--json"))) == 2


@pytest.mark.parametrize("command", ["serve", "studio"])
async def test_a_run_that_was_cut_off_is_finished_with_a_context(start, write, command):
    write(
        "locked.py",
        """
        import threading
        from desk import *

        def context():
            return {"lock": threading.Lock()}  # It cannot be stored.
        """,
    )
    process = start("run", "locked.py", "think", "-c", "7", "--context", "context")
    wait_until_stalled(process)
    process.kill()
    Path("go").touch()
    url_of(start(command, "locked.py", "--port", "0", "--context", "context"))
    async with SQLiteStore("agents.db") as store:
        chat = Conversation(id="7", store=store)

        async def has_ended():
            return await chat.status() != "running"

        await until(has_ended)
        assert (await chat.run()).answer == "You said: think"


async def test_a2a(start):
    from agents.a2a import RemoteAgent

    server = start("serve", "desk.py", "--a2a", "--port", "0")
    result = await Runner.run(RemoteAgent(name="far", url=url_of(server)), "hello")
    assert result.final_output == "Hello."
    assert_stops_cleanly(server, signal.SIGINT)


async def test_mcp_over_http(start):
    server = start("serve", "desk.py", "--mcp", "http", "--port", "0")
    async with Client(url_of(server) + "/mcp") as client:
        assert (await client.call_tool("triage", {"input": "hello"})).content[0].text == "Hello."
    assert_stops_cleanly(server, signal.SIGINT)


async def test_mcp_over_stdio_despite_prints(write, project):
    write("noisy.py", "print('on import', end='')\nfrom desk import *")
    words = "-m agents serve noisy.py:billing --mcp stdio --expose tools --context Customer"
    server = StdioServerParameters(command=sys.executable, args=words.split(), cwd=project)
    async with Client(server) as client:
        assert (await client.call_tool("visit", {})).content[0].text == "Visit 1 of nobody."


@pytest.mark.parametrize("entry", ["agent", "pattern"])
def test_a_teams_mcp_servers_are_connected_for_it(start, write, entry):
    write(
        "user.py",
        """
        import sys
        from agents import Agent
        from agents.mcp import MCPServerStdio
        from agents.patterns import Pipeline
        from agents.testing import ScriptedModel, function_call

        words = "-m agents serve desk.py --mcp stdio".split()
        far = MCPServerStdio(
            {"command": sys.executable, "args": words}, client_session_timeout_seconds=120
        )
        script = ScriptedModel([function_call("triage", {"input": "hello"}), "Asked."])
        agent = Agent("user", model=script, mcp_servers=[far])
        pattern = Pipeline("line", steps=[agent])
        """,
    )
    process = start("chat", f"user.py:{entry}", "-c", "7")
    answer, progress = process.communicate("go\n", timeout=300)
    assert (process.returncode, answer) == (0, "Asked.\n"), progress
    assert "Traceback" not in progress
    assert "→ Hello." in start("conversations", "show", "7").communicate()[0]


def test_the_studio(start):
    server = start("studio", "desk.py", "--port", "0")
    page = httpx2.get(url_of(server), timeout=120, follow_redirects=True, trust_env=False)
    assert page.status_code == 200 and "triage" in page.text
    assert_stops_cleanly(server, signal.SIGINT)


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["serve", "--a2a", "--mcp", "http"], "Choose one"),
        (["serve", "--ask-caller"], "goes with --mcp or --a2a"),
        (["serve", "--allow-host", "http://a.test"], "hosts as example.com or"),
        (
            ["serve", "--allow-origin", "a.test"],
            "origins as https://chat.example.com, not 'a.test'",
        ),
        (["worker", "--store", ":memory:"], "must outlive"),
        (["serve", "--temporal", "unused", "--mcp", "http"], "does not go with --mcp"),
        (
            ["serve", "--temporal", "unused", "--context", "Customer"],
            "--context to `agents worker`",
        ),
        (["studio", "--temporal", "unused", "--store", ":memory:"], "that the workers use"),
        (["studio", "--task-queue", "mine"], "goes with --temporal"),
    ],
)
def test_mistakes(agents, words, says):
    assert says in agents(*words, "desk.py", code=2).stderr


def test_a_port_in_use_and_an_open_address(agents):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        words = ["desk.py", "--port", str(taken.getsockname()[1])]
        refusal = agents("serve", *words, code=2).stderr.splitlines()[-1]
        assert "Cannot listen" in refusal and "Errno" not in refusal and "(" not in refusal
        for command in ("serve", "studio"):
            assert "AGENTS_TOKEN" in agents(command, *words, "--host", "0.0.0.0", code=2).stderr


def test_a_missing_extra_is_named(agents, monkeypatch):
    monkeypatch.setitem(sys.modules, "temporalio.client", None)
    result = agents("worker", "desk.py", "--address", "unused", code=2)
    assert "pip install" in result.stderr and "[temporal]" in result.stderr


def test_a_worker_with_no_temporal(agents):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        result = agents("worker", "desk.py", "--address", address, code=2)
    assert f"Cannot connect to Temporal at {address}" in result.stderr


@pytest.mark.postgres
@pytest.mark.temporal
async def test_a_worker(start, postgres_url):
    from temporalio.client import Client as Temporal

    from agents.temporal import TemporalConversation

    address, queue = os.environ["TEST_TEMPORAL_ADDRESS"], uuid.uuid4().hex
    words = ["--address", address, "--task-queue", queue, "--store", postgres_url]
    worker = start("worker", "desk.py", *words, "--context", "Customer")
    assert any("Working on" in line for line in worker.stderr)
    chat = TemporalConversation(await Temporal.connect(address), "7", task_queue=queue)
    assert (await chat.send("hello")).final_output == "Hello."

    server = start("serve", "desk.py", "--port", "0", "--temporal", *words[1:])
    async with httpx2.AsyncClient(base_url=url_of(server), timeout=120, trust_env=False) as http:
        reply = await http.post("/conversations/8/messages", json={"message": "visit"})
    assert reply.json()["output"] == "Done: Visit 1 of nobody."  # Only the worker has a context.
    assert_stops_cleanly(server, signal.SIGTERM)
    assert_stops_cleanly(worker, signal.SIGTERM)
