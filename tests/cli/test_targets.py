import os
import subprocess
import sys

import pytest

from tests.cli.helpers import parsed

ONE = "from agents import Agent\nagent = Agent('solo')\n"
PATTERN = ONE.replace("agent =", "member =") + (
    "from agents.patterns import Pipeline\nline = Pipeline('line', steps=[member])"
)


@pytest.mark.parametrize(
    ("files", "target", "entry"),
    [
        ({}, "desk.py", "triage"),
        ({}, "desk.py:billing", "billing"),
        ({}, "desk:billing", "billing"),
        ({"agents.py": ONE}, "agents.py", "solo"),
        ({"json.py": ONE}, "json.py:agent", "solo"),
        ({"my dir/my-team.v2.py": ONE}, "my dir/my-team.v2.py", "solo"),
        ({"d/a.py": "from near import agent", "d/near.py": ONE}, "d/a.py", "solo"),
        (
            {"s/p/__init__.py": "", "s/p/a.py": "from .b import agent", "s/p/b.py": ONE},
            "s/p/a.py",
            "solo",
        ),
        ({"a.py": ONE + "def make():\n    return agent"}, "a.py:make", "solo"),
        ({"a.py": ONE + "import asyncio\nasyncio.run(asyncio.sleep(0))"}, "a.py", "solo"),
        ({"a.py": PATTERN}, "a.py", "line"),
        ({"t.yaml": "agents: [{name: x, handoffs: [y]}, {name: y}]"}, "t.yaml", "x"),
        ({"t.YML": "agents: [{name: x}, {name: Sales EU}]"}, "t.YML:Sales EU", "Sales EU"),
    ],
)
def test_targets(agents, write, files, target, entry):
    for name, text in files.items():
        write(name, text)
    assert agents("graph", target).stdout.splitlines()[0] == entry


@pytest.mark.parametrize(
    ("text", "words", "says"),
    [
        ("", ["dsk.py"], "Did you mean 'desk.py'?"),
        ("", ["desk.py:triag"], "Did you mean 'triage'?"),
        ("", ["desk.py:Customer"], "Name an Agent"),
        ("", ["nowhere:agent"], "no module 'nowhere'"),
        ("", ["notes/a.txt"], "is not a .py file"),
        ("", ["t.yaml"], "no file t.yaml"),
        ("", ["a.py"], "no Agent"),
        ("from agents import Agent\na, b = Agent('a'), Agent('b')", ["a.py"], "'a' and 'b'"),
        ("from desk import *\na = Agent('a')\nfor each in [a]: pass", ["a.py"], "and 'a'."),
        (ONE, ["a.py:solo"], "a has no 'solo'. Its agents are in the variables 'agent'."),
        ("\nx = 1\ny = z", ["a.py"], "a.py, line 2: y = z"),
        ("x = 1\ndef f(:", ["a.py"], "a.py, line 2: def f(:"),
        ("import missing_one", ["a"], "a.py, line 1: import missing_one"),
        ("import agents\nagents.Agent('a', tools=3)", ["a.py"], "a.py, line 2: agents.Agent"),
        ("import sys\nsys.exit(0)", ["a.py"], "__main__"),
        ("", ["desk.py", "--config", "triage"], "names a RunConfig"),
        ("", ["desk.py", "--context", "triage"], "function or a class"),
        ("", ["desk.py", "--context", "{'a': 1}"], "JSON object"),
    ],
)
def test_mistakes(agents, write, text, words, says):
    write("a.py", text)
    assert says in agents("run", *words, "hi", code=2).stderr


def test_a_team_files_mistake_has_its_line(agents, write):
    write("t.yaml", "agents:\n  - name: a\n    instuctions: Hi\n")
    assert "t.yaml:3" in agents("check", "t.yaml", code=2).stderr


