import json
import sys
import unicodedata
from dataclasses import dataclass

import pytest

from agents import Agent, function_tool, input_guardrail
from agents.teams import TeamError, factory, load_team, parse_team

TOOLS = """
    from os import getcwd
    from agents import function_tool

    @function_tool(tags=["money"], name_override="pay_back")
    def refund(order: str): ...

    def lookup(order: str): ...
    def _hidden(): ...
"""


def one(**fields):
    return {"agents": [{"name": "a", **fields}]}


def names(team):
    return [tool.name for tool in team.entry.tools]


def test_a_plugin_offers_its_own_public_names(write):
    write("desk.py", TOOLS)
    start = "plugins: [desk]\nagents: [{name: a, tools: "
    team = load_team(write("t.yaml", start + "[refund, pay_back, lookup, {tag: money}]}]"))
    assert names(team) == ["pay_back", "pay_back", "lookup"]
    with pytest.raises(TeamError, match="2 problems"):
        load_team(write("t.yaml", start + "[getcwd, _hidden]}]"))


def test_a_name_in_two_plugins_is_ambiguous_unless_the_caller_has_it(write):
    write("desk_a.py", TOOLS)
    write("desk_b.py", TOOLS)
    path = write("t.yaml", "plugins: [desk_a, desk_b]\nagents: [{name: a, tools: [lookup]}]")
    with pytest.raises(TeamError, match="Write desk_a:lookup or desk_b:lookup"):
        load_team(path)
    mine = function_tool(lambda: 1, name_override="mine")
    assert names(load_team(path, registry={"lookup": mine})) == ["mine"]


def test_modules_beside_the_file_can_import_each_other_later(write, monkeypatch, tmp_path):
    write("x/desk.py", "def look():\n    import desk_data\n    return desk_data.VALUE")
    write("x/desk_data.py", "VALUE = 7")
    write("x/t.yaml", "agents: [{name: a, tools: [desk:look]}]")
    with monkeypatch.context() as moved:
        moved.chdir(tmp_path)
        team = load_team("x/t.yaml")
    assert team.entry.tools[0]() == 7


def test_a_file_inside_the_package_that_it_names(write):
    write("desk/__init__.py", "")
    write("desk/tools.py", TOOLS)
    path = write("desk/teams/t.yaml", "agents: [{name: a, tools: ['desk.tools:lookup']}]")
    assert names(load_team(path)) == names(load_team(path)) == ["lookup"]


def test_one_team_never_gets_another_folders_module(write):
    for folder in "xy":
        write(f"{folder}/desk.py", TOOLS)
    x, y = (write(f"{f}/t.yaml", "agents: [{name: a, tools: ['desk:lookup']}]") for f in "xy")
    load_team(x)
    with pytest.raises(TeamError, match=r"'desk' already means .*x.desk\.py"):
        load_team(y)


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("desk.tools:lokup", "desk.tools has no 'lokup'. Did you mean 'lookup'?"),
        ("desk.tool:lookup", "no module 'desk.tool'. Did you mean 'tools'?"),
        ("desk_bda:x", "no module 'desk_bda'. Did you mean 'desk_bad'?"),
        ("desk.tools.lookup", "Did you mean 'desk.tools:lookup'?"),
        ("desk/tools.py:lookup", "write desk.tools"),
        ("desk.tools:", "not of the form"),
        (
            "desk_bad:x",
            "Importing desk_bad failed with ModuleNotFoundError: No module named 'gone'",
        ),
        ("desk_exit:x", "failed with SystemExit"),
        ("desk_exit:x", "desk_exit.py, line 1"),
        ("lookup", "List its module under plugins"),
    ],
)
def test_bad_imports(write, reference, message):
    write("desk/tools.py", TOOLS)
    write("desk_bad.py", "import gone")
    write("desk_exit.py", "raise SystemExit(1)")
    with pytest.raises(TeamError) as raised:
        load_team(write("t.yaml", f"agents: [{{name: a, tools: ['{reference}']}}]"))
    assert message in str(raised.value)


