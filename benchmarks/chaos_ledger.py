"""The chaos benchmark's account of what really happened, kept outside the store, and its audit."""

import fcntl
import json
import os
import time
from collections import Counter
from pathlib import Path

FAULTS = (
    "repeated effects",
    "effects with no result",
    "lost records",
    "lost approvals",
    "double approvals",
    "replies asked again",
    "unfinished",
    "tools begun after a cancel",
    "cancelled runs revived",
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

    def events(self, event=None, **facts):
        start = json.dumps({"event": event, **facts})[:-1] if event else ""
        with open(self.path) as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            return [json.loads(line) for line in file if line.startswith(start)]

    def seconds_quiet(self):
        return time.time() - self.path.stat().st_mtime

    def order(self):
        """The customer's latest message. None once the customer has left."""
        return self.events("said")[-1]["order"]


def audit(events, stored, statuses, actions):
    """Count the faults in one conversation.

    Args:
        stored: Its records, as the store has them at the end.
        statuses: By order, the status of its run at the end, or None if it has none.
        actions: The side effects that each order needs.
    """

    def of(event):
        return [each for each in events if each["event"] == event]

    records = [_innermost(json.loads(text)) for text in stored]
    effects = Counter((e["order"], e["action"]) for e in of("effect"))
    results = {r["output"] for r in records if r["kind"] == "call_finished"}
    told = {(e["order"], e["action"]) for e in of("effect") if e["receipt"] in results}

    # Each answer of the model has an id of its own, so the log shows which request it recorded.
    recorded = {r["response_id"] for r in records if r["kind"] == "model_replied"}
    answered, asked_again = set(), 0
    for request in of("asked"):
        asked_again += (step := (request["order"], request["step"])) in answered
        if request["reply"] in recorded:
            answered.add(step)

    granted = Counter(e["call_id"] for e in of("approved"))
    decisions = [(r["call_id"], r["by"]) for r in records if r["kind"] == "approval_decided"]
    decided = Counter(call_id for call_id, _ in decisions)

    cancelled, late = set(), []
    for event in events:
        if event["event"] == "cancel returned" and event["value"]:
            cancelled.add(event["order"])
        elif event["event"] in ("asked", "began", "effect") and event["order"] in cancelled:
            late.append(event)
    revived = {e["order"] for e in late} | {o for o in cancelled if statuses[o] != "cancelled"}

    def has_ended(order):
        if statuses[order] == "cancelled":
            return any(e["order"] == order for e in of("cancelling"))
        return statuses[order] == "completed" and all((order, a) in effects for a in actions)

    return Counter(
        {
            "effects": effects.total(),
            "commits checked": len(of("committed")),
            "approvals checked": granted.total(),
            "cancels checked": len(cancelled),
            "recoveries": sum(r["kind"] == "resumed" and r["is_recovery"] for r in records),
            "repeated effects": effects.total() - len(effects),
            "effects with no result": len(effects.keys() - told),
            "lost records": sum(stored[e["at"] :][:1] != [e["text"]] for e in of("committed")),
            "lost approvals": sum((e["call_id"], e["by"]) not in decisions for e in of("approved")),
            "double approvals": sum(times - 1 for times in (granted | decided).values()),
            "replies asked again": asked_again,
            "unfinished": sum(not has_ended(order) for order in statuses),
            "tools begun after a cancel": sum(e["event"] == "began" for e in late),
            "cancelled runs revived": len(revived),
        }
    )


def _innermost(record):
    return _innermost(record["record"]) if record["kind"] == "nested" else record
