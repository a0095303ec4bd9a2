import os
import pickle
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents import (
    Agent,
    AgentOutputSchema,
    Conversation,
    GuardrailFunctionOutput,
    Handoff,
    Human,
    InputGuardrail,
    RunConfig,
    Runner,
    UserError,
    WebSearchTool,
    function_tool,
    handoff,
)
from agents.graph import CheckError, check, to_graphviz, to_mermaid
from agents.patterns import Pipeline, Staged, Swarm, Transaction
from agents.testing import ScriptedModel, function_call
from agents.triage import KeywordMatcher, LocalTriage, OnnxEmbedder

SKIPPING = {"run_handoff_input_guardrails": False}


@dataclass
class Invoice:
    total: int


@dataclass
class Ticket:
    id: int


def agent(name, **fields):
    return Agent(name, **{"handoff_description": f"About {name}."} | fields)


def tool(name, **options):
    return function_tool(lambda: "", name_override=name, **options)


def never(*args):
    raise AssertionError("A check ran a callback.")


def found(*args, **options):
    return [(finding.code, *finding.agents) for finding in check(*args, **options)]


def test_a_sound_team_has_no_findings_and_no_callback_runs():
    guard, refund = InputGuardrail(never), tool("refund", is_enabled=never, needs_approval=never)
    billing = agent("billing", tools=[refund, refund, WebSearchTool()], instructions=never)
    billing.input_guardrails = [guard]
    writer = agent("writer", input_guardrails=[InputGuardrail(lambda *_: 1 / 0)], output_type=int)
    verify = handoff(agent("verify", output_type=Ticket), returns=True, on_handoff=never)
    triage = Agent("triage", tools=[writer.as_tool()], input_guardrails=[guard])
    triage.handoffs = [billing, verify, triage]
    billing.handoffs = [triage, billing]
    findings = check(triage, agents=[billing, writer])
    assert findings == []
    assert str(findings) == "No problems found."
    findings.raise_on_errors(warnings=True)


