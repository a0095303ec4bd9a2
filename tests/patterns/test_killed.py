import signal
import subprocess
import sys

import pytest

from agents import CallResult, UnresolvedToolCallError
from agents.patterns import TransactionFailed, WorkflowResult
from tests.patterns import killed

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
DONE = WorkflowResult(killed.Order("lamp", paid=1), ["reserve", "pay", "ship"])


@pytest.fixture
async def after_kill(tmp_path):
    chats = []

    def run(case):
        process = subprocess.run([sys.executable, killed.__file__, case], cwd=tmp_path, timeout=300)
        assert process.returncode == -signal.SIGKILL
        chats.append(killed.conversation(case, tmp_path))
        return chats[0], lambda: (tmp_path / "effects").read_text().splitlines()

    yield run
    for chat in chats:
        await chat.store.close()


@pytest.mark.slow
async def test_a_function_node_is_in_doubt(after_kill):
    chat, effects = after_kill("plain")
    with pytest.raises(UnresolvedToolCallError, match="during pay"):
        await chat.resume()
    assert (await chat.resume(resolve=CallResult({"paid": 1}))).final_output == DONE
    assert effects() == ["reserve", "pay", "ship"]


@pytest.mark.slow
async def test_an_idempotent_node_is_run_again(after_kill):
    chat, effects = after_kill("idempotent")
    assert (await chat.resume()).final_output == DONE
    assert effects() == ["reserve", "pay", "pay", "ship"]


@pytest.mark.slow
async def test_a_rollback_goes_on_and_repeats_no_undo(after_kill):
    chat, effects = after_kill("undo")
    with pytest.raises(UnresolvedToolCallError, match="during undo_hotel"):
        await chat.resume()
    with pytest.raises(TransactionFailed) as failed:
        await chat.resume(resolve="skip")
    assert effects() == ["flight", "hotel", "car", "undo car", "undo hotel", "undo flight"]
    assert [call.name for call in failed.value.undone] == ["car", "flight"]
    assert [call.name for call, _ in failed.value.undo_failed] == ["hotel"]