def test_check(agents, write):
    assert agents("check", "desk.py", "--strict").stdout == "No problems found.\n"
    write("t.yaml", "agents: [{name: a}, {name: b}]")
    assert agents("check", "t.yaml").stdout.startswith("warning [unreachable-agent] ")
    [finding] = parsed(agents("check", "t.yaml", "--strict", "--json", code=1))
    assert finding["agents"] == ["b"]
    agents("check", "t.yaml", "--strict", "--ignore", "unreachable-agent")
    assert "Did you mean" in agents("check", "t.yaml", "--ignore", "unreachable", code=2).stderr
    write("a.py", ONE + "agent.handoffs += [Agent('twin'), Agent('twin')]")
    assert agents("check", "a.py", code=1).stdout.startswith("error [")


def test_graph(agents, write):
    write(
        "t.yaml",
        """
        agents:
          - {name: a, handoffs: [b, {to: c, returns: true}]}
          - {name: b, handoffs: [a, c], tools: ["desk:refund"]}
          - {name: c}
          - {name: "[red]d"}
        """,
    )
    assert agents("graph", "t.yaml", "--tools").stdout.splitlines() == [
        "a",
        "├─ → b",
        "│  ├─ → a",
        "│  ├─ → c",
        "│  └─ • refund  needs approval",
        "└─ → c  returns",
        "[red]d  not reached",
    ]
    assert agents("graph", "t.yaml", "-f", "mermaid").stdout.startswith("flowchart LR")
    assert agents("graph", "t.yaml", "-f", "dot").stdout.startswith("digraph")


@pytest.mark.parametrize(
    ("words", "code", "says"),
    [
        (["m"], 0, "ok   typed output"),
        (["grok/m"], 1, "unknown prefix"),
        (["m", "--timeout=0"], 2, "positive"),
    ],
)
def test_check_model(agents, wire, words, code, says):
    assert says in agents("check-model", *words, code=code).output


@pytest.mark.parametrize(
    "saved",
    [
        b"AGENTS_STORE=here.db",
        b"\xef\xbb\xbfAGENTS_STORE=here.db\r\n",
        b'# A comment\n\nexport AGENTS_STORE = "here.db"  # and another\n',
    ],
)
def test_dot_env(agents, project, saved):
    (project / ".env").write_bytes(saved)
    agents("run", "desk.py", "hello")
    assert (project / "here.db").exists()


def test_the_environment_wins_over_a_named_file(agents, write, monkeypatch):
    write("other.env", "CLI_ONE=file\nCLI_TWO=file")
    monkeypatch.setenv("CLI_ONE", "shell")
    agents("--env-file", "other.env", "check", "desk.py")
    assert (os.environ["CLI_ONE"], os.environ["CLI_TWO"]) == ("shell", "file")
    assert "Cannot read" in agents("--env-file", "absent", "check", "desk.py", code=2).stderr


@pytest.mark.parametrize(
    "line", ["KEY: secret", 'KEY="secret', "secret", "KEY=\u201csecret\u201d", "KEY=\0secret"]
)
def test_a_bad_line_in_dot_env_is_named_and_not_shown(agents, write, line):
    write(".env", f"A=1\n\n{line}\n")
    result = agents("check", "desk.py", code=2)
    assert ".env, line 3" in result.stderr and "secret" not in result.output


def test_a_folder_called_dot_env_is_ignored(agents, project):
    (project / ".env").mkdir()
    agents("check", "desk.py")


@pytest.mark.slow
def test_help_loads_nothing_heavy_and_importing_reads_no_dot_env(write):
    write(".env", "CLI_ONE=file")
    program = """
import os, sys
from agents.cli.app import app
assert "CLI_ONE" not in os.environ
for words in ([], ["run"], ["serve"], ["eval", "suite"], ["worker"], ["studio"]):
    app([*words, "--help"], standalone_mode=False)
heavy = {"openai", "starlette", "temporalio", "mcp", "nicegui", "numpy", "psycopg", "griffe"}
assert not heavy & sys.modules.keys(), heavy & sys.modules.keys()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0 and "check-model" in done.stdout, done.stderr
