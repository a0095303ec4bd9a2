import json
import re
import shlex
import time
from pathlib import Path

ESCAPES = "\x1b]52;c;aGk=\x07\x1b[2J\x9b31m\u202e\x08[red]x[/red] [/] :smile:"


def parsed(result):
    return json.loads(result.stdout)


def refunds():
    path = Path("refunds.txt")
    return path.read_text().split() if path.exists() else []


def advised(text, word):
    """The arguments of the first suggested command that has this word."""
    lines = (shlex.split(line) for line in text.splitlines() if line.startswith("  agents "))
    return next(words[1:] for words in lines if word in words)


def uncoloured(text):
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


def assert_inert(text):
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", uncoloured(text)), repr(text)


def wait_until_stalled(process):
    deadline = time.monotonic() + 120
    while not Path("stalled").exists():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.02)
    Path("stalled").unlink()
