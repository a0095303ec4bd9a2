"""A conversation's context is right for its caller, keeps no secret, and loses nothing quietly."""

import json
import logging
import threading
from dataclasses import dataclass, field, make_dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from pydantic import AnyUrl, BaseModel, Field, SecretStr

from agents import (
    Agent,
    Budget,
    Conversation,
    RunContextWrapper,
    Runner,
    RunState,
    UserError,
    function_tool,
)
from agents.stored.values import class_named
from agents.stores import MemoryStore
from agents.testing import FunctionModel
from tests.support.scripted import call


class Desk:
    """Each message names what its one tool is to do with the context."""

    def __init__(self, needs_approval=False, **actions):
        self.store, self.saw = MemoryStore(), []

        @function_tool(needs_approval=needs_approval)
        def act(run: RunContextWrapper, action: str) -> str:
            self.saw.append(actions.get(action, lambda context: context)(run.context))
            return "acted"

        def reply(request):
            last = list(request.history)[-1]
            return call("act", {"action": last.text}) if last.kind == "message" else "done"

        self.agent = Agent("a", model=FunctionModel(reply), tools=[act])

    def chat(self, context=None):
        return Conversation(self.agent, "c", store=self.store, context=context)

    async def approve_as(self, context):
        chat = self.chat(context)
        for waiting in await chat.pending():
            await chat.approve(waiting.call_id)
        await chat.resume()


@dataclass
class User:
    name: str = "ann"
    is_admin: bool = False
    cart: list = field(default_factory=list)
    token: SecretStr | None = None


class Visit(BaseModel):
    user: User


def add(context):
    getattr(context, "user", context).cart.append("tea")


@pytest.mark.parametrize("wrap", [lambda user: user, lambda user: Visit(user=user)])
async def test_what_the_caller_changes_wins_and_what_tools_changed_is_kept(wrap):
    desk = Desk(add=add)
    for is_admin, token in ((True, "one"), (False, "one"), (False, "two"), (True, "two")):
        chat = desk.chat(wrap(User(is_admin=is_admin, token=SecretStr(token))))
        await chat.send("add")
        user = getattr(chat.context, "user", chat.context)
        assert (user.is_admin, user.token) == (is_admin, SecretStr(token))
    assert user.cart == ["tea"] * 4


async def test_a_key_that_the_caller_no_longer_gives_is_gone():
    desk = Desk(note=lambda context: context.update(note="kept"))
    await desk.chat({"role": "admin", "flag": 1}).send("note")
    await desk.chat({"flag": True}).send("look")
    assert repr(desk.saw[-1]) == repr({"flag": True, "note": "kept"})


async def test_a_right_given_through_a_kept_object_can_be_revoked_by_a_fresh_one():
    desk = Desk()
    kept = desk.chat(User())
    await kept.send("look")
    kept.context.is_admin = True
    await kept.send("look")
    await desk.chat(User()).send("look")
    assert desk.saw[-1].is_admin is False


async def test_a_resume_before_the_first_send_does_not_hide_a_revocation():
    desk = Desk()
    await desk.chat(User(is_admin=True)).send("look")
    await (chat := desk.chat(User())).resume()
    await chat.send("look")
    assert desk.saw[-1].is_admin is False


@pytest.mark.parametrize("customer", [User(), {"name": "ann"}, None])
async def test_an_approvers_context_never_becomes_the_customers(customer):
    desk = Desk(needs_approval=True)
    await desk.chat(customer).send("look")
    is_dict = isinstance(customer, dict)
    await desk.approve_as(
        {"name": "boss", "is_admin": True} if is_dict else User("boss", True, token=SecretStr("t"))
    )
    assert desk.saw == [customer]


@dataclass
class Keyed:
    name: str
    key: str = field(default="", repr=False)
    lock: object = field(default_factory=threading.Lock)


class Hidden(BaseModel):
    key: str = Field(repr=False)


class Excluded(BaseModel):
    key: str = Field(exclude=True)


class Plain:
    def __init__(self, name="ann"):
        self.name, self.cart = name, []


SECRETS = [
    lambda key: Keyed("ann", key),
    lambda key: {"deep": [Keyed("ann", key)]},
    lambda key: Visit(user=User(token=SecretStr(key))),
    lambda key: Hidden(key=key),
    lambda key: Excluded(key=key),
    lambda key: {"database": AnyUrl(f"postgresql://ann:{key}@localhost/shop")},
    lambda key: Plain(key),
    lambda key: {"user": Plain(key)},
]


