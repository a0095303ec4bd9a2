"""Reads requests that are labelled with the agent that should take them."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from agents._core.names import did_you_mean
from agents._core.rows import TEXT_FIELDS, field_name, listed, plain, read_rows
from agents.exceptions import UserError

Labelled: TypeAlias = str | os.PathLike[str] | Iterable[tuple[str, str | None]]
"""A CSV or JSON Lines file, or pairs of a text and an agent's name."""

_Row: TypeAlias = tuple[str, Any, Any]
"""Where it is, its text and its label."""

# The first name present is used.
_AGENT_FIELDS = ("agent", "label", "expected", "expected_agent")
# Data sets often have several of these, and any one may be what the agents are named for.
_CLASS_FIELDS = (
    *("intent", "category", "class", "topic", "domain", "label_text", "intent_name"),
    *("route", "target", "department", "team", "queue"),
)


def read_labelled(
    source: Labelled, agents: Sequence[str], no_agent: str
) -> list[tuple[str, str | None]]:
    """Each request and its agent's exact name, or None. Reports all bad rows at once."""
    labels: dict[str, str | None] = {plain(no_agent): None}
    labels |= {plain(name): name for name in agents}
    rows = (
        _file_rows(Path(source), labels)
        if isinstance(source, str | os.PathLike)
        else _pairs(source)
    )
    requests: list[tuple[str, str | None]] = []
    problems = []
    for place, text, label in rows:
        if not isinstance(text, str) or not text.strip():
            problems.append(f"{place}: the request must be text and not blank, but is {text!r}.")
        elif label is None or label in agents:
            requests.append((text.strip(), label))
        elif (written := plain(str(label))) in labels:
            requests.append((text.strip(), labels[written]))
        elif not written:
            problems.append(f"{place}: the label is blank.")
        else:
            nearest = did_you_mean(str(label).strip(), [*agents, no_agent])
            problems.append(f"{place}: there is no handoff to {label!r:.80}.{nearest}")
    if problems:
        valid = f"The labels are {', '.join(map(repr, agents))}, and {no_agent!r} for no agent."
        raise UserError("\n".join([*listed(problems), valid]))
    if not requests:
        raise UserError("There are no labelled requests. Give at least one.")
    return requests


def _pairs(pairs: Iterable[Any]) -> Iterator[_Row]:
    for number, pair in enumerate(pairs, 1):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise UserError(f"Request {number} must be (text, agent name), not {pair!r:.200}.")
        yield f"Request {number}", pair[0], pair[1]


def _file_rows(path: Path, labels: Container[str]) -> list[_Row]:
    rows = list(read_rows(path, TEXT_FIELDS, (*_AGENT_FIELDS, *_CLASS_FIELDS)))
    fits = Counter(
        field_name(heading)
        for row in rows
        for heading, value in row.cells
        if value is None or plain(str(value)) in labels
    )
    whole = [name for name in _CLASS_FIELDS if fits[name] == len(rows)]
    # A "label" of numbers, or an "agent" of people, gives way to a column of agents' names.
    direct = [name for name in _AGENT_FIELDS if fits[name] or not whole]
    fields = [*direct, *sorted(_CLASS_FIELDS, key=lambda name: -fits[name]), *_AGENT_FIELDS]
    for row in rows:
        is_settled = any(field_name(heading) in direct for heading, _ in row.cells)
        said = {plain(str(value)) for heading, value in row.cells if field_name(heading) in whole}
        if len(said) > 1 and not is_settled:
            raise UserError(
                f"{row.place}: {' and '.join(whole)} name different agents. Head the right one "
                '"agent".'
            )
    return [(row.place, row.first(TEXT_FIELDS), row.first(fields)) for row in rows]
