import asyncio
import json

import pytest

from agents import Conversation
from agents.stores import SQLiteStore
from agents.testing import EvalReport
from tests.cli.helpers import uncoloured


@pytest.fixture(autouse=True)
def files(write):
    write("cases.csv", "input,agent\nhello,triage\nmoney,billing\nhello you,billing\n")
    write("routes.csv", "text,agent\nhello,none\nmoney,billing\nmoney,billing\nhello you,billing\n")
    write(
        "worse.py", "from desk import *\nagent = triage.clone(model=FunctionModel(lambda _: 'Hi'))"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "file", "share"), [("suite", "cases.csv", "66.7%"), ("routing", "routes.csv", "75.0%")]
)
def test_the_verdict(agents, kind, file, share):
    words = ["eval", kind, "desk.py", file]
    failed = agents(*words, "--save", "reports/before.json", code=1)
    assert share in failed.stdout and f"{share} passed, and 100.0% must" in failed.stderr
    agents(*words, "--at-least", "0.6")
    agents(*words, "--at-least", "80%", code=1)

    baseline = ["--baseline", "reports/before.json"]
    assert "No case regressed" in agents(*words, *baseline).stdout
    worse = agents("eval", kind, "worse.py", file, *baseline, "--save", "after.json", code=1)
    assert "Regressed" in worse.stdout and "regressed" in worse.stderr
    assert "money" in agents("eval", "compare", "reports/before.json", "after.json", code=1).stdout
    assert "Fixed" in agents("eval", "compare", "after.json", "reports/before.json").stdout
    three = agents("eval", "compare", *baseline[1:], "after.json", *baseline[1:], code=1)
    assert "Regressed in after.json" in three.stdout


@pytest.mark.parametrize(("kind", "file"), [("suite", "cases.csv"), ("routing", "routes.csv")])
def test_a_bad_setting_is_no_score_and_replaces_no_report(agents, project, write, kind, file):
    write("r.json", "earlier")
    words = ["desk.py", file, "-m", "olama/m", "--at-least", "0", "--save", "r.json"]
    assert "unknown prefix" in agents("eval", kind, *words, code=2).stderr
    assert (project / "r.json").read_text() == "earlier"


def test_contexts_and_scorers(agents, write):
    write("c.jsonl", '{"input": "visit", "context": {"name": "Q"}}\n{"input": "visit"}\n')
    write("marks.py", "def first(case, result):\n    return 'Visit 1 ' in result.final_output")
    words = ["--context", "Customer", "--scorer", "marks.py:first", "--save", "r.json"]
    result = agents("eval", "suite", "desk.py", "c.jsonl", *words)
    assert "own print" not in result.stdout
    outputs = [case.output for case in EvalReport.load("r.json").results]
    assert outputs == ["Done: Visit 1 of Q.", "Done: Visit 1 of nobody."]


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["--at-least", "90"], "0.9 or 90%"),
        (["--at-least", "nan"], "0.9 or 90%"),
        (["--baseline", "absent.json"], "absent.json"),
        (["--save", "./cases.csv"], "overwrite"),
        (["--save", "."], "cannot be saved"),
        (["--save", "desk.py/r.json"], "cannot be saved"),
    ],
)
def test_mistakes_are_found_before_any_model_call(agents, wire, words, says):
    result = agents("eval", "suite", "desk.py", "cases.csv", "-m", "m", *words, code=2)
    assert says in result.stderr and wire.requests() == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "file", "end"),
    [("suite", "cases.csv", "3/3 1 failed"), ("routing", "routes.csv", "4/4 1 failed")],
)
def test_a_terminal_shows_progress(in_terminal, kind, file, end):
    shown = in_terminal("eval", kind, "desk.py", file).until("Latency")
    assert end in uncoloured(shown)


FATAL_TOOL = """
from agents import Agent, function_tool
from agents.testing import FunctionModel, function_call
stock = function_tool(lambda: 1 / 0, name_override="stock", failure_error_function=None)
agent = Agent("a", tools=[stock], model=FunctionModel(lambda _: function_call("stock")))
"""


def test_a_tool_that_ends_every_case_is_a_score(agents, project, write):
    write("fatal.py", FATAL_TOOL)
    write("one.jsonl", '{"input": "hi", "contains": ["x"]}')
    agents("eval", "suite", "fatal.py", "one.jsonl", "--at-least", "0", "--save", "r.json")
    assert "division by zero" in (project / "r.json").read_text()


@pytest.mark.parametrize(
    ("cases", "more"),
    [
        ("input,rubric\nhello,Polite.\n", ["--judge", "gpt-5.6-luna"]),
        ("input\nhello\n", ["--scorer", "marks.py:polite"]),
    ],
)
def test_a_judge_with_no_key_is_no_score(agents, project, write, cases, more):
    write("c.csv", cases)
    write("marks.py", "from agents.testing import Judge\npolite = Judge('Polite.', 'gpt-5.6-luna')")
    result = agents("eval", "suite", "desk.py", "c.csv", "--save", "r.json", *more, code=2)
    assert "No API key" in result.stderr and not (project / "r.json").exists()


def test_a_suite_that_was_partly_scored_is_saved(agents, write):
    write("c.csv", "input,rubric,contains\nhello,Polite.,\nhello you,,Hello\n")
    agents("eval", "suite", "desk.py", "c.csv", "--judge", "m", "--save", "r.json", code=1)
    assert EvalReport.load("r.json").pass_rate == 0.5


@pytest.mark.parametrize(("kind", "file"), [("suite", "cases.csv"), ("routing", "routes.csv")])
def test_repeats(agents, kind, file):
    words = ["eval", kind, "desk.py", file, "--repeats", "3", "--at-least", "0.5"]
    assert "every time" in agents(*words, "--save", "r.json").stdout.lower()
    assert {len(runs) for runs in EvalReport.load("r.json").by_case.values()} == {3}


@pytest.mark.slow
def test_from_feedback_to_a_test(agents):
    for message in ("money", "hello"):
        agents("run", "desk.py", message, "-c", "t1", "--store", "s.db")
    assert "No feedback" in agents("conversations", "feedback", "--store", "s.db").stderr

    async def complain():
        async with SQLiteStore("s.db") as store:
            chat = Conversation(None, "t1", store=store)
            await chat.give_feedback(rating="bad", comment="[red]Curt\x1b[2J", tags=["tone"])

    asyncio.run(complain())
    listing = ["conversations", "feedback", "--store", "s.db"]
    shown = agents(*listing, "t1", "--rating", "bad", "--tag", "tone").stdout
    assert "[red]Curt" in shown and "\x1b" not in shown
    assert json.loads(agents(*listing, "--rating", "good", "--json").stdout) == []
    (found,) = json.loads(agents(*listing, "--json").stdout)
    agents(*listing, "t2", code=2)

    save = ["conversations", "save-case", "t1", "t.jsonl", "--store", "s.db"]
    agents(*save, "--at", "999.0", code=2)
    agents(*save, "--at", found["message"], "--agent", "billing", "--contains", "sorry")
    failed = agents("eval", "suite", "desk.py", "t.jsonl", code=1).stdout
    assert "contains: 'sorry'" in failed and "agent: expected" not in failed
    assert "expects nothing" in agents(*save).stderr
