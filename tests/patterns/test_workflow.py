from dataclasses import dataclass

import pytest
from pydantic import BaseModel
from typing_extensions import TypedDict

from agents import Agent, Runner, UserError, function_tool
from agents.patterns import END, AgentNode, PatternError, Pipeline, Swarm, Workflow, WorkflowResult
from tests.patterns.cast import Ticket, approve_all, echo, intake, payer
from tests.support.scripted import call, scripted, seen


@dataclass
class Case:
    text: str
    ticket: Ticket | None = None
    count: int = 0


class Model(BaseModel):
    count: int


class Dict(TypedDict):
    count: int


def bump(case):
    case.count += 1
    return case


def is_enough(case):
    return case.count >= 3


@function_tool(needs_approval=True)
def gate(case: Case) -> Case:
    return case


def flow(nodes, edges, **fields):
    return Workflow("w", nodes=nodes, edges=edges, **{"state": Case, "input": "text"} | fields)


def looping(**fields):
    return flow({"bump": bump}, {"bump": {END: is_enough, "bump": True}}, **fields)


async def test_agents_functions_and_a_loop_across_a_pause(reopen):
    agent = intake()
    workflow = flow(
        {
            "read": AgentNode(agent, into="ticket", prompt=lambda case: f"Read {case.text}"),
            "bump": bump,
            "gate": gate,
            "name": lambda case: {"text": case.ticket.title},
        },
        {"read": "bump", "bump": {"gate": is_enough, "bump": True}, "gate": "name", "name": END},
    )
    assert (await reopen(workflow).send("hi")).interruptions[0].name == "gate"
    expected = WorkflowResult(
        Case("Fire", Ticket(title="Fire", priority=3), 3),
        ["read", "bump", "bump", "bump", "gate", "name"],
    )
    assert (await approve_all(reopen(workflow))).final_output == expected
    assert (await reopen(workflow).resume()).final_output == expected
    assert seen(agent) == ["user: Read hi"]


@pytest.mark.parametrize("state", [Model, Dict])
async def test_the_state_can_come_from_the_step_before(state):
    workflow = flow({"a": lambda _: {}}, {"a": END}, state=state, input=None)
    pipeline = Pipeline("p", steps=[lambda text: {"count": len(text)}, workflow])
    assert (await Runner.run(pipeline, "hi")).final_output.state == state(count=2)
    with pytest.raises(PatternError, match="name the field for it with input="):
        await Runner.run(workflow, "hi")


async def test_each_message_starts_afresh(reopen):
    await reopen(looping()).send("one")
    assert (await reopen(looping()).send("two")).final_output.state == Case("two", count=3)


async def test_the_step_limit_can_be_raised_and_the_run_resumed(reopen):
    with pytest.raises(PatternError, match="max_steps=2, the last being bump -> bump"):
        await reopen(looping(max_steps=2)).send("hi")
    result = await reopen(looping(max_steps=3)).resume()
    assert [call.name for call in result.calls] == ["bump"] * 3 + ["run_w"]


async def test_a_condition_that_changes_its_mind_does_not_change_the_path(reopen):
    answers = [False, True]
    nodes = {"bump": bump, "gate": gate}
    workflow = flow(nodes, {"bump": {"gate": lambda _: answers.pop(), END: True}, "gate": END})
    await reopen(workflow).send("hi")
    assert (await approve_all(reopen(workflow))).final_output.path == ["bump", "gate"]


async def test_an_approver_can_change_the_state_or_refuse(reopen):
    nodes = {"gate": gate, "sorry": AgentNode(echo("sorry"), into="text", prompt=lambda c: c.text)}
    workflow = flow(nodes, {"gate": END, "sorry": END}, on_rejected={"gate": "sorry"})
    chat = reopen(workflow)
    (waiting,) = (await chat.send("hi")).interruptions
    await chat.approve(waiting.call_id, arguments={"case": {"text": "edited"}})
    assert (await chat.resume()).final_output == WorkflowResult(Case("edited"), ["gate"])
    await chat.reject((await chat.send("hi")).interruptions[0].call_id, message="No.")
    with pytest.raises(PatternError, match=r"gate was rejected\. No"):
        await reopen(flow({"gate": gate}, {"gate": END})).resume()
    assert (await chat.resume()).final_output == WorkflowResult(Case("sorry(hi)"), [*nodes])


