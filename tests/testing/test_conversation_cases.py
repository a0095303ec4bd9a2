"""Cases that are made from stored conversations, and saved."""

import json
import stat
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from pydantic import SecretStr

from agents import (
    Agent,
    Conversation,
    Human,
    InputGuardrail,
    InputGuardrailTripwireTriggered,
    RunContextWrapper,
    UserError,
    function_tool,
    handoff,
)
from agents.extensions.handoff_filters import brief, remove_all_tools
from agents.patterns import Pipeline
from agents.stores import MemoryStore
from agents.testing import Case, FunctionModel, Start, evaluate, read_cases, save_case
from agents.testing.evals.case_files import START
from tests.support.scripted import call, results_seen, scripted, seen, trips_on

PAY = call("pay", {"to": "x"})
FIXTURES = Path(__file__).parents[1] / "fixtures" / "cases"


@pytest.fixture
def saved(tmp_path):
    """A case as it is after a trip through a file."""

    async def saved(chat, at=None, **fields):
        reader = Conversation(None, chat.id, store=chat.store)
        case = await Case.from_conversation(reader, at, **fields)
        (path := tmp_path / "cases.jsonl").unlink(missing_ok=True)
        save_case(case, path)
        assert read_cases(path) == [case]
        saved.text = path.read_text()
        return read_cases(path)[0]

    return saved


def desk(bank, *replies, first=(), **options):
    billing = scripted("billing", *replies, tools=[bank.tool(**options)])
    return scripted("triage", *first, handoffs=[billing])


@pytest.fixture
async def paid(bank):
    team = desk(bank, "Whom?", PAY, "Done.", "Bye.", first=[call("transfer_to_billing")])
    chat = Conversation(team, store=MemoryStore(), owner="ann@example.com")
    for number, message in enumerate(["Pay", "Pay x", "Thanks"]):
        await chat.send(message, message_id=f"m{number}")
        if number == 1:
            await chat.give_feedback(rating="bad")
    return chat


async def test_it_starts_at_the_agent_with_its_history_and_pays_nothing(paid, bank, saved):
    (feedback,) = await paid.feedback()
    case = await saved(paid, feedback.message, path="billing", tools="pay", contains="sorry")
    assert case == await saved(paid, "m1", path="billing", tools="pay", contains="sorry")
    team = desk(bank, PAY, "Sorry, done.")
    (await evaluate(team, [case])).assert_passed()
    assert seen(team.handoffs[0]) == seen((await paid.active_agent()), 2)
    assert bank.paid == ["x"] and "ann@" not in saved.text and "Thanks" not in saved.text
    assert (await saved(paid)).input == "Thanks"
    assert (await saved(paid, "m0")).starts_from.agent == "triage"


@pytest.mark.parametrize("approval", [False, True])
async def test_a_new_call_waits_unless_it_has_a_stub_or_is_live(paid, bank, saved, approval):
    async def outcome(fields, **options):
        team = desk(bank, call("pay", {"to": "y"}), "Done.", needs_approval=approval)
        case = await saved(paid, "m1", tools="pay", contains="Done", approve="pay", **fields)
        return (await evaluate(team, [case], **options)).results[0], team.handoffs[0]

    result, _ = await outcome({})
    assert result.scores["tools"] and "pay waits for a result" in result.faults[0]
    result, billing = await outcome({"stubs": {"pay": "as if"}})
    assert result.passed and results_seen(billing)[-1] == "as if" and bank.paid == ["x"]
    assert (await outcome({"live_tools": "pay"}))[0].passed
    assert (await outcome({}, live_tools=["pay"]))[0].passed and bank.paid == ["x", "y", "y"]


@pytest.mark.parametrize("inside", ["tool", "pattern"])
async def test_calls_inside_others_do_not_run_either(bank, saved, inside):
    def team(pay):
        payer = scripted("payer", pay, "Done.", tools=[bank.tool()])
        if inside == "pattern":
            return Pipeline("p", steps=[payer])
        return scripted("a", call("payer", {"input": "x"}), "Done.", tools=[payer.as_tool()])

    await (chat := Conversation(team(PAY))).send("Pay")
    case = await saved(chat, arguments={"pay": {"to": "x"}}, contains="Done")
    (await evaluate(team(PAY), [case])).assert_passed()
    (result,) = (await evaluate(team(call("pay", {"to": "y"})), [case])).results
    assert [c.status for c in result.calls if c.name == "pay"] == ["waiting"] and bank.paid == ["x"]


