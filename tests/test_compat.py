"""What programs and add-ons for the OpenAI Agents SDK reach for. `.ci/addons` runs real add-ons."""

import importlib
import json
import os
import subprocess
import sys
from functools import partial

import pytest
from openai.types.responses import ResponseInputItemParam
from pydantic import TypeAdapter

import agents
from agents import Agent, ItemHelpers, MessageOutputItem, Runner, ToolApprovalItem, function_tool
from agents.extensions.visualization import draw_graph
from agents.lifecycle import AgentHooksBase, RunHooksBase
from agents.run import AgentRunner, get_default_agent_runner, set_default_agent_runner
from tests.support.scripted import scripted
from tests.support.wire import call, drain, say


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("agents", "ComputerTool"),
        ("agents", "voice"),
        ("agents.memory", "OpenAIConversationsSession"),
        ("agents.tracing", "speech_span"),
        ("agents.extensions.memory", "RedisSession"),
    ],
)
def test_an_absent_name_can_be_probed_and_its_import_is_explained(module, name):
    assert not hasattr(importlib.import_module(module), name)
    with pytest.raises(ImportError, match=r"docs/migrating\.md"):
        exec(f"from {module} import {name}")


def test_a_misspelt_name_gets_the_ordinary_error():
    with pytest.raises(ImportError, match="cannot import name 'Agnet'"):
        exec("from agents import Agnet")


def test_other_paths_lead_to_the_same_objects():
    from agents.logger import logger
    from agents.tracing.setup import get_trace_provider

    from agents.tracing.span_data import TurnSpanData

    assert logger.name == "agents"
    assert get_trace_provider is agents.tracing.get_trace_provider
    assert TurnSpanData is agents.TurnSpanData


async def test_every_run_goes_through_the_agent_runner():
    class Shouting(AgentRunner):
        async def run(self, starting_agent, input, **options):
            return await super().run(starting_agent, input.upper(), **options)

        def run_streamed(self, starting_agent, input, **options):
            return super().run_streamed(starting_agent, input.upper(), **options)

    agent = scripted("a", "1", "2", "3", "4")
    set_default_agent_runner(runner := Shouting())
    try:
        assert get_default_agent_runner() is runner
        assert (await Runner.run(agent, "hi")).input == "HI"
        assert Runner.run_sync(agent, "hi").input == "HI"
        assert (await drain(Runner.run_streamed(agent, "hi"))).input == "HI"
    finally:
        set_default_agent_runner(None)
    assert (await Runner.run(agent, "hi")).input == "hi"


async def test_a_resumed_run_cannot_move_to_another_conversation(wire):
    pay = function_tool(lambda: "Paid.", name_override="pay", needs_approval=True)
    agent = Agent("a", model=wire.model(api="responses"), tools=[pay])
    wire.script(call("pay"), say("ok"))
    state = (await Runner.run(agent, "hi", conversation_id="conv_1")).to_state()
    with pytest.raises(agents.UserError, match="conversation_id that it began with"):
        await Runner.run(agent, state, conversation_id="conv_2")
    assert (await Runner.run(agent, state, conversation_id="conv_1")).interruptions


async def test_hooks_may_name_their_class_of_agent():
    heard = []

    class OnRun(RunHooksBase[None, Agent]):
        async def on_agent_start(self, context, agent):
            heard.append("run")

    class OnAgent(AgentHooksBase[None, Agent]):
        async def on_start(self, context, agent):
            heard.append("agent")

    await Runner.run(scripted("a", "ok", hooks=OnAgent()), "hi", hooks=OnRun())
    assert heard == ["run", "agent"]


def test_items_are_built_with_that_sdks_keywords():
    agent, asked = Agent("a"), {"type": "function_call", "call_id": "1", "name": "pay"}
    assert ToolApprovalItem(agent, asked, type="tool_approval_item").name == "pay"
    assert ToolApprovalItem(agent, asked, tool_name="bank.pay").name == "bank.pay"
    with pytest.raises(ValueError, match="message_output_item"):
        MessageOutputItem(agent, asked, type="tool_call_item")


async def test_a_call_from_chat_completions_has_an_id_only_as_a_raw_item(wire):
    wire.script(call("absent", id="call_7"), say("ok"))
    result = await Runner.run(Agent("a", model=wire.model()), "hi")
    assert result.new_items[0].raw_item.id == "call_7"
    assert "id" not in result.to_input_list()[1]


def test_items_that_pydantic_has_validated_are_copied_as_json():
    part = {"type": "output_text", "text": "Hi", "annotations": []}
    item = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
    items = [item | {"content": [part]}]
    adapter = TypeAdapter(list[ResponseInputItemParam])
    copied = ItemHelpers.input_to_new_input_list(adapter.validate_python(items))
    assert json.loads(json.dumps(copied)) == items


def test_draw_graph_shows_handoffs_and_tools():
    tool = function_tool(lambda: "", name_override="refund")
    source = draw_graph(Agent("front", handoffs=[Agent("billing", tools=[tool])])).source
    assert all(f'label="{name}"' in source for name in ("front", "billing", "refund"))


def test_the_command_explains_another_package_named_agents(tmp_path):
    (tmp_path / "agents").mkdir()
    for name in ("__init__.py", "version.py"):
        (tmp_path / "agents" / name).touch()
    command = [os.path.join(os.path.dirname(sys.executable), "agents"), "--version"]
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 1
    assert "pip install CLONE CLONE/packaging/openai-agents" in done.stderr
    assert "Traceback" not in done.stderr


def test_every_error_can_be_imported_from_the_root():
    module = agents.exceptions
    errors = {name for name, each in vars(module).items() if hasattr(each, "with_traceback")}
    assert errors <= set(agents.__all__) & set(vars(agents)) & set(module.__all__)


@pytest.mark.parametrize("kind", [agents.InputGuardrail, agents.ToolInputGuardrail])
def test_a_guardrail_made_of_a_partial_has_the_functions_name(kind):
    def under_limit(limit, *_): ...

    assert kind(partial(under_limit, 100)).get_name() == "under_limit"
