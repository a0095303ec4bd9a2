"""Transactions and staged actions."""

import json

import pytest

from agents import (
    Agent,
    Budget,
    BudgetExceededError,
    Capability,
    RunConfig,
    Runner,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolOutputGuardrail,
    UserError,
    function_tool,
)
from agents.patterns import PatternError, Pipeline, Staged, Swarm, Transaction, TransactionFailed
from tests.patterns.cast import Ticket, approve_all, final, payer
from tests.support.scripted import call, results_seen, scripted, seen


@function_tool
def broken() -> str:
    raise OSError("s3cret")


@pytest.fixture
def undo(bank):
    def refund(context, result):
        to = json.loads(context.tool_arguments)["to"]
        assert result == f"paid {to}"
        bank.paid.append(f"-{to}")
        if to == "stuck":
            raise OSError("no refunds")

    return refund


def pay(*names):
    return [call("pay", {"to": name}) for name in names]


def names(calls):
    return [each.arguments.get("to", each.name) for each in calls]


def refusal(data):
    return ToolGuardrailFunctionOutput.reject_content("Refused.")


@pytest.mark.parametrize("kind", ["function", "tool", "agent"])
@pytest.mark.parametrize("ending", ["rejected", "failed"])
async def test_no_later_step_begins_after_a_failed_call(bank, reopen, kind, ending):
    def ship(order: object) -> str:
        bank.paid.append("shipped")
        return "shipped"

    last = {"function": ship, "tool": function_tool(ship), "agent": payer("shipped", bank)}[kind]
    staged = Staged("s", agent=scripted("a", call("broken"), "asked"), actions=[broken])
    sale = Transaction("t", agent=Pipeline("p", steps=[staged, last]))
    (review,) = (await reopen(sale).send("hi")).interruptions
    await (reopen(sale).reject if ending == "rejected" else reopen(sale).approve)(review.call_id)
    with pytest.raises(TransactionFailed):
        await reopen(sale).resume()
    assert bank.paid == []


@pytest.mark.parametrize("edit", [{"to": "y", "amuont": 5}, {"to": "y", "amount": "5.50"}])
async def test_a_bad_edit_to_one_staged_action_runs_none(bank, reopen, edit):
    staged = Staged("s", agent=scripted("a", *pay("x", "y"), "asked"), actions=[bank.tool()])
    (review,) = (await reopen(staged).send("hi")).interruptions
    listed = json.loads(review.arguments)
    listed["actions"][1]["arguments"] = edit
    await reopen(staged).approve(review.call_id, arguments=listed)
    with pytest.raises(PatternError, match="do not fit pay"):
        await reopen(staged).resume()
    assert bank.paid == []


async def test_an_undo_may_run_an_agent_inside_two_transactions(bank):
    async def cancel(context, result):
        await context.run(payer("refund", bank), "Pay it back")

    clerk = scripted("a", *pay("x"), call("broken"), tools=[bank.tool(undo=cancel), broken])
    with pytest.raises(TransactionFailed):
        await Runner.run(Transaction("outer", agent=Transaction("inner", agent=clerk)), "hi")
    assert bank.paid == ["x", "refund"]


async def test_a_withdrawn_review_is_not_told_as_done(bank, reopen):
    tools = [bank.tool(name_override="look")]
    clerk = scripted("a", call("look", {"to": "l"}), *pay("x"), "asked", "again", tools=tools)
    staged = Staged("s", agent=clerk, actions=[bank.tool()])
    await reopen(staged).send("hi")
    await reopen(staged).send("well?")
    assert "the agent had called: look." in "".join(seen(clerk))


async def test_the_runs_capabilities_see_a_staged_actions_result(bank, reopen):
    class Redact(Capability):
        async def on_call(self, turn, call):
            calls.append(call.name)
            return call

        async def on_result(self, context, result):
            return result.replace("paid", "[redacted]")

    calls = []
    staged = Staged("s", agent=scripted("a", *pay("x"), "asked"), actions=[bank.tool()])
    chat = reopen(staged, run_config=RunConfig(capabilities=[Redact()]))
    await chat.send("hi")
    (action,) = (await approve_all(chat)).final_output.actions
    assert (action.output, calls) == ("[redacted] x", ["pay"])


