"""The desk as its users run it: a new process for each command."""

import os
import re
import shlex
import shutil
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from agents.triage import OnnxEmbedder
from tests.support.wire import call, say

pytestmark = pytest.mark.slow

DESK = Path(__file__).parents[2] / "examples" / "support_desk"
STAND_IN = "rule-based stand-in"
BY_KEYWORDS = "routing by keywords"
NOT_WAITING = "That refund is not waiting for a decision"
REFUNDED = "Billing: Refunded $39.00 for order A100 (lamp)."
ANSWER = "Billing: Order A100 (lamp) is delivered. We took one payment of $39.00."
SETTINGS = ("--data", "my data", "--keywords")


@pytest.fixture
def desk(run_python):
    return lambda *arguments, **variables: run_python(DESK, *SETTINGS, *arguments, **variables)


@pytest.fixture
def refunds(tmp_path):
    def read():
        with closing(sqlite3.connect(tmp_path / "my data" / "shop.db")) as db:
            return db.execute("SELECT order_id, cents FROM refunds").fetchall()

    return read


def output_of(done):
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def complaint_of(done):
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr


def printed(output, marker):
    """What follows `uv run` in the printed command that has `marker` in it."""
    (line,) = [line for line in output.splitlines() if "uv run" in line and marker in line]
    return shlex.split(line)[2:]


def spans_of(output):
    return re.findall(r"─ (.+?)  ", output)


def run_after(run_python, preparation, *arguments):
    """The desk, in a process that has run `preparation` first."""
    start = f"import runpy; runpy.run_path({str(DESK)!r}, run_name='__main__')"
    return run_python("-c", f"{preparation}\n{start}", *arguments)


def test_the_default_command_twice_then_list_and_reset(desk, wire):
    for _ in range(2):
        output = output_of(desk())
        assert STAND_IN in output.splitlines()[0] and ANSWER in output
        assert spans_of(output) == [
            *("agent Triage", "model local-triage", "triage", "handoff Triage -> Billing"),
            *("agent Billing", "model stand-in", "tool look_up_order", "model stand-in"),
        ]
    assert wire.requests() == []
    assert len(re.findall(r"idle +Billing +Was I charged", output_of(desk("--list")))) == 2
    output_of(desk("--reset"))
    assert output_of(desk("--list")) == "There are no conversations yet.\n"


def test_a_follow_up_stays_and_a_new_subject_moves(desk, run_python):
    output = output_of(desk("It does not work"))
    follow_up = printed(output, "YOUR MESSAGE")[:-1]
    output = output_of(run_python(*follow_up, "A101"))
    assert "Technical: The maker's advice for your headphones" in output
    assert "agent Triage" not in spans_of(output)
    output = output_of(run_python(*follow_up, "What do you sell?"))
    assert "Sales: This is all that we sell" in output
    assert "handoff Technical -> Triage" in spans_of(output)


def test_the_help_centre_answers_and_follows_an_edit(run_python, tmp_path):
    copy = shutil.copytree(DESK, tmp_path / "desk", ignore=shutil.ignore_patterns("data"))
    output = output_of(run_python(copy, *SETTINGS, "How long is the warranty?"))
    assert "two-year" in output and "(From help/warranty.md" in output
    assert "tool search_help" in spans_of(output)
    (copy / "help" / "warranty.md").write_text("# Warranty\n\nIt lasts for ever.")
    output = output_of(run_python(copy, *SETTINGS, "How long is the warranty?"))
    assert "Technical: It lasts for ever." in output


def test_a_refund_waits_for_approval_and_happens_once(desk, run_python, refunds):
    approve = printed(output_of(desk("Refund order A100")), "--approve")
    assert printed(output_of(desk("--list")), "--approve") == approve
    assert refunds() == []

    with ThreadPoolExecutor() as pool:
        rivals = pool.map(lambda _: run_python(*approve), range(2))
    winner, loser = sorted(rivals, key=lambda done: done.returncode)
    assert REFUNDED in output_of(winner) and NOT_WAITING in complaint_of(loser)

    again = output_of(desk("Refund order A100"))
    assert "has been refunded already" in again and "--approve" not in again
    assert refunds() == [("A100", 3900)]
    output_of(desk("--reset"))
    assert refunds() == []


def test_a_rejected_or_withdrawn_refund_cannot_be_approved(desk, run_python, refunds):
    first = output_of(desk("-c", "it's mine", "Refund order A100"))
    second = output_of(desk("-c", "it's mine", "Refund order A101"))
    assert "withdraws the refund" in second
    assert NOT_WAITING in complaint_of(run_python(*printed(first, "--approve")))
    assert "Billing: A supervisor declined" in output_of(run_python(*printed(second, "--reject")))
    assert NOT_WAITING in complaint_of(run_python(*printed(second, "--approve")))
    assert refunds() == []