def test_findings_print_filter_and_raise():
    triage = Agent("triage", tools=[tool("a"), tool("a")], handoffs=[Agent("billing")])
    findings = check(triage)
    assert str(findings).splitlines()[1] == (
        "warning [no-description] 'triage' can choose 'billing' only by its name. "
        "Give it a handoff_description."
    )
    with pytest.raises(CheckError, match="2 tools named 'a'") as raised:
        findings.raise_on_errors()
    assert raised.value.findings == findings.errors == findings[:1]
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
    warnings = check(triage, ignore=["tool-name-clash"])
    warnings.raise_on_errors()
    with pytest.raises(CheckError, match="no-description"):
        warnings.raise_on_errors(warnings=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ignore": ["no-descripton"]}, "Did you mean 'no-description'"),
        ({"ignore": "no-description"}, "list of codes"),
        ({"agents": ["billing"]}, "Expected an Agent"),
        ({"agents": Agent("b")}, "list of Agents"),
        ({"similarity": 90}, "cosine"),
        ({"embedder": "minilm"}, "OnnxEmbedder"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(UserError, match=message):
        check(Agent("a"), **options)


def test_name_clashes():
    far = agent("a", handoffs=[agent("b", handoffs=[agent("a")])])
    assert found(far) == [("agent-name-clash", "a")]
    alike = agent("t", handoffs=[agent("Sales EU"), agent("sales-eu")])
    assert found(alike) == [("handoff-name-clash", "t", "Sales EU", "sales-eu")]
    mixed = agent("t", tools=[tool("transfer_to_b")], handoffs=[agent("b")])
    assert found(mixed) == [("handoff-name-clash", "t", "b")]
    nested = agent("t", tools=[tool("b"), agent("B").as_tool()])
    assert found(nested) == [("tool-name-clash", "t", "B")]
    assert found(agent("t", handoffs=[agent("退款"), agent("销售")])) == []


@pytest.mark.parametrize(
    ("first", "second", "clash"), [(never, never, False), (True, False, False), (True, never, True)]
)
def test_namesakes_that_may_take_turns(first, second, clash):
    tools = [tool("a", is_enabled=first), tool("a", is_enabled=second)]
    assert bool(check(agent("t", tools=tools))) is clash


def test_unreachable_agents():
    off, gated, behind = agent("off"), agent("gated"), agent("behind")
    island = agent("island", handoffs=[behind])
    ways = [handoff(off, is_enabled=False), handoff(gated, is_enabled=never)]
    assert found(agent("t", handoffs=ways), agents=[island]) == [
        ("unreachable-agent", name) for name in ("island", "off", "behind")
    ]


def test_a_hand_made_handoff_finds_its_target_by_name():
    triage = agent("t", handoffs=[Handoff("go", "Billing.", {}, never, "billing")])
    assert found(triage) == found(triage, agents=[agent("billing")]) == []


def test_descriptions():
    bare, blank = Agent("bare"), Agent("blank", handoff_description=" ")
    assert found(agent("t", handoffs=[blank], tools=[bare.as_tool()])) == [
        ("no-description", "blank"),
        ("no-description", "bare"),
    ]
    way = handoff(bare, tool_description_override="Refunds.")
    assert found(agent("t", handoffs=[way], tools=[bare.as_tool("b", "Refunds.")])) == []
    early = handoff(bare)
    bare.handoff_description = "Set too late."
    assert "before calling handoff()" in str(check(agent("t", handoffs=[early])))


@pytest.mark.parametrize(("fallback", "count"), [(None, 0), ("gpt-4.1-mini", 1)])
def test_only_a_language_model_needs_descriptions(fallback, count):
    model = LocalTriage(fallback, matcher=KeywordMatcher())
    triage = Agent("t", model=model, handoffs=[Agent("b", handoff_tags=["refund"])])
    assert len(check(triage)) == count


def rivals(*examples):
    targets = [agent(f"a{n}", handoff_examples=list(own)) for n, own in enumerate(examples)]
    return agent("t", handoffs=targets)


@pytest.mark.parametrize(
    ("first", "second", "code"),
    [
        ("I can't log in", "  i CAN\u2019T log-in!", "duplicate-example"),
        ("我要退款。", "我要退款", "duplicate-example"),
        ("I was charged twice", "I was charged twice today", "similar-examples"),
        ("where is my parcel right now", "where is my parcell right now", "similar-examples"),
        ("cancel my order", "cancel my subscription", None),
        ("help with C#", "help with C++", None),
        ("?", "!", None),
    ],
)
def test_overlapping_examples(first, second, code):
    assert found(rivals([first, first], [second])) == ([(code, "a0", "a1")] if code else [])


def test_a_department_may_repeat_its_specialists_examples():
    refunds = agent("refunds", handoff_examples=["refund me", "I want my money back"])
    money = agent("money", handoff_examples=["refund me", "I want my money back now"])
    money.handoffs = [refunds]
    assert found(agent("t", handoffs=[money, agent("tech")])) == []


def test_overlaps_are_summed_up_by_pair():
    [finding] = check(rivals(["one", "two", "three"], ["three", "two", "one"]))
    assert "(and 2 more)" in finding.message


@given(st.lists(st.text("ab", min_size=1, max_size=14), max_size=6, unique=True))
def test_the_index_finds_what_comparing_every_pair_finds(texts):
    runs = [{f" {text} "[i : i + 3] for i in range(len(text))} for text in texts]
    pairs = combinations(enumerate(runs), 2)
    expected = {f"a{j}" for (_, a), (j, b) in pairs if len(a & b) / len(a | b) >= 0.75}
    assert {finding.agents[1] for finding in check(rivals(*([t] for t in texts)))} == expected


class Vectors(dict):
    async def embed(self, texts):
        return [self[text] for text in texts]


async def test_an_embedder_finds_paraphrases():
    embedder = Vectors({"refund": [9, 0], "money back": [3, 1], "wifi": [0, 1], "eh": [0, 0]})
    team = rivals(["refund", "eh"], ["money back"], ["wifi"])
    assert found(team) == found(team, embedder=embedder, similarity=0.99) == []
    assert found(team, embedder=embedder) == [("similar-examples", "a0", "a1")]
    with pytest.raises(UserError, match="same size"):
        check(team, embedder=Vectors(embedder, wifi=[1]))


@pytest.mark.embeddings
def test_the_default_embedder():
    team = rivals(["How do I reset my password?"], ["how can I reset the password"], ["refund me"])
    assert found(team) == []
    assert found(team, embedder=OnnxEmbedder()) == [("similar-examples", "a0", "a1")]


@pytest.mark.parametrize("conversation", [False, True])
@pytest.mark.parametrize("on_handoff", [None, False, True])
async def test_the_guardrails_reported_are_those_that_a_real_run_skips(conversation, on_handoff):
    ran = set()

    def guarded(name, *steps, **fields):
        def guard(*_):
            ran.add(name)
            return GuardrailFunctionOutput(None, False)

        model = ScriptedModel(steps)
        return agent(name, model=model, input_guardrails=[InputGuardrail(guard)], **fields)

    inner = guarded("inner", "written")
    writer = guarded("writer", function_call("transfer_to_inner"), handoffs=[inner])
    write = function_call("writer", {"input": "x"})
    billing = guarded("billing", write, "one", "two", tools=[writer.as_tool()])
    triage = guarded("triage", function_call("transfer_to_billing"), handoffs=[billing])
    config = RunConfig(run_handoff_input_guardrails=on_handoff)
    if conversation:
        chat = Conversation(triage, run_config=config)
        await chat.send("hi")
        await chat.send("more")
    else:
        await Runner.run(triage, "hi", run_config=config)
    reported = {name for _, name in found(triage, conversation=conversation, run_config=config)}
    assert reported == {"triage", "billing", "writer", "inner"} - ran
    assert len(reported) == (0 if on_handoff is not False else 1 if conversation else 2)


def test_a_guardrail_that_runs_elsewhere_on_the_same_input():
    billing = agent("billing", input_guardrails=[InputGuardrail(never)])
    triage = agent("t", handoffs=[billing])
    assert found(triage, run_config=SKIPPING | {"input_guardrails": [InputGuardrail(never)]}) == []
    # A tool's run checks the tool's input, which is not what billing sees.
    triage.tools = [agent("w", input_guardrails=[InputGuardrail(never)]).as_tool()]
    assert found(triage, run_config=SKIPPING) == [("input-guardrail-never-runs", "billing")]


def test_output_types_that_differ():
    billing, faq = agent("billing", output_type=Invoice), agent("faq")
    triage = agent("t", handoffs=[billing, faq, agent("tech", output_type=Ticket)])
    faq.handoffs = [triage, billing]
    [finding] = check(triage)
    assert (finding.code, finding.agents) == ("output-types-differ", ("billing", "faq", "tech"))
    assert "Invoice from 'billing'; text from 'faq'; Ticket from 'tech'" in finding.message
    worker = agent("t", tools=[tool("look")], handoffs=[billing])
    assert found(worker) == [("output-types-differ", "t", "billing")]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (None, str),
        (Invoice, AgentOutputSchema(Invoice, strict_json_schema=False)),
        (list[Invoice], list[Invoice]),
        (Annotated[int, []], Annotated[int, []]),
    ],
)
def test_one_output_type_in_two_spellings(first, second):
    targets = [agent("a", output_type=first), agent("b", output_type=second)]
    assert found(agent("t", handoffs=targets)) == []


