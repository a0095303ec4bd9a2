"""Shared tools, patterns, workflows, humans, and types of the user's own."""

from dataclasses import dataclass, field

import pytest

from agents import Agent, Conversation, Human, Runner, function_tool, input_guardrail
from agents.patterns import Pipeline
from agents.teams import TeamError, factory, load_team, parse_team
from agents.testing import ScriptedModel, function_call


@function_tool(tags=["money"])
def pay(to: str) -> str:
    return f"paid {to}"


@input_guardrail
def strict(context, agent, input): ...


@dataclass
class State:
    text: str = ""


@dataclass(kw_only=True)
class Guarded(Agent):
    level: int
    input_guardrails: list = field(default_factory=lambda: [strict])

    def __post_init__(self):
        self.requires, self.tools = self.requires or bool, [pay]


@factory
def relay(name: str, through: list[Agent]):
    return Pipeline(name, steps=through)


REGISTRY = {
    "pay": pay,
    "same": lambda value: value,
    "three": lambda a, b, c: None,
    "State": State,
    "Guarded": factory(Guarded),
    "Bare": Guarded,
    "relay": relay,
    "queue": factory(Human),
    "junk": factory(lambda: "hunter2"),
    "faulty": factory(lambda: 1 / 0),
}


def load(text, **more):
    return parse_team(text, registry=REGISTRY | more, imports=False)


def test_a_shared_tool_is_made_once_and_keeps_its_options_however_it_is_listed():
    made = []
    text = """
    tools:
      quick: {use: pay, timeout: 1}
      pay: {use: pay, needs_approval: true}
      kit: {use: kit}
    agents:
      - {name: a, tools: [pay, kit, quick]}
      - {name: b, tools: [{tag: money}, kit]}
    """
    kit = factory(lambda: made.append(1) or [function_tool(lambda: 1, name_override="saw")])
    a, b = load(text, kit=kit).agents.values()
    assert [tool.name for tool in a.tools] == ["pay", "saw", "quick"]
    assert a.tools[1] is b.tools[1] and made == [1]
    assert all(tool.needs_approval for tool in (a.tools[0], a.tools[2], b.tools[0]))
    assert not pay.needs_approval


async def test_a_rule_diverts_and_a_human_takes_over():
    text = """
    agents:
      - {name: billing, requires: verified, otherwise: door}
      - {name: door, handoffs: [staff], model: {use: model}}
      - {name: staff, type: human}
    """
    model = ScriptedModel([function_call("transfer_to_staff", {"reason": "Unknown caller"})])
    team = load(text, verified=lambda run: False, model=model)
    result = await Conversation(team.entry).send("Refund me")
    assert (result.last_agent, result.final_output) == (team.agents["staff"], None)


def test_a_member_can_lead_back_to_its_pattern():
    team = load("agents: [{name: p, type: pipeline, steps: [a]}, {name: a, handoffs: [p]}]")
    assert team.entry.steps[0].handoffs == [team.entry]


async def test_a_type_gets_its_settings_and_keeps_what_its_code_gives_it():
    text = """
    agents:
      - {name: r, type: relay, settings: {through: [a, a]}, handoff_description: Relays.}
      - {name: a, model: {use: model}}
      - name: g
        type: Guarded
        settings: {level: "3"}
        input_guardrails: [three]
        tools: [{agent: a}]
    """
    r, a, g = load(text, model=ScriptedModel(["one", "two"])).agents.values()
    assert (r.steps, r.handoff_description) == ([a, a], "Relays.")
    assert (await Runner.run(r, "go")).final_output == "two"
    assert (g.level, [tool.name for tool in g.tools]) == (3, ["pay", "a"])
    assert len(g.input_guardrails) == 2 and g.input_guardrails[0] is strict


def test_an_imported_class_is_a_type():
    text = """
    agents: [{name: tax, type: agents.a2a:RemoteAgent, settings: {url: "https://tax.example"}}]
    """
    assert parse_team(text).entry.url == "https://tax.example"
    with pytest.raises(TeamError, match="not imported with imports=False"):
        parse_team(text, imports=False)


def test_only_a_factory_is_called_as_a_type():
    calls = []
    with pytest.raises(TeamError, match="no type of agent"):
        load("agents: [{name: a, type: wipe}]", wipe=lambda name: calls.append(name))
    assert calls == []


def test_two_teams_never_share_a_types_agent():
    cached = Agent("cached")
    load("agents: [{name: a, type: t}]", t=factory(lambda: cached))
    with pytest.raises(TeamError, match="same agent twice"):
        load("agents: [{name: b, type: t, tools: [pay]}]", t=factory(lambda: cached))
    assert (cached.name, cached.tools) == ("a", [])


def flow(*nodes):
    return f"type: workflow, state: State, nodes: [{', '.join(f'{{{n}}}' for n in nodes)}]"


