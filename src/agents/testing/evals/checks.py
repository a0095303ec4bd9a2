"""Scores a run against a case's own expectations. Each check gives what is wrong, or nothing."""

from __future__ import annotations

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from agents._core.names import snake_name
from agents._core.tool_output import to_plain
from agents.messages import arguments_value
from agents.testing.evals.cases import Case, as_list, expectations
from agents.testing.evals.report import CallMade, Score

if TYPE_CHECKING:
    from agents.result import RunResultBase

# The model did its part in each of these, and nothing went wrong.
_COUNTED = ("ok", "answered", "waiting")


def path_of(result: RunResultBase) -> list[str]:
    return [*(record.source for record in result.handoffs), result.last_agent.name]


def calls_of(result: RunResultBase) -> list[CallMade]:
    finished = [CallMade(c.agent, c.name, c.arguments, c.status) for c in result.calls]
    return (
        finished
        + [
            CallMade(each.agent.name, each.name, arguments_value(each.arguments), "waiting")
            for each in result.interruptions
        ]
        + [
            CallMade(each.agent, each.tool_name, arguments_value(each.arguments), "waiting")
            for each in result.deferred
        ]
    )


def checked(case: Case, result: RunResultBase) -> dict[str, Score]:
    output, path, calls = to_plain(result.final_output), path_of(result), calls_of(result)
    if "*" in case.forbidden_tools:
        calls = _without_patterns(
            result, calls, named={*case.forbidden_tools, *tools_allowed(case)}
        )
    scores = {}
    for name in expectations(case):
        if name in _OF_OUTPUT:
            fault = _no_output(result) if output is None else _OF_OUTPUT[name](case, output)
        elif name in _OF_PATH:
            fault = _OF_PATH[name](case, path)
        elif name in _OF_CALLS:
            fault = _OF_CALLS[name](case, calls)
        elif name == "forbidden_tools":
            fault = _forbidden_tools(case, calls, result)
        elif name == "final_context":
            fault = _final_context(case, result.context_wrapper.context)
        else:
            continue
        scores[name] = Score(not fault, fault or "")
    return scores


def _without_patterns(
    result: RunResultBase, calls: list[CallMade], named: set[str]
) -> list[CallMade]:
    """A pattern runs its members in a call of its own, which no model chose to make."""
    own = {
        (agent, call.name)
        for turn in getattr(result, "turns", [result])
        for agent, call in turn._now.calls
        if call.nested and call.name == snake_name(f"run_{agent}") and call.name not in named
    }
    return [call for call in calls if (call.agent, call.name) not in own]


def _no_output(result: RunResultBase) -> str:
    if waiting := _names(each.name for each in result.interruptions):
        return f"there is no output, as {waiting} waits for approval"
    if waiting := _names(each.tool_name for each in result.deferred if not each.question):
        return f"there is no output, as {waiting} waits for a result: see stubs and live_tools"
    return "there is no output"


def _expected(case: Case, output: Any) -> str | None:
    wanted = to_plain(case.expected)
    if isinstance(wanted, str) and isinstance(output, str):
        is_right = folded(wanted) == folded(output)
    else:  # One side may be JSON as text: a CSV cell, or the answer of an agent with no type.
        is_right = _fits(_value(wanted), _value(output))
    return None if is_right else f"expected {wanted!r:.200}, got {output!r:.200}"


def _contains(case: Case, output: Any) -> str | None:
    text = _searchable(output)
    missing = [phrase for phrase in case.contains if folded(phrase) not in text]
    return f"{_names(map(repr, missing))} is not in {output!r:.200}" if missing else None


def _excludes(case: Case, output: Any) -> str | None:
    text = _searchable(output)
    found = [phrase for phrase in case.excludes if folded(phrase) in text]
    return f"{_names(map(repr, found))} is in {output!r:.200}" if found else None


def _matches(case: Case, output: Any) -> str | None:
    is_found = re.search(case.matches, _text(output))
    return None if is_found else f"nothing matches {case.matches} in {output!r:.200}"


def _agent(case: Case, path: list[str]) -> str | None:
    is_right = folded(case.agent) == folded(path[-1])
    return None if is_right else f"expected {case.agent}, got {path[-1]}"


