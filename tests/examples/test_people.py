"""The examples of people in a conversation run with no key."""

from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "examples" / "people"


@pytest.fixture
def output(run_python, wire, request):
    """Of the program that the test is named for."""
    done = run_python(FOLDER / f"{request.node.name.removeprefix('test_')}.py")
    assert (done.returncode, done.stderr, wire.requests()) == (0, "", [])
    return done.stdout


def test_human(output):
    assert "fee?\nverifier: What is your postcode?\nAnn: LS1 4AP\nbilling: The fee" in output
    assert "(Paging tier2 about t1)" in output and "bank was slow" not in output
    assert "sam: You are right, and I have waived it.\nAnn: Thank you.\nAnn: So I" in output
    assert "(verifier -> billing, by tool check_postcode)" in output
    assert output.endswith("(tier2 -> billing, by sam)\n")


@pytest.mark.slow
def test_waits(output):
    assert "desk: Morning or evening?" in output
    assert "within an hour.\ndesk: The courier will come on Tuesday" in output
    assert "You: A blue one.\ndesk: There is one blue lamp.\n" in output
    assert output.endswith("desk: Stopped.\n  (The run for the rug was cancelled.)\n")


def test_owners(output):
    statuses = [line.split()[-1] for line in output.splitlines() if " -> " in line]
    assert statuses[:6] == ["200", "401", "403", "200", "403", "200"]
    anns, _, sams = output.partition("sam: GET /conversations/t1/messages")
    assert "staff: Sorry about the lamp." in anns and "{'removed': 1}" in sams
    assert all(word in sams and word not in anns for word in ("goodwill", "Third refund"))