def test_a_failed_import_keeps_its_traceback(write):
    write("desk.py", "1 / 0")
    with pytest.raises(TeamError) as raised:
        load_team(write("t.yaml", "plugins: [desk]\nagents: [{name: a, tools: [x]}]"))
    assert [problem.path for problem in raised.value.problems] == ["plugins[0]"]
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize(
    "text",
    [
        "plugins: [desk]\nagents: [{name: a}]",
        "agents: [{name: a, tools: ['desk:x']}]",
        "agents: [{name: a, handoffs: ['desk:x']}]",
        "agents: [{name: a, output_type: 'desk:x'}]",
        "agents: [{name: a, instructions: {use: 'desk:x', settings: {}}}]",
        "agents: [{name: a, model: {local_triage: {embedder: 'desk:x'}}}]",
        "agents: [{name: a, model_settings: {retry: {policy: 'desk:x'}}}]",
    ],
)
def test_without_imports_nothing_is_imported(write, text):
    write("desk.py", "x = 1")
    path = list(sys.path)
    with pytest.raises(TeamError, match="imports=False"):
        load_team(write("t.yaml", text), imports=False)
    assert "desk" not in sys.modules
    assert sys.path == path


def test_only_factories_are_called_while_loading():
    calls = []
    registry = dict.fromkeys(["pay", "desk:pay"], lambda amount: calls.append(amount))
    for name in registry:
        with pytest.raises(TeamError, match="not a @factory"):
            data = one(tools=[{"use": name, "settings": {"amount": 1}}])
            load_team(data, registry=registry, imports=False)
    assert calls == []


@pytest.mark.parametrize(
    ("own", "given"),
    [
        ({"needs_approval": True}, {"needs_approval": False}),
        ({"needs_approval": True}, {"needs_approval": "maybe"}),
        ({"is_enabled": lambda *_: False}, {"is_enabled": True}),
    ],
)
def test_a_team_cannot_loosen_a_tool(own, given):
    registry = {"pay": function_tool(lambda: 1, **own), "maybe": lambda *_: False}
    with pytest.raises(TeamError, match="cannot loosen"):
        load_team(one(tools=[{"use": "pay", **given}]), registry=registry)


@factory
def pair(prefix: str = "x", count: int = 2):
    return [function_tool(lambda: 1, name_override=f"{prefix}{n}") for n in range(count)]


def test_factories():
    tools = ["pair", {"use": "pair", "settings": {"prefix": "y", "count": "1"}}]
    team = load_team(one(tools=tools), registry=sys.modules[__name__], imports=False)
    assert names(team) == ["x0", "x1", "y0"]


@dataclass
class Invoice:
    total: int


def test_a_dict_may_hold_the_objects_themselves():
    def lookup(order: str): ...

    def prompt(context, agent): ...

    coded = Agent("coded")
    data = one(tools=[lookup], output_type=list[Invoice], instructions=prompt)
    data["agents"][0]["handoffs"] = [coded, {"to": "other"}]
    agent = load_team(data, registry={"other": coded}).entry
    assert (agent.tools[0].function, agent.instructions) == (lookup, prompt)
    assert agent.output_type == list[Invoice]
    assert agent.handoffs[0] is agent.handoffs[1].agent is coded


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("tools: [{use: pair, settings: {prefx: a}}]", "Did you mean 'prefix'?"),
        ("tools: [{use: pair, settings: {count: many}}]", "Setting 'count': Input should be"),
        ("tools: [{use: pair, name: x}]", "2 tools"),
        ("tools: ['agents:WebSearchTool']", "To make one, write {use: ..., settings: {}}"),
        ("tools: [{use: 'agents:FileSearchTool', settings: {}}]", "vector_store_ids"),
        ("tools: [{use: 'agents:WebSearchTool', settings: {}, timeout: 1}]", "takes no timeout"),
        ("tools: [password]", "Expected a tool or a function, and this is of type str."),
        ("tools: [{tag: mony}]", "Did you mean 'money'?"),
        ("output_type: plain", "Expected a type"),
        ("output_type: 'threading:Thread'", "no JSON schema"),
        ("output_guardrails: [guard]", "Expected an OutputGuardrail"),
        ("input_guardrails: [plain]", "(context, agent, value), and this is the function"),
        ("instructions: {use: pay}", "this is a tool"),
        ("mcp_servers: [plain]", "Expected an MCP server"),
        ("hooks: plain", "instance of AgentHooks"),
        ("model: {use: password}", "instance of Model"),
        ("model: {local_triage: {matcher: keyword}}", "Did you mean 'keywords'?"),
        ("model: {local_triage: {matcher: password}}", "Expected a matcher"),
        ("model: {local_triage: {matcher: keywords, embedder: plain}}", "Leave out one"),
        ("handoffs: [{to: a, input_type: int, on_handoff: plain}]", "(context, payload)"),
        ("handoffs: [{to: a, sees: payload}]", "without an input_type"),
        ("handoffs: [pay]", "instance of Agent"),
        ("tools: [pay], tool_use_behavior: {stop_at_tool_names: [pai]}", "Did you mean 'pay'?"),
        ("model_settings: {tool_choice: requird}", "Did you mean 'required'?"),
    ],
)
def test_parts_of_the_wrong_kind(fields, message):
    registry = {
        "pair": pair,
        "password": "hunter2",
        "plain": lambda one: 1,
        "guard": input_guardrail(lambda *_: 1),
        "pay": function_tool(lambda a, b: 1, name_override="pay", tags=["money"]),
    }
    with pytest.raises(TeamError) as raised:
        parse_team(f"agents: [{{name: a, {fields}}}]", registry=registry)
    [problem] = raised.value.problems
    assert message in problem.message
    assert "hunter2" not in problem.message


