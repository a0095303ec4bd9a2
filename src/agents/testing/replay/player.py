"""Answers requests from a recording."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

from agents.models.ban import FailedTest
from agents.models.interface import ModelReply, ModelRequest
from agents.testing.models import StandInModel, UnconsumedModelSteps
from agents.testing.replay.diff import diff, nearest
from agents.testing.replay.format import Asked, Recorded, asked_in, read_recording, with_texts
from agents.testing.replay.varying import (
    REDACTED,
    Patterns,
    compiled,
    keys_in_environment,
    replacer,
    swapper,
)

_VARIES = "<varies>"


class ReplayMismatch(FailedTest):
    """A recording has no reply to a request. The message shows what has changed."""


@dataclass(frozen=True, slots=True)
class _Masked:
    """A request with its varying parts taken out."""

    asked: Asked
    values: list[str]
    results: list[object]

    @property
    def key(self) -> str:
        return json.dumps(self.asked, sort_keys=True)

    def distance(self, other: _Masked) -> int:
        pairs = zip([*self.values, *self.results], [*other.values, *other.results], strict=False)
        return sum(ours != theirs for ours, theirs in pairs)


@dataclass(slots=True)
class _Entry:
    place: str
    recorded: Recorded
    masked: _Masked
    uses: int = 0


class ReplayModel(StandInModel):
    """Gives the reply that was recorded for each request, in whatever order they come.

    Text that matches a regular expression in `varying` may differ from the recording, and where
    a reply repeats it, this run's value takes its place. The results of the tools named in
    `varying_tools` may differ altogether. `model` keeps only the replies of the model so named.

    A request that was recorded several times gets those replies in order. Usage is replayed, and
    delays and errors are not.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        varying: Patterns = (),
        varying_tools: str | Iterable[str] = (),
        model: str | None = None,
    ) -> None:
        super().__init__()
        self._path = Path(path)
        self._varying = [*compiled(varying, "varying"), REDACTED, *keys_in_environment()]
        self._varying_tools = (
            {varying_tools} if isinstance(varying_tools, str) else {*varying_tools}
        )
        lines = read_recording(self._path)
        self._entries = [
            _Entry(place, recorded, self._masked(recorded.request))
            for place, recorded in lines
            if model in (None, recorded.model)
        ]
        held = ", ".join(sorted({recorded.model for _, recorded in lines}))
        self._whose = f" of {model}, only of {held}" if held else ""
        self._by_key: defaultdict[str, list[_Entry]] = defaultdict(list)
        for entry in self._entries:
            self._by_key[entry.masked.key].append(entry)

    def __repr__(self) -> str:
        return f"ReplayModel({str(self._path)!r})"

    async def reply(self, request: ModelRequest) -> ModelReply:
        self.requests.append(request)
        masked = self._masked(asked_in(request))
        entry = self._entry_for(masked)
        entry.uses += 1
        answer = deepcopy(entry.recorded.reply)
        latest = dict(zip(entry.masked.values, masked.values, strict=False))
        if changed := {old: new for old, new in latest.items() if old != new}:
            answer = answer.rewritten(swapper(changed))
        return answer.to_reply()

    def assert_complete(self) -> None:
        """Fail unless every recorded reply has been given."""
        if unused := [entry.place for entry in self._entries if not entry.uses]:
            raise UnconsumedModelSteps(
                f"Nothing asked for {len(unused)} of the {len(self._entries)} recorded replies, "
                f"starting with {unused[0]}."
            )

    def _entry_for(self, masked: _Masked) -> _Entry:
        if not self._entries:
            raise ReplayMismatch(f"{self._path} has no replies{self._whose}. Record it again.")
        entries = self._by_key.get(masked.key)
        if not entries:
            near = self._entries[nearest([e.masked.asked for e in self._entries], masked.asked)]
            raise ReplayMismatch(
                f"This request was not recorded. The nearest is at {near.place} "
                f"(- recorded, + now):\n\n{diff(near.masked.asked, masked.asked)}\n\n"
                "If the change is meant, record again. If that text differs on every run, "
                "give ReplayModel varying= or varying_tools=."
            )
        if len(models := sorted({entry.recorded.model for entry in entries})) > 1:
            raise ReplayMismatch(
                f"In {self._path}, {' and '.join(models)} each answered this request. "
                f"Say which this is, as in ReplayModel(path, model={models[0]!r})."
            )
        # A request that was recorded several times gets each of its replies in turn.
        return min(entries, key=lambda entry: (entry.masked.distance(masked), entry.uses))

    def _masked(self, asked: Asked) -> _Masked:
        values: list[str] = []
        results: list[object] = []

        def take(value: str) -> str:
            values.append(value)
            return _VARIES

        history = []
        for item in asked["history"]:
            if item["role"] == "result" and item.get("name") in self._varying_tools:
                results.append(item["content"])
                item = {**item, "content": _VARIES}
            history.append(item)
        rest: Asked = {**asked, "history": history}
        masked = with_texts(rest, replacer(self._varying, take))
        return _Masked(masked, values, results)
