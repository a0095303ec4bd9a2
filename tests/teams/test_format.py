import dataclasses
import inspect
import json
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from agents import (
    Agent,
    Conversation,
    Human,
    ModelSettings,
    Runner,
    WebSearchTool,
    handoff,
    patterns,
)
from agents.extensions import handoff_filters
from agents.graph import check, to_mermaid
from agents.teams import load_team, parse_team, spec, team_schema, team_spec
from agents.testing import ScriptedModel, function_call
from agents.triage import EmbeddingMatcher, KeywordMatcher

FIXTURES = Path(__file__).parent.parent / "fixtures" / "teams"
SCHEMA = Path(__file__).parent.parent.parent / "docs" / "team.schema.json"
V1 = json.loads((FIXTURES / "v1.json").read_bytes())
V2 = yaml.safe_load((FIXTURES / "v2.yaml").read_bytes())

SMALLEST = """\
entry: triage
agents:
  - name: triage
    handoffs: [billing]
  - name: billing
    instructions: Settle billing questions.
    tools: ["desk.tools:refund"]
"""


async def test_the_smallest_team_runs(write):
    write("desk/tools.py", "def refund(order: str) -> str:\n    return f'refunded {order}'")
    team = load_team(write("team.yaml", SMALLEST))
    steps = [function_call("transfer_to_billing"), function_call("refund", {"order": "A1"}), "ok"]
    result = await Runner.run(team.entry, "Refund A1", run_config={"model": ScriptedModel(steps)})
    assert result.last_agent is team.agents["billing"]
    assert result.last_agent.instructions == "Settle billing questions."
    assert result.new_items[-2].output == "refunded A1"


@pytest.mark.parametrize("file", ["v1.yaml", "v1.json"])
async def test_version_1(file):
    team = load_team(FIXTURES / file)
    desk = sys.modules["fixture_desk"]
    billing, triage, verify, writer = team.agents.values()
    assert team.entry is triage
    assert check(team) == []

    assert billing.instructions == "Settle billing questions.\nAmounts are in €.\n"
    for key in ("handoff_description", "handoff_examples", "handoff_tags", "model", "output_mode"):
        assert getattr(billing, key) == V1["agents"][0][key]
    settings = V1["agents"][0]["model_settings"]
    retry = settings["retry"] | {"policy": desk.always}
    assert billing.model_settings == ModelSettings(**settings | {"retry": retry})
    assert (billing.reset_tool_choice, billing.queue_handoffs) == (False, True)
    assert billing.output_type is desk.Invoice
    assert isinstance(billing.hooks, desk.Watcher)
    assert isinstance(billing.capabilities[0], desk.Careful)
    assert billing.output_guardrails[0].guardrail_function is desk.no_secrets
    assert billing.tool_use_behavior == {"stop_at_tool_names": ["find_order"]}

    balance, refund, lookup, search, letter = billing.tools
    assert balance is desk.balance
    assert (refund.name, refund.needs_approval, desk.refund.needs_approval) == ("refund", 1, 0)
    assert (lookup.name, lookup.description) == ("find_order", "Finds an order by its number.")
    assert (lookup.is_enabled, lookup.timeout_seconds) == (desk.always, 5)
    assert search("x") == "5 from invoices for x"
    assert (letter.name, letter._agent, letter.needs_approval) == (
        "write_letter",
        writer,
        desk.always,
    )
    assert list(letter.params_json_schema["properties"]) == ["why"]

    back, way = billing.handoffs
    assert (back, way.agent, way.tool_name) == (triage, verify, "check_identity")
    assert (way.returns, way.needs_approval, way.is_enabled) == (True, True, desk.always)
    assert way.failure_error_function is lookup.failure_error_function is desk.words
    assert way.input_filter is handoff_filters.payload_only
    assert list(way.input_json_schema["properties"]) == ["why"]

    assert (triage.model.fallback, triage.model.threshold) == ("gpt-4.1-mini", 0.6)
    assert isinstance(triage.model.matcher, KeywordMatcher)
    assert triage.input_guardrails == [desk.polite]
    assert "Refunds and invoices." in triage.handoffs[0].tool_description
    assert isinstance(verify.model.matcher, EmbeddingMatcher)
    assert (verify.instructions, verify.tool_use_behavior) == (desk.prompt, desk.go_on)
    assert verify.tools == [WebSearchTool(search_context_size="low")]
    assert (verify.mcp_servers, verify.mcp_config) == ([desk.files], V1["agents"][2]["mcp_config"])
    assert writer.handoffs[0].input_filter is desk.unchanged
    assert (await Runner.run(writer, "Write")).final_output == "Dear customer"


