"""Takes what a guardrail blocked or masked out of the records that already hold it.

This is the one change that is ever made to a record. The log folds to the same state before and
after, so a process that has read the old records is not misled.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from agents._core.masking import Masks, masked_content, masked_input, masked_item, masked_json
from agents._core.tool_output import to_plain
from agents.engine import records as r
from agents.engine.progress import items_in
from agents.engine.records import Record
from agents.engine.turn import WITHHELD
from agents.messages import Item, Message, Reasoning, ToolCall

if TYPE_CHECKING:
    from agents.engine.run import Run

REMOVED = "[Removed by a guardrail.]"

Edit = Callable[[Record], Record]


def of_input(run: Run, masks: Masks | None) -> r.Redacted:
    """For the run's messages, wherever they were copied to. With no masks, they go whole."""
    progress = run.state.run
    sent: list[r.Input | r.Steered] = [progress.input, *progress.steered]
    ids = {each.message_id for each in sent}
    said = [i for each in sent for i in items_in(each.input) if isinstance(i, Message)]
    forms = {form for each in said for form in (each.text, _as_in_json(each.text)) if form}

    def edit_item(item: Item) -> Item:
        if masks is not None:
            return masked_item(item, masks)
        if not isinstance(item, Message):
            return item
        is_copy = item.role == "user" and any(form in item.text for form in forms)
        return replace(item, content=REMOVED) if is_copy or item in said else item

    def edit(record: Record) -> Record:
        if isinstance(record, r.Queued) and record.message_id not in ids:
            return record
        return _with_copies(record, edit_item)

    return _redacted(run, edit, looks_back=progress.was_queued or bool(progress.steered))


def of_queued(run: Run, message_id: str | None, masks: Masks | None) -> list[Record]:
    """For a message that is checked while it is in the inbox."""

    def edit(record: Record) -> Record:
        if isinstance(record, r.Queued) and record.message_id == message_id:
            new = REMOVED if masks is None else masked_input(record.input, masks)
            return replace(record, input=new)
        return record

    return [_redacted(run, edit, looks_back=True)] if message_id in run.state.inbox else []


def of_answer(run: Run, call_id: str, value: Any) -> r.Redacted:
    """For a result or an answer that was given to a call, which is kept as this value."""

    def edit(record: Record) -> Record:
        if isinstance(record, r.ResultGiven) and record.call_id == call_id:
            return replace(record, value=json.dumps(value))
        return record

    return _redacted(run, edit, looks_back=True)


def of_output(run: Run, output: Any, masks: Masks | None) -> r.Redacted:
    """For the open turn, which is being abandoned, and the runs inside the calls that gave it."""
    turn, masks = run.state.turn, masks or dict.fromkeys(_texts_in(to_plain(output)), REMOVED)
    calls = turn.calls.values() if turn else ()
    results = {c.id for c in calls if turn and c.role == "tool" and turn.holds(c)}
    outputs = {c.id for c in calls if turn and c.role != "tool" and c.id in turn.reply.held}
    is_all_output = not any(c.started or c.finished or c.id not in outputs for c in calls)
    sources = results
    if run.agent.turns_taken_by == "code" and run.state.latest_turn:
        sources = results | run.state.latest_turn.calls.keys()

    def edit(record: Record) -> Record:
        match record:
            case r.ModelReplied() if turn and record is turn.reply:
                items = (_wiped(item, outputs, is_all_output) for item in record.items)
                return replace(record, items=tuple(items))
            case r.CallFinished(call_id) if call_id in results:
                return replace(
                    record, output=WITHHELD, is_json=False, value=None, cause=None, whole=None
                )
            case r.Nested(call_id) if call_id in sources:
                return _at_any_depth(record, lambda inner: _with_masks(inner, masks))
        return record

    return _redacted(run, edit)


