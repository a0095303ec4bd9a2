import io
import re

import pytest

from agents.tracing import (
    TreePrinter,
    add_trace_processor,
    agent_span,
    custom_span,
    function_span,
    generation_span,
    guardrail_span,
    handoff_span,
    trace,
)
from agents.tracing.scope import run_scope


@pytest.fixture
def printed(capsys):
    add_trace_processor(TreePrinter())
    return lambda: re.sub(r"  [\d.]+ m?s\b", "", capsys.readouterr().out).splitlines()


def test_a_whole_trace(printed):
    usage = {"input_tokens": 1200, "output_tokens": 7, "cached_tokens": 1000}
    with trace("Support"):
        with agent_span("Triage"):
            with guardrail_span("polite", triggered=True):
                pass
            with generation_span(model="m", usage=usage), custom_span("triage") as span:
                span.span_data.data.update(scores={"Billing": 0.912345}, reason="clear winner")
            with handoff_span("Triage", "Billing"):
                pass
        with agent_span("Billing"):
            with pytest.raises(ValueError), function_span("refund", input="secret"):
                raise ValueError("secret")
            with generation_span(model="m", usage={"input_tokens": 30, "output_tokens": 3}):
                custom_span("background").start()
    assert printed() == [
        "Support  1,230 tokens in, 10 out",
        "├─ agent Triage",
        "│  ├─ guardrail polite  TRIGGERED",
        "│  ├─ model m  1,200 tokens in (1,000 cached), 7 out",
        '│  │  └─ triage  scores={"Billing": 0.9123}  reason=clear winner',
        "│  └─ handoff Triage -> Billing",
        "└─ agent Billing",
        "   ├─ tool refund  FAILED: ValueError",
        "   └─ model m  30 tokens in, 3 out",
        "      └─ background  unfinished",
    ]


def test_content_is_shown_short_and_harmless(printed):
    reply = [{"role": "assistant", "content": "one\ntwo"}]
    with (
        run_scope(workflow_name="w\x1b[2J", include_content=True),
        function_span("退款\u202e", "\x9b\r\ud800\u2028", "x" * 500),
        generation_span(output=reply),
    ):
        pass
    assert printed() == [
        r"w\x1b[2J",
        rf"└─ tool 退款\u202e  \x9b\r\ud800\u2028  -> {'x' * 117}...",
        r'   └─ model  "one\ntwo"',
    ]


def test_traces_that_share_an_id_stay_apart(printed):
    with trace("a", "trace_1"), custom_span("in a"), trace("b", "trace_1"), custom_span("in b"):
        pass
    assert printed() == ["b", "└─ in b", "a", "└─ in a"]


def test_a_huge_trace_is_cut_but_counted(printed):
    with trace("w"):
        for _ in range(2005):
            with generation_span(usage={"input_tokens": 1}):
                pass
    lines = printed()
    assert (lines[0], lines[-1]) == ("w  2,005 tokens in, 0 out", "└─ and 5 more spans")
    assert len(lines) == 2002


def test_a_console_without_unicode():
    console = io.TextIOWrapper(io.BytesIO(), encoding="cp1252")
    add_trace_processor(TreePrinter(console))
    with trace("w"), agent_span("é退"):
        pass
    assert b"`- agent \xe9\\u9000" in console.buffer.getvalue()
