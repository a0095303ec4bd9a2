import json
from pathlib import Path

import pytest

from tests.cli.helpers import advised, parsed, refunds, wait_until_stalled


@pytest.fixture
def paused(agents, location, monkeypatch):
    monkeypatch.setenv("AGENTS_STORE", location)
    agents("run", "desk.py", "hello there", "-c", "idle one")
    return agents("run", "desk.py", "refund A1", "-c", "7", code=3)


def ids(agents, *words):
    return [info["id"] for info in parsed(agents("conversations", "list", "--json", *words))]


def test_listing(agents, paused):
    assert ids(agents) == ["7", "idle one"]
    assert ids(agents, "--status", "paused") == ["7"]
    assert ids(agents, "--search", "THERE") == ids(agents, "--offset", "1") == ["idle one"]
    page = agents("conversations", "list", "--limit", "1")
    heading, row = page.stdout.splitlines()
    assert row.split()[:3] == ["7", "paused", "billing"]
    assert row.index("refund A1") == heading.index("TITLE") and "--offset 1" in page.stderr


@pytest.mark.slow
def test_failures_are_listed_and_shown_with_their_reason(agents, paused):
    agents("run", "desk.py", "fail", "-c", "8", code=1)
    assert (ids(agents, "--status", "failed"), ids(agents, "--in-doubt")) == (["8"], [])
    assert "failed (internal_error)" in agents("conversations", "list").stdout
    assert "The model fell over." in agents("conversations", "show", "8").stdout
    greeting = agents("chat", "desk.py", "-c", "8", input="").stderr
    assert "failed. RuntimeError: The model fell over.\n/resume" in greeting


@pytest.mark.slow
def test_cancelling_withdraws_what_waits(agents, paused):
    assert "Cancelled 7." in agents("conversations", "cancel", "7").stderr
    assert ids(agents, "--status", "cancelled") == ["7"]
    assert not parsed(agents("conversations", "cancel", "7", "--json"))["cancelled"]
    late = agents("approvals", "approve", "7", "call_A1", "--json", code=2)
    assert parsed(late)["error"]["code"] == "not_pending" and refunds() == []
    assert "no conversation '8'" in agents("conversations", "cancel", "8", code=2).stderr


@pytest.mark.slow
def test_a_tool_that_outlasts_the_grace_is_in_doubt(agents, start):
    process = start("run", "desk.py", "stall", "-c", "7", "--json")
    wait_until_stalled(process)
    result = agents("conversations", "cancel", "7", "--grace", "0", "--json")
    assert parsed(result)["in_doubt"] and "stall was cut off" in result.stderr
    told, progress = process.communicate()
    assert (process.returncode, json.loads(told)["status"]) == (1, "cancelled")
    assert "retry" not in progress
    assert parsed(agents(*advised(progress, "skip"), "--json"))["status"] == "cancelled"


def test_a_cancel_that_rolls_back_needs_the_team(agents, write):
    write(
        "deal.py",
        """
        from agents.patterns import Transaction
        from agents.testing import ScriptedModel
        from desk import *

        @function_tool(undo=lambda call, result: Path("undone").touch())
        def hold() -> str:
            return "held"

        script = ScriptedModel([function_call("hold"), function_call("refund", {"order": "A1"})])
        tools = [hold, refund]
        agent = Transaction("deal", agent=Agent("clerk", model=script, tools=tools))
        """,
    )
    agents("run", "deal.py", "go", "-c", "7", code=3)
    assert "--team TARGET" in agents("conversations", "cancel", "7", code=2).stderr
    assert ids(agents, "--status", "paused") == ["7"]
    agents("conversations", "cancel", "7", "--team", "deal.py")
    assert Path("undone").exists()


@pytest.mark.slow
def test_approving_needs_no_code(agents, paused, project):
    assert "--store" not in paused.stderr
    (project / "desk.py").rename("away")
    [call] = parsed(agents("approvals", "list", "--json"))
    assert (call["conversation_id"], call["arguments"]) == ("7", {"order": "A1"})
    assert agents("approvals", "list").stdout.startswith("7 call_A1 ")
    words = ["approvals", "approve", "7", "call_A1", "--by", "clerk", "--arguments"]
    assert "JSON object" in agents(*words, "[]", code=2).stderr
    approved = agents(*words, '{"order": "B2"}')
    assert "not waiting" in agents(*words, "{}", code=2).stderr
    assert refunds() == [] and not agents("approvals", "list").stdout

    (project / "away").rename("desk.py")
    agents(*[word.replace("TARGET", "desk.py") for word in advised(approved.stderr, "--resume")])
    assert refunds() == ["B2"]
    tree = agents("conversations", "show", "7").stdout.splitlines()
    assert tree[0] == "You: refund A1" and tree[2].startswith("├─ handoff triage → billing")
    assert "approved" in tree[4] and "by clerk, edited" in tree[4]
    assert tree[5].startswith("├─ tool refund") and 'order="B2"' in tree[5]