async def test_outputs_behind_a_returning_handoff_go_to_the_caller():
    back = ScriptedModel([function_call("return_to_t", {"id": 1})])
    deep = agent("deep", output_type=Ticket, model=back)
    onward = ScriptedModel([function_call("transfer_to_deep")])
    verify = agent("verify", output_type=int, handoffs=[deep], model=onward)
    steps = [function_call("transfer_to_verify"), function_call("final_output", {"total": 3})]
    triage = agent("t", output_type=Invoice, model=ScriptedModel(steps))
    triage.handoffs = [handoff(verify, returns=True)]
    assert (await Runner.run(triage, "hi")).final_output == Invoice(3)
    assert found(triage) == []
    triage.handoffs.append(deep)
    assert found(triage) == [("output-types-differ", "t", "deep")]


def test_a_long_ring_of_agents():
    ring = [agent(f"a{n}", handoff_examples=[os.urandom(12).hex()]) for n in range(2000)]
    for n, member in enumerate(ring):
        member.handoffs = [ring[n - 1], ring[0]][: 1 if n == 1 else 2]
    assert found(ring[0], agents=ring) == []
    assert to_mermaid(ring[0]).count("-->") == to_graphviz(ring[0]).count("->") == 3999


def test_the_agents_inside_patterns_are_checked_at_any_depth():
    guarded = Agent("guarded", input_guardrails=[InputGuardrail(never)])
    clerk = Agent("clerk", tools=[tool("pay"), tool("pay")], handoffs=[guarded])
    twins = agent("twins", tools=[agent("twin").as_tool("a"), agent("twin").as_tool("b")])
    inner = Swarm("swarm", members=[clerk, twins.as_tool(), len])
    assert found(
        Transaction("sale", agent=Pipeline("line", steps=[inner])), run_config=SKIPPING
    ) == [
        ("agent-name-clash", "twin"),
        ("tool-name-clash", "clerk"),
        ("no-description", "guarded"),
        ("input-guardrail-never-runs", "guarded"),
    ]


