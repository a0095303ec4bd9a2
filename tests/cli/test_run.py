import signal
from pathlib import Path

import pytest

from tests.cli.helpers import (
    ESCAPES,
    advised,
    assert_inert,
    parsed,
    refunds,
    uncoloured,
    wait_until_stalled,
)
from tests.support.wire import say


def test_the_answer_alone_is_on_standard_output(agents):
    result = agents("run", "desk.py", "visit", "--context", "Customer")
    assert result.stdout == "Done: Visit 1 of nobody.\n"
    for step in ("triage → billing", "✓ visit: Visit 1", "a tool's own print", "3 requests"):
        assert step in result.stderr


def test_a_terminal_gets_each_message_once(agents):
    result = agents("run", "desk.py", "two words", terminal=True)
    assert result.stdout == "You said: two words\n"
    assert "billing: You said: two words" in uncoloured(result.output)


def test_quiet(agents):
    assert agents("run", "desk.py", "hello", "-q").output == "Hello.\n"


def test_json(agents):
    words = ["desk.py", "whoami", "--json", "-c", "7", "--context", '{"id": "é"}']
    outcome = parsed(agents("run", *words))
    assert outcome.pop("usage")["requests"] == 3
    assert [(call["name"], call["status"]) for call in outcome.pop("calls")] == [("whoami", "ok")]
    assert outcome == {
        "conversation_id": "7",
        "status": "idle",
        "agent": "billing",
        "output": 'Done: {"id": "\\u00e9"}',
        "handoffs": [{"source": "triage", "target": "billing"}],
        "approvals": [],
        "deferred": [],
    }


@pytest.mark.parametrize(
    ("words", "piped", "message"),
    [
        ([], b"\xef\xbb\xbfone\r\n\ttwo\r\n", "one\n\ttwo"),
        (["Sum", "up:", "-"], b"text", "Sum up:\n\ntext"),
        (["only this"], b"not this", "only this"),
    ],
)
def test_standard_input(agents, words, piped, message):
    assert agents("run", "desk.py", *words, input=piped).stdout == f"You said: {message}\n"


@pytest.mark.parametrize(
    ("words", "piped", "says"),
    [
        ([], b" \n", "is empty"),
        ([], b"\xff\xfe", "not UTF-8"),
        pytest.param([], b"x" * 10_000_001, "10 MB", id="too much"),
        (["--resume"], b"", "-c ID"),
        (["hi", "--resume", "-c", "7"], b"", "sends no message"),
        (["--resume", "-c", "7"], b"", "no store"),
        (["--resume", "-c", "7", "--resolve", "maybe"], b"", "retry, skip or"),
        (["hi", "--store", "mysql://u:secret@db/x"], b"", "not mysql://."),
        (["hi", "--store", "URL"], b"", "in place of URL"),
        (["hi", "-c", ""], b"", "1 to 512"),
    ],
)
def test_mistakes(agents, words, piped, says):
    result = agents("run", "desk.py", *words, input=piped, code=2)
    assert says in result.stderr and not result.stdout


def test_a_conversation_keeps_its_agent_and_context(agents):
    words = ["run", "desk.py", "visit", "--context", "Customer", "-c"]
    agents(*words, "7")
    again = agents(*words, "7")
    assert "Visit 2" in again.stdout and "→" not in again.stderr
    assert "Visit 1" in agents(*words, "8").stdout


def test_a_pause_exits_with_3_and_its_advice_works(agents):
    paused = agents("run", "desk.py", "refund A1", "--store", "my desk.db", "-c=-odd id", code=3)
    assert not paused.stdout and "One moment." in paused.stderr and refunds() == []
    assert agents(*advised(paused.stderr, "approve")).stdout == "Done: Refunded A1.\n"
    assert refunds() == ["A1"]


def test_a_failure_shows_the_users_line_and_can_be_resumed(agents):
    failed = agents("run", "desk.py", "fail", "--json", code=1)
    assert parsed(failed)["error"]["type"] == "RuntimeError"
    assert (parsed(failed)["status"], parsed(failed)["error"]["code"]) == (
        "failed",
        "internal_error",
    )
    assert "desk.py, line " in failed.stderr and "raise RuntimeError(" in failed.stderr
    Path("go").touch()
    assert agents(*advised(failed.stderr, "--resume")).stdout == "You said: fail\n"