def test_rejecting(agents, paused):
    result = agents(*advised(paused.stderr, "reject"), "--message", "No.", "--json")
    assert parsed(result)["output"] == "Done: No." and refunds() == []


@pytest.mark.slow
def test_nothing_is_decided_with_the_wrong_team_or_arguments(agents, paused, write):
    write("other.yaml", "agents: [{name: other}]")
    words = ["approvals", "approve", "7", "call_A1"]
    assert "'billing'" in agents(*words, "--resume", "other.yaml", code=2).stderr
    unfit = agents(*words, "--resume", "desk.py", "--arguments", "{}", code=2)
    assert "do not fit refund" in unfit.stderr
    assert "--resume TARGET" in agents(*words, "--model", "m", code=2).stderr
    assert ids(agents, "--status", "paused") == ["7"]


@pytest.mark.slow
def test_an_export_is_saved_privately_and_over_nothing(agents, paused, project):
    words = "conversations", "export", "7"
    agents(*words, "--save", "log.json")
    assert json.loads((project / "log.json").read_text()) == parsed(agents(*words))
    assert (project / "log.json").stat().st_mode & 0o077 == 0
    assert "there already" in agents(*words, "--save", "log.json", code=2).stderr


@pytest.mark.slow
def test_export_and_delete(agents, paused):
    exported = parsed(agents("conversations", "export", "7"))
    assert exported["id"] == "7" and exported["records"][0]["input"] == "refund A1"
    assert "--yes" in agents("conversations", "delete", "7", code=2).stderr
    agents("conversations", "delete", "7", "8", "--yes", code=2)
    assert ids(agents) == ["7", "idle one"]
    agents("conversations", "delete", "7", "--yes")
    assert ids(agents) == ["idle one"]
    for command in ("show", "export"):
        assert "no conversation '7'" in agents("conversations", command, "7", code=2).stderr


@pytest.mark.slow
def test_an_approval_inside_an_agent_used_as_a_tool(agents, write):
    write(
        "boss.py",
        """
        from agents import Agent
        from agents.testing import ScriptedModel, function_call
        import desk

        script = ScriptedModel([function_call("ask", {"input": "refund A1"}), "Settled."])
        agent = Agent("boss", model=script, tools=[desk.billing.as_tool("ask", "Ask.")])
        """,
    )
    agents("run", "boss.py", "go", "-c", "7", code=3)
    [call] = parsed(agents("approvals", "list", "--json"))
    agents("approvals", "approve", "7", call["call_id"])
    assert agents("run", "boss.py", "-c", "7", "--resume").stdout == "Settled.\n"
    assert "\n│     ├─ tool refund" in agents("conversations", "show", "7").stdout


def test_a_small_cost_is_not_shown_as_nothing(agents, wire):
    agents("run", "desk.py", "hi", "-c", "7", "-m", "gpt-4.1-mini")
    calls = [
        line for line in agents("conversations", "show", "7").stdout.split("\n") if " in," in line
    ]
    assert calls and all(float(line.rpartition("$")[2]) > 0 for line in calls)


def test_reading_makes_no_store(agents, project):
    for group in ("conversations", "approvals"):
        assert "no store at agents.db" in agents(group, "list", code=2).stderr
    assert not (project / "agents.db").exists()


def test_a_file_that_is_no_store_is_left_alone(agents, project):
    before = (project / "desk.py").read_bytes()
    assert "desk.py" in agents("conversations", "list", "--store", "desk.py", code=1).stderr
    assert (project / "desk.py").read_bytes() == before


@pytest.mark.postgres
def test_advice_repeats_no_url(agents, postgres_url):
    paused = agents("run", "desk.py", "refund A1", "--store", postgres_url, code=3)
    assert "--store URL" in paused.stderr and "://" not in paused.stderr
