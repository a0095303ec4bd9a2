"""Owners, staff, late results and second messages, from the command line."""

import base64
import json
from pathlib import Path

import pytest

from agents.cli import deploys
from agents.cli.answers import value_of
from tests.cli.helpers import ESCAPES, advised, assert_inert, parsed, wait_until_stalled

RUN = "run", "desk.py", "-c", "7"
CHAT = "chat", "desk.py", "-c", "7"
OLD, NEW = (base64.b64encode(bytes([n]) * 32).decode() for n in (1, 2))


def ids(agents, *words):
    return [info["id"] for info in parsed(agents("conversations", "list", "--json", *words))]


@pytest.mark.slow
def test_owners_are_kept_apart_and_listed(agents):
    agents(*RUN, "refund A1", "--owner", "ann", "--tenant", "t", "--metadata", '{"n": 1}', code=3)
    agents("run", "desk.py", "ship", "-c", "8", "--owner", "bob", code=3)
    refused = agents(*RUN, "hello", "--owner", "bob", "--json", code=2)
    assert parsed(refused)["error"]["code"] == "forbidden"
    assert "refund" not in agents(*CHAT, "--owner", "ann", code=2).output
    assert (ids(agents, "--tenant", "t"), ids(agents, "--owner", "bob")) == (["7"], ["8"])
    assert parsed(agents("conversations", "list", "--json"))[1]["metadata"] == {"n": 1}
    assert "OWNER  TENANT" in agents("conversations", "list").stdout
    lists = [(group, who) for group in ("approvals", "deferred") for who in ("ann", "bob")]
    counts = [len(parsed(agents(group, "list", "--owner", who, "--json"))) for group, who in lists]
    assert counts == [1, 0, 0, 1]


@pytest.mark.slow
def test_an_owner_is_given_later_and_erased(agents):
    agents(*RUN, "hello")
    agents("conversations", "set-owner", "7", "ann")
    agents("run", "desk.py", "hello", "-c", "8", "--owner", "ann", "--tenant", "t")
    assert "--yes" in agents("store", "erase", "ann", code=2).stderr
    erased = agents("store", "erase", "ann", "--yes", "--json")
    assert parsed(erased) == {"removed": 1} and "add --tenant" in erased.stderr
    assert ids(agents) == ["8"]


def test_pruning_leaves_what_waits(agents):
    agents(*RUN, "refund A1", code=3)
    agents("run", "desk.py", "hello")
    words = "store", "prune", "--yes", "--json", "--older-than"
    assert [parsed(agents(*words, days))["removed"] for days in "10"] == [0, 1]
    assert ids(agents) == ["7"]


@pytest.mark.slow
def test_keys_come_from_a_variable_and_are_rotated(agents, monkeypatch):
    agents(*RUN, "my address")
    assert "Set AGENTS_STORE_KEYS" in agents("store", "rotate", code=2).stderr
    for bad in ("", "hunter2"):
        monkeypatch.setenv("AGENTS_STORE_KEYS", bad)
        refused = agents(*RUN, "hi", code=2).output
        assert "AGENTS_STORE_KEYS holds" in refused and "hunter2" not in refused
    for keys in (OLD, f"{NEW}, {OLD}"):
        monkeypatch.setenv("AGENTS_STORE_KEYS", keys)
        agents("store", "rotate")
        agents(*RUN, "my address")
    assert not any(b"my address" in file.read_bytes() for file in Path().glob("agents.db*"))
    monkeypatch.setenv("AGENTS_STORE_KEYS", NEW)
    assert agents("conversations", "messages", "7").stdout.count("user: my address") == 3
    monkeypatch.delenv("AGENTS_STORE_KEYS")
    assert "AGENTS_STORE_KEYS" in agents("conversations", "messages", "7", code=1).stderr


@pytest.mark.slow
def test_staff_take_over_and_hand_back(agents):
    asked = agents(*RUN, "person", code=3)
    assert not asked.stdout and "in the queue tier2" in asked.stderr
    assert "Upset." in agents("staff", "queue", "tier2").stdout
    assert parsed(agents("staff", "queue", "other", "--json")) == []
    assert "Upset." in agents(*advised(asked.stderr, "messages")).stderr
    assert parsed(agents("staff", "take", "7", "--by", "al", "--json"))["taken_by"] == "al"
    for words in (["take", "7"], ["hand-back", "7"], ["transfer", "7", "triage", "--team=desk.py"]):
        assert "al has this" in agents("staff", *words, "--by", "bo", code=2).stderr
    agents("staff", "post", "7", "Watch them.", "--private", "--by", "bo")
    agents("staff", "post", "7", f"Waived. {ESCAPES}", "--by", "al")
    assert "with_human (al)" in agents("conversations", "list", "--taken-by", "al").stdout
    assert parsed(agents(*RUN, "thanks", "--json", code=3))["status"] == "with_human"
    chat = agents(*CHAT, input="anyone?\n/resume\n")
    assert "al (staff): Waived." in chat.stderr and "with al" in chat.stderr and not chat.stdout
    whole = agents("conversations", "messages", "7").stdout
    assert "bo (note): Watch them." in whole and "user: anyone?" in whole
    assert "Watch" not in agents("conversations", "messages", "7", "--as-user").output + chat.output
    assert_inert(whole + chat.output)
    assert "--team" in agents("staff", "hand-back", "7", "--to", "triage", code=2).stderr
    agents("staff", "take", "7", "--by", "bo", "--force")
    agents("staff", "hand-back", "7", "--by", "bo", "--note", "Waived.")
    assert agents(*RUN, "more").stdout == "You said: more\n"
    agents("staff", "transfer", "7", "triage", "--team", "desk.py", "--by", "bo")
    assert agents(*RUN, "hello").stdout == "Hello.\n"
    assert "by bo" in agents("conversations", "show", "7").stdout


