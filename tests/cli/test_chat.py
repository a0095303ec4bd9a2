import signal
from pathlib import Path

import pytest

from agents.cli.wrapping import Wrapper
from tests.cli.helpers import advised, parsed, refunds, uncoloured, wait_until_stalled
from tests.support.wire import say


def lines(*typed):
    return "".join(f"{line}\n" for line in typed)


def test_a_chat_can_be_left_and_picked_up(agents):
    first = agents("chat", "desk.py", input=lines("hello", "", "/etc/hosts is gone"))
    assert first.stdout == lines("Hello.", "You said: /etc/hosts is gone")
    second = agents(*advised(first.stderr, "chat"), input=lines("/trace", "/quit", "unread"))
    assert "triage: Hello." in second.stderr and "unread" not in second.output
    assert "handoff triage → billing" in second.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("typed", "made", "answer"),
    [
        (["refund A1", "", "what?", "Y"], ["A1"], "Refunded A1."),
        (["refund A1", "n", "Too late."], [], "Too late."),
        (["refund A1", "e", "{", "e", '{"order": 5}', "e", '{"order": "B"}'], ["B"], "Refunded B."),
        (["refund A1 A2", "a", "refund A3"], ["A1", "A2", "A3"], "Refunded A3."),
        (["refund A1 A2", "no", "", "yes"], ["A2"], "Refunded A2."),
        (["refund A1", "l", "/resume", "y"], ["A1"], "Refunded A1."),
        (["refund A1", "l", "how long?", "and now?"], [], "and now?"),
        (["refund A1", "l", "how long?", "/resume", "y"], ["A1"], "Late: Refunded A1."),
    ],
)
def test_approvals_at_the_prompt(agents, typed, made, answer):
    assert agents("chat", "desk.py", input=lines(*typed)).stdout.endswith(f"{answer}\n")
    assert sorted(refunds()) == made


@pytest.mark.slow
def test_leaving_at_an_approval_decides_nothing(agents):
    agents("chat", "desk.py", "-c", "7", input=lines("refund A1"))
    assert refunds() == []
    agents("chat", "desk.py", "-c", "7", input=lines("y"))
    assert refunds() == ["A1"]


def test_an_error_does_not_end_the_chat(agents):
    result = agents("chat", "desk.py", input=lines("fail", "still there?"), code=1)
    assert "fell over" in result.stderr and result.stdout == "You said: still there?\n"


@pytest.mark.slow
def test_commands(agents):
    typed = lines("/trace", "/resume", "/wat", "hello", "/new", "hello")
    progress = agents("chat", "desk.py", input=typed).stderr
    for said in ("Nothing has been said", "nothing to resume", "/quit "):
        assert said in progress
    assert len(parsed(agents("conversations", "list", "--json"))) == 2


def test_a_command_in_capitals_is_not_sent_to_the_model(agents):
    result = agents("chat", "desk.py", input=lines("/Resume", "/QUIT", "unread"))
    assert "nothing to resume" in result.stderr and result.stdout == ""


@pytest.mark.slow
def test_the_recap_leaves_out_what_was_blocked(agents, write):
    write(
        "guarded.py",
        """
        from agents import GuardrailFunctionOutput, input_guardrail
        from desk import billing

        @input_guardrail
        def no(context, agent, input):
            return GuardrailFunctionOutput(None, "secret" in str(input))

        agent = billing.clone(input_guardrails=[no])
        """,
    )
    agents("chat", "guarded.py", "-c", "7", input=lines("fine", "secret"), code=1)
    recap = agents("chat", "guarded.py", "-c", "7").stderr
    assert "You: fine\nbilling: You said: fine\n" in recap and "secret" not in recap


@pytest.mark.slow
def test_in_a_real_terminal(in_terminal):
    chat = in_terminal("chat", "desk.py", "-c", "7")
    chat.until("You:")
    chat.type("refund A1\ry\r")  # The y comes before the question, so it is no answer.
    assert "triage → billing" in uncoloured(chat.until("[l]ater:"))
    chat.type("e\r")
    chat.until("Arguments:")
    chat.type('\x05\x15{"order": "B2"}\r')
    chat.until("Done:")
    chat.until("You:")
    assert refunds() == ["B2"]

    chat.type("stall\r")
    wait_until_stalled(chat.process)
    chat.process.send_signal(signal.SIGINT)
    chat.until("Ctrl-C again")
    chat.process.send_signal(signal.SIGINT)
    chat.until("Stopped.")
    chat.until("You:")
    Path("go").touch()
    chat.type("and then\r")
    chat.until("[i]t happened:")
    chat.type("r\r")
    chat.until("Done: Unstuck.")
    chat.until("You said: and then")
    chat.until("You:")
    chat.type("\x04")
    chat.until("agents chat desk.py -c 7")
    assert chat.process.wait() == 0


@pytest.mark.parametrize("size", [1, 3, 1000])
@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("one two three four five", "one two\nthree four\nfive\n"),
        ("a\n\n  - b\n", "a\n\n  - b\n"),
        (
            "```\nrm -r one two three\n```\nsix seven eight",
            "```\nrm -r one two three\n```\nsix seven\neight\n",
        ),
        ("see " + "x" * 40, "see " + "x" * 40 + "\n"),
        ("日本語 日本語", "日本語\n日本語\n"),
    ],
)
def test_lines_break_between_words_however_the_text_arrives(text, shown, size):
    wrapper = Wrapper(width=10, column=2)
    pieces = [wrapper.feed(text[start : start + size]) for start in range(0, len(text), size)]
    assert "".join(pieces) + wrapper.end() == shown


@pytest.mark.parametrize(("typed", "drops"), [(["/drop"], True), (["/drop", ""], False)])
def test_a_refused_message_can_be_dropped(agents, wire, typed, drops):
    wire.script({"status": 400, "message": "Too long."}, say("Fine."))
    result = agents("chat", "desk.py", "-m", "m", input=lines("a novel", *typed, "hi"), code=1)
    assert "/drop sends another" in result.stderr and result.stdout == "Fine.\n"
    assert ("a novel" in str(wire.requests()[-1])) is not drops
