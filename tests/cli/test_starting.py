import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

from agents._core.install import requirement
from tests.cli.helpers import ESCAPES, advised, assert_inert, parsed
from tests.support.doc_runner import blocks_of

README = Path(__file__).parents[2] / "README.md"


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
    assert "pip install pytest" in agents("new", "My Shop").stderr
    monkeypatch.chdir(folder := project / "My Shop")
    made = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    assert made["name"] == "my-shop" and made["dependencies"] == [requirement()]
    assert (folder / ".env.example").stat().st_mode & 0o077 == 0
    done = subprocess.run([sys.executable, "-m", "pytest"], capture_output=True, text=True)
    assert "3 passed" in done.stdout, done.stdout
    (folder / ".env.example").rename(".env")
    assert parsed(agents("run", "team.py", "hi", "--json"))["agent"] == "billing"
    # The scripted server sends everything to billing.
    assert "66.7%" in agents("eval", "routing", "team.py", "cases.csv", code=1).stdout
    assert "of 3" in agents("eval", "suite", "team.py", "cases.csv", "--at-least", "0").stdout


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
