import pytest

from agents.memory.window import whole_exchanges


def items(letters):
    """U is the user, M the model's message and R its reasoning; x1 is a call and y1 its result."""
    fixed = {
        "U": {"role": "user", "content": "Hi"},
        "M": {"type": "message", "role": "assistant", "content": "Hello"},
        "R": {"type": "reasoning", "summary": []},
    }
    types = {"x": "function_call", "y": "function_call_output"}
    return [
        fixed.get(each) or {"type": types[each[0]], "call_id": each[1]} for each in letters.split()
    ]


@pytest.mark.parametrize(
    "window, kept",
    [
        ("", ""),
        ("M U M", "M U M"),
        ("R x1 x2 y2 y1 M", "R x1 x2 y2 y1 M"),
        ("y1", ""),
        ("y1 y2 M U", "M U"),
        ("x2 y1 y2 x3 y3 M", "x3 y3 M"),
        ("y1 x3 y2 y3 M", "M"),
        ("y1 x1 y1", "x1 y1"),
        ("x1", "x1"),
        ("M U y1 M", "M U y1 M"),
    ],
)
def test_only_what_the_cut_orphaned_is_trimmed(window, kept):
    assert whole_exchanges(items(window)) == items(kept)
