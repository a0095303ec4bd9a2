"""A deploy that changes the code under a conversation that waits."""

import sys
from dataclasses import dataclass, make_dataclass

import pytest

from agents import Conversation, function_tool
from agents.exceptions import CallCannotRunError
from agents.stores import MemoryStore
from tests.support.scripted import call, scripted


@dataclass
class Customer:
    name: str


def team(paid, *, agent="b", tool="pay", parameter="to", is_nested=False, is_new=True):
    def to(to: str):
        paid.append(to)

    def payee(payee: str):
        paid.append(payee)

    pay = function_tool(locals()[parameter], name_override=tool, needs_approval=True)
    b = scripted(agent, *[call("pay", {"to": "x"}, "p")] * is_new, "Paid.", tools=[pay])
    if is_nested:
        return scripted("a", *[call("b", {"input": "x"})] * is_new, "Paid.", tools=[b.as_tool()])
    return scripted("a", call("transfer_to_b"), handoffs=[b])


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"tool": "pay_out"}, "no longer has.*pay_out"),
        ({"parameter": "payee"}, "no longer fit pay"),
    ],
)
@pytest.mark.parametrize("decides_blind", [False, True])
async def test_a_decision_is_not_spent_on_a_call_that_cannot_run(
    change, said, is_nested, decides_blind
):
    paid, store = [], MemoryStore()

    def opened(**options):
        return Conversation(team(paid, is_nested=is_nested, **options), "c", store=store)

    await opened().send("Pay")
    assert await opened().check() == []
    broken = opened(is_new=False, **change)
    assert len(await broken.check()) == 1
    with pytest.raises(CallCannotRunError, match=said):
        await broken.approve("p")
    assert len(await broken.pending()) == 1
    await (Conversation(id="c", store=store) if decides_blind else opened()).approve("p")
    with pytest.raises(CallCannotRunError):
        await broken.resume()
    assert ((await opened(is_new=False).resume()).final_output, paid) == ("Paid.", ["x"])


async def test_a_renamed_agent_and_a_renamed_field_are_found(monkeypatch):
    await (chat := Conversation(team([]), context=Customer("Ann"))).send("Pay")
    renamed = team([], agent="billing")
    (fault,) = await Conversation(renamed, chat.id, store=chat.store).check()
    assert "aliases={'b': agent}" in fault
    aliased = Conversation(renamed, chat.id, store=chat.store, aliases={"b": renamed.handoffs[0]})
    assert await aliased.check() == []
    monkeypatch.setattr(
        sys.modules[__name__], "Customer", make_dataclass("Customer", ["full_name"])
    )
    (fault,) = await aliased.check()
    assert "it has name, where its class now has full_name" in fault
