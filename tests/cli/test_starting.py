import re
import shlex
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx2
import pytest

from agents._core.install import install_command, requirement
from tests.cli.helpers import ESCAPES, advised, assert_inert, parsed
from tests.support.doc_runner import add_to_file, blocks_of, tokens_of
from tests.support.wire import call, say

pytestmark = pytest.mark.slow

README = Path(__file__).parents[2] / "README.md"
TUTORIAL = README.parent / "docs" / "tutorial.md"
EXTRAS = "encryption,postgres,server"


def test_the_readmes_code_is_a_program_and_a_target(agents, write, wire):
    write("desk.py", "\n\n".join(block.source for block in blocks_of(README)))
    done = subprocess.run([sys.executable, "desk.py"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    asked = len(wire.requests())
    target, *store = shlex.split(re.search("`agents studio (.*?)`", README.read_text())[1])
    assert agents("graph", target).stdout.startswith("triage\n")
    assert len(wire.requests()) == asked
    assert "customer-7" in agents("conversations", "list", *store).stdout


def test_a_new_project_works(agents, project, monkeypatch, wire):
    assert f"{install_command(EXTRAS)} pytest" in agents("new", "My Shop").stderr
    monkeypatch.chdir(folder := project / "My Shop")
    made = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    assert made["name"] == "my-shop" and made["dependencies"] == [requirement(EXTRAS)]
    assert (folder / ".env.example").stat().st_mode & 0o077 == 0
    done = subprocess.run([sys.executable, "-m", "pytest"], capture_output=True, text=True)
    assert "7 passed" in done.stdout, done.stdout
    (folder / ".env.example").rename(".env")
    assert parsed(agents("run", "team.py", "hi", "--json"))["agent"] == "billing"
    # The scripted server sends everything to billing.
    assert "66.7%" in agents("eval", "routing", "team.py", "cases.csv", code=1).stdout
    assert "of 3" in agents("eval", "suite", "team.py", "cases.csv", "--at-least", "0").stdout


@pytest.mark.parametrize(
    ("setting", "store"),
    [("", "agents.db"), ("AGENTS_STORE", "postgresql://db.invalid/shop?sslmode=require&port=1")],
)
def test_a_new_projects_deploy_check_names_the_servers_store(agents, write, setting, store):
    agents("new", ".")
    example = (
        Path(".env.example").read_text().replace("postgresql://USER:PASSWORD@HOST/DATABASE", store)
    )
    write(".env", example.replace(f"# {setting}=", f"{setting}="))
    *_, check = (each.content for each in tokens_of(Path("README.md")) if each.info == "sh")
    script = f'agents() {{ echo "$@"; }}\n{check}'
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert done.stdout.split()[-2:] == ["--store", store]


def test_a_new_projects_server_shares_its_settings_with_the_command(agents, write, wire):
    agents("new", ".")
    command = [sys.executable, "server.py"]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert refused.returncode == 1 and refused.stderr.startswith("Set AGENTS_TOKEN")

    store = f"AGENTS_STORE=shop.db\nAGENTS_STORE_KEYS={'A' * 43}="
    write(".env", f"{store}\nAGENTS_TOKEN=secret\nSERVER_PORT=0\nSERVER_NAMES=desk.internal\n")
    wire.script(call("transfer_to_billing"), call("refund", {"order": "A100"}, id="c1"), say("Ok."))
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = server.stderr.readline().split()[-1] + "/conversations/1/messages"
            headers = {"authorization": "Bearer secret", "x-user": "bob", "host": "desk.internal"}
            reply = httpx2.post(url, json={"message": "My lamp"}, headers=headers, timeout=60)
        finally:
            server.send_signal(signal.SIGINT)
        assert (server.stderr.read(), server.wait()) == ("", 0)
    assert reply.json()["status"] == "paused" and b"My lamp" not in Path("shop.db").read_bytes()
    # The command gives no context, and must not turn Bob into the demo's customer.
    approved = agents("approvals", "approve", "1", "c1", "--resume", "team.py")
    assert "has no order A100" in approved.stderr


def test_the_tutorials_commands_do_what_it_says(agents, wire):
    for block in blocks_of(TUTORIAL):
        add_to_file(block)
    shells = (each for each in tokens_of(TUTORIAL) if each.info in ("sh", "console"))
    lines = (line.removeprefix("$ ") for shell in shells for line in shell.content.splitlines())
    commands = (shlex.split(line)[1:] for line in lines if line.startswith("agents "))

    def next_command(*replies, **options):
        wire.script(*replies)
        return agents(*next(commands), **options).output

    def python(*words):
        done = subprocess.run([sys.executable, *words], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    billing, refund = call("transfer_to_billing"), call("refund", {"order": "A100"}, id="call_7")
    assert "triage → technical" in next_command(call("transfer_to_technical"), say("Check it."))
    assert "a lamp" in next_command(billing, call("look_up_order", {"order": "A100"}), say("Here."))
    assert "is refunded" in next_command(billing, refund, say("Done."), input="Refund it\ny\n")
    wire.script(billing, refund)
    assert python("ask.py") in TUTORIAL.read_text(encoding="utf-8")
    assert "is refunded" in next_command(say("Done."))
    next_command(call("transfer_to_staff", {"reason": "A complaint."}), code=3)
    queue, _, _, messages, checked = (agents(*words).stdout for words in commands)
    assert "ticket-2" in queue and "I am sorry" in messages and "No problems" in checked
    assert "2 passed" in python("-m", "pytest", "--forbid-real-models")


def test_new_overwrites_nothing(agents, project, write):
    write("team.py", "mine")
    assert "already has team.py" in agents("new", ".", code=2).stderr
    assert (project / "team.py").read_text() == "mine" and not (project / "README.md").exists()
    assert "Cannot write" in agents("new", "team.py", code=2).stderr


def test_the_demo(start, project, monkeypatch, write):
    for name in ("HOME", "XDG_CONFIG_HOME", "APPDATA"):
        monkeypatch.setenv(name, str(project / "home"))
    write("team.py", "raise SystemExit('The demo has a team.py of its own.')")
    paused, _ = start("demo", "--keywords", f"Refund order A100 {ESCAPES}").communicate()
    assert_inert(paused)
    words = next(line for line in paused.splitlines() if "--approve" in line)
    approved, _ = start(*advised(words, "demo")).communicate()
    assert "Billing: " in approved and "refund_order" in approved
    assert len(list(project.glob("home/**/demo/conversations.db"))) == 1
    again = start(*advised(words, "demo"))
    assert "not waiting" in again.communicate()[1] and again.returncode == 1


def test_the_demo_into_a_closed_pipe_is_quiet(start):
    process = start("demo", "--keywords", "--data", "data")
    process.stdout.close()
    assert process.stderr.read() == "" and process.wait() == 141