@dataclass
class Customer:
    name: str
    key: SecretStr
    pin: str = field(repr=False)
    headers: dict = field(default_factory=dict)
    items: set = field(default_factory=set)


@function_tool
def add(run: RunContextWrapper[Customer], item: str) -> str:
    run.context.items.add(item)
    return run.context.key.get_secret_value()[:4]


async def test_the_context_is_that_of_the_moment_without_its_secrets(saved):
    real = Customer(
        "Ann", SecretStr("live-s3cret"), "pin-9931", {"Authorization": "Bearer a", 1: 2}
    )
    replies = [each for item in "ab" for each in (call("add", {"item": item}), "Added.")]
    chat = Conversation(scripted("shop", *replies, tools=[add]), context=real)
    await chat.send("Add a")
    await chat.send("Add b")
    case = await saved(chat, live_tools="add", final_context={"name": "Ann", "items": ["a", "c"]})
    assert not any(secret in saved.text for secret in ("s3cret", "pin-9931", "Bearer"))

    def reply(request):
        return "Added." if [*request.history][-1].kind == "result" else call("add", {"item": "c"})

    shop = Agent("shop", model=FunctionModel(reply), tools=[add])
    assert "make_context=" in (await evaluate(shop, [case])).results[0].error
    fake = Customer("", SecretStr("test"), "0", {"Authorization": "none"})
    assert (
        "must supply" in (await evaluate(shop, [case], make_context=lambda _: {})).results[0].error
    )
    fake.headers[1] = 0
    (await evaluate(shop, [case], make_context=lambda _: fake, repeats=2)).assert_passed()
    assert results_seen(shop)[-1] == "test" and fake.items == set()


@pytest.mark.parametrize(
    "context",
    [{"tier": "gold", "max_tokens": 5, "secretary": ["secret", "santa"]}, {}, "ann", 0, None],
)
async def test_a_plain_context_needs_nothing_supplied(saved, context):
    await (chat := Conversation(scripted("a", "Hi."), context=context)).send("Hello")
    team = scripted("a", "Hi.", instructions=lambda run, _: repr(run.context))
    (await evaluate(team, [await saved(chat, contains="Hi")])).assert_passed()
    assert team.model.requests[0].instructions == repr(context)


@pytest.mark.parametrize(
    "input_filter", [None, remove_all_tools, brief(FunctionModel(lambda _: "Be firm."))]
)
async def test_staff_notes_stay_behind(saved, input_filter):
    other = handoff(scripted("b", "Yes.", "No."), input_filter=input_filter)
    replies = call("transfer_to_staff", {"reason": "Asked."}), call("transfer_to_b")
    chat = Conversation(scripted("a", *replies, handoffs=[Human("staff"), other]))
    await chat.send("A person, please")
    await chat.post("Hello from Sam", by="sam")
    await chat.post("A known fraudster", by="sam", private=True)
    await chat.send("Anyone?")
    with pytest.raises(UserError, match="Staff had the conversation"):
        await saved(chat)
    await chat.hand_back(note='Be "firm"\nwith Zoë')
    await chat.send("Well?")
    await chat.send("And?")
    assert "firm" in str(seen(other.agent))
    await saved(chat)
    assert "Hello from Sam" in saved.text
    assert not any(word in saved.text for word in ("fraudster", "firm", "Zo"))


async def test_a_filter_holds_and_a_returning_handoff_returns(saved):
    def forget(data):
        return data.clone(input_history=(), pre_handoff_items=(), new_items=())

    def team(own, theirs):
        collector = handoff(scripted("address", *theirs), returns=True, input_filter=forget)
        return scripted("orders", *own, handoffs=[collector])

    chat = Conversation(team([call("transfer_to_address")], ["Where?", "Hm."]))
    await chat.send("Move order 7")
    await chat.send("Leeds")
    case = await saved(chat, path=["address", "orders"], contains="Moved")
    fixed = team(["Moved."], [call("return_to_orders", {"result": "Leeds"})])
    (await evaluate(fixed, [case])).assert_passed()
    assert seen(fixed.handoffs[0].agent) == seen(await chat.active_agent())
    assert [line for line in seen(fixed) if line.startswith("user: ") and "note" not in line] == [
        "user: Move order 7",
        "user: Leeds",
    ]