def test_the_traceback_on_request(agents):
    assert "Traceback" in agents("--traceback", "run", "desk.py", "fail", code=1).stderr


def test_memory_keeps_nothing_and_promises_nothing(agents, project):
    assert "--resume" not in agents("run", "desk.py", "fail", "--store", ":memory:", code=1).stderr
    assert not list(project.glob("*.db")) and not (project / ":memory:").exists()


def test_the_model_option(agents, wire):
    wire.script(say("From the wire."))
    assert agents("run", "desk.py", "hi", "-m", "other").stdout == "From the wire.\n"
    assert wire.requests()[0]["model"] == "other"


def test_a_servers_refusal_is_a_sentence(agents, wire):
    wire.script({"status": 401, "message": "Wrong key."})
    assert "answered 401: Wrong key.\n" in agents("run", "desk.py", "hi", "-m", "m", code=1).stderr


@pytest.mark.parametrize("terminal", [False, True])
def test_blocked_output_is_never_shown(agents, write, terminal):
    write(
        "guarded.py",
        """
        from agents import GuardrailFunctionOutput, output_guardrail
        from desk import billing

        @output_guardrail
        def no(context, agent, output):
            return GuardrailFunctionOutput(None, True)

        agent = billing.clone(output_guardrails=[no])
        """,
    )
    result = agents("run", "guarded.py", "secret", code=1, terminal=terminal)
    assert "blocked the output" in result.stderr and "secret" not in result.output


@pytest.mark.parametrize("terminal", [False, True])
@pytest.mark.parametrize(
    ("mode", "reply"),
    [("tool", 'function_call("final_output", {"n": 1})'), ("native", """'{"n": 1}'""")],
)
def test_a_typed_answer_is_json(agents, write, terminal, mode, reply):
    write(
        "typed.py",
        f"""
        from pydantic import BaseModel
        from agents import Agent
        from agents.testing import ScriptedModel, function_call

        class Count(BaseModel):
            n: int

        agent = Agent("a", output_type=Count, output_mode="{mode}", model=ScriptedModel([{reply}]))
        """,
    )
    result = agents("run", "typed.py", "count", terminal=terminal)
    assert parsed(result) == {"n": 1} and '"n"' not in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("terminal", [False, True])
def test_nobodys_text_steers_the_terminal(agents, terminal):
    word = ESCAPES.replace(" ", "")
    for words, code in [
        (["run", "desk.py", ESCAPES, "-c", word], 0),
        (["run", "desk.py", "crash", "-c", word], 0),
        (["run", "desk.py", f"refund {word}", "-c", word], 3),
        (["approvals", "list"], 0),
        (["conversations", "list"], 0),
        (["conversations", "show", word], 0),
        (["conversations", "show", word, "--full"], 0),
        (["conversations", "export", word], 0),
        (["approvals", "approve", word, f"call_{word}", "--by", word], 0),
        (["chat", "desk.py", "-c", word], 0),
    ]:
        output = agents(*words, code=code, terminal=terminal).output
        assert_inert(output)
        assert "[red]x[/red]" in output


def test_json_keeps_the_text_exactly(agents):
    result = agents("run", "desk.py", ESCAPES, "--json")
    assert_inert(result.stdout)
    assert parsed(result)["output"] == f"You said: {ESCAPES}"


def test_ctrl_c_while_the_command_loads_is_quiet(start, write):
    write("typer.py", "import signal; signal.raise_signal(signal.SIGINT)")  # Found before the real.
    process = start("--help")
    assert process.communicate() == ("", "") and process.returncode == 130


@pytest.mark.slow
def test_ctrl_c_leaves_it_resumable(agents, start):
    process = start("run", "desk.py", "think")
    wait_until_stalled(process)
    process.send_signal(signal.SIGINT)
    _, progress = process.communicate()
    assert process.returncode == 130 and "Traceback" not in progress
    Path("go").touch()
    assert agents(*advised(progress, "--resume")).stdout == "You said: think\n"