@pytest.mark.parametrize(
    ("node", "edge", "problem"),
    [
        (lambda _: None, END, "Return the state, or a dict"),
        (lambda _: {"cuont": 1}, END, "Did you mean 'count'"),
        (lambda _: {"count": "many"}, END, "state after 'a' is not a valid Case. count"),
        (bump, {END: is_enough}, "No condition on the edge from 'a' holds"),
    ],
)
async def test_faults_that_show_only_in_a_run(node, edge, problem):
    with pytest.raises((PatternError, UserError), match=problem):
        await Runner.run(flow({"a": node}, {"a": edge}), "hi")


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"edges": {"bump": "bmup"}}, "'bmup', which is no node. Did you mean 'bump'"),
        ({"edges": {}}, "No edge leaves 'bump'"),
        ({"edges": {"bump": "bump"}}, "No path leads from 'bump' to END"),
        ({"edges": {"bump": is_enough}}, "a dict from names to functions"),
        ({"edges": {"bump": {END: True, "bump": is_enough}}}, "the last may be True"),
        ({"edges": [("bump", END)]}, "edges is a dict"),
        ({"nodes": {"bump": bump, "b": bump}, "edges": {"bump": END, "b": END}}, "leads to 'b'"),
        ({"nodes": {}}, "needs nodes"),
        ({"nodes": {"bump": Agent("a")}}, r"AgentNode\(agent, into"),
        ({"nodes": {"bump": AgentNode(Agent("a"), into="tiket")}}, "Did you mean 'ticket'"),
        ({"on_rejected": {"bump": "gone"}}, "'gone', which is no node"),
        ({"input": "message"}, "no field 'message'"),
        ({"state": dict}, "state is a dataclass"),
    ],
)
def test_the_graph_is_checked_before_it_runs(changes, problem):
    with pytest.raises(UserError, match=problem):
        looping().clone(**changes)


def test_the_picture_escapes_names_and_marks_the_path():
    odd = 'a"] --> b'
    workflow = flow({"bump": bump, odd: bump}, {"bump": {END: is_enough, odd: True}, odd: END})
    assert [line.strip() for line in workflow.to_mermaid(["bump"]).splitlines()] == [
        "flowchart TD",
        'start(("start"))',
        'n0["bump"]',
        'n1["a#34;#93; #45;#45;#62; b"]',
        'n2(("end"))',
        "start ==> n0",
        'n0 ==>|"is_enough"| n2',
        'n0 -->|"otherwise"| n1',
        "n1 --> n2",
    ]
    assert "==>" not in workflow.to_mermaid()


async def test_a_rejected_node_asks_and_does_no_more_and_can_be_visited_again(reopen):
    paid = []

    def pay(to: str) -> None:
        paid.append(to)

    tools = [function_tool(pay, name_override=name, needs_approval=True) for name in "xy"]
    both = Swarm("s", members=tools)
    node = AgentNode(Pipeline("p", steps=[both, str]), into="text", prompt=lambda c: str(c.count))
    workflow = flow(
        {"pay": node, "bump": bump}, {"pay": END, "bump": "pay"}, on_rejected={"pay": "bump"}
    )
    _, second = (await reopen(workflow).send("hi")).interruptions
    await reopen(workflow).reject(second.call_id)
    waiting = (await reopen(workflow).resume()).interruptions
    assert [each.arguments for each in waiting] == ['{"to": "1"}'] * 2
    assert (await approve_all(reopen(workflow))).final_output.path == ["pay", "bump", "pay"]
    assert paid == ["1", "1"]


async def test_an_approvers_edit_stays_in_the_state(reopen):
    @function_tool(needs_approval=True)
    def count(case: Case) -> dict:
        return {"count": case.count + 1}

    edges = {"count": {END: is_enough, "count": True}}
    flow = Workflow("w", state=Case, input="text", nodes={"count": count}, edges=edges)
    (waiting,) = (await reopen(flow).send("bad")).interruptions
    await reopen(flow).approve(waiting.call_id, arguments={"case": {"text": "good", "count": 1}})
    await reopen(flow).resume()
    done = (await approve_all(reopen(flow))).final_output
    assert (done.state, done.path) == (Case("good", count=3), ["count", "count"])


@pytest.mark.parametrize(
    ("on_rejected", "path"),
    [({"pay": "cancel"}, ["pay", "cancel"]), ({}, ["pay", "ship", "cancel"])],
)
async def test_a_rejection_inside_an_agents_node(bank, reopen, on_rejected, path):
    paying = AgentNode(payer("a", bank, needs_approval=True), into="text")
    flow = Workflow(
        "w",
        state=Case,
        input="text",
        nodes={"pay": paying, "ship": bump, "cancel": bump},
        edges={"pay": "ship", "ship": "cancel", "cancel": END},
        on_rejected=on_rejected,
    )
    (waiting,) = (await reopen(flow).send("hi")).interruptions
    await reopen(flow).reject(waiting.call_id)
    assert (await reopen(flow).resume()).final_output.path == path


async def test_a_rejection_that_the_agent_has_got_past_does_not_turn_the_workflow(bank, reopen):
    replies = call("pay", {"to": "x"}), call("pay", {"to": "y"}), "paid"
    paying = AgentNode(scripted("a", *replies, tools=[bank.tool(needs_approval=True)]), into="text")
    flow = Workflow("w", state=Case, input="text", nodes={"pay": paying}, edges={"pay": END})
    (waiting,) = (await reopen(flow).send("hi")).interruptions
    await reopen(flow).reject(waiting.call_id)
    await reopen(flow).resume()
    done = await approve_all(reopen(flow.clone(on_rejected={"pay": END})))
    assert (done.final_output.state.text, bank.paid) == ("paid", ["y"])