def test_a_list_fills_a_variadic_parameter():
    @factory
    def lookup(prefix: str = "#", *shelves: int, suffix: str):
        return function_tool(
            lambda: "", name_override="find", description_override=f"{prefix}{shelves}{suffix}"
        )

    tool = {"use": "lookup", "settings": {"shelves": ["1", 2], "suffix": "!"}}
    model = {"use": "agents.wrappers:FallbackModel", "settings": {"models": ["a", "groq/b"]}}
    agent = load_team(one(model=model, tools=[tool]), registry={"lookup": lookup}).entry
    assert (agent.model.models, agent.tools[0].description) == (("a", "groq/b"), "#(1, 2)!")

    model["settings"]["models"] = "ab"
    with pytest.raises(TeamError, match="Setting 'models' is a list"):
        load_team(one(model=model))


def test_a_target_can_be_made_from_settings_and_is_made_once():
    team = parse_team(
        """
        x-tax: &tax {use: agents.a2a:RemoteAgent, settings: {name: tax, url: "https://tax.example"}}
        agents:
          - {name: a, handoffs: [*tax, b]}
          - {name: b, handoffs: [{to: *tax, returns: true}], tools: [{agent: *tax}]}
        """,
        "yaml",
    )
    tax, other = team.entry.handoffs
    assert (tax.url, other.tools[0].name) == ("https://tax.example", "tax")
    assert other.handoffs[0].agent is tax
    with pytest.raises(TeamError, match="not imported with imports=False"):
        load_team(one(handoffs=[{"use": "agents:Agent", "settings": {"name": "b"}}]), imports=False)


@pytest.mark.parametrize(
    ("model", "problem"),
    [
        ("local_triage", r"Write \{local_triage: \{\}\}"),
        ({"local_triage": {"matcher": "keywords", "fallback": "olama/qwen3"}}, "olama"),
    ],
)
def test_a_slip_in_local_triage_is_found_while_loading(model, problem):
    with pytest.raises(TeamError, match=problem):
        load_team(one(model=model))


@pytest.mark.parametrize("forms", [("NFC", "NFD"), ("NFD", "NFC")])
def test_a_name_matches_however_its_accents_are_saved(write, forms):
    defined, used = (unicodedata.normalize(form, "café") for form in forms)
    write("desk.py", f"def {defined}_noir(): ...")
    tagged = function_tool(lambda: 1, name_override="tagged", tags=[defined])
    outsider = Agent("outsider")
    registry = {defined: tagged, f"{defined}_agent": outsider}
    tools = [used, {"tag": used}, {"agent": used}, f"{used}_noir", f"desk:{used}_noir"]
    first = {"name": "a", "handoffs": [used, {"to": used}, f"{used}_agent"], "tools": tools}
    data = {"entry": used, "plugins": ["desk"], "agents": [first, {"name": defined}]}
    team = load_team(write("team.json", json.dumps(data)), registry=registry)
    # Tool names and stored runs depend on a name, so it stays as it was written.
    assert team.entry is team.agents[defined] and team.entry.name == defined
    plain, route, registered = team.agents["a"].handoffs
    assert (plain, route.agent, registered) == (team.entry, team.entry, outsider)
    assert len(team.agents["a"].tools) == 4

    twins = load_team({"agents": [{"name": defined, "handoffs": [used]}, {"name": used}]})
    assert twins.entry.handoffs == [twins.agents[used]]


def test_a_capabilitys_tool_can_be_chosen_and_stopped_at():
    data = one(
        capabilities=["agents.patterns:PlanFirst"],
        model_settings={"tool_choice": "make_plan"},
        tool_use_behavior={"stop_at_tool_names": ["make_plan"]},
    )
    assert load_team(data).entry.model_settings.tool_choice == "make_plan"
