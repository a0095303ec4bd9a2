import subprocess
import sys
import tomllib

from tests.cli.helpers import ESCAPES, advised, assert_inert, parsed


def test_a_new_project_works(agents, project, monkeypatch, wire):
    agents("new", "My Shop")
    monkeypatch.chdir(folder := project / "My Shop")
    assert tomllib.loads((folder / "pyproject.toml").read_text())["project"]["name"] == "my-shop"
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