async def test_success_undoes_nothing_and_bad_arguments_are_no_failure(bank, undo):
    agent = scripted("a", call("pay"), *pay("x"), "ok", tools=[bank.tool(undo=undo)])
    assert (await Runner.run(Transaction("t", agent=agent), "hi")).final_output == "ok"
    assert bank.paid == ["x"]


async def test_a_rollback_is_in_reverse_and_reports_all_that_it_could_not_undo(bank, undo, reopen):
    tools = [bank.tool(undo=undo), bank.tool(name_override="mail"), broken]
    replies = [*pay("x", "stuck", "y"), call("mail", {"to": "m"}), call("broken"), *pay("never")]
    transaction = Transaction("t", agent=scripted("a", *replies, tools=tools))
    for attempt in (reopen(transaction).send("hi"), reopen(transaction).resume()):
        with pytest.raises(TransactionFailed) as failed:
            await attempt
        report = failed.value
        assert bank.paid == ["x", "stuck", "y", "m", "-y", "-stuck", "-x"]
        assert (names(report.undone), names(report.without_undo)) == (["y", "x"], ["m"])
        assert [why for _, why in report.undo_failed] == ["OSError: no refunds"]
        assert names(report.uncertain) == ["broken"]


async def test_an_error_of_the_run_rolls_back_and_its_text_stays_from_the_caller(bank, undo):
    agent = scripted("a", *pay("x"), OSError("s3cret"), tools=[bank.tool(undo=undo)])
    tool = Transaction("t", agent=agent).as_tool()
    caller = scripted("c", call("t", {"input": "go"}), "sorry", tools=[tool])
    await Runner.run(caller, "hi")
    (told,) = results_seen(caller)
    assert "It raised OSError. Undone: pay." in told and "s3cret" not in told
    assert bank.paid == ["x", "-x"]


@pytest.mark.parametrize("approved", [True, False])
async def test_a_pause_is_no_failure_but_a_rejection_is(bank, undo, reopen, approved):
    members = [payer("a", bank, undo=undo), payer("b", bank, undo=undo, needs_approval=True)]
    transaction = Transaction("t", agent=Swarm("s", members=members))
    (waiting,) = (await reopen(transaction).send("hi")).interruptions
    assert bank.paid == ["a"]
    if approved:
        await approve_all(reopen(transaction))
    else:
        await reopen(transaction).reject(waiting.call_id)
        with pytest.raises(TransactionFailed, match=r"Undone: pay\.$"):
            await reopen(transaction).resume()
    assert bank.paid == ["a", "b" if approved else "-a"]


async def test_a_rollback_withdraws_the_approvals_that_wait(bank, undo, reopen):
    members = [payer("a", bank, needs_approval=True), scripted("b", OSError(), "up")]
    transaction = Transaction("t", agent=Swarm("s", members=members))
    with pytest.raises(TransactionFailed):
        await reopen(transaction).send("hi")
    assert await reopen(transaction).pending() == []
    with pytest.raises(TransactionFailed):
        await reopen(transaction).resume()
    assert bank.paid == []


async def test_nobody_is_asked_to_approve_a_call_beside_one_that_failed(bank, undo, reopen):
    tools = [bank.tool(undo=undo), bank.tool(name_override="wire", needs_approval=True), broken]
    at_once = [*pay("x"), call("wire", {"to": "y"}), call("broken")]
    transaction = Transaction("t", agent=scripted("a", at_once, tools=tools))
    with pytest.raises(TransactionFailed, match=r"Undone: pay\. May have taken effect: broken\.$"):
        await reopen(transaction).send("hi")
    assert (bank.paid, await reopen(transaction).pending()) == (["x", "-x"], [])


async def test_an_output_that_does_not_fit_rolls_back(bank, undo):
    transaction = Transaction("t", agent=payer("a", bank, undo=undo), output_type=Ticket)
    with pytest.raises(TransactionFailed, match="not a valid Ticket"):
        await Runner.run(transaction, "hi")
    assert bank.paid == ["a", "-a"]


async def test_a_tool_from_one_of_the_runs_capabilities_is_undone(bank, undo):
    class Paying(Capability):
        tools = (bank.tool(undo=undo),)

    transaction = Transaction("t", agent=scripted("a", *pay("x"), OSError()))
    with pytest.raises(TransactionFailed):
        await Runner.run(transaction, "hi", run_config=RunConfig(capabilities=[Paying()]))
    assert bank.paid == ["x", "-x"]


