"""A run state as plain data: the run's log, with its context as the last record."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from agents._core.install import upgrade_advice
from agents._core.tool_output import to_plain
from agents._core.util import Json, logger
from agents.engine.log import Log
from agents.engine.records import ContextSaved
from agents.exceptions import UserError
from agents.stored.context import missing_from, restored, saved, with_gaps_of
from agents.stored.differences import Bases
from agents.stored.records import VERSION, add_stored, stored_forms

_FORMAT = "handoff-agents/run-state"


def written(
    log: Log,
    max_turns: int | None,
    context: Any,
    serializer: Callable[[Any], Any] | None,
    strict: bool,
    loaded: ContextSaved | None,
) -> Json:
    last = saved(to_plain(serializer(context)) if serializer else context)
    if not serializer:
        last = with_gaps_of(loaded, last) if loaded else last
        _warn_of_loss(last, strict)
    records = stored_forms([*log.records, last])
    return {"format": _FORMAT, "version": VERSION, "max_turns": max_turns, "records": records}


@dataclass
class StoredRun:
    log: Log
    max_turns: int | None
    saved_context: ContextSaved

    def context(self, deserializer: Callable[[Any], Any] | None, strict: bool) -> Any:
        if deserializer:
            return deserializer(restored(replace(self.saved_context, type="builtins:dict")))
        _warn_of_loss(self.saved_context, strict)
        return restored(self.saved_context)


def read(data: Any) -> StoredRun:
    if isinstance(data, dict) and "$schemaVersion" in data:
        raise UserError(
            "This state was saved by the OpenAI Agents SDK. Finish that run there before switching."
        )
    if not isinstance(data, dict) or data.get("format") != _FORMAT:
        raise UserError(f"This is not the data of RunState.to_json(): {data!r:.80}")
    log = Log()
    try:
        if data["version"] > VERSION:
            raise ValueError(f"it was written by a newer release. {upgrade_advice()}")
        add_stored(log, data["records"], Bases())
        last = log.records.pop() if log.state.progress else None
        if not isinstance(last, ContextSaved) or not isinstance(data["max_turns"], int | None):
            raise ValueError("part of it is missing")
    except (ValueError, TypeError) as error:
        raise UserError(f"The run state cannot be read: {error}.") from error
    except KeyError as error:
        raise UserError(f"The run state cannot be read: it has no {error}.") from error
    return StoredRun(log, data["max_turns"], last)


def _warn_of_loss(context: ContextSaved, strict: bool) -> None:
    if loss := missing_from(context):
        advice = f"{loss} Pass context_override= when you load the state."
        if strict:
            raise UserError(advice)
        logger.warning(advice)
