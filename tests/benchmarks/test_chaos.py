"""The chaos benchmark in short, and proof that each of its checks can fail."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.chaos_ledger import FAULTS, audit

PROGRAM = Path(__file__).parents[2] / "benchmarks" / "chaos.py"


def chaos(*arguments):
    done = subprocess.run([sys.executable, PROGRAM, *arguments], capture_output=True, text=True)
    assert done.stdout, done.stderr
    lines = (line.rsplit(": ", 1) for line in done.stdout.splitlines())
    return done, {name: int(count) for name, count in lines}


def assert_faultless(runs, *arguments):
    done, counts = chaos(f"--runs={runs}", f"--at-once={runs}", *arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (counts["messages"], counts["with a snapshot"]) == (4 * runs, runs)
    assert counts["processes killed"] >= runs
    assert counts["cancels checked"] >= 1


def test_sqlite():
    assert_faultless(2, "--seed=5")


@pytest.mark.postgres
def test_postgres():
    assert_faultless(4, "--seed=5", "--postgres", os.environ["TEST_POSTGRES_URL"])


@pytest.mark.postgres
@pytest.mark.temporal
def test_temporal():
    url, address = os.environ["TEST_POSTGRES_URL"], os.environ["TEST_TEMPORAL_ADDRESS"]
    assert_faultless(1, "--seed=5", "--postgres", url, "--temporal", address)


def test_blind_retries_are_caught_repeating():
    """This seed's conversation is killed just after an effect."""
    done, counts = chaos("--runs=1", "--seed=5", "--control=retry")
    assert (done.returncode, counts["killed in a nested tool, after its effect"]) == (1, 1)
    assert counts["repeated effects"] >= 1


STORED = [
    json.dumps({"kind": "model_replied", "response_id": "r2"}),
    json.dumps({"kind": "approval_decided", "call_id": "c1", "by": "ann"}),
    json.dumps({"kind": "nested", "record": {"kind": "call_finished", "output": "receipt-1"}}),
]
EVENTS = [
    {"event": "asked", "order": "A", "step": "first", "reply": "r1"},  # Never recorded.
    {"event": "asked", "order": "A", "step": "first", "reply": "r2"},
    {"event": "committed", "at": 0, "text": STORED[0]},
    {"event": "approved", "call_id": "c1", "by": "ann"},
    {"event": "effect", "order": "A", "action": "refund", "receipt": "receipt-1"},
    {"event": "cancelling", "order": "B"},
    {"event": "began", "order": "B"},
    {"event": "cancel returned", "order": "B", "value": True},
]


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
        ({"event": "committed", "at": 3, "text": "{}"}, "lost records"),
        ({"event": "committed", "at": 1, "text": "{}"}, "lost records"),
        (EVENTS[1] | {"reply": "r3"}, "replies asked again"),
        (EVENTS[3], "double approvals"),
        (EVENTS[3] | {"call_id": "c2"}, "lost approvals"),
        (EVENTS[0] | {"order": "B"}, "cancelled runs revived"),
    ],
)
def test_each_fault_is_found(event, fault):
    assert faults([*EVENTS, event]) == [fault]


def test_a_tool_that_begins_after_a_cancel_is_found():
    late = [*EVENTS, {"event": "began", "order": "B"}]
    assert faults(late) == ["tools begun after a cancel", "cancelled runs revived"]


@pytest.mark.parametrize("status", [None, "running", "superseded", "cancelled"])
def test_a_message_must_be_completed_unless_its_cancel_was_asked_for(status):
    assert faults(A=status) == ["unfinished"]


def test_a_cancelled_run_must_end_so():
    assert faults(B="completed") == ["unfinished", "cancelled runs revived"]