async def test_a_spent_budget_is_no_failure(bank, undo):
    agent = scripted("a", *pay("x", "y"), "ok", tools=[bank.tool(undo=undo)])
    transaction = Transaction("t", agent=agent)
    with pytest.raises(BudgetExceededError) as spent:
        await Runner.run(transaction, "hi", run_config=RunConfig(budgets=[Budget(tool_calls=2)]))
    await Runner.run(transaction, spent.value.run_data.to_state())
    assert bank.paid == ["x", "y"]


async def test_a_fault_in_the_setup_is_raised_as_it_is_and_can_be_mended(reopen):
    transaction = Transaction("t", agent=scripted("a", UserError("No API key"), "ok"))
    with pytest.raises(UserError, match="No API key"):
        await reopen(transaction).send("hi")
    assert (await reopen(transaction).resume()).final_output == "ok"


async def test_fails_on_lets_the_model_recover():
    agent = scripted("a", call("broken"), "ok", tools=[broken])
    transaction = Transaction("t", agent=agent, fails_on=lambda each: each.name != "broken")
    assert (await Runner.run(transaction, "hi")).final_output == "ok"


async def test_a_call_whose_result_was_withheld_is_undone(bank, undo):
    agent = payer("a", bank, undo=undo, tool_output_guardrails=[ToolOutputGuardrail(refusal)])
    with pytest.raises(TransactionFailed, match="Undone: pay"):
        await Runner.run(Transaction("t", agent=agent), "hi")


async def test_nested_transactions_and_agent_tools_undo_each_call_once(bank, undo):
    tools = [payer("b", bank, undo=undo).as_tool(), broken]
    inner = scripted("inner", call("b", {"input": "go"}), call("broken"), tools=tools)
    steps = [payer("a", bank, undo=undo), Transaction("part", agent=inner)]
    with pytest.raises(TransactionFailed) as failed:
        await Runner.run(Transaction("whole", agent=Pipeline("p", steps=steps)), "hi")
    assert bank.paid == ["a", "b", "-b", "-a"]
    assert (names(failed.value.undone), failed.value.without_undo) == (["b", "a"], [])


def test_an_undo_that_could_be_mistaken_for_another_is_refused(bank, undo):
    twins = Pipeline("p", steps=[payer("a", bank, undo=undo), payer("a", bank)])
    with pytest.raises(UserError, match="which undo is for a's pay"):
        Transaction("t", agent=twins)


def staged(action, *to, **fields):
    return Staged("s", agent=scripted("a", *pay(*to), "Asked."), actions=[action], **fields)


def outcomes(result):
    return [(each.arguments["to"], each.status) for each in result.final_output.actions]


def actions(*to, tool="pay"):
    return {"actions": [{"tool": tool, "arguments": {"to": each}} for each in to]}


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (None, [("x", "ok"), ("y", "ok")]),
        (actions("y", "z"), [("y", "ok"), ("z", "ok"), ("x", "rejected")]),
        ("reject", [("x", "rejected"), ("y", "rejected")]),
    ],
)
async def test_a_person_reviews_the_whole_list_first(bank, reopen, edit, expected):
    pattern = staged(bank.tool(), "x", "y")
    (waiting,) = (await reopen(pattern).send("hi")).interruptions
    assert (json.loads(waiting.arguments), bank.paid) == (actions("x", "y"), [])
    if edit == "reject":
        await reopen(pattern).reject(waiting.call_id)
    else:
        await reopen(pattern).approve(waiting.call_id, arguments=edit)
    result = await reopen(pattern).resume()
    assert (outcomes(result), result.final_output.reply) == (expected, "Asked.")
    assert bank.paid == [to for to, status in expected if status == "ok"]


@pytest.mark.parametrize("edit", [actions("x", tool="other"), {"actions": "all"}])
async def test_a_bad_edit_runs_nothing(bank, reopen, edit):
    chat = reopen(staged(bank.tool(), "x"))
    await chat.approve((await chat.send("hi")).interruptions[0].call_id, arguments=edit)
    with pytest.raises(PatternError, match="reviewer approved"):
        await chat.resume()
    assert bank.paid == []


def approving(*numbers):
    return scripted("r", final(reason="Too much.", approved=numbers))


