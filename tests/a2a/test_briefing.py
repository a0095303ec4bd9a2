"""Histories as this release stores them. Later releases must go on reading these."""

from agents.a2a.briefing import briefing
from agents.history import History
from agents.messages import from_input
from agents.serving.service import Decision

ORIGIN = "a2a:https://agent.example"


def told(*items, origin=ORIGIN):
    return briefing(History.of(from_input([{"role": "user", "content": "a"}, *items])), origin, "B")


def test_ids_are_read_back_and_go_only_to_their_own_server():
    noted = {"origin": ORIGIN, "fields": {"context_id": "c", "task_id": "t"}}
    items = (
        {"role": "assistant", "content": "?", "provider_data": noted},
        {"role": "user", "content": "b"},
    )
    same, other = told(*items), told(*items, origin="a2a:https://other.example")
    assert (same.context_id, same.task_id, [part.text for part in same.said]) == ("c", "t", ["b"])
    assert (other.context_id, other.task_id) == ("", "")


def test_a_decision_is_read_back_only_from_the_remotes_own_call():
    asked = {
        "type": "function_call",
        "call_id": "1",
        "name": "remote_approval",
        "arguments": '{"tool": "pay", "arguments": {}}',
    }
    output = '{"approved": true, "arguments": {}}'
    result = {"type": "function_call_output", "call_id": "1", "output": output}
    noted = {"origin": ORIGIN, "fields": {"context_id": "c", "task_id": "t", "call_id": "p1"}}
    assert told(asked | {"provider_data": noted}, result).decisions == [Decision("p1", True)]
    assert told(asked, result).decisions == []