DIE_AFTER_PAYING = """
import os, sqlite3, agents.stores, functools

class Dying(sqlite3.Connection):
    def close(self):
        if self.execute("SELECT * FROM refunds").fetchall():
            os._exit(9)
        super().close()

connect = sqlite3.connect
sqlite3.connect = lambda path, *args, **options: (
    connect(path, factory=Dying) if "shop" in str(path) else connect(path, *args, **options)
)
agents.stores.SQLiteStore = functools.partial(agents.stores.SQLiteStore, lease=2)
"""


def test_a_crash_just_after_paying_does_not_pay_twice(desk, run_python, refunds):
    approve = printed(output_of(desk("-c", "7", "Refund order A100")), "--approve")
    assert run_after(run_python, DIE_AFTER_PAYING, *approve[1:]).returncode == 9
    assert refunds() == [("A100", 3900)]
    output = output_of(desk("-c", "7", "--resume"))
    assert REFUNDED in output and "tool refund_order" in spans_of(output)
    assert refunds() == [("A100", 3900)]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([" "], "The message is empty"),
        (["--approve", "call_1"], "Say which conversation"),
        (["-c", "unknown", "--reject", "call_1"], NOT_WAITING),
        (["-c", "unknown", "--resume"], "has nothing to resume"),
        (["--data", "a file"], "Cannot keep data in a file"),
        (["--data", "."], "not a database"),
    ],
)
def test_a_mistake_gets_a_sentence(arguments, complaint, desk, tmp_path):
    for name in ("a file", "shop.db"):
        (tmp_path / name).write_text("Some text that was here first.")
    assert complaint in complaint_of(desk(*arguments))
    assert (tmp_path / "shop.db").read_text() == "Some text that was here first."


def test_offline_it_routes_by_keywords(run_python, tmp_path):
    output = output_of(run_python(DESK, "--data", ".", HF_HUB_CACHE=str(tmp_path / "empty")))
    assert BY_KEYWORDS in output.splitlines()[0] and ANSWER in output


def test_without_the_extra_it_routes_by_keywords(run_python):
    hide = "import sys; sys.modules.update(numpy=None, onnxruntime=None, huggingface_hub=None)"
    output = output_of(run_after(run_python, hide, "--data", "."))
    assert BY_KEYWORDS in output.splitlines()[0] and ANSWER in output


@pytest.mark.embeddings
async def test_the_embedding_model_routes_what_keywords_cannot(desk, run_python):
    await OnnxEmbedder().embed(["Download it here, as the desk runs offline."])
    message = "My headphones have gone silent"
    assert "Triage: I can help with" in output_of(desk(message))
    output = output_of(run_python(DESK, "--data", ".", message))
    assert BY_KEYWORDS not in output and "Technical: The maker's advice" in output


def test_a_real_model_plays_the_specialists_and_backs_up_triage(desk, run_python, wire, refunds):
    wire.script(call("transfer_to_billing"), call("refund_order", {"order": "a100"}), say("Sent."))
    output = output_of(desk("Undo my purchase", OPENAI_API_KEY="none"))
    assert STAND_IN not in output and "deferred=true" in output and refunds() == []
    done = run_python(*printed(output, "--approve"), OPENAI_API_KEY="none")
    assert "Billing: Sent." in output_of(done) and refunds() == [("A100", 3900)]
    assert "Refunded $39.00" in wire.requests()[-1]["input"][-1]["output"]


def test_a_model_that_fails_gets_a_sentence_and_the_turn_can_be_resumed(desk, wire):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        done = desk("-c", "7", AGENTS_MODEL="vllm/any", VLLM_BASE_URL=url)
    assert "Cannot connect" in complaint_of(done)
    wire.script({"status": 401, "message": "Wrong key"}, say("Once."))
    model = {"AGENTS_MODEL": "vllm/any", "VLLM_BASE_URL": wire.url}
    assert "Wrong key" in complaint_of(desk("-c", "7", "--resume", **model))
    assert "Billing: Once." in output_of(desk("-c", "7", "--resume", **model))


@pytest.mark.llamacpp
def test_on_a_real_server(desk):
    model = {"AGENTS_MODEL": "llamacpp/smol", "LLAMACPP_BASE_URL": os.environ["TEST_LLAMACPP_URL"]}
    done = desk(**model)
    # The tiny model may ramble on to the server's token limit.
    assert done.returncode == 0 or "token limit" in complaint_of(done)
    assert STAND_IN not in done.stdout and "handoff Triage -> Billing" in spans_of(done.stdout)
    assert re.search(r"model smol .* [1-9]\d* tokens in", done.stdout)