async def test_an_agent_that_only_a_tool_hands_to(saved):
    vault = scripted("vault", "Open.", "Yes.", "Open.", "Yes.")

    @function_tool
    def verify():
        return vault

    gate = scripted("gate", call("verify"), call("verify"), tools=[verify])
    await (chat := Conversation(gate)).send("Let me in", message_id="m")
    await chat.send("In?")
    cases = [await saved(chat, "m", path=["gate", "vault"]), await saved(chat, path="vault")]
    (await evaluate(gate, cases, concurrency=1)).assert_passed()


async def test_what_cannot_be_a_case(paid, bank):
    chat = Conversation(scripted("a", "Hi", input_guardrails=[InputGuardrail(trips_on("bomb"))]))
    with pytest.raises(UserError, match="no message from the user"):
        await Case.from_conversation(chat)
    with pytest.raises(InputGuardrailTripwireTriggered):
        await chat.send("bomb")
    with pytest.raises(UserError, match="not passed the input guardrails"):
        await Case.from_conversation(chat)
    with pytest.raises(UserError, match="no event"):
        await Case.from_conversation(paid, "999.0")
    with pytest.raises(UserError, match="no handoff leads to 'billing'"):
        await evaluate(scripted("triage"), [await Case.from_conversation(paid, contains="x")])
    with pytest.raises(UserError, match="every tool really runs"):
        Case("Pay", stubs={"pay": "paid"})


def test_saving_adds_to_a_private_file_once(tmp_path):
    turns = ["Hi", Case("Pay", tools="pay", approve="pay", metadata={"mood": 1}), "Bye"]
    case = Case(turns, user_goal="Be paid", max_messages=3, context={"a": 1}, expected=0)
    save_case(case, path := tmp_path / "new" / "cases.jsonl")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.write_text(path.read_text().strip())
    for each in (case, other := Case("\ud800é", starts_from=Start("a")), other):
        save_case(each, path)
    assert read_cases(path) == [case, other]


@pytest.mark.parametrize(
    ("name", "fields", "complaint"),
    [
        ("a.csv", {}, "Name a .jsonl file"),
        ("other.json", {}, "line 1"),
        ("a.jsonl", {"scorers": [print]}, "scorers"),
        ("a.jsonl", {"context": Customer("", SecretStr("s"), "p")}, "plain JSON"),
        ("a.jsonl", {"context": {1: 2}}, "plain JSON"),
        ("a.jsonl", {"metadata": {"name": "x"}}, "metadata named 'name'"),
    ],
)
def test_what_would_not_load_whole_is_not_saved(tmp_path, name, fields, complaint):
    (tmp_path / "other.json").write_text("[]")
    with pytest.raises(UserError, match=complaint):
        save_case(Case("Hi", **fields), tmp_path / name)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["[]"]


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ({"starts_from": "billing"}, "is an object"),
        ({"starts_from": {"agent": "a", "version": 99}}, "version 99"),
        ({"starts_from": {"agent": "a", "histroy": []}}, "no field 'histroy'"),
        ({"starts_from": {"agent": "a", "history": [{}]}}, "An input item"),
        ({"starts_from": {"agent": "a", "results": [{}]}}, "damaged"),
        ({"start_from": {"agent": "a"}}, "Write 'starts_from'"),
    ],
)
def test_a_bad_start_is_refused(tmp_path, row, complaint):
    (path := tmp_path / "a.jsonl").write_text(json.dumps({"input": "Hi", **row}))
    with pytest.raises(UserError, match=f"line 1: .*{complaint}"):
        read_cases(path)


@pytest.mark.parametrize("version", range(1, START.version + 1))
async def test_every_version_runs(bank, version):
    (await evaluate(desk(bank, PAY, "Sorry."), FIXTURES / f"v{version}.jsonl")).assert_passed()
    assert bank.paid == []
