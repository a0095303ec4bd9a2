import pytest

from agents import RunConfig, Runner, RunState, SessionSettings, SQLiteSession, handoff
from agents.extensions.handoff_filters import remove_all_tools
from tests.support.scripted import call, scripted, seen


class ListSession:
    """A session that shares no code with the SDK."""

    session_id = "s"

    def __init__(self, *items):
        self.items = list(items)

    async def get_items(self, limit=None):
        return self.items[-limit:] if limit else self.items

    async def add_items(self, items):
        self.items += items

    def outline(self):
        return [item.get("role") or item.get("output") or item["name"] for item in self.items]


@pytest.mark.parametrize("make", [ListSession, lambda: SQLiteSession("s")])
async def test_history_goes_before_the_input(bank, make):
    agent, session = (
        scripted("a", call("pay", {"to": "x"}), "one", "two", tools=[bank.tool()]),
        make(),
    )
    await Runner.run(agent, "first", session=session)
    result = await Runner.run(agent, [{"role": "user", "content": "second"}], session=session)
    assert seen(agent) == [
        "user: first",
        "call: pay",
        "result: paid x",
        "assistant: one",
        "user: second",
    ]
    assert await session.get_items() == result.to_input_list()


@pytest.mark.parametrize(("limit", "kept"), [(2, []), (3, ["call: pay", "result: paid x"])])
async def test_a_window_never_splits_a_call_from_its_result(bank, limit, kept):
    agent = scripted("a", call("pay", {"to": "x"}), "one", "two", tools=[bank.tool()])
    await Runner.run(agent, "first", session=(session := ListSession()))
    config = RunConfig(session_settings=SessionSettings(limit=limit))
    await Runner.run(agent, "second", session=session, run_config=config)
    assert seen(agent) == [*kept, "assistant: one", "user: second"]


async def test_a_callback_shapes_the_view_and_only_what_is_new_is_saved():
    session = ListSession({"role": "user", "content": "old"})
    config = RunConfig(session_input_callback=lambda history, new: new + history)
    await Runner.run(agent := scripted("a", "ok"), "new", session=session, run_config=config)
    assert seen(agent) == ["user: new", "user: old"]
    assert session.outline() == ["user", "user", "assistant"]


async def test_a_paused_turn_is_saved_once_over_the_pause(bank):
    tool = bank.tool(needs_approval=lambda context, given, id: given["to"] == "x")
    agent = scripted("a", [call("pay", {"to": to}) for to in "xy"], "ok", tools=[tool])
    paused = await Runner.run(agent, "hi", session=(session := ListSession()))
    assert session.outline() == ["user", "pay", "paid y"]
    state = await RunState.from_json(agent, paused.to_state().to_json())
    await Runner.run(agent, state, session=session)
    state.approve(paused.interruptions[0])
    await Runner.run(agent, state, session=session)
    assert session.outline() == ["user", "pay", "paid y", "pay", "paid x", "assistant"]


async def test_a_filter_keeps_the_handoff_out_of_the_session_but_not_earlier_turns(bank):
    route = handoff(scripted("b", "ok"), input_filter=remove_all_tools)
    script = [call("pay", {"to": "x"}), call("transfer_to_b")]
    agent = scripted("a", *script, tools=[bank.tool()], handoffs=[route])
    await Runner.run(agent, "hi", session=(session := ListSession()))
    assert session.outline() == ["user", "pay", "paid x", "assistant"]


async def test_a_session_that_fails_loses_nothing_of_the_run(bank):
    class Flaky(ListSession):
        is_down = False

        async def add_items(self, items):
            if self.is_down and bank.paid:
                raise OSError("down")
            await super().add_items(items)

    agent, session = scripted("a", call("pay", {"to": "x"}), "ok", tools=[bank.tool()]), Flaky()
    session.is_down = True
    with pytest.raises(OSError) as failed:
        await Runner.run(agent, "hi", session=session)
    session.is_down = False
    await Runner.run(agent, failed.value.run_data.to_state(), session=session)
    assert (session.outline(), bank.paid) == (["user", "pay", "paid x", "assistant"], ["x"])


@pytest.mark.parametrize("is_kept", [True, False])
@pytest.mark.parametrize("failures", [1, 2])
async def test_a_write_that_raised_is_in_the_session_once(bank, is_kept, failures):
    class Flaky(ListSession):
        async def add_items(self, items):
            nonlocal failures
            fails = failures and self.items
            if is_kept or not fails:
                await super().add_items(items)
            if fails:
                failures -= 1
                raise ConnectionError

    agent, session = scripted("a", call("pay", {"to": "x"}), "ok", tools=[bank.tool()]), Flaky()
    with pytest.raises(ConnectionError) as raised:
        await Runner.run(agent, "hi", session=session)
    failures = 0
    state = await RunState.from_string(agent, raised.value.run_data.to_state().to_string())
    await Runner.run(agent, state, session=session)
    assert session.outline() == ["user", "pay", "paid x", "assistant"]
