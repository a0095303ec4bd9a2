import asyncio

import pytest

from agents import Agent, ModelSettings, Runner, UserError
from agents.testing import FunctionModel, RecordingModel, ReplayModel, ScriptedModel
from tests.support.wire import say


async def output(model, text="hi", **fields):
    return (await Runner.run(Agent("a", model=model, **fields), text)).final_output


@pytest.fixture
async def path(tmp_path):
    await output(RecordingModel(ScriptedModel(["old"]), tmp_path / "a.jsonl"))
    return tmp_path / "a.jsonl"


def names(path):
    return sorted(each.name for each in path.parent.iterdir())


async def test_an_old_recording_is_refused_before_the_model_is_called(tmp_path):
    first, inner = RecordingModel(ScriptedModel(["old"]), tmp_path / "a"), ScriptedModel(["new"])
    await output(first)
    with pytest.raises(UserError, match=r"holds another recording.*with RecordingModel"):
        await output(RecordingModel(inner, tmp_path / "a"))
    assert not inner.requests and await output(ReplayModel(tmp_path / "a")) == "old"


async def test_a_block_that_succeeds_replaces_it(path):
    with RecordingModel(ScriptedModel(["new"]), path) as recorder:
        await output(recorder)
        await output(RecordingModel(ScriptedModel(["joined"]), path), "other")
        assert await output(ReplayModel(path)) == "old"
    model = ReplayModel(path)
    assert [await output(model, text) for text in ("hi", "hi", "other")] == ["new", "new", "joined"]
    assert names(path) == ["a.jsonl"]


async def test_a_block_that_fails_keeps_both(path):
    with pytest.raises(KeyError) as raised, RecordingModel(ScriptedModel(["new"]), path) as model:
        await output(model)
        raise KeyError
    assert "was not written" in raised.value.__notes__[0]
    assert await output(ReplayModel(path)) == "old"
    assert await output(ReplayModel(f"{path}.partial")) == "new"
    with RecordingModel(ScriptedModel(["newer"]), path) as model:
        await output(model)
    assert names(path) == ["a.jsonl"] and await output(ReplayModel(path)) == "newer"


async def test_a_model_error_that_was_caught_keeps_the_old_one(path):
    script = ScriptedModel(["new", OSError("down")])
    with (
        pytest.raises(UserError, match="failed with OSError"),
        RecordingModel(script, path) as model,
    ):
        await asyncio.gather(output(model), output(model, "other"), return_exceptions=True)
    assert await output(ReplayModel(path)) == "old"


async def test_an_error_that_a_retry_mends_is_no_failure(path, wire):
    wire.script({"status": 500, "message": "oops"}, say("new"))
    settings = ModelSettings(retry={"backoff": {"initial_delay": 0.001}})
    with RecordingModel(wire.model(), path) as model:
        await output(model, model_settings=settings)
    assert await output(ReplayModel(path)) == "new"


async def test_after_a_cancelled_call_the_old_one_is_set_aside(path, caplog):
    asked = asyncio.Event()

    async def hang(request):
        asked.set()
        await asyncio.Future()

    with RecordingModel(ScriptedModel(["new"]), path) as model:
        await output(model)
        task = asyncio.create_task(output(RecordingModel(FunctionModel(hang), path), "other"))
        await asked.wait()
        task.cancel()
        await asyncio.wait([task])
    assert await output(ReplayModel(path)) == "new"
    assert await output(ReplayModel(f"{path}.old")) == "old" and "a.jsonl.old" in caplog.text


async def test_an_empty_block_replaces_nothing(path):
    with pytest.raises(UserError, match="No agent called"), RecordingModel(ScriptedModel(), path):
        pass
    assert names(path) == ["a.jsonl"] and await output(ReplayModel(path)) == "old"
