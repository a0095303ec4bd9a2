import json
from xml.etree import ElementTree

import pytest

from agents import Agent
from agents.studio.picture import Picture
from agents.studio.wording import indented, span


def classes(svg):
    groups = ElementTree.fromstring(svg)
    nodes = {g.find("title").text: g.get("class").split()[1:] for g in groups if g.findall("title")}
    return nodes, sorted(" ".join(g.get("class").split()) for g in groups if g.findall("path"))


def test_the_picture_has_cycles_namesakes_tools_and_strangers():
    last = Agent("<b>")
    middle = Agent("twin", handoffs=[last], tools=[Agent("clerk").as_tool("ask", "Ask.")])
    entry = Agent("entry", handoffs=[middle, Agent("twin")])
    last.handoffs += [entry, last]
    taken = [("entry", "twin"), ("twin", "gone")]
    nodes, links = classes(Picture(entry).svg("gone", taken))
    assert nodes == {
        "entry": ["visited"],
        "twin": ["visited"],
        "twin#2": [],
        "<b>": [],
        "clerk": [],
        "gone": ["active"],
    }
    assert links == ["link"] * 3 + ["link as-tool"] + ["link lit"] * 2


@pytest.mark.parametrize("value", [{}, {"a": [], "b": [1, {"c": 'x, "y": {é}\\'}]}, "text", None])
def test_json_is_laid_out_as_usual(value):
    assert indented(json.dumps(value)) == json.dumps(value, indent=2, ensure_ascii=False)


def test_what_is_approved_keeps_its_digits_and_shows_what_would_hide():
    shown = indented('{"sum":0.10000000000000000001,"to":"a\u202eb"}')
    assert shown == '{\n  "sum": 0.10000000000000000001,\n  "to": "a\\u202eb"\n}'
    assert indented("{not json") == "{not json"


def test_spans():
    seconds = (None, 0, 0.25, 0.9999, 90.1, 7200)
    assert [span(each) for each in seconds] == ["", "<1 ms", "250 ms", "1.0 s", "2 min", "2 h"]
