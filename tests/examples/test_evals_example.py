"""The example of a test made from a conversation runs with no key."""

from pathlib import Path

FOLDER = Path(__file__).parents[2] / "examples" / "evals"


def test_it_fails_is_fixed_and_pays_once(run_python, wire):
    done = run_python(FOLDER / "bad_conversation.py")
    assert (done.returncode, done.stderr, wire.requests()) == (0, "", [])
    assert 'expected refund with {"dollars": 30}' in done.stdout
    assert "passed 0 of 5, now 5 of 5" in done.stdout and "unlikely to be chance" in done.stdout
    assert done.stdout.endswith("Payments made: [930]\n")