def edited(records: Sequence[Record], mark: Record) -> Iterator[tuple[int, Record]]:
    """The index and new form of each record that a `Redacted`, nested or not, changes."""
    redacted, is_in_run = r.innermost(mark), True
    assert isinstance(redacted, r.Redacted)
    for index in reversed(range(len(records))):
        if (own := _beside(records[index], mark)) is None:
            continue
        is_meant = is_in_run or isinstance(own, r.Queued | r.ResultGiven)
        if is_meant and (new := redacted.edit(own)) != own:
            yield index, _placed_as(mark, new)
        is_in_run = is_in_run and not isinstance(own, r.Input)
        if not (is_in_run or redacted.looks_back):
            return


def _redacted(run: Run, edit: Edit, *, looks_back: bool = False) -> r.Redacted:
    return r.Redacted(None if run.root.config.keep_blocked_text else edit, looks_back)


def _beside(record: Record, mark: Record) -> Record | None:
    """The record as the run that wrote the mark would have it. None if it is another run's."""
    if not isinstance(mark, r.Nested):
        return record
    if isinstance(record, r.Nested) and (record.call_id, record.step) == (mark.call_id, mark.step):
        return _beside(record.record, mark.record)
    return None


def _placed_as(mark: Record, record: Record) -> Record:
    if isinstance(mark, r.Nested):
        return replace(mark, record=_placed_as(mark.record, record), at=record.at)
    return record


def _at_any_depth(record: Record, edit: Edit) -> Record:
    return _placed_as(record, edit(r.innermost(record)))


def _with_copies(record: Record, edit: Callable[[Item], Item]) -> Record:
    """Edits the items that a record was sent or has copied. Calls stay as they were made."""

    def each(items: Sequence[Item]) -> tuple[Item, ...]:
        return tuple(map(edit, items))

    def sent(input: str | Sequence[Item]) -> str | tuple[Item, ...]:
        if not isinstance(input, str):
            return each(input)
        message = edit(Message("user", input))
        return message.text if isinstance(message, Message) else input

    match record:
        case r.Nested():
            return _at_any_depth(record, lambda inner: _with_copies(inner, edit))
        case r.Masked(input, history, shown):
            shown = {index: edit(item) for index, item in shown.items()}
            return replace(
                record, input=sent(input), history=history and each(history), shown=shown
            )
        case r.Input():
            history = record.history and each(record.history)
            return replace(record, input=sent(record.input), history=history)
        case r.Queued() | r.Steered():
            return replace(record, input=sent(record.input))
        case r.HandedOff(filtered=filtered) if filtered:
            return replace(record, filtered=replace(filtered, input=each(filtered.input)))
        case r.RequestMade(history=tuple(history)):
            return replace(record, history=each(history))
        case r.HistoryShortened(items):
            return replace(record, items=each(items))
    return record


def _with_masks(record: Record, masks: Masks) -> Record:
    """For a record of a run whose work is over."""
    match record:
        case r.ModelReplied(items=items):
            roles = record.roles
            said = (i if _is_tool_call(i, roles) else masked_item(i, masks) for i in items)
            return replace(record, items=tuple(said))
        case r.Answered(text, _, message):
            message = message and masked_json(message, masks)
            return replace(record, text=masked_json(text, masks), message=message, value=None)
        case r.CallFinished(output=output):
            whole = record.whole and masked_content(record.whole, masks)
            output = masked_content(output, masks)
            return replace(record, output=output, whole=whole, value=None, cause=None)
        case r.Noted(value=str(value)):
            return replace(record, value=masked_json(value, masks))
    return _with_copies(record, lambda item: masked_item(item, masks))


def _is_tool_call(item: Item, roles: Container[str]) -> bool:
    return isinstance(item, ToolCall) and item.call_id not in roles


def _wiped(item: Item, outputs: Container[str], is_all_output: bool) -> Item:
    if isinstance(item, Message) and is_all_output:
        return replace(item, content=REMOVED, extra={})
    if isinstance(item, Reasoning) and is_all_output:
        return Reasoning(origin=item.origin)
    if isinstance(item, ToolCall) and item.call_id in outputs:
        return replace(item, arguments="{}")
    return item


def _texts_in(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for each in data.values() if isinstance(data, dict) else data:
            yield from _texts_in(each)


def _as_in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]
