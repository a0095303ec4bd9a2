"""A run as it stood at one moment, in the forms that programs read, each built on demand."""

from __future__ import annotations

import json
from functools import cached_property
from typing import TYPE_CHECKING, Any

from agents.agent_output import output_schema_of
from agents.engine.decisions import awaiting_approval
from agents.engine.deferral import deferred_calls
from agents.engine.log import Log
from agents.engine.records import Answered, Input, Yielded
from agents.engine.run_items import as_run_item
from agents.items import ModelResponse, RunItem, ToolApprovalItem, as_input_items, as_openai_item

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.engine.roster import Roster
    from agents.engine.run import Run
    from agents.engine.state import State
    from agents.items import TResponseInputItem


class Snapshot:
    def __init__(self, run: Run) -> None:
        state = run.state if run.has_begun else _not_begun(run.entry)
        progress = state.run
        self._roster, self._progress, self._agent = run.roster, progress, state.agent
        open_turn = state.turn.entries_for_callers() if state.turn else []
        start = progress.before.transcript_length + progress.accepted * len(progress.input_items)
        self._entries = state.transcript[start:] + open_turn
        self._view = (state.view, len(state.view.items), open_turn)
        self._answers = (
            list(progress.answers) if isinstance(progress.outcome, Answered | Yielded) else []
        )
        self.replies = list(progress.replies)
        turn = state.turn
        self.calls = [each for each in progress.calls if not (turn and turn.holds(each[1]))]
        self.handoffs = state.handoffs[progress.handoffs_before :]
        self.interruptions = interruptions(state, run.roster)
        self.deferred = deferred_calls(run.conversation_id or "", state, parked=False)
        self.log_length = len(run.log.records) if run.log else 0

    @property
    def agent(self) -> Agent[Any]:
        return self._roster.agent(self._agent)

    @cached_property
    def input(self) -> str | list[TResponseInputItem]:
        record = self._progress.input
        given = record.input if record.history is None else record.history
        return given if isinstance(given, str) else as_input_items(given)

    @cached_property
    def produced(self) -> list[RunItem]:
        return [*(as_run_item(entry, self._roster) for entry in self._entries), *self.interruptions]

    @cached_property
    def responses(self) -> list[ModelResponse]:
        return [
            ModelResponse(
                [as_openai_item(item) for item in reply.items],
                reply.usage,
                reply.response_id,
                reply.request_id,
                reply.raw_usage,
            )
            for reply in self.replies
        ]

    def final_output(self) -> Any:
        if not self._answers:
            return None
        last = self._answers[-1]
        if last.form == "text":  # Queued handoffs give an answer each, and the user is owed all.
            return "\n\n".join(answer.text for answer in self._answers if answer.form == "text")
        if last.value is not None:
            return last.value
        schema = output_schema_of(self.agent.output_type) if last.form == "typed" else None
        return schema.validate_json(last.text) if schema else json.loads(last.text)

    def to_input_list(self) -> list[TResponseInputItem]:
        progress = self._progress
        earlier = progress.before.view.items[: progress.before.view_length]
        given = self.input
        said = as_input_items(progress.input_items) if isinstance(given, str) else given
        made = [i.to_input_item() for i in self.produced if not isinstance(i, ToolApprovalItem)]
        return [*as_input_items(earlier), *said, *made]

    def model_view(self) -> list[TResponseInputItem]:
        view, length, open_turn = self._view
        return as_input_items([*view.items[:length], *(entry.item for entry in open_turn)])


def _not_begun(agent: Agent[Any]) -> State:
    """A streamed result can be read before its run has recorded anything."""
    return Log([Input("", agent.name, ())]).state


def interruptions(state: State, roster: Roster) -> list[ToolApprovalItem]:
    return [
        ToolApprovalItem(roster.agent_or_stand_in(found), found.call.asked)
        for found in awaiting_approval(state, parked=False)
    ]