@pytest.mark.slow
def test_the_chat_shows_staffs_words_as_they_come(agents, in_terminal):
    chat = in_terminal(*CHAT)
    chat.until("You:")
    chat.type("person\r")
    chat.until("in the queue tier2")
    agents("staff", "post", "7", "Al here.", "--by", "al")
    chat.until("Al here.")
    agents("staff", "hand-back", "7", "--by", "al")
    chat.until("with the agents again")
    chat.type("thanks\r")
    assert "Al here." not in chat.until("You said: thanks")


@pytest.mark.slow
def test_a_deferred_call_is_given_its_result_once(agents):
    paused = agents(*RUN, "ship", "--json", code=3)
    assert [call["tool_name"] for call in parsed(paused)["deferred"]] == ["ship"]
    assert "call_ship" in agents("deferred", "list").stdout
    chat = agents(*CHAT, input="how long?\n")
    assert chat.stdout == "You said: how long?\n" and chat.stderr.count("waits for its result") == 1
    words = advised(paused.stderr, "complete")
    assert agents(*words).stdout == "Late: RESULT\n"
    assert parsed(agents(*words, "--json", code=2))["error"]["code"] == "not_pending"


def test_a_question_is_answered_with_no_code(agents):
    assert "What count?" in agents(*RUN, "ask count", code=3).stderr
    assert "(a whole number)" in agents("deferred", "list").stdout
    words = "deferred", "answer", "7", "call_ask"
    assert "does not fit" in agents(*words, "many", code=2).stderr
    assert "--resume" in agents(*words, "3").stderr
    assert agents(*RUN, "--resume").stdout == "Done: 3\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("typed", "answer"),
    [
        ("ask size|XL|m", "M"),
        ("ask count||/resume|2.5|2", "2"),
        ("ask address|1 Mill Ln|2|y", '{"street": "1 Mill Ln", "floor": 2, "lift": true}'),
        ("ask address|7|2|", '{"street": "7", "floor": 2}'),
    ],
)
def test_the_chat_asks_a_tools_question(agents, typed, answer):
    assert agents(*CHAT, input=typed.replace("|", "\n") + "\n").stdout == f"Done: {answer}\n"


@pytest.mark.parametrize(
    ("text", "schema", "value"),
    [
        ("007", {"type": "string"}, "007"),
        ("No", {"type": ["boolean", "null"]}, False),
        ("NaN", {"type": "number"}, "NaN"),
        ("2", {"anyOf": [{"$ref": "#/$defs/N"}], "$defs": {"N": {"enum": [1, 2]}}}, 2),
        ("a", {"enum": ["A", "a"]}, "a"),
        ("x", {"$ref": "#/$defs/N", "$defs": {"N": {"$ref": "#/$defs/N"}}}, "x"),
    ],
)
def test_typed_text_becomes_what_was_asked_for(text, schema, value):
    assert json.dumps(value_of(text, schema)) == json.dumps(value)


@pytest.mark.slow
def test_a_second_message_is_refused_stored_or_interrupts(agents, start, monkeypatch):
    monkeypatch.setattr("agents.cli.workspace.WAIT_SECONDS", 2)
    wait_until_stalled(process := start(*RUN, "think"))
    refused = agents(*RUN, "one", "--if-busy", "reject", "--json", code=1)
    assert parsed(refused)["error"]["code"] == "busy"
    assert parsed(agents(*RUN, "two", "--json", code=3))["status"] == "queued"
    monkeypatch.setattr("agents.cli.workspace.WAIT_SECONDS", 60)
    assert agents(*RUN, "three", "--if-busy", "interrupt").stdout == "You said: three\n"
    assert process.wait() == 1
    said = parsed(agents("conversations", "messages", "7", "--json"))
    users = [each["data"]["content"] for each in said if each["data"].get("role") == "user"]
    assert users == ["think", "two", "three"]


@pytest.mark.slow
def test_a_check_finds_every_waiting_conversation_that_would_break(agents, write, monkeypatch):
    monkeypatch.setattr(deploys, "_PAGE", 2)
    monkeypatch.setattr(deploys, "_OVERLAP", 1)
    for id in "abcde":
        agents("run", "desk.py", "refund A1", "-c", id, code=3)
    agents(*RUN, "finished")
    agents("run", "desk.py:billing", "refund A1", "-c", "other", code=3)
    write(
        "new.py",
        """
        from desk import *

        agent = triage.clone(handoffs=[billing.clone(tools=[visit])])
        """,
    )
    words = "--store", "agents.db", "--json"
    assert [each["code"] for each in parsed(agents("check", "desk.py", *words))] == ["other-team"]
    agents("check", "desk.py", *words, "--strict", "--ignore", "other-team")
    found = parsed(agents("check", "new.py:agent", *words, "--renamed", "billing=triage", code=1))
    assert sorted(each["conversation_id"] for each in found) == [*"abcde", "other"]
    assert "to refund, which billing no longer has" in found[0]["message"]
    assert "no store" in agents("check", "desk.py", "--store", "typo.db", code=2).stderr


def test_the_tree_marks_a_human(agents):
    assert "tier2 (staff)" in agents("graph", "desk.py").stdout


def test_a_check_does_not_migrate_the_store_under_an_earlier_release(agents):
    released = Path(__file__).parents[1] / "fixtures" / "stores" / "sqlite-v1.db"
    Path("old.db").write_bytes(released.read_bytes())
    assert "earlier release" in agents("check", "desk.py", "--store", "old.db", code=1).stderr
    assert Path("old.db").read_bytes() == released.read_bytes()
