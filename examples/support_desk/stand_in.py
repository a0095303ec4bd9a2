"""A few rules in place of a language model, so that the desk runs with no key.

It only picks a tool and repeats the result, so every fact that it gives comes from the database or
the help centre.
"""

import json
import re
from collections.abc import Sequence
from itertools import takewhile
from uuid import uuid4

from shop import PRODUCTS
from team import triage

from agents.messages import Item, Message, ToolCall, ToolResult, is_from_user
from agents.models.interface import ModelReply, ModelRequest, NativeModel
from agents.triage import LocalTriage

OFFER = "I can help with an order, a product that is not working, what we sell, or our policies."
ABILITY = {
    "Billing": "I can look up an order, or refund it.",
    "Technical": "I can give advice on a product that you ordered.",
}

NUMBER = re.compile(r"\b[a-z]\d{3,}\b|(?<=order )\d+|(?<=#)\d+|^\d+$", re.I)
PRODUCT = re.compile("|".join(rf"\b{name}" for name, *_ in PRODUCTS), re.I)
FILLER = re.compile(r"\b(it'?s?|is|the|my|order|number|one|and|what|about|please|sorry)\b|\W", re.I)
REFERS_BACK = re.compile(r"\b(it|its|that|this|them|they)\b", re.I)
GENERAL = re.compile(
    r"\b(polic(y|ies)|warranty|guarantee|shipping|abroad|(what|which) (bulb|card|payment)s?"
    r"|how (long|many days|often)|how (do|can|should) I(?! (fix|buy|order|get))|can I pay"
    r"|do you (ship|deliver|accept|take|offer a|give))\b",
    re.I,
)
LATE_RESULT = re.compile(r"The earlier call to .*\n(.+)")
REFUND = re.compile(r"\b(refund|money back|return)\b", re.I)
NOT_A_DEMAND = re.compile(
    r"^(ha[sv]e?|was|did|is|wh\w+|how)\b|\b(no|not|don.?t)( \w+){0,2} (refund|return)", re.I
)


class StandIn(NativeModel):
    """Plays one specialist. It asks triage's `routers` whether the subject has changed."""

    def __init__(self, specialist: str, routers: Sequence[LocalTriage]) -> None:
        self.specialist, self.routers = specialist, routers

    @property
    def name(self) -> str:
        return "stand-in"

    async def reply(self, request: ModelRequest) -> ModelReply:
        return ModelReply(await self.next_step(list(request.history)), model=self.name)

    async def next_step(self, history: list[Item]) -> Sequence[Item]:
        said = [item.text for item in history if is_from_user(item)]
        last_call = latest_call(history)
        if last_call is None and not is_from_user(history[-1]):
            # A note: of a call that has ended since, or that staff have handed back.
            late = LATE_RESULT.search(history[-1].text)
            return say(late[1] if late else OFFER)
        if last_call is None:  # A follow-up, which triage has not seen.
            subject = await self.subject_of(said[-1])
            if subject not in (None, self.specialist):
                return [call("transfer_to_triage")]
            if subject is None and not self.knows_of_something_in(said[-1]):
                return say(OFFER)
        elif last_call == "search_help":
            return say(best_passage(latest_results(history)))
        elif last_call == "list_orders":
            return say(f"{ABILITY[self.specialist]} {latest_results(history)} Which do you mean?")
        elif not last_call.startswith("transfer_to_"):
            return say(latest_results(history))

        if is_general(said[-1]):
            return [call("search_help", query=said[-1])]
        if self.specialist == "Sales":
            return [call("list_products")]
        if self.specialist == "Technical":
            tool = "troubleshoot"
        else:
            tool = "refund_order" if wants_refund(said) else "look_up_order"
        return [call(tool, order=order) for order in orders_meant(said)] or [call("list_orders")]

    async def subject_of(self, text: str) -> str | None:
        for router in [] if only_names_an_order(text) else self.routers:
            if agent := (await router.decide(text, triage.handoffs)).agent:
                return agent
        return None

    def knows_of_something_in(self, text: str) -> bool:
        named = PRODUCT.search(text) if self.specialist == "Sales" else orders_in(text)
        return bool(named) or is_general(text)


def latest_call(history: list[Item]) -> str | None:
    """The name of the last tool or handoff called since the latest message."""
    since = takewhile(lambda item: not isinstance(item, Message), reversed(history))
    return next((item.name for item in since if isinstance(item, ToolCall)), None)


def latest_results(history: list[Item]) -> str:
    since = list(takewhile(lambda item: not isinstance(item, ToolCall), reversed(history)))
    return " ".join(str(item.output) for item in reversed(since) if isinstance(item, ToolResult))


def is_general(text: str) -> bool:
    """A question for the help centre, and not about one order."""
    return bool(GENERAL.search(text)) and not NUMBER.search(text)


def best_passage(result: str) -> str:
    if not result.startswith("["):
        return f"The help centre has nothing on that. {OFFER}"
    return "{text} (From {source}: {heading})".format(**json.loads(result)[0])


def orders_in(text: str) -> list[str]:
    return list(dict.fromkeys(NUMBER.findall(text.upper()) or PRODUCT.findall(text.lower())))


def orders_meant(said: list[str]) -> list[str]:
    """Those in the latest message or, if it says "it", the last ones named."""
    searched = reversed(said) if REFERS_BACK.search(said[-1]) else said[-1:]
    return next(filter(None, map(orders_in, searched)), [])


def only_names_an_order(text: str) -> bool:
    """As in "it's A100", which carries on the request before it."""
    return bool(orders_in(text)) and not FILLER.sub("", PRODUCT.sub("", NUMBER.sub("", text)))


def wants_refund(said: list[str]) -> bool:
    request = next((text for text in reversed(said) if not only_names_an_order(text)), "")
    return bool(REFUND.search(request)) and not NOT_A_DEMAND.search(request)


def say(text: str) -> list[Item]:
    return [Message("assistant", text)]


def call(tool: str, **arguments: str) -> ToolCall:
    return ToolCall(f"call_{uuid4().hex[:6]}", tool, json.dumps(arguments))