@pytest.mark.parametrize(
    ("fields", "path", "message"),
    [
        ("type: pipline", ".type", "Did you mean 'pipeline'?"),
        ("type: pipline, steps: [b]", ".steps", "It goes with type: pipeline."),
        ("type: 3", ".type", "Expected a name"),
        ("steps: [b]", ".steps", "It goes with type: pipeline."),
        ("type: pipeline", "", "'steps' needs a value"),
        ("type: pipeline, steps: b", ".steps", "Expected a list"),
        ("type: pipeline, steps: [b], model: x", ".model", "type pipeline has no use for it"),
        ("type: pipeline, steps: [b, sane]", ".steps[1]", "Did you mean 'same'?"),
        ("type: pipeline, steps: [three]", ".steps[0]", "a function of (value)"),
        ("type: pipeline, steps: [staff]", ".steps[0]", "only be handed off to"),
        ("type: pipeline, steps: [outer]", None, "a -> outer -> a"),
        ("type: debate, debaters: [b], judge: b", "", "at least 2"),
        ("type: debate, debaters: [b, c], judge: same", ".judge", "instance of Agent"),
        ("type: swarm, members: [b], on_failure: skp", ".on_failure", "Did you mean 'skip'?"),
        ("type: staged, agent: c, actions: [pay]", "", "c could run pay unreviewed"),
        ("type: staged, agent: b, actions: [pay], reviewer: pay", ".reviewer", "this is a tool"),
        ("type: human, requires: same", ".requires", "has no use for it"),
        ("type: queue, requires: same", ".requires", "has no use for this"),
        ("otherwise: b", ".otherwise", "With no requires"),
        (flow("name: n, run: same, next: END") + ", edges: {}", ".edges", "its own next"),
        ("type: workflow, state: State, nodes: {n: same}", ".nodes", "Nodes are a list"),
        ("requires: three", ".requires", "a function of (context)"),
        ("requires: same, otherwise: staf", ".otherwise", "Did you mean 'staff'?"),
        ("tools: [{agent: staff}]", ".tools[0].agent", "only be handed off to"),
        ("tools: [carefull]", ".tools[0]", "Did you mean 'careful'?"),
        ("tools: [{use: careful, needs_approval: no}]", ".tools[0]", "cannot loosen"),
        ("tools: [{use: careful, settings: {}}]", ".tools[0]", "Put its settings there"),
        ("type: Bare", ".type", "factory(Guarded)"),
        ("type: junk", "", "gave a str"),
        ("type: faulty", "", "ZeroDivisionError"),
        ("type: Guarded", "", "needs the key 'level' under settings"),
        ("type: Guarded, settings: {level: 1}, colour: red", ".colour", "go under settings"),
        ("type: Guarded, settings: {levl: 1}", ".settings.levl", "Did you mean 'level'?"),
        ("type: Guarded, settings: {level: high}", ".settings.level", "valid integer"),
        ("type: Guarded, settings: {input_guardrails: []}", ".settings.input_guardrails", "Move"),
        ("type: Guarded, settings: {level: 1}, requires: same", "", "cannot replace"),
        ("type: relay, settings: {through: [b, x]}", ".settings.through[1]", "no agent named"),
        ("type: relay, settings: {through: [b]}, tools: [pay]", ".tools", "no use for this"),
        (flow("name: n, run: b, next: END"), ".nodes[0].run", "Add into"),
        (flow("name: n, run: b, into: txt, next: END"), "", "Did you mean 'text'?"),
        (
            flow("name: n, run: b, into: text, prompt: Do it, next: END"),
            ".nodes[0].prompt",
            "names a",
        ),
        (flow("name: n, run: same, into: text, next: END"), ".nodes[0].run", "Only an agent"),
        (flow("name: n, run: same, next: end"), ".nodes[0].next", "Did you mean 'END'?"),
        (flow("name: n, run: same, next: n"), "", "No path leads from 'n' to END"),
        (flow("name: n, run: same, next: END, on_rejected: m"), ".nodes[0].on_rejected", "No node"),
        (flow("name: n, run: same, next: [{to: n}, {to: END}]"), ".nodes[0].next[0]", "the last"),
        (
            flow("name: n, run: same, next: [{to: END, when: same}, {to: END}]"),
            ".nodes[0].next[1]",
            "Make them one",
        ),
        (flow(*["name: n, run: same, next: END"] * 2), ".nodes[1].name", "An earlier node"),
    ],
)
def test_a_mistake_is_reported_once_and_where_it_is(fields, path, message):
    text = f"""
    tools: {{careful: {{use: pay, needs_approval: true}}}}
    agents:
      - {{name: a, {fields}}}
      - {{name: b, handoffs: [a]}}
      - {{name: c, tools: [pay]}}
      - {{name: staff, type: human}}
    """
    if path is None:
        text += "  - {name: outer, type: transaction, agent: a}"
    with pytest.raises(TeamError) as raised:
        load(text)
    [problem] = raised.value.problems
    assert message in problem.message and "hunter2" not in problem.message
    assert (problem.path, problem.line) == (
        ("agents[4].agent", 8) if path is None else (f"agents[0]{path}", 4)
    )


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ("{t: pai}", "tools.t: No tool is declared or registered as 'pai'. Did you mean 'pay'?"),
        ("{t: pay, unused: 'desk:x'}", "not imported with imports=False"),
        ("{t: u, u: t}", "t -> u -> t"),
        ("{t: {agent: p}}", "would contain itself"),
        ("{t: {tag: money}}", "list a tag under an agent"),
        ("[pay]", "as in refund: desk.tools:refund"),
        ("{t: pay, a: pay}", "Both an agent and a tool"),
    ],
)
def test_mistakes_in_shared_tools(tools, message):
    agents = "[{name: a, tools: [t]}, {name: p, type: pipeline, steps: [t, a]}]"
    with pytest.raises(TeamError) as raised:
        load(f"tools: {tools}\nagents: {agents}")
    [problem] = raised.value.problems
    assert message in str(problem)


@pytest.mark.parametrize("order", [list, reversed])
def test_limits_on_patterns(order):
    def nested(depth, inner=lambda n: n + 1):
        agents = [
            {"name": f"a{n}", "type": "pipeline", "steps": [f"a{inner(n)}"]} for n in range(depth)
        ]
        return load_team({"agents": list(order([*agents, {"name": f"a{depth}"}]))})

    assert len(nested(20).agents) == 21
    with pytest.raises(TeamError, match="nested 20 deep") as raised:
        nested(21)
    assert len(raised.value.problems) == 1
    with pytest.raises(TeamError, match="100 patterns"):
        nested(101, lambda n: 101)
