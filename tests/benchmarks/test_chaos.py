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
    assert counts["processes killed"] >= runs
    assert counts["effects"] == 10 * runs


def test_sqlite():
    assert_faultless(4, "--seed=65")


@pytest.mark.postgres
def test_postgres():
    assert_faultless(8, "--postgres", os.environ["TEST_POSTGRES_URL"])


@pytest.mark.postgres
@pytest.mark.temporal
def test_temporal():
    url, address = os.environ["TEST_POSTGRES_URL"], os.environ["TEST_TEMPORAL_ADDRESS"]
    assert_faultless(1, "--seed=23", "--postgres", url, "--temporal", address)


def test_blind_retries_are_caught_repeating():
    """This seed's conversation is killed once, just after an effect."""
    done, counts = chaos("--runs=1", "--seed=23", "--blind")
    assert (done.returncode, counts["killed in a tool, after its effect"]) == (1, 1)
    assert counts["repeated effects"] >= 1


STORED = [
    json.dumps({"kind": "model_replied", "response_id": "r2"}),
    json.dumps({"kind": "approval_decided", "call_id": "c1"}),
    json.dumps({"kind": "nested", "record": {"kind": "call_finished", "output": "receipt-1"}}),
]
EVENTS = [
    {"event": "asked", "step": "first", "reply": "r1"},  # Killed before this one was recorded.
    {"event": "asked", "step": "first", "reply": "r2"},
    {"event": "committed", "at": 0, "text": STORED[0]},
    {"event": "approved", "call_id": "c1"},
    {"event": "effect", "action": "refund", "receipt": "receipt-1"},
]


def faults(events=EVENTS, stored=STORED, status="idle"):
    counts = audit(events, stored, status, ["refund"])
    return [name for name in FAULTS if counts[name]]


def test_a_sound_conversation_has_no_faults():
    assert faults() == []


@pytest.mark.parametrize(
    ("event", "fault"),
    [
        ({"event": "effect", "action": "refund", "receipt": "receipt-2"}, "repeated effects"),
        ({"event": "committed", "at": 3, "text": "{}"}, "lost records"),
        ({"event": "committed", "at": 1, "text": "{}"}, "lost records"),
        ({"event": "asked", "step": "first", "reply": "r3"}, "replies asked again"),
        ({"event": "approved", "call_id": "c1"}, "double approvals"),
    ],
)
def test_each_fault_is_found(event, fault):
    assert faults([*EVENTS, event]) == [fault]


def test_a_conversation_is_unfinished_without_its_end_or_a_result():
    assert faults(status="running") == faults(stored=STORED[:2]) == ["unfinished"]
