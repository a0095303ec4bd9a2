"""The chaos benchmark's account of what really happened, kept outside the store, and its audit."""

import fcntl
import json
import os
import time
from collections import Counter
from pathlib import Path

from agents.messages import Message, ToolCall, ToolResult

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
    "lost messages",
    "repeated messages",
    "lost results",
    "replies during a takeover",
    "invalid requests",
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


def request_fault(history):
    """Why a provider would refuse a model request with this history. None if it would not."""
    known, waiting, has_results = set(), set(), False
    for item in history:
        if isinstance(item, ToolResult):
            if item.call_id not in waiting:
                return "a result with no call"
            waiting.remove(item.call_id)
            has_results = bool(waiting)
        elif waiting and (has_results or not isinstance(item, ToolCall)):
            return "something between a call and its result"
        elif isinstance(item, ToolCall):
            if item.call_id in known:
                return "a call id used twice"
            known.add(item.call_id)
            waiting.add(item.call_id)
    if waiting:
        return "a call with no result"
    is_models = isinstance(history[-1], Message) and history[-1].role == "assistant"
    return "the model's own message last" if is_models else None


def audit(events, stored, statuses, actions):
    """Count the faults in one conversation.

    Args:
        stored: Its records, as the store has them at the end.
        statuses: By order, the status of its last run at the end, or None if it has none.
        actions: The side effects that an order needs, if no other message came during it.
    """

    def of(event):
        return [each for each in events if each["event"] == event]

    records = [_innermost(json.loads(text)) for text in stored]
    effects = Counter((e["order"], e["action"]) for e in of("effect"))
    results = {r.get("output") for r in records if r["kind"] == "call_finished"}
    told = {(e["order"], e["action"]) for e in of("effect") if e["receipt"] in results}
    # A cancel ends the wait for a late result. One that was accepted is checked below.
    told |= {(e["order"], e["action"]) for e in of("effect") if e.get("is_late")}

    # Each answer of the model has an id of its own, so the log shows which request it recorded.
    recorded = {r.get("response_id") for r in records if r["kind"] == "model_replied"}
    answered, asked_again = set(), 0
    for request in of("asked"):
        asked_again += (step := (request["order"], request["step"])) in answered
        if request["reply"] in recorded:
            answered.add(step)

    granted = Counter(e["call_id"] for e in of("approved"))
    decisions = [(r["call_id"], r.get("by")) for r in records if r["kind"] == "approval_decided"]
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
        needed = () if any(e["order"] == order for e in of("upsetting")) else actions
        return statuses[order] == "completed" and all((order, a) in effects for a in needed)

    return Counter(
        {
            "effects": effects.total(),
            "commits checked": len(of("committed")),
            "approvals checked": granted.total(),
            "cancels checked": len(cancelled),
            "recoveries": sum(
                r["kind"] == "resumed" and r.get("is_recovery", False) for r in records
            ),
            "repeated effects": effects.total() - len(effects),
            "effects with no result": len(effects.keys() - told),
            "lost records": sum(stored[e["at"] :][:1] != [e["text"]] for e in of("committed")),
            "lost approvals": sum((e["call_id"], e["by"]) not in decisions for e in of("approved")),
            "double approvals": sum(times - 1 for times in (granted | decided).values()),
            "replies asked again": asked_again,
            "unfinished": sum(not has_ended(order) for order in statuses),
            "tools begun after a cancel": sum(e["event"] == "began" for e in late),
            "cancelled runs revived": len(revived),
            **_audit_people(of, [json.loads(text) for text in stored], results),
        }
    )


def _audit_people(of, records, results):
    """What was accepted must be in the log once, and have been shown to the model."""
    shown = {text for request in of("asked") for text in request["seen"]}
    doubled = {t for request in of("asked") for t, n in Counter(request["seen"]).items() if n > 1}
    said = Counter(r.get("message_id") for r in records if r["kind"] in ("input", "steered"))
    said += Counter(r["text"] for r in records if r["kind"] == "posted")
    del said[None]
    accepted = {e["text"] for e in of("accepted")}
    given = {e["receipt"] for e in of("completed")}

    is_taken, spoke_over_staff = False, 0
    for record in records:
        is_taken = {"taken": True, "handed_back": False}.get(record["kind"], is_taken)
        spoke_over_staff += is_taken and record["kind"] == "model_replied"

    return {
        "second messages and posts checked": len(accepted),
        "messages that waited in the inbox": sum(r["kind"] == "queued" for r in records),
        "messages that steered a run": sum(r["kind"] == "steered" for r in records),
        "calls that outlived a message": len(
            {r["call_id"] for r in records if r["kind"] == "parked"}
        ),
        "takeovers": sum(r["kind"] == "taken" for r in records),
        "late results checked": len(given),
        "requests checked": len(of("asked")),
        "lost messages": len(accepted - (shown & said.keys())),
        "repeated messages": len(doubled | {text for text, times in said.items() if times > 1}),
        "lost results": len(given - (shown & results)),
        "replies during a takeover": spoke_over_staff,
        "invalid requests": sum(bool(request["fault"]) for request in of("asked")),
    }


def _innermost(record):
    return _innermost(record["record"]) if record["kind"] == "nested" else record