@pytest.mark.parametrize("holding", SECRETS)
async def test_a_secret_is_not_stored_and_not_taken_from_another_caller(holding):
    desk = Desk(needs_approval=True)
    await desk.chat(holding("s3cret")).send("look")
    for other in (holding("another"), None):
        with pytest.raises(UserError, match="is a secret or not plain data"):
            await desk.approve_as(other)
    assert desk.saw == []
    await desk.approve_as(holding("s3cret"))
    assert len(desk.saw) == 1
    assert "s3cret" not in json.dumps(await desk.chat().export())


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (Plain, add),
        (lambda: {"basket": Plain()}, lambda context: add(context["basket"])),
        (User, lambda user: setattr(user, "token", SecretStr("signed in"))),
        (User, lambda user: user.cart.append(Plain())),
        (User, lambda user: user.cart.append(user)),
        (User, lambda user: user.cart.append(10**5000)),
        (User, lambda user: user.cart.append("x" * 10_000_001)),
    ],
)
async def test_a_change_that_cannot_be_stored_costs_no_result_and_stops_the_next_tool(make, change):
    desk = Desk(change=change)
    kept = desk.chat(make())
    assert (await kept.send("change")).calls[0].output == "acted"
    with pytest.raises(UserError, match="a tool changed that"):
        await desk.chat(make()).send("look")
    assert len(desk.saw) == 1
    await kept.send("look")
    await desk.chat().send("look", context=make())
    assert len(desk.saw) == 3


@dataclass
class Served:
    name: str
    service: Plain
    opened: object = None


async def test_a_shared_service_and_a_connection_that_a_tool_opened_are_the_callers():
    def use(context):
        add(context.service)
        context.opened = threading.Lock()
        return context.name

    desk, service = Desk(needs_approval=True, use=use), Plain("orders")
    for _ in range(2):
        await desk.chat(Served("ann", service)).send("use")
        add(service)  # Another conversation.
        await desk.approve_as(Served("boss", service))
    assert (desk.saw, len(service.cart)) == (["ann", "ann"], 4)


class Logged(Plain):
    def __init__(self, name="ann"):
        self.profile, self.cart, self.log = {"name": name}, [], logging.getLogger("shop")


@dataclass
class Homed:
    name: str

    def __post_init__(self):
        self.home = f"/home/{self.name}"


@pytest.mark.parametrize("make", [Logged, lambda name: {"user": Logged(name)}, Homed])
async def test_no_part_of_an_approver_hides_in_what_is_not_stored(make):
    desk = Desk(needs_approval=True)
    await desk.chat(make("ann")).send("look")
    with pytest.raises(UserError, match="another caller's"):
        await desk.approve_as(make("boss"))
    await desk.approve_as(make("ann"))
    assert len(desk.saw) == 1


@dataclass
class Counting:
    client: Plain = field(compare=False)


async def test_a_declared_service_may_differ_each_time():
    desk = Desk(needs_approval=True, use=lambda context: add(context.client))
    for name in ("one", "two"):
        await desk.chat(Counting(Plain(name))).send("use")
        await desk.approve_as(Counting(Plain("three")))
    assert len(desk.saw) == 2


async def test_a_right_revoked_on_the_object_that_was_given_takes_effect():
    desk = Desk(add=add)
    await desk.chat(User(is_admin=True)).send("add")
    chat = desk.chat(mine := User(is_admin=True))
    await chat.send("add")
    mine.is_admin = False
    await chat.send("add")
    assert (chat.context.is_admin, chat.context.cart) == (False, ["tea"] * 3)


async def test_a_renamed_field_is_not_given_its_default():
    old, new = (make_dataclass("Order", [(name, int, 0)]) for name in ("cents", "amount"))
    desk = Desk(needs_approval=True, price=lambda order: setattr(order, "cents", 5))
    await desk.chat(old()).send("price")
    await desk.approve_as(old())
    await desk.chat(old()).send("look")
    for attempt in (desk.approve_as, lambda context: desk.chat(context).send("look")):
        with pytest.raises(UserError, match="it has cents, where its class now has amount"):
            await attempt(new())
    assert len(desk.saw) == 1


async def test_a_time_keeps_its_zone():
    eve = datetime(2026, 10, 25, 1, 30, fold=1, tzinfo=ZoneInfo("Europe/London"))
    desk = Desk()
    await desk.chat({"at": eve, "zone": eve.tzinfo}).send("look")
    await desk.chat().send("look")
    at = desk.saw[-1]["at"]
    assert (at.tzinfo, at.fold, desk.saw[-1]["zone"]) == (eve.tzinfo, 1, eve.tzinfo)
    assert (at - timedelta(days=1)).utcoffset() == timedelta(hours=1)


async def test_a_loaded_state_does_not_run_on_a_default_for_what_was_left_out():
    desk = Desk(needs_approval=True, key=lambda context: context.key)
    result = await Runner.run(desk.agent, "key", context=Keyed("ann", "s3cret"))
    state = await RunState.from_string(desk.agent, result.to_state().to_string())
    state.approve(state.get_interruptions()[0])
    state = await RunState.from_string(desk.agent, text := state.to_string())
    with pytest.raises(UserError, match="key is a secret"):
        await Runner.run(desk.agent, state)
    state.context.key = "supplied"
    await Runner.run(desk.agent, state)
    assert (desk.saw, "s3cret" in text) == (["supplied"], False)


def test_a_class_of_ours_is_found_under_the_module_that_it_was_stored_with():
    assert class_named("agents.budget:Budget") is Budget
    assert class_named("shop.models:Budget") is None
