"""The chaos benchmark in short, and proof that each of its checks can fail."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from agents.messages import Message, ToolCall, ToolResult
from benchmarks.chaos_ledger import FAULTS, audit, request_fault

PROGRAM = Path(__file__).parents[2] / "benchmarks" / "chaos.py"


def chaos(*arguments):
    done = subprocess.run([sys.executable, PROGRAM, *arguments], capture_output=True, text=True)
    assert done.stdout, done.stderr
    print(done.stdout)
    lines = (line.rsplit(": ", 1) for line in done.stdout.splitlines())
    return done, {name: int(count) for name, count in lines}


def assert_faultless(runs, *arguments):
    done, counts = chaos(f"--runs={runs}", f"--at-once={runs}", *arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (counts["orders"], counts["with a snapshot"]) == (5 * runs, runs)
    assert counts["processes killed"] >= runs
    assert min(counts["takeovers"], counts["late results checked"]) >= runs
    assert counts["second messages and posts checked"] >= 5 * runs


@pytest.mark.slow
def test_sqlite():
    assert_faultless(2, "--seed=5")


@pytest.mark.postgres
def test_postgres():
    assert_faultless(2, "--seed=6", "--postgres", os.environ["TEST_POSTGRES_URL"])


@pytest.mark.postgres
@pytest.mark.temporal
def test_temporal():
    url, address = os.environ["TEST_POSTGRES_URL"], os.environ["TEST_TEMPORAL_ADDRESS"]
    assert_faultless(1, "--seed=5", "--postgres", url, "--temporal", address)


@pytest.mark.slow
def test_blind_retries_are_caught_repeating():
    """This seed's conversation is killed just after an effect."""
    done, counts = chaos("--runs=1", "--seed=37", "--control=retry")
    assert (done.returncode, counts["killed in a tool, after its effect"]) == (1, 1)
    assert counts["repeated effects"] >= 1


STORED = [
    json.dumps({"kind": "model_replied", "response_id": "r2"}),
    json.dumps({"kind": "approval_decided", "call_id": "c1", "by": "ann"}),
    json.dumps({"kind": "nested", "record": {"kind": "call_finished", "output": "receipt-1"}}),
    json.dumps({"kind": "steered", "message_id": "remark-1"}),
    json.dumps({"kind": "call_finished", "output": "result-1"}),
]
ASKED = {"event": "asked", "order": "A", "step": "first", "seen": [], "fault": None}
EVENTS = [
    ASKED | {"reply": "r1"},  # Never recorded.
    ASKED | {"reply": "r2", "seen": ["remark-1", "result-1", "remark-2", "result-2"]},
    {"event": "committed", "at": 0, "text": STORED[0]},
    {"event": "approved", "call_id": "c1", "by": "ann"},
    {"event": "effect", "order": "A", "action": "refund", "receipt": "receipt-1"},
    {"event": "cancelling", "order": "B"},
    {"event": "began", "order": "B"},
    {"event": "cancel returned", "order": "B", "value": True},
    {"event": "accepted", "text": "remark-1"},
    {"event": "completed", "receipt": "result-1"},
]
LATER = ASKED | {"step": "second", "reply": "r3"}


def faults(events=EVENTS, stored=STORED, **statuses):
    counts = audit(events, stored, {"A": "completed", "B": "cancelled"} | statuses, ["refund"])
    return [name for name in FAULTS if counts[name]]


def test_a_sound_conversation_has_no_faults():
    assert faults() == []


@pytest.mark.parametrize(
    ("event", "fault"),
    [
        (EVENTS[4] | {"receipt": "receipt-2"}, "repeated effects"),
        (EVENTS[4] | {"action": "book", "receipt": "receipt-2"}, "effects with no result"),
        ({"event": "committed", "at": 9, "text": "{}"}, "lost records"),
        ({"event": "committed", "at": 1, "text": "{}"}, "lost records"),
        (EVENTS[1] | {"reply": "r3"}, "replies asked again"),
        (EVENTS[3], "double approvals"),
        (EVENTS[3] | {"call_id": "c2"}, "lost approvals"),
        (EVENTS[0] | {"order": "B"}, "cancelled runs revived"),
        ({"event": "accepted", "text": "remark-2"}, "lost messages"),
        ({"event": "completed", "receipt": "result-2"}, "lost results"),
        (LATER | {"seen": ["remark-1"] * 2}, "repeated messages"),
        (LATER | {"fault": "a call with no result"}, "invalid requests"),
    ],
)
def test_each_fault_is_found(event, fault):
    assert faults([*EVENTS, event]) == [fault]


def test_what_was_stored_and_never_shown_to_the_model_is_lost():
    blind = [EVENTS[0], EVENTS[1] | {"seen": []}, *EVENTS[2:]]
    assert faults(blind) == ["lost messages", "lost results"]


def test_faults_in_the_log_are_found():
    assert faults(stored=[*STORED, STORED[3]]) == ["repeated messages"]
    taken = [*STORED, json.dumps({"kind": "taken"})]
    assert faults(stored=[*taken, STORED[0]]) == ["replies during a takeover"]
    assert faults(stored=[*taken, json.dumps({"kind": "handed_back"}), STORED[0]]) == []


@pytest.mark.parametrize(
    ("shape", "is_valid"),
    [
        ("uABabuCc", True),
        *((shape, False) for shape in ("uA", "ua", "uAua", "uABaCbc", "uAaAa", "um")),
    ],
)
def test_a_request_is_valid_if_each_call_is_followed_by_its_result(shape, is_valid):
    """A capital is a call, and its small letter the result. The user is u, and the model m."""
    items = {"u": Message("user", "Hi"), "m": Message("assistant", "Hi")}
    for id in "abc":
        items |= {id.upper(): ToolCall(id, "pay", "{}"), id: ToolResult(id, "Paid")}
    assert (request_fault([items[letter] for letter in shape]) is None) == is_valid


def test_a_tool_that_begins_after_a_cancel_is_found():
    late = [*EVENTS, {"event": "began", "order": "B"}]
    assert faults(late) == ["tools begun after a cancel", "cancelled runs revived"]


@pytest.mark.parametrize("status", [None, "running", "superseded", "cancelled"])
def test_a_message_must_be_completed_unless_its_cancel_was_asked_for(status):
    assert faults(A=status) == ["unfinished"]


def test_a_cancelled_run_must_end_so():
    assert faults(B="completed") == ["unfinished", "cancelled runs revived"]