async def test_version_2():
    team = load_team(FIXTURES / "v2.yaml")
    desk, agents = sys.modules["fixture_desk"], team.agents
    assert list(agents) == [each["name"] for each in V2["agents"]]
    assert check(team) == []
    for given in V2["agents"]:
        agent = agents[given["name"]]
        assert type(agent).__name__.lower() == given.get("type", "agent").lower()
        for key, value in given.items():
            if isinstance(value, int) or key in ("on_failure", "input", "handoff_description"):
                assert getattr(agent, key) == value
            elif key in ("lead", "writer", "agent", "otherwise"):
                assert getattr(agent, key) is agents[value]
            elif key in ("workers", "debaters", "members", "handoffs"):
                assert getattr(agent, key) == [agents[name] for name in value]

    refund, balance, search, critic = agents["billing"].tools
    assert (refund.needs_approval, refund.visible_to_user, balance) == (True, True, desk.balance)
    assert (search.name, search("x")) == ("search_faq", "3 from faq for x")
    assert (critic.name, critic.visible_to_user) == ("ask_critic", True)
    assert [tool.name for tool in team.entry.tools[:4]] == V2["agents"][0]["workers"]
    assert team.entry.tools[4] is search and agents["till"].actions[0] is refund
    assert agents["billing"].requires is agents["till"].reviewer is desk.always
    assert agents["sale"].fails_on is desk.always
    assert agents["french"].instructions == "Translate into French."
    assert agents["french"].glossary is agents["critic"]
    assert agents["article"].input_guardrails == [desk.polite]
    assert (await Runner.run(agents["article"], "Tides")).final_output == "TIDES TURN."

    chat = Conversation(agents["posting"])
    await chat.reject((await chat.send("Tides")).interruptions[0].call_id)
    await chat.approve((await chat.resume()).interruptions[0].call_id)
    done = (await chat.resume()).final_output
    assert done.path == ["write", "publish"] * 2
    assert dataclasses.astuple(done.state) == ("Tides", "Tides turn.", "https://blog.example/1")


def keys_in(data):
    if isinstance(data, dict):
        yield from data
        data = list(data.values())
    for value in data if isinstance(data, list) else ():
        yield from keys_in(value)


def test_the_fixtures_use_every_key():
    schema = team_schema()
    known = {key for part in [schema, *schema["$defs"].values()] for key in part["properties"]}
    assert known - set(keys_in([V1, V2])) == set()


def test_the_format_covers_the_python_api():
    def fields(kind):
        return {field.name for field in dataclasses.fields(kind)}

    assert spec.Settings.model_fields.keys() == fields(ModelSettings)
    assert team_spec.Agent.model_fields.keys() == {"type", *fields(Agent)}
    kinds = [getattr(patterns, name) for name in patterns.__all__]
    for kind in (Human, *(k for k in kinds if isinstance(k, type) and issubclass(k, Agent))):
        own = fields(kind) - fields(Agent) - {"edges", "on_rejected"}  # Those are in the nodes.
        form = team_spec.BUILT_IN[kind.__name__.lower()]
        assert form.model_fields.keys() - fields(Agent) == {"type", *own}
    renamed = {
        "to": "agent",
        "name": "tool_name_override",
        "description": "tool_description_override",
        "sees": "input_filter",
    }
    keywords = inspect.signature(handoff).parameters.keys() - {"nest_handoff_history"}
    assert {renamed.get(key, key) for key in spec.Route.model_fields} == keywords


def test_the_published_schema_is_current():
    remedy = "Write json.dumps(agents.teams.team_schema(), indent=2) to docs/team.schema.json."
    assert json.loads(SCHEMA.read_bytes()) == team_schema(), remedy


def test_the_schema_accepts_and_refuses():
    jsonschema.Draft202012Validator.check_schema(team_schema())
    validator = jsonschema.Draft202012Validator(team_schema())
    validator.validate(V1 | {"$schema": "team.schema.json"})
    validator.validate(V2)
    assert not validator.is_valid(V1 | {"version": 3})
    for wrong in [{"type": "pipeline"}, {"type": "human", "model": "x"}, {"steps": ["a"]}]:
        assert not validator.is_valid({"agents": [{"name": "a", **wrong}]})
    for wrong in [{"tool": []}, {"tools": [3]}, {"handoffs": [{"to": "a", "sees": "all"}]}]:
        assert not validator.is_valid({"agents": [{"name": "a", **wrong}]})


@pytest.mark.parametrize(
    ("sees", "shown", "hidden"),
    [
        ("everything", ["first", "second", "transfer_to_b"], []),
        ("no_tools", ["first", "second"], ["transfer_to_b"]),
        ("{last_turns: 1}", ["second"], ["first"]),
        ("brief", ["own summary", "second"], ["first"]),
        ("{brief: {model: {use: scribe}}}", ["scribe summary"], ["first"]),
        ("payload", ["42"], ["first", "second"]),
    ],
)
async def test_what_the_target_sees(sees, shown, hidden):
    models = {
        "a": ScriptedModel(["hm", function_call("transfer_to_b", {"response": 42}), "own summary"]),
        "b": ScriptedModel(["done"]),
        "scribe": ScriptedModel(["scribe summary"]),
    }
    text = f"""
    agents:
      - {{name: a, model: {{use: a}}, handoffs: [{{to: b, input_type: int, sees: {sees}}}]}}
      - {{name: b, model: {{use: b}}}}
    """
    chat = Conversation(parse_team(text, registry=models).entry)
    await chat.send("first")
    await chat.send("second")
    seen = repr(list(models["b"].requests[0].history))
    assert [word for word in shown + hidden if word in seen] == shown


def test_a_loaded_team_shows_who_cannot_be_reached():
    team = load_team({"agents": [{"name": "a", "handoffs": ["a"]}, {"name": "lost"}]})
    assert [(f.code, f.agents) for f in check(team)] == [("unreachable-agent", ("lost",))]
    assert "lost" in to_mermaid(team)


def test_500_agents_in_a_ring():
    agents = [{"name": f"a{n}", "handoffs": [f"a{(n + 1) % 500}"]} for n in range(500)]
    team = parse_team(json.dumps({"agents": agents}))
    assert team.agents["a499"].handoffs == [team.entry]


def test_nulls_mean_defaults_and_the_data_is_left_alone():
    row = dict.fromkeys(team_spec.Agent.model_fields) | {"name": "a"}
    data = {"version": None, "entry": None, "agents": (row,)}
    assert vars(load_team(data).entry) == vars(Agent("a"))
    assert len(row) == len(team_spec.Agent.model_fields)
