"""Thinking goes back to Claude wherever it is valid, and nowhere else."""

import itertools
import json

import anthropic
import pytest

from agents import Agent, Runner, RunState, function_tool
from agents.models.anthropic_history import Transcript
from agents.models.anthropic_model import AnthropicModel
from agents.models.profiles import profile_for
from tests.models.asking import ask, both_ways, request
from tests.support.anthropic_server import ADAPTIVE, BINDING, MANUAL, signature
from tests.support.wire import call, drain, say

LOOK = function_tool(lambda: "seen", name_override="look")


def agent(name, model=BINDING, **fields):
    fields = {"instructions": f"You are {name}.", "tools": [LOOK]} | fields
    settings = {"reasoning": {"effort": "low"}}
    return Agent(name, model=f"anthropic/{model}", model_settings=settings, **fields)


def thinking(reply, *thoughts):
    return reply | {"thinking": thoughts}


def thoughts_sent(claude):
    """For each request, its thoughts in one string. A redacted one is `#`."""
    return [
        "".join(
            block.get("thinking", "#")
            for message in body["messages"]
            for block in message["content"]
            if "thinking" in block["type"]
        )
        for body in claude.requests()
    ]


async def run(first, text, streamed=False):
    return await (drain(Runner.run_streamed(first, text)) if streamed else Runner.run(first, text))


@both_ways
@pytest.mark.parametrize("model", [MANUAL, ADAPTIVE, BINDING])
async def test_it_goes_back_unchanged_and_in_order(claude, model, streamed):
    claude.script(
        thinking(call("look"), "a b", None, ""), thinking(say("So."), "c"), say("Welcome.")
    )
    first = await run(agent("a", model), "hi", streamed)
    saved = json.loads(json.dumps(first.to_input_list()))
    await run(agent("a", model), [*saved, {"role": "user", "content": "Thanks."}], streamed)
    assert thoughts_sent(claude) == ["", "a b#", "a b#c"]
    assert all("thinking" in body for body in claude.requests())


def there_and_back(claude):
    desk, billing = agent("desk"), agent("billing")
    desk.handoffs, billing.handoffs = [billing], [desk]
    claude.script(
        thinking(call("transfer_to_billing"), "1"),
        thinking(call("look"), "2"),
        thinking(call("transfer_to_desk"), "3"),
        thinking(call("look"), "4"),
        say("done"),
    )
    return desk


@both_ways
async def test_each_agent_gets_back_what_is_still_bound_to_its_prompt(claude, streamed):
    await run(there_and_back(claude), "hi", streamed)
    assert thoughts_sent(claude) == ["", "", "2", "1", "14"]


async def test_the_stand_in_would_refuse_the_rest(claude, monkeypatch):
    monkeypatch.setattr(Transcript, "fingerprint", "always the same")
    with pytest.raises(anthropic.BadRequestError, match="signature"):
        await run(there_and_back(claude), "hi")


async def test_instructions_that_change(claude):
    clock = itertools.count()
    claude.script(*[thinking(call("look"), "x")] * 2, say("done"))
    await run(agent("a", instructions=lambda *_: f"It is {next(clock)}."), "hi")
    assert thoughts_sent(claude) == ["", "", ""]


async def test_a_history_that_was_edited(claude):
    claude.script(thinking(call("look"), "1"), thinking(say("So."), "2"), say("done"))
    items = (await run(agent("a"), "hi")).to_input_list()
    next(item for item in items if "output" in item)["output"] = "[trimmed]"
    await run(agent("a"), [*items, {"role": "user", "content": "more"}])
    assert thoughts_sent(claude)[-1] == "1"


async def test_a_tool_that_was_demanded(claude):
    forced = agent("a")
    forced.model_settings.tool_choice = "required"
    claude.script(thinking(call("look"), "1"), thinking(call("look"), "2"), say("done"))
    await run(forced, "hi")
    assert thoughts_sent(claude) == ["", "", "2"]


async def test_it_survives_a_pause_for_approval(claude, bank):
    payer = agent("a", tools=[bank.tool(needs_approval=True)])
    claude.script(thinking(call("pay", {"to": "x"}), "1"), say("done"))
    state = await RunState.from_string(payer, (await run(payer, "hi")).to_state().to_string())
    state.approve(state.get_interruptions()[0])
    await run(payer, state)
    assert thoughts_sent(claude) == ["", "1"]


async def test_thinking_by_budget_rests_until_the_user_speaks_again(claude):
    billing = agent("billing", MANUAL)
    claude.script(thinking(call("transfer_to_billing"), "1"), say("So."), say("done"))
    first = await run(agent("desk", MANUAL, handoffs=[billing]), "hi")
    await run(billing, [*first.to_input_list(), {"role": "user", "content": "more"}])
    assert ["thinking" in body for body in claude.requests()] == [True, False, True]


@pytest.mark.parametrize(
    ("model", "reasoning", "limit", "expected", "effort"),
    [
        (BINDING, {"effort": "minimal"}, None, {"type": "adaptive"}, "low"),
        (BINDING, {"effort": "none"}, None, None, "low"),
        (BINDING, {"summary": "auto"}, None, {"type": "adaptive", "display": "summarized"}, None),
        (ADAPTIVE, {"effort": "none"}, None, {"type": "disabled"}, None),
        (ADAPTIVE, None, None, None, None),
        (MANUAL, {"effort": "xhigh"}, None, {"type": "enabled", "budget_tokens": 32000}, None),
        (MANUAL, {"effort": "high"}, 4000, {"type": "enabled", "budget_tokens": 2000}, None),
        (MANUAL, {"effort": "high"}, 1024, None, None),
    ],
)
async def test_reasoning_settings(claude, model, reasoning, limit, expected, effort):
    await ask(AnthropicModel(model), request(reasoning=reasoning, max_tokens=limit))
    (body,) = claude.requests()
    assert (body.get("thinking"), body.get("output_config", {}).get("effort")) == (expected, effort)


@pytest.mark.parametrize(
    ("name", "by_budget", "can_be_forced"),
    [
        ("claude-3-7-sonnet-20250219", True, True),
        ("claude-opus-4-20250514", True, True),
        ("claude-sonnet-4-6", False, True),
        ("claude-sonnet-5", False, True),
        ("anthropic.claude-sonnet-5.5", False, False),
        ("claude-fable-5-1", False, False),
        ("claude-haiku-5-5", False, True),
        ("claude-new-6", False, False),
        ("smol", False, True),
    ],
)
def test_generations(name, by_budget, can_be_forced):
    found = profile_for("anthropic", name)
    assert (found.thinks_by_budget, found.forcing != "never") == (by_budget, can_be_forced)


async def test_thinking_between_calls_keeps_its_place(claude):
    def use(number):
        return {"type": "tool_use", "id": f"t{number}", "name": "look", "input": {}}

    def thought(text):
        return {
            "type": "thinking",
            "thinking": text,
            "signature": signature({"model": ""}, [], text),
        }

    blocks = [thought("One."), use(1), thought("Two."), use(2)]
    claude.script({"blocks": blocks, "stop": "tool_use"}, say("Seen."))
    await Runner.run(agent("a", ADAPTIVE), "hi")
    assert claude.requests()[1]["messages"][1]["content"] == blocks
