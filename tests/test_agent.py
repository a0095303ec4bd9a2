import importlib
import subprocess
import sys
from dataclasses import dataclass

import pytest

import agents
from agents import Agent, RunConfig, Runner, UserError, handoff
from agents.testing import ScriptedModel


def test_a_clone_has_lists_of_its_own(bank):
    agent = Agent("a", tools=[bank.tool()], instructions="Hi")
    clone = agent.clone(name="b")
    clone.tools.clear()
    assert (clone.name, clone.instructions, len(agent.tools)) == ("b", "Hi", 1)


def test_a_subclass_may_add_fields():
    @dataclass
    class Templated(Agent):
        prompt: str = ""

    agent = Templated("a", prompt="mine", model=ScriptedModel(["ok"])).clone()
    assert (agent.prompt, Runner.run_sync(agent, "hi").final_output) == ("mine", "ok")


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"name": 5}, "name is a string"),
        ({"tools": [print]}, "@function_tool"),
        ({"tools": [Agent("b")]}, "as_tool"),
        ({"handoffs": ["billing"]}, "Give an Agent"),
        ({"handoffs": Agent("b")}, "handoffs is a list"),
        ({"input_guardrails": [print]}, "@input_guardrail"),
        ({"handoff_examples": "refund"}, "is a list"),
        ({"instructions": ["Hi"]}, "instructions is"),
        ({"model": 4}, "model is"),
        ({"tool_use_behavior": "stop"}, "stop_on_first_tool"),
        ({"prompt": {"id": "p"}}, "docs/migrating.md"),
    ],
)
def test_a_mistaken_field_is_explained(fields, complaint):
    with pytest.raises((TypeError, UserError), match=complaint):
        Agent(**{"name": "a"} | fields)


@pytest.mark.parametrize(
    "statement",
    [
        "import agents.voice",
        "from agents.realtime import RealtimeAgent",
        "from agents.sandbox.session import Sandbox",
        "from agents.extensions.memory import RedisSession",
        "from agents import ComputerTool",
        "import agents.tool; agents.tool.ShellTool",
        "from agents import OpenAIConversationsSession",
        "RunConfig(sandbox=None)",
        "RunConfig(nest_handoff_history=True)",
        "handoff(Agent('a'), nest_handoff_history=True)",
    ],
)
def test_what_is_out_of_scope_points_to_the_guide(statement):
    with pytest.raises(Exception, match=r"docs/migrating\.md"):
        exec(statement, {"RunConfig": RunConfig, "handoff": handoff, "Agent": Agent})


def test_an_unknown_name_is_an_ordinary_missing_attribute():
    assert not hasattr(agents, "Agnet")


@pytest.mark.parametrize(
    "path",
    [
        "agent.Agent",
        "agent.StopAtTools",
        "run.Runner",
        "run.RunConfig",
        "tool.function_tool",
        "decorators.tool",
        "decorators.tool_input_guardrail",
        "model_settings.ModelSettings",
        "items.ModelResponse",
        "run_context.RunContextWrapper",
        "run_state.RunState",
        "tool_context.ToolContext",
        "memory.session.Session",
        "models.is_gpt_5_default",
        "extensions.handoff_prompt.RECOMMENDED_PROMPT_PREFIX",
    ],
)
def test_import_paths(path):
    module, _, name = f"agents.{path}".rpartition(".")
    found = getattr(importlib.import_module(module), name)
    assert name == "tool" or found is getattr(agents, name, found)


def test_the_prompt_prefix_is_on_handoff_too():
    from agents.extensions.handoff_prompt import prompt_with_handoff_instructions

    assert prompt_with_handoff_instructions("Hi").startswith(handoff.RECOMMENDED_PROMPT_PREFIX)


def test_building_agents_loads_nothing_heavy():
    program = (
        "import sys, agents\n"
        "agents.Agent('a', tools=[agents.function_tool(lambda: 1)], model='ollama/x')\n"
        "print(*{name.partition('.')[0] for name in sys.modules})"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    heavy = [
        "openai",
        "aiohttp",
        "httpx2",
        "griffe",
        "opentelemetry",
        "psycopg",
        "temporalio",
        "numpy",
        "yaml",
    ]
    assert "agents" in loaded
    assert not set(heavy) & set(loaded)


@pytest.mark.slow
def test_a_wrong_context_type_is_a_type_error(tmp_path):
    (tmp_path / "program.py").write_text(
        "from agents import Agent, Runner, handoff\n"
        "agent = Agent[int](name='a', handoffs=[handoff(Agent[int]('b'), returns=True)])\n"
        "Runner.run_sync(agent, handoff.RECOMMENDED_PROMPT_PREFIX, context=1, max_turns=2)\n"
        "Runner.run_sync(agent, 'hi', context='one')\n"
    )
    command = [sys.executable, "-m", "mypy", "--strict", str(tmp_path / "program.py")]
    report = subprocess.run(command, capture_output=True, text=True).stdout
    errors = [line for line in report.splitlines() if ": error:" in line]
    assert errors
    assert all("program.py:4:" in line for line in errors)


@pytest.mark.slow
def test_what_is_loaded_on_demand_is_still_found_on_the_package():
    program = (
        "import sys, agents\n"
        "assert not {'pydantic', 'pydantic_core', 'agents.stores'} & sys.modules.keys()\n"
        "assert set(agents.__all__) <= set(dir(agents))\n"
        "print(agents.stores.MemoryStore.__name__, agents.Conversation.__name__)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.split() == ["MemoryStore", "Conversation"]
