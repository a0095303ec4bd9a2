import pytest

from agents import Usage
from agents.engine import records as r
from agents.engine import steps
from agents.engine.log import Log
from agents.messages import Message, ToolCall


def reply(*call_ids, **fields):
    calls = [ToolCall(call_id, call_id, "{}") for call_id in call_ids]
    roles = {id: id for id in call_ids if id in ("handoff", "output")}
    return r.ModelReplied("a", (Message("assistant", "hi"), *calls), Usage(), roles, **fields)


def done(call_id):
    return r.CallFinished(call_id, "ok", "")


def inside(*records):
    return [r.Nested("t", record, "step") for record in (r.Input("n", "b", "hi"), *records)]


SUSPENDED = [*inside(reply("u"), r.ApprovalRequested("u")), r.CallSuspended("t")]


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([], "AskModel"),
        ([reply()], "TakeOutput"),
        ([reply(), r.Continued("Again.")], "AskModel"),
        ([reply(), r.Answered("hi")], None),
        ([reply(), r.Blocked("output", "g")], None),
        ([reply("output", "handoff", "t", "u")], "RunCalls t u"),
        ([reply("output", "handoff", "t"), done("t")], "HandOff handoff"),
        ([reply("output", "handoff"), done("handoff")], "TakeOutput output"),
        ([reply("t"), done("t")], "AskModel"),
        ([reply("t", needs_review=True), done("t")], "ReviewResults"),
        ([reply("t", "u"), r.ApprovalRequested("t")], "RunCalls u"),
        ([reply("t", "handoff"), r.ApprovalRequested("t")], None),
        ([reply("handoff"), r.ApprovalRequested("handoff")], None),
        ([reply("t"), r.ApprovalRequested("t"), r.ApprovalDecided("t", False)], "RunCalls t"),
        ([reply("t"), *SUSPENDED], None),
        (
            [reply("t"), *SUSPENDED, r.Nested("t", r.ApprovalDecided("u", True), "step")],
            "RunCalls t",
        ),
        ([reply("t"), *inside(reply("u"))], "RunCalls t"),
        ([reply("t"), *inside(reply(), r.Answered("hi"))], "RunCalls t"),
    ],
)
def test_the_next_step(records, expected):
    step = steps.next_step(Log([r.Input("run", "a", "hi"), r.InputAccepted(), *records]).state)
    calls = getattr(step, "calls", None) or filter(None, [getattr(step, "call", None)])
    assert (step and " ".join([type(step).__name__, *(call.id for call in calls)])) == expected
