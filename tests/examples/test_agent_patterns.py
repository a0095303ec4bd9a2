"""Each program runs as a script against the scripted server. `test_NAME` tests `NAME.py`."""

import asyncio
import json
import re
import runpy
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from tests.support.wire import call, say, together
from tests.toolkit.web_server import Site

EXAMPLES = Path(__file__).parents[2] / "examples"
FOLDER = EXAMPLES / "agent_patterns"
PROGRAMS = sorted(path.stem for path in FOLDER.glob("*.py"))


@pytest.fixture
def run(wire, capsys, request):
    """Runs the program that the test is named for on these replies, and gives its lines."""

    def run(*replies):
        wire.script(*replies)
        name = request.node.originalname.removeprefix("test_")
        runpy.run_path(str(FOLDER / f"{name}.py"), run_name="__main__")
        assert len(wire.requests()) == len(replies)
        return capsys.readouterr().out.splitlines()

    return run


def sent(wire, index):
    return json.dumps(wire.requests()[index]["input"])


def final(**fields):
    return call("final_output", fields)


def test_every_example_has_a_test_and_is_listed():
    assert [name for name in PROGRAMS if f"test_{name}" not in globals()] == []
    assert [n for n in PROGRAMS if f"({n}.py)" not in (FOLDER / "README.md").read_text()] == []
    examples = {path.relative_to(EXAMPLES).parts[0] for path in EXAMPLES.rglob("*.py")}
    tests = "".join(path.read_text() for path in Path(__file__).parents[1].rglob("*.py"))
    named = set(re.findall(r'(?:examples"? ?/ ?"?|EXAMPLES / ")(\w+)', tests))
    assert examples - named == set()


