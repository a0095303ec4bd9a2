import html
import re

import pytest

from agents import Agent, Handoff, Human, WebSearchTool, function_tool, handoff
from agents.graph import to_graphviz, to_mermaid

NAMES = [
    'say "hi"',
    "a[b](c){d}|e",
    "two\nlines",
    "end",
    "退款 Zoë 😀 हिन्दी",
    "<b>bold</b><img src=x onerror=alert(1)>",
    "&amp; &#35; #35; #quot;",
    "back\\slash \\N \\n\\",
    "`code` **bold** _it_ snake_case a-b",
    "- item",
    "1. item",
    "direction TB",
    "%%{init: {}}%% x",
    "$$x^2$$ fa:fa-user",
    "style a:#f;",
    'x"]; n9 -> n0 [label="',
    "n0 --> n1",
    "",
]


def desk():
    refund = function_tool(lambda: "", name_override="refund", needs_approval=True)
    triage = Agent("triage", tools=[Agent("writer").as_tool(), refund])
    billing = Agent("billing", tools=[refund, WebSearchTool()], handoffs=[triage, triage])
    triage.handoffs = [
        billing,
        handoff(Agent("verify"), returns=True, needs_approval=lambda *_: 1 / 0),
        handoff(triage, is_enabled=False),
        Handoff("out", "", {}, lambda *_: 1 / 0, "elsewhere", is_enabled=lambda *_: 1 / 0),
    ]
    return triage


def test_mermaid():
    assert [line.strip() for line in to_mermaid(desk(), tools=True).splitlines()] == [
        "flowchart LR",
        'n0(["triage"])',
        'n1["billing"]',
        'n2["verify"]',
        'n3["writer"]',
        'n4["elsewhere"]',
        'n5{{"refund"}}',
        'n6{{"web_search"}}',
        "n0 --> n1",
        'n0 <-->|"returns, may need approval"| n2',
        'n0 -->|"disabled"| n0',
        'n0 -->|"if enabled"| n4',
        'n0 -.->|"as tool"| n3',
        'n0 -.-|"needs approval"| n5',
        "n1 --> n0",
        'n1 -.-|"needs approval"| n5',
        "n1 -.- n6",
    ]


def test_graphviz():
    lines = [line.strip() for line in to_graphviz(desk(), tools=True).splitlines()]
    assert (lines[0], lines[-1]) == ("digraph team {", "}")
    assert {
        'n0 [label="triage", style=rounded, peripheries=2];',
        'n5 [label="refund", shape=hexagon];',
        'n0 -> n1 [label=""];',
        'n0 -> n2 [label="returns, may need approval", dir=both];',
        'n0 -> n3 [label="as tool", style=dashed];',
        'n1 -> n5 [label="needs approval", style=dotted, arrowhead=none];',
    } <= set(lines)


@pytest.mark.parametrize("draw", [to_mermaid, to_graphviz])
def test_what_is_drawn(draw):
    picture = draw(desk(), agents=[Agent("billing")])
    assert picture.count('"billing"') == 2
    assert "writer" in picture
    assert "refund" not in picture


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text_in_mermaid(name):
    label = re.fullmatch(
        r'flowchart LR\n +n0\(\["((?:[\w -]|#\d+;|<br>)+)"\]\)\n', to_mermaid(Agent(name))
    )[1]
    assert "direction " not in label
    assert re.sub(r"#(\d+);", lambda m: chr(int(m[1])), label.replace("<br>", "\n")) == (
        name or " "
    )


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text_in_graphviz(name):
    line = to_graphviz(Agent(name)).splitlines()[3]
    label = re.fullmatch(r' +n0 \[label="((?:[^"\\]|\\["\\n])*)", [\w=, ]+\];', line)[1]
    assert html.unescape(re.sub(r"\\(.)", lambda m: m[1].replace("n", "\n"), label)) == name


@pytest.mark.parametrize("draw", [to_mermaid, to_graphviz])
def test_control_characters_and_endless_names(draw):
    picture = draw(Agent("a\0\x1b\ud800" + "z" * 20_000))
    assert picture.replace("\n", "").isprintable()
    assert picture.count("z") == 195


def test_a_human_and_a_stand_in():
    billing = Agent("billing", requires=bool, otherwise=Agent("verifier"), handoffs=[Human("lead")])
    assert [line.strip() for line in to_mermaid(billing).splitlines()[2:]] == [
        'n1[/"lead"/]',
        'n2["verifier"]',
        "n0 --> n1",
        'n0 ==>|"otherwise"| n2',
    ]
    assert 'n1 [label="lead", shape=parallelogram];' in to_graphviz(billing)
    assert 'n0 -> n2 [label="otherwise", style=bold];' in to_graphviz(billing)
