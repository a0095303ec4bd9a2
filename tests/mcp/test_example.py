import subprocess
import sys

import pytest
from mcp import Client

from tests.mcp.helpers import HERE, listening
from tests.support.wire import call, say

pytestmark = pytest.mark.slow

EXAMPLES = HERE.parents[1] / "examples" / "mcp"


@pytest.mark.parametrize(("answer", "result"), [("y", "due back"), ("n", "not approved")])
def test_the_reader_asks_before_it_borrows(wire, answer, result):
    book = {"title": "Emma"}
    wire.script(call("copies_in", book), call("borrow", book), say("That is all."))
    command = [sys.executable, "-W", "error", EXAMPLES / "reader.py"]
    done = subprocess.run(command, input=answer, capture_output=True, text=True, timeout=300)
    assert (done.stdout, done.stderr) == ('Allow borrow {"title": "Emma"}? That is all.\n', "")
    assert result in str(wire.requests()[-1])


async def test_the_library_serves_http():
    with listening(EXAMPLES / "library.py", "--port", 0) as process:
        async with Client(f"{process.url}/mcp") as client:
            result = await client.call_tool("borrow", {"title": "Middlemarch"})
    assert result.is_error and "No copy of Middlemarch" in result.content[0].text