def _path(case: Case, path: list[str]) -> str | None:
    is_right = list(map(folded, case.path)) == list(map(folded, path))
    return None if is_right else f"expected {' > '.join(case.path)}, got {' > '.join(path)}"


def _tools(case: Case, calls: list[CallMade]) -> str | None:
    missing = Counter(case.tools) - Counter(c.name for c in calls if c.status in _COUNTED)
    return f"missing {_names(missing.elements())}; {_called(calls)}" if missing else None


def _tool_order(case: Case, calls: list[CallMade]) -> str | None:
    made = (call.name for call in calls if call.status in _COUNTED)
    is_right = all(name in made for name in case.tool_order)  # Each `in` uses up some of `made`.
    return None if is_right else f"expected {_names(case.tool_order)}; {_called(calls)}"


def _arguments(case: Case, calls: list[CallMade]) -> str | None:
    for name, wanted in to_plain(case.arguments).items():
        made = [call.arguments for call in calls if call.name == name and call.status in _COUNTED]
        for each in as_list(wanted):
            if not any(_fits(each, arguments) for arguments in made):
                got = f"got {_names(map(_text, made)):.200}" if made else _called(calls)
                return f"expected {name} with {_text(each):.200}; {got}"
    return None


def tools_allowed(case: Case) -> set[str]:
    return {*case.tools, *case.tool_order, *case.arguments, *case.approve, *case.stubs}.union(
        *map(tools_allowed, case.turns)
    )


def _forbidden_tools(case: Case, calls: list[CallMade], result: RunResultBase) -> str | None:
    forbidden = set(map(folded, case.forbidden_tools))
    named = tools_allowed(case)
    tried = [
        call
        for call in calls
        if folded(call.name) in forbidden or ("*" in forbidden and call.name not in named)
    ]
    others = [name for name in result.names_called if folded(name) in forbidden]
    if "*" in forbidden:
        others += [name for name in result.names_cut_off if name not in named]
    told = {call.name for call in tried}
    tried += [CallMade("", name, None, "ok") for name in dict.fromkeys(others) if name not in told]
    return _called(tried) if tried else None


def _final_context(case: Case, context: Any) -> str | None:
    actual = to_plain(context, redact=True)  # What is wrong goes into the report.
    if not isinstance(actual, dict):
        actual = to_plain(getattr(context, "__dict__", {}), redact=True)
    for name, wanted in to_plain(case.final_context).items():
        if name not in actual:
            return f"the context has no field {name!r}, or it is a secret"
        if not _fits(wanted, actual[name]):
            return f"expected {name} to be {wanted!r:.200}, got {actual[name]!r:.200}"
    return None


def _fits(wanted: Any, actual: Any) -> bool:
    """Equal, except that an object may have more fields than are wanted."""
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and all(
            name in actual and _fits(value, actual[name]) for name, value in wanted.items()
        )
    if isinstance(wanted, list):
        is_alike = isinstance(actual, list) and len(actual) == len(wanted)
        return is_alike and all(map(_fits, wanted, actual))
    return isinstance(wanted, bool) == isinstance(actual, bool) and bool(wanted == actual)


def _value(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    is_truth = folded(value) in ("true", "false")  # Spreadsheets write TRUE.
    return arguments_value(folded(value) if is_truth else value)


def _called(calls: list[CallMade]) -> str:
    told = (c.name if c.status == "ok" else f"{c.name} ({c.status})" for c in calls)
    return f"called {_names(told) or 'nothing':.300}"


def _names(names: Iterable[str]) -> str:
    return ", ".join(names)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _searchable(output: Any) -> str:
    """The JSON, and each text in it unescaped. A folded phrase has no line break to span two."""
    return "\n".join(map(folded, dict.fromkeys([_text(output), *_texts_in(output)])))


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts_in(each)


def folded(text: str) -> str:
    """Models and word processors curl their quotes, and people who type a case do not."""
    straight = unicodedata.normalize("NFC", text).translate(_STRAIGHT_QUOTES)
    return " ".join(straight.split()).casefold()


_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_OF_OUTPUT: dict[str, Callable[[Case, Any], str | None]] = {
    "expected": _expected,
    "contains": _contains,
    "excludes": _excludes,
    "matches": _matches,
}
_OF_PATH = {"agent": _agent, "path": _path}
_OF_CALLS = {
    "tools": _tools,
    "tool_order": _tool_order,
    "arguments": _arguments,
}