@pytest.mark.slow
def test_a_second_ctrl_c_in_a_tool_leaves_its_call_in_doubt(agents, start):
    process = start("run", "desk.py", "stall", "-c", "7")
    wait_until_stalled(process)
    process.send_signal(signal.SIGINT)
    assert any("Ctrl-C again" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    progress = process.stderr.read()
    assert process.wait() == 130 and "stall was cut off" in progress
    listed = agents("conversations", "list", "--in-doubt").stdout
    assert "cancelled (in doubt)" in listed
    assert "in doubt" in agents("run", "desk.py", "hi", "-c", "7", code=1).stderr
    words = advised(progress, "retry")[:-1]
    assert "not in doubt" in agents(*words, "other=skip", code=2).stderr
    assert agents(*words, "call_stall=result:a=skip").stdout == "Done: a=skip\n"


@pytest.mark.slow
@pytest.mark.parametrize("is_patient", [True, False])
def test_ctrl_c_waits_for_a_sync_tool_unless_repeated(agents, start, write, is_patient):
    write(
        "slow.py",
        """
        import time
        from desk import *

        @function_tool
        def stall():
            Path("stalled").touch()
            while not Path("go").exists():
                time.sleep(0.02)
            return "Unstuck."

        agent = billing.clone(tools=[stall])
        """,
    )
    process = start("run", "slow.py", "stall", "-c", "7")
    wait_until_stalled(process)
    process.send_signal(signal.SIGINT)
    assert any("Ctrl-C again" in line for line in process.stderr)
    if is_patient:
        Path("go").touch()
    else:
        process.send_signal(signal.SIGINT)
    progress = process.stderr.read()
    assert process.wait() == 130 and "Traceback" not in progress
    assert ("stall was cut off" in progress) != is_patient
    assert ("→ Unstuck." in agents("conversations", "show", "7").stdout) == is_patient


@pytest.mark.slow
def test_a_closed_pipe_is_quiet(start):
    process = start("run", "desk.py", "hello", "-q")
    process.stdout.close()
    assert process.stderr.read() == "" and process.wait() == 141


@pytest.mark.slow
def test_an_ascii_terminal(start, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    answer, progress = start("run", "desk.py", "café").communicate()
    assert answer == "You said: caf\\xe9\n" and "triage > billing" in progress


@pytest.mark.slow
@pytest.mark.parametrize("command", ["run", "chat"])
def test_a_call_that_was_approved_runs_though_a_message_comes_first(agents, command):
    agents("run", "desk.py", "refund A1", "-c", "7", code=3)
    agents("approvals", "approve", "7", "call_A1")
    result = agents(command, "desk.py", "-c", "7", input="thanks\n")
    if command == "run":
        agents(*advised(result.stderr, "--resume"))
    assert refunds() == ["A1"]


def test_a_message_leaves_a_call_waiting(agents):
    agents("run", "desk.py", "refund A1", "-c", "7", code=3)
    outcome = parsed(agents("run", "desk.py", "thanks", "-c", "7", "--json"))
    assert (outcome["status"], len(outcome["approvals"])) == ("paused", 1)
    assert outcome["output"] == "You said: thanks" and refunds() == []


@pytest.mark.parametrize("drops", [False, True])
def test_a_refused_message_can_be_dropped(agents, wire, drops):
    wire.script({"status": 400, "message": "Too long."}, say("Fine."))
    failed = agents("run", "desk.py", "a novel", "-m", "m", "-c", "7", code=1)
    words = advised(failed.stderr, "--drop-unanswered")
    agents(*(word for word in words if drops or word != "--drop-unanswered"))
    assert ("a novel" in str(wire.requests()[-1])) is not drops


def test_dropping_needs_a_conversation_and_a_message(agents):
    assert "-c ID" in agents("run", "desk.py", "hi", "--drop-unanswered", code=2).stderr
    words = ["run", "desk.py", "-c", "7", "--resume", "--drop-unanswered"]
    assert "goes with a new message" in agents(*words, code=2).stderr