async def test_a_models_review_does_not_replace_the_tools_own_approval(bank, reopen):
    pattern = staged(bank.tool(needs_approval=True), "x", "y", reviewer=approving(2))
    (waiting,) = (await reopen(pattern).send("hi")).interruptions
    assert (waiting.name, waiting.arguments, bank.paid) == ("pay", '{"to": "y"}', [])
    assert outcomes(await approve_all(reopen(pattern))) == [("x", "rejected"), ("y", "ok")]
    assert bank.paid == ["y"] and '"to": "x"' in seen(pattern.reviewer)[-1]


async def test_a_tools_guardrail_holds_and_stops_the_later_actions(bank):
    action = bank.tool(tool_input_guardrails=[ToolInputGuardrail(refusal)])
    result = await Runner.run(staged(action, "x", "y", reviewer=approving(1, 2)), "hi")
    assert (outcomes(result), bank.paid) == ([("x", "blocked"), ("y", "skipped")], [])


async def test_a_review_that_names_no_such_action_runs_nothing(bank):
    with pytest.raises(PatternError, match="of 1 to 2"):
        await Runner.run(staged(bank.tool(), "x", "y", reviewer=approving(0, 1)), "hi")
    assert bank.paid == []


async def only_y(proposed):
    return [each for each in proposed if each.arguments["to"] == "y"]


def redirecting(proposed):
    proposed[0].arguments["to"] = "z"
    return True


@pytest.mark.parametrize(
    ("reviewer", "expected"),
    [
        (lambda _: True, [("x", "ok"), ("y", "ok")]),
        (lambda _: False, [("x", "rejected"), ("y", "rejected")]),
        (only_y, [("y", "ok"), ("x", "rejected")]),
        (redirecting, [("z", "ok"), ("y", "ok"), ("x", "rejected")]),
    ],
)
async def test_a_function_reviews(bank, reviewer, expected):
    result = await Runner.run(staged(bank.tool(), "x", "y", reviewer=reviewer), "hi")
    assert outcomes(result) == expected
    assert bank.paid == [to for to, status in expected if status == "ok"]


async def test_a_function_is_asked_until_it_gives_an_answer_and_never_after(bank, reopen):
    misfit = [{"tool": "pay", "arguments": {"too": "x"}}]
    answers = [None, "no", [True], actions("x", tool="other")["actions"], misfit, True]
    pattern = staged(bank.tool(needs_approval=True), "x", reviewer=lambda _: answers.pop(0))
    with pytest.raises(PatternError, match=r"returned None\. Return a list"):
        await reopen(pattern).send("hi")
    for _ in range(4):
        with pytest.raises(PatternError, match="reviewer"):
            await reopen(pattern).resume()
    (waiting,) = (await reopen(pattern).resume()).interruptions
    assert (waiting.name, answers, bank.paid) == ("pay", [], [])
    assert outcomes(await approve_all(reopen(pattern))) == [("x", "ok")]


async def test_a_reviewer_that_raises_or_is_a_tool_runs_nothing(bank):
    with pytest.raises(ZeroDivisionError):
        await Runner.run(staged(bank.tool(), "x", reviewer=lambda _: 1 / 0), "hi")
    with pytest.raises(UserError, match="reviewer is an Agent, or a plain function"):
        staged(bank.tool(), "x", reviewer=broken)
    assert bank.paid == []


async def test_invalid_arguments_are_not_staged_and_nothing_needs_no_review(bank):
    agent = scripted("a", call("pay"), "Gave up.")
    result = await Runner.run(Staged("s", agent=agent, actions=[bank.tool()]), "hi")
    assert result.final_output.actions == [] and "Invalid arguments" in results_seen(agent)[0]


async def test_staged_actions_in_a_transaction(bank, undo):
    agent = scripted("a", *pay("x"), call("broken"), "Asked.")
    tools = [bank.tool(undo=undo), broken]
    pattern = Staged("s", agent=agent, actions=tools, reviewer=approving(1, 2))
    with pytest.raises(TransactionFailed) as failed:
        await Runner.run(Transaction("t", agent=pattern), "hi")
    assert (bank.paid, failed.value.without_undo) == (["x", "-x"], [])


def test_an_action_that_could_run_unreviewed_is_refused(bank):
    agent = Agent("a", handoffs=[Agent("b", tools=[bank.tool()])])
    with pytest.raises(UserError, match="b could run pay unreviewed"):
        Staged("s", agent=agent, actions=[bank.tool()])
