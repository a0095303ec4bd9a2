"""What the target of a handoff sees: `handoff(agent, input_filter=...)`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from agents.exceptions import UserError
from agents.handoffs import HandoffInputData, HandoffInputFilter
from agents.items import (
    HandoffCallItem,
    HandoffOutputItem,
    RunItem,
    as_input_items,
)
from agents.messages import (
    Item,
    Message,
    ToolCall,
    from_dict,
    from_input,
    is_from_user,
    is_result_note,
    note,
)

if TYPE_CHECKING:
    from agents.models.interface import Model

__all__ = ["brief", "last_turns", "payload_only", "remove_all_tools"]

_BRIEFING = (
    "This conversation is being passed to a colleague who has not seen it. Write them a short "
    "brief: what the user wants, the names, numbers and ids that they will need, and every "
    "action already taken."
)


def remove_all_tools(handoff_input_data: HandoffInputData) -> HandoffInputData:
    """Only the messages: no calls, results, handoffs or reasoning."""
    data = handoff_input_data
    history = data.input_history
    if not isinstance(history, str):
        history = tuple(item for item in history if _is_said(from_dict(item)))
    return data.clone(
        input_history=history,
        pre_handoff_items=_messages(data.pre_handoff_items),
        new_items=_messages(data.new_items),
        input_items=None if data.input_items is None else _messages(data.input_items),
    )


def last_turns(count: int) -> HandoffInputFilter:
    """The user's last `count` messages, and everything that followed them."""
    if count < 1:
        raise UserError(f"last_turns needs a count of 1 or more, not {count}.")

    def keep_last_turns(data: HandoffInputData) -> HandoffInputData:
        if isinstance(data.input_history, str):
            return data
        turns = [i for i, item in enumerate(from_input(data.input_history)) if is_from_user(item)]
        start = turns[-count] if len(turns) > count else 0
        return data.clone(input_history=data.input_history[start:])

    return keep_last_turns


def payload_only(data: HandoffInputData) -> HandoffInputData:
    """Nothing but the handoff's `input_type` payload, as the user's message."""
    if data._is_directed:
        return _in_place_of_all(data, [note("The conversation has been passed on to you.")])
    return _in_place_of_all(data, [Message("user", _payload(data))])


def brief(model: str | Model | None = None, instructions: str = _BRIEFING) -> HandoffInputFilter:
    """A model's summary, then the user's latest message. By default the source agent writes it."""

    async def write_brief(data: HandoffInputData) -> HandoffInputData:
        if data._summarise is None:
            raise UserError(
                "brief() works inside a run, on the data given to the filter or a clone."
            )
        said = from_input(data.input_history)
        this_turn = data.new_items if data.input_items is None else data.input_items
        done = [item._item() for item in (*data.pre_handoff_items, *this_turn)]
        text = await data._summarise(instructions, [*said, *done], model)
        briefing = note(f"Brief from the agent who passed this conversation on:\n{text}")
        return _in_place_of_all(data, [briefing, *list(filter(is_from_user, said))[-1:]])

    return write_brief


def _messages(items: Iterable[RunItem]) -> tuple[RunItem, ...]:
    return tuple(item for item in items if _is_said(item._item()))


def _is_said(item: Item) -> bool:
    return isinstance(item, Message) and not is_result_note(item)


def _payload(data: HandoffInputData) -> str:
    made = {item.call_id for item in data.new_items if isinstance(item, HandoffOutputItem)}
    calls = (item._item() for item in data.new_items if isinstance(item, HandoffCallItem))
    for call in calls:
        if isinstance(call, ToolCall) and call.call_id in made and call.arguments.strip() != "{}":
            return call.arguments
    raise UserError("payload_only found no payload to pass on. Give the handoff an input_type.")


def _in_place_of_all(data: HandoffInputData, items: list[Item]) -> HandoffInputData:
    history = tuple(as_input_items(items))
    return data.clone(input_history=history, pre_handoff_items=(), input_items=())
