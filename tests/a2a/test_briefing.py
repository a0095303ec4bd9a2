"""Histories as this release stores them. Later releases must go on reading these."""

import pytest
from a2a.types import Part

from agents import UserError
from agents.a2a.briefing import briefing
from agents.a2a.parts import as_text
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


def with_file(**fields):
    return {"role": "user", "content": [{"type": "input_file", "filename": "a.pdf", **fields}]}


@pytest.mark.parametrize("data", ["data:application/pdf;base64,JVBERg==", "JVBERg=="])
def test_a_files_data_is_sent_as_bytes(data):
    sent = Part(raw=b"%PDF", media_type="application/pdf", filename="a.pdf")
    assert told(with_file(file_data=data)).said[-1] == sent


def test_a_link_stays_a_link_and_broken_data_is_explained():
    url = "https://files.example/a.pdf"
    assert told(with_file(file_url=url)).said[-1] == Part(url=url, filename="a.pdf")
    with pytest.raises(UserError, match=r"a\.pdf is not base64"):
        told(with_file(file_data="data:application/pdf;base64,JVBER"))


def test_a_remotes_text_file_is_read_and_other_data_is_said_to_be_missing():
    table = Part(raw=b"a,b", media_type="text/csv", filename="t.csv")
    assert as_text([table]).strip() == "[File: t.csv text/csv]\na,b"
    assert "left out" in as_text([Part(raw=b"%PDF", media_type="application/pdf")])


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
