"""A conversation's time with a human: how it is folded, and the records for what staff do."""

from __future__ import annotations

import json
import time
from dataclasses import replace
from typing import TYPE_CHECKING

from agents._core.names import snake_name
from agents._core.team import name_in
from agents.engine import records as r
from agents.engine import rewind
from agents.engine.progress import Custody
from agents.engine.records import Record
from agents.engine.records.fields import Entry
from agents.exceptions import NotWithHumanError, TakenError
from agents.history import with_unique_id
from agents.messages import ToolCall, note

if TYPE_CHECKING:
    from agents.engine.state import State


def direct(state: State, record: r.Directed) -> None:
    run = state.run
    if state.custody and run.is_unchecked:  # Taken back later, it would take this handoff along.
        rewind.withdraw_input(state)
        run.stopped, run.outcome = None, r.Yielded()
    state.open_handoff(record.call).directed = record
    run.next_agent, run.holds_agent = None, record.holds


def apply(state: State, record: r.HumanAsked | r.Taken | r.Posted | r.HandedBack) -> None:
    match record:
        case r.HumanAsked():
            state.custody = Custody(record)
        case r.Taken(by) if state.custody:
            state.custody = replace(state.custody, taken_by=by)
        case r.Posted(by, text, is_private=False):
            told = note(f"{by}, a member of staff, wrote to the user:\n{text}")
            state.add_beside_turn(Entry(state.agent, told, posted=record))
            state.mark_answered()
        case r.HandedBack(by, remark):
            run, state.custody = state.run, None
            run.has_news = True
            if run.stopped and not (run.is_unchecked or any(state.open_calls(parked=False))):
                run.stopped, run.outcome = (
                    None,
                    run.outcome or r.Yielded(),
                )  # Staff have seen to it.
            what = f"{by} has handed the conversation back." if by else _NOBODY
            state.add_beside_turn(Entry(state.agent, note(what + remark_on(remark))))


def remark_on(remark: str) -> str:
    return f" Their note, which the user has not seen:\n{remark}" if remark else ""


_NOBODY = "No member of staff came in time, so the conversation is back with you."


def taking(state: State, by: str, *, force: bool = False) -> list[Record]:
    custody = state.custody
    if not custody and (handed := state.run.handed) and handed.to_human:  # A crash came between.
        return [r.HumanAsked(name_in(handed.target), "", handed.source), r.Taken(by)]
    if not custody:
        return [r.HumanAsked("", "", state.holder), r.Taken(by)]
    if custody.taken_by not in (None, by) and not force:
        raise TakenError(custody.taken_by or "")
    return [] if custody.taken_by == by else [r.Taken(by)]


def handing_back(state: State, by: str | None, remark: str) -> list[Record]:
    if not state.custody:
        raise NotWithHumanError(
            "The agents have the conversation, so there is nothing to hand back."
        )
    target = state.custody.asked.return_to
    if not state.custody.asked.queue or target == state.agent:
        return [r.HandedBack(by, remark)]
    directed = direction(state, target, by or "timeout")
    said = json.dumps({"assistant": name_in(target)}, ensure_ascii=False)
    moved = r.HandedOff(directed.call.call_id, state.agent, target, said, "return")
    return [directed, moved, r.HandedBack(by, remark)]


def timed_out(state: State) -> list[Record]:
    deadline = state.custody.expires_at if state.custody else None
    return handing_back(state, None, "") if deadline is not None and deadline <= time.time() else []


def direction(state: State, target: str, by: str, *, holds: bool = False) -> r.Directed:
    call = ToolCall("", snake_name(f"transfer_to_{name_in(target)}"), "{}")
    return r.Directed(with_unique_id(call, state.call_ids), target, by, holds)
