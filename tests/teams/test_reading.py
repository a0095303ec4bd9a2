import json
import pickle
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents import UserError
from agents.teams import TeamError, load_team, parse_team, team_schema


def problems(text, format="yaml"):
    with pytest.raises(TeamError) as raised:
        parse_team(text, format)
    return raised.value.problems


def test_every_problem_is_given_at_once_with_its_place(write):
    text = """\
    entry: triag
    agents:
      - name: triage
        instuctions: Route.
        handoffs:
          - biling
          - {to: billing, sees: no_tool}
      - name: billing
        tools:
          - refnd
        handoffs: [{to: triaje}]
        model_settings: {temperature: hot}
      - name: billing
    """
    path = write("team.yaml", text)
    with pytest.raises(TeamError) as raised:
        load_team(path, registry={"refund": lambda: 1})
    assert str(raised.value).replace(f"{path}:", "").splitlines() == [
        "The team has 7 problems:",
        "1: entry: The team has no agent named 'triag'. Did you mean 'triage'?",
        "4: agents[0].instuctions: Unknown key 'instuctions'. Did you mean 'instructions'?",
        "7: agents[0].handoffs[1].sees: 'no_tool' is not allowed here. Did you mean 'no_tools'?",
        "10: agents[1].tools[0]: Nothing is registered as 'refnd'. Did you mean 'refund'?",
        "11: agents[1].handoffs[0].to: The team has no agent named 'triaje'. "
        "Did you mean 'triage'?",
        "12: agents[1].model_settings.temperature: Expected a number, not 'hot'. "
        "Write one as in 1500 or 0.5, without quotes.",
        "13: agents[2].name: An earlier agent is also named 'billing'. Rename one of them.",
    ]
    assert pickle.loads(pickle.dumps(raised.value)).problems == raised.value.problems


def test_json_has_lines_and_a_dict_has_paths():
    data = {"agents": [{"name": 'a"[{,', "handoffs": ['a"[{,', "b"]}]}
    [problem] = problems(json.dumps(data, indent="\t"), "json")
    assert (problem.line, problem.path) == (7, "agents[0].handoffs[1]")
    with pytest.raises(TeamError, match=r"^agents\[0\]\.handoffs\[1\]: The team has no agent"):
        load_team(data)


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("# nothing", None, "Found nothing"),
        ("- name: a", None, "Found a list"),
        ("entry: TRIAGE\nagents: [{name: triage}]", 1, "Did you mean 'triage'"),
        ("agents: []", 1, "at least 1 item"),
        ("agents:\n- instructions: x", 2, "'name' needs a value"),
        ("agents:\n  a: {}", 1, "Expected a list"),
        ("version: 3\nsquads: []", 1, "version 3 of the format"),
        ("version: '1'\nagents: [{name: a}]", 1, "whole number"),
        ("agents:\n- name: a\n  tools: []\n  tools: []", 4, "already on line 3"),
        ("agents:\n- name: 1.10", 2, "put it in quotes"),
        ("agents:\n- name: a\n  handoff_examples:\n  - Error: 500", 4, "put it in quotes"),
        ("agents:\n- name: a\n  tools: refund", 3, "Expected a list"),
        ("agents:\n- name: a\n  tools:\n  -", 4, "Expected a name"),
        ("agents:\n- name: a\n  tools: [{tags: x}]", 3, "Did you mean 'tag'"),
        ("agents:\n- name: a\n  model: {local_triag: {}}", 3, "Did you mean 'local_triage'"),
        ("agents:\n- name: a\n  model_settings: {extra_body: {think: no}}", 3, "Write false"),
        ("agents:\n- name: a\n  instructions: Rule: be kind", 3, "put quotes round"),
        ("agents:\n- name: a\n  instructions: {{who}}", 3, "A key is plain text"),
        ("agents:\n\t- name: a", 2, "with spaces"),
        ("agents:\n- name: a\0", 2, "does not allow the character"),
        ("agents:\n- name: !!python/name:os.getcwd x", 2, "tags"),
        ("agents: [{name: a}]\n---\nagents: []", 3, "second YAML document"),
        ("x-a: &base {}\nagents: [*bse]", 2, "Did you mean 'base'"),
        ("agents: &loop [*loop]", 1, "No anchor &loop ends before"),
        ("agents: [{<<: 3}]", 1, "Only mappings"),
    ],
)
def test_bad_yaml(text, line, message):
    problem = problems(text)[-1]
    assert message in problem.message
    assert problem.line == line


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"agents": [],\n"agents": []}', "already on line 1"),
        ('{"agents":\n[1,]}', "not valid JSON"),
        ('{"agents":\nNaN}', "NaN is not a number"),
        ('{"agents":\n' + "9" * 5000 + "}", "is not a number"),
    ],
    ids=range(4),
)
def test_bad_json(text, message):
    [problem] = problems(text, "json")
    assert message in problem.message
    assert problem.line == 2


