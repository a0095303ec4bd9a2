import pytest

from agents import Runner, UserError, handoff
from agents.extensions.handoff_filters import payload_only
from tests.support.scripted import call, scripted


@pytest.mark.parametrize("arguments", ["", "{}", "{ }", "{\n}"])
async def test_empty_arguments_are_no_payload(arguments):
    route = handoff(scripted("b", "ok"), input_filter=payload_only)
    with pytest.raises(UserError, match="Give the handoff an input_type"):
        await Runner.run(scripted("a", call("transfer_to_b", arguments), handoffs=[route]), "hi")