@pytest.mark.parametrize("name", PROGRAMS)
def test_with_no_key_it_says_what_to_set(name, wire, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(SystemExit, match=r"^No API key: set OPENAI_API_KEY[^\n]*$"):
        runpy.run_path(str(FOLDER / f"{name}.py"), run_name="__main__")


@pytest.mark.slow
def test_as_a_process_with_and_without_a_model(run_python):
    done = run_python(FOLDER / "routing.py")
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1
    done = run_python(FOLDER / "routing.py", OPENAI_API_KEY="none")
    assert (done.returncode, done.stderr) == (0, "") and "Gardener: done" in done.stdout


def test_routing(run):
    lines = run(call("transfer_to_gardener"), say("Feed."), call("transfer_to_cook"), say("Fry."))
    assert lines[1::2] == ["Gardener: Feed.", "Cook: Fry."]


def test_returning_handoff(run, wire):
    lines = run(
        call("transfer_to_clerk"),
        say("Where to?"),
        call("return_to_florist", {"street": "12 Mill Ln", "city": "Leeds"}),
        say("Confirmed."),
    )
    assert lines[1:4:2] == ["Clerk: Where to?", "Florist: Confirmed."]
    assert lines[4:] == ["Handoff: Florist -> Clerk", "Handoff: Clerk -> Florist"]
    returned = json.loads(wire.requests()[3]["input"][-1]["output"])
    assert returned["result"] == {"street": "12 Mill Ln", "city": "Leeds"}


def test_agents_as_tools(run, wire):
    lines = run(
        call("suggest_route", {"input": "Cortina"}),
        say("Tre Cime."),
        call("packing_list", {"input": "Tre Cime"}),
        say("Boots."),
        say("A fine day."),
    )
    assert lines == ["Advice: Tre Cime.", "Advice: Boots.", "Planner: A fine day."]
    assert "Cortina" in sent(wire, 1) and "September" not in sent(wire, 1)


def test_deterministic_flow(run, wire):
    lines = run(final(summary="Crash", steps_to_reproduce=["Tap Export"]), say("Tap it."))
    assert lines == ["Report: Crash", "Test: Tap it."]
    assert "Tap Export" in sent(wire, 1)
    lines = run(final(summary="Vague", steps_to_reproduce=[]))
    assert lines == ["Report: Vague", "Stopped: ask the sender how to reproduce it."]


def test_parallelization(run, wire):
    views = ["Risky.", "Cheap.", "Easy."]
    *reviews, decision = run(*(say(view, delay=0.05) for view in views), say("Do it."))
    concerns, said = zip(*(line.split(": ") for line in reviews), strict=True)
    assert concerns == ("On security", "On cost", "On usability") and set(said) == set(views)
    assert decision == "Decision: Do it." and all(view in sent(wire, 3) for view in views)
    # Requests made one after another would have shared a connection.
    assert len({request["port"] for request in wire.received()[:3]}) == 3


def test_llm_as_judge(run, wire):
    failed = [say("Oops."), final(feedback="Say why.", passes=False)]
    lines = run(*failed, say("Too big."), final(feedback="", passes=True))
    assert lines == ["Draft 1: Oops.", "Judge: Say why.", "Draft 2: Too big.", "Accepted."]
    assert "Oops." in sent(wire, 2) and "Say why." in sent(wire, 2)
    assert run(*failed * 3)[-1] == "No draft passed in 3 tries."


def test_input_guardrails(run):
    lines = run(
        final(reason="Training.", is_medical=False),
        say("Start slowly."),
        final(reason="It asks about medicine.", is_medical=True),
    )
    assert lines[1::2] == ["Coach: Start slowly.", "Blocked: It asks about medicine."]


def test_output_guardrails(run):
    lines = run(say("It is worn."), say("About $25."))
    assert lines[1::2] == [
        "Receptionist: It is worn.",
        "Withheld: Only a mechanic may quote a price.",
    ]


def test_human_approval(run, wire):
    deletions = (call("delete_backup", {"name": name}) for name in ("staging", "production"))
    assert run(together(*deletions), say("One is gone.")) == [
        'Approved: delete_backup {"name": "staging"}',
        'Rejected: delete_backup {"name": "production"}',
        "Janitor: One is gone.",
        "Backups left: production",
    ]
    assert "must stay" in sent(wire, 1)


def test_streaming(run, wire):
    lines = run(
        call("transfer_to_historian"),
        call("weekday_of", {"day": "1969-07-20"}),
        say("The Eagle landed."),
    )
    assert lines == [
        "[Host is speaking]",
        "[Historian is speaking]",
        "[The tool says Sunday]",
        "The Eagle landed.",
    ]
    assert all(request["stream"] for request in wire.requests())


def test_durable_conversation(run, wire):
    lines = run(call("transfer_to_tutor"), say("Un espresso."), say("Due."))
    assert lines[1:] == ["Tutor: Un espresso.", "You, to Tutor: And two of them?", "Tutor: Due."]
    assert "Un espresso." in sent(wire, 2)


def test_record_and_replay(run, wire, monkeypatch):
    first, second = (f"{digit * 8}-0000-0000-0000-000000000000" for digit in "12")
    monkeypatch.setattr("uuid.uuid4", lambda: first if len(wire.requests()) < 2 else second)
    lines = run(call("book_table", {"guests": 2}), say(f"Booked as {first}."))
    assert lines[:2] == [f"Recorded: Booked as {first}.", f"Replayed: Booked as {second}."]
    assert "+ instructions: Book tables." in lines


def test_eval_suite(run):
    lines = run(say("At 9."), say("At 9."), say("No idea."), say("No idea."))
    assert "Passed   1 of 2 (50.0%)" in lines
    assert lines[-3:] == [
        "Regressed (1)",
        "  When do you open?",
        "    contains: '9' is not in 'No idea.'",
    ]


def test_pipeline(run, wire):
    assert run(final(serves=4, grams={"rice": 300}), say("Rice.")) == ["Buy: Rice."]
    assert "900" in sent(wire, 1)


def test_swarm(run):
    votes = (final(response=vote) for vote in ("scam", "genuine", "scam"))
    assert run(*votes) == ["Verdict: scam, by 2 of 3"]


def test_supervisor(run):
    lines = run(call("namer", {"input": "A kettle"}), say("Flatpot"), say("It is Flatpot."))
    assert lines == ["namer: Flatpot", "Director: It is Flatpot."]


def test_debate(run, wire):
    points = ["Old.", "Costly.", "Slow.", "Risky."]
    assert run(*map(say, points), say("Keep it.")) == ["Judge: Keep it."]
    assert all(point in sent(wire, 4) for point in points)


def test_planner(run, wire):
    cost = {"id": "cost", "worker": "Bursar", "task": "Price it.", "needs": ["menu"]}
    menu = {"id": "menu", "worker": "Chef", "task": "Pick food.", "needs": []}
    lines = run(final(subtasks=[cost, menu]), say("Pies."), say("$40."), say("Pies, $40."))
    assert lines == ["Lead: Pies, $40.", "Took part: Lead, Chef, Bursar"]
    assert "Pies." in sent(wire, 2)


def test_refine(run, wire):
    assert run(say("x" * 31), say("Sunday opening")) == ["Headline: Sunday opening"]
    assert "31 characters" in sent(wire, 1)
    assert "passed in 3 tries" in run(*[say("x" * 31)] * 3)[0]


def test_workflow(run):
    lines = run(final(response=150))
    assert lines[:2] == ["Approved: sign_off", "read -> sign off -> pay: paid $150.00"]
    assert run(final(response=20))[:2] == ["read -> pay: paid $20.00", "flowchart TD"]


def test_transaction(run):
    lines = run(call("book_train", {"city": "Ghent"}), call("book_hotel", {"city": "Ghent"}))
    assert lines == ["Undone: train to Ghent", "Bookings left: 0"]


def test_staged_actions(run):
    ads, alerts = "ads@shop.example", "alerts@bank.example"
    blocks = together(*(call("block", {"sender": sender}) for sender in (ads, alerts)))
    lines = run(blocks, say("Asked."), final(reason="Alerts matter.", approved=[1]))
    assert lines == [f"{ads}: ok", f"{alerts}: rejected", f"Still allowed: {alerts}"]


def test_capability(run, wire):
    assert run(call("last_payment"), say("4242."))[0].endswith("with card ending 4242")
    assert "42424242" not in sent(wire, 1)


def test_plan_and_review(run, wire):
    reads = together(*(call("read_log", {"service": name}) for name in ("web", "db")))
    review = call("review_progress", {"done": "Read.", "remaining": "", "next_step": "Say."})
    lines = run(call("make_plan", {"steps": ["Read."]}), reads, review, say("The disk."))
    assert lines[0] == "Calls: make_plan, read_log, read_log, review_progress"
    forced = [request["tool_choice"]["name"] for request in wire.requests()[::2]]
    assert forced == ["make_plan", "review_progress"]


def test_goals(run, wire):
    assert run(say("Cake."), say("Soup.")) == ["Allergy False: Cake.", "Allergy True: Soup."]
    assert ["1. Never" in request["instructions"] for request in wire.requests()] == [False, True]


def test_terminal_tool(run):
    assert run(call("quote", {"square_metres": 12})) == ["We will tile 12 square metres for $540."]


def test_injected_parameters(run):
    lines = run(call("my_loans"), say("Only yours."))
    assert lines[0] == "The tool gave: ['Middlemarch']"
    lines = run(call("my_loans", {"card": "card-2"}), say("Only yours."))
    assert "no argument 'card'" in lines[0]


def test_sub_agent_history(run, wire):
    asking = [call("find_train", {"input": "A train"}), call("departures", {"station": "York"})]
    assert run(*asking, say("11:40."), say("Take it.")) == ["Concierge: Take it."]
    assert "early starts" in sent(wire, 1) and "17:05" in sent(wire, 3)


def test_retrieval_retry(run, wire):
    guess = final(answer="A guess.", next_query="annual leave")
    assert run(guess, final(answer="28 days.", next_query=""))[1:] == [
        "Search: annual leave (1 found)",
        "Answer: 28 days.",
    ]
    assert "leave.md" not in sent(wire, 0) and "leave.md" in sent(wire, 1)
    assert run(*[final(answer=None, next_query="fares")] * 3)[-1] == "The handbook does not say."


async def test_web_research(run, monkeypatch):
    async with AsyncExitStack() as opened:
        site = await Site().start("127.0.0.1", opened)
        page = site.serve("<p>The tower is 330 metres tall.</p>", "/tower")
        links = [{"link": f"{site.url}/gone"}, {"link": page}]
        site.serve({"text": json.dumps({"organic": links})}, "/search")
        settings = {"SERPER_API_KEY": "none", "SERPER_BASE_URL": site.url}
        for name, value in (
            settings | dict.fromkeys(["WEB_ALLOW", "no_proxy"], "127.0.0.1")
        ).items():
            monkeypatch.setenv(name, value)
        for quote, outcome in [("330 metres", f"Answer: Tall. ({page})"), ("1 mile", "Withheld")]:
            answer = final(answer="Tall.", source=page, quote=quote)
            skipped, last = await asyncio.to_thread(run, say("tower height"), answer)
            assert "404" in skipped and last.startswith(outcome)


def test_ready_made_guardrails(run):
    fine, bad = final(reason="", passes=True), final(reason="A share tip.", passes=False)
    assert run(say("A loan."), fine, say("Buy ACME."), bad)[1::2] == [
        "Teller: A loan.",
        "Blocked: It contains 'PIN', which is blocked.",
        "Blocked: A share tip.",
    ]
