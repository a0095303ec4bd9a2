"""The server is started before the trace is, so only headers can join the two."""

import pytest

from agents import Runner
from agents.a2a import RemoteAgent
from tests.support.scripted import call, scripted
from tests.tracing.conftest import default_settings, otel, recorder  # noqa: F401


@pytest.mark.parametrize("how", ["transfer_to_billing", "billing"])
async def test_both_sides_are_in_one_trace(served, otel, recorder, how):  # noqa: F811
    billing = RemoteAgent("Billing", url=await served(scripted("Far", "Hello.")))
    steps = call(how, {"input": "Hi"}), "Ok."
    await Runner.run(scripted("Desk", *steps, handoffs=[billing], tools=[billing.as_tool()]), "Hi")
    [path] = [path for path in otel.paths() if path.endswith("invoke_agent Far")]
    assert f"invoke_agent Billing > chat a2a:{billing.url} > " in path
    assert len({span.context.trace_id for span in otel.spans}) == 1
    theirs, ours = recorder.traces
    assert theirs.trace_id == ours.trace_id