def test_sound_patterns_have_no_findings_and_are_drawn_as_one_agent():
    clerk = Agent("clerk", input_guardrails=[InputGuardrail(never)])
    clerk.handoffs = [agent("helper", handoffs=[clerk])]
    staged = Staged("office", agent=clerk, actions=[tool("pay")])
    line = Pipeline("writer", steps=[Agent("writer"), Agent("writer", output_type=int), staged])
    assert found(line, run_config=SKIPPING) == []
    assert found(line, agents=[clerk, staged, agent("idle")]) == [("unreachable-agent", "idle")]
    assert to_mermaid(line) == to_mermaid(Agent("writer"))


def test_a_method_that_the_run_applies_to_all_is_not_idle():
    class Policy:
        allows = never

    policy = Policy()
    team = Agent("a", handoffs=[agent("b", input_guardrails=[InputGuardrail(policy.allows)])])
    assert (
        found(team, run_config=SKIPPING | {"input_guardrails": [InputGuardrail(policy.allows)]})
        == []
    )


def test_agents_that_code_leads_to_are_reached():
    vip, verifier = Agent("vip"), Agent("verifier")

    @function_tool
    def look_up():
        return vip

    desk = Agent("desk", tools=[look_up], requires=bool, otherwise=verifier)
    assert check(desk, agents=[vip, verifier]) == []
    [finding] = check(desk.clone(requires=None))
    assert (finding.code, finding.agents) == ("unused-otherwise", ("desk", "verifier"))


def test_a_human_has_no_output_and_a_stand_in_has():
    lead = Human("lead", handoff_description="Complaints.")
    billing = Agent("billing", output_type=Invoice, handoffs=[lead])
    assert check(billing) == []
    [finding] = check(billing.clone(requires=bool, otherwise=Agent("verifier", handoffs=[lead])))
    assert (finding.code, finding.agents) == ("output-types-differ", ("billing", "verifier"))


def test_a_human_cannot_take_over_inside_a_tool_or_a_pattern():
    inner = Agent("inner", requires=bool, otherwise=Human("lead"))
    for outer in (Agent("a", tools=[inner.as_tool("ask", "Ask.")]), Pipeline("a", steps=[inner])):
        [finding] = check(outer).errors
        assert (finding.code, finding.agents) == ("human-inside-run", ("inner", "lead"))
