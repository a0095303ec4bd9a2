import subprocess
import sys
import tomllib

from tests.cli.helpers import parsed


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