def test_yaml_has_no_surprises():
    text = """---
agents:
  - name: no
    handoff_tags: [on, NO, yes, 007, 12:30, 2024-01-01, 1_000, 0x1F, .inf, !!str 5, "true"]
    handoffs: [{to: no, returns: yes, needs_approval: off}]
    queue_handoffs: True
    model_settings: {temperature: 1e-1, max_tokens: 50.0, extra_body: {on: "no", 1: ~}}
---
"""
    agent = parse_team(text).entry
    assert agent.name == "no"
    assert " ".join(agent.handoff_tags) == "on NO yes 007 12:30 2024-01-01 1_000 0x1F .inf 5 true"
    way = agent.handoffs[0]
    assert (way.returns, way.needs_approval, agent.queue_handoffs) == (True, False, True)
    assert (agent.model_settings.temperature, repr(agent.model_settings.max_tokens)) == (0.1, "50")
    assert agent.model_settings.extra_body == {"on": "no", "1": None}


def test_anchors_and_merges():
    text = """
    x-one: &one {model: one, handoff_tags: [t]}
    x-two: &two {model: two, instructions: Two}
    agents:
      - {name: a, <<: [*one, *two]}
      - {name: b, model: own, <<: *one}
    """
    a, b = parse_team(text).agents.values()
    assert (a.model, a.instructions, b.model) == ("one", "Two", "own")
    assert a.handoff_tags == b.handoff_tags == ["t"]
    assert a.handoff_tags is not b.handoff_tags


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.yml", "\nagents:\n\n- name: Zoë😀\n  instructions: |-\n    a\n    b\n\n"),
        ("t.JSON", '\n{"agents": [\n\t{"name": "Zoë\\ud83d\\ude00", "instructions": "a\\nb"}]}'),
    ],
)
def test_files_as_people_save_them(write, encoding, name, text):
    agent = load_team(write(name, text.replace("\n", "\r\n").encode(encoding))).entry
    assert (agent.name, agent.instructions) == ("Zoë😀", "a\nb")


def test_files_that_cannot_be_read(write, tmp_path):
    for path, message in [
        (write("old.yaml", "agents:\n- name: Zoë".encode("cp1252")), "old.yaml:2: .* as UTF-8"),
        (write("big.yaml", b"#" * 5_000_001), "5 MB"),
        (tmp_path / "gone.yaml", "gone.yaml: The file cannot be read"),
        (tmp_path, "cannot be read"),
        ("agents:\n- name: a", "use parse_team"),
        ([], "a path or a dict"),
    ]:
        with pytest.raises(UserError, match=message):
            load_team(path)


def test_limits():
    bomb = "x-0: &0 [x]\n" + "".join(f"x-{n + 1}: &{n + 1} [{f'*{n},' * 9}]\n" for n in range(20))
    assert "200,000 values" in problems(bomb)[0].message
    merges = f"x-a: &a {{{','.join(f'k{n}: 1' for n in range(999))}}}\nx-b: [{'{<<: *a},' * 999}]"
    assert "200,000 values" in problems(merges)[0].message
    echoes = f"x-a: &a {'z' * 100_000}\nx-b: [{'*a,' * 999}]"
    assert "20,000,000 characters" in problems(echoes)[0].message
    for format in ("yaml", "json"):
        assert "32 levels" in problems("[" * 100_000 + "]" * 100_000, format)[0].message
    assert "5 MB" in problems(" " * 5_000_001)[0].message
    loop = {"agents": []}
    loop["agents"].append(loop)
    with pytest.raises(TeamError, match="contain itself"):
        load_team(loop)
    with pytest.raises(TeamError, match="at least 50 problems") as raised:
        load_team({"agents": [{"name": "a", "handoffs": [{"to": "b"}] * 999}]})
    assert len(raised.value.problems) == 50


KEYS = sorted({key for part in team_schema()["$defs"].values() for key in part["properties"]})
FIELDS = st.sampled_from(list(team_schema()["$defs"]["Agent"]["properties"]))
VALUES = st.recursive(
    st.sampled_from([None, True, 1, -1.5, "", "a", "int", "brief", "keywords", "no", "x:y"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from([*KEYS, 1, None]), inner, max_size=3)
    ),
    max_leaves=6,
)


@settings(deadline=None)
@given(st.dictionaries(FIELDS, VALUES, max_size=3))
def test_any_data_gives_a_team_or_a_team_error(fields):
    with suppress(TeamError):
        assert load_team({"agents": [{"name": "a"} | fields]}, imports=False).entry.name


FORMS = [
    part["properties"] for part in team_schema()["$defs"].values() if "name" in part["properties"]
]
NAMES = st.sampled_from(["a", "b", "t", "END", "int"])
LIKELY = VALUES | NAMES | st.lists(NAMES, max_size=2)
TYPED = st.sampled_from([form for form in FORMS if "type" in form]).flatmap(
    lambda form: st.dictionaries(st.sampled_from(list(form)[4:]), LIKELY, max_size=4).map(
        lambda fields: {"type": form["type"].get("const", "int")} | fields
    )
)


@settings(deadline=None)
@given(TYPED, st.dictionaries(NAMES | st.just(1), LIKELY, max_size=1))
def test_any_type_and_shared_tool_give_a_team_or_a_team_error(fields, tools):
    data = {"tools": tools, "agents": [{"name": "a"} | fields, {"name": "b"}]}
    with suppress(TeamError):
        assert load_team(data, registry={"t": lambda value: value}, imports=False).entry.name
