"""The chaos benchmark's account of what really happened, kept outside the store, and its audit."""

import fcntl
import json
import os
from collections import Counter
from pathlib import Path

FAULTS = (
    "repeated effects",
    "lost records",
    "replies asked again",
    "double approvals",
    "unfinished",
)


class Ledger:
    """One conversation's events, in the order that all processes agree on."""

    def __init__(self, folder, conversation_id):
        self.path = Path(folder, f"{conversation_id}.jsonl")

    def note(self, event, **facts):
        """Add an event, and return how many just like it there now are."""
        line = json.dumps({"event": event, **facts}).encode() + b"\n"
        with open(self.path, "a+b", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.write(line)
            file.seek(0, os.SEEK_SET)
            return file.read().count(line)

    def events(self, event=None):
        with open(self.path) as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            return [e for e in map(json.loads, file) if event in (None, e["event"])]


def audit(events, stored, status, expected_effects):
    """Count the faults in one conversation, given its records as the store has them at the end."""

    def of(event):
        return [each for each in events if each["event"] == event]

    records = [_innermost(json.loads(text)) for text in stored]
    effects = Counter(e["action"] for e in of("effect"))
    results = {r["output"] for r in records if r["kind"] == "call_finished"}
    told = {e["action"] for e in of("effect") if e["receipt"] in results}

    # Each answer of the model has an id of its own, so the log shows which request it recorded.
    recorded = {r["response_id"] for r in records if r["kind"] == "model_replied"}
    answered, asked_again = set(), 0
    for request in of("asked"):
        asked_again += request["step"] in answered
        if request["reply"] in recorded:
            answered.add(request["step"])

    granted = Counter(e["call_id"] for e in of("approved"))
    decided = Counter(r["call_id"] for r in records if r["kind"] == "approval_decided")
    return Counter(
        {
            "effects": effects.total(),
            "commits checked": len(of("committed")),
            "repeated effects": effects.total() - len(effects),
            "lost records": sum(stored[e["at"] :][:1] != [e["text"]] for e in of("committed")),
            "replies asked again": asked_again,
            "double approvals": sum(times - 1 for times in (granted | decided).values()),
            "unfinished": int(status != "idle" or told != set(expected_effects)),
        }
    )


def _innermost(record):
    return _innermost(record["record"]) if record["kind"] == "nested" else record
