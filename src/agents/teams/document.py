"""Reads YAML and JSON into plain data, noting the line of each value.

PyYAML only parses. The values are built here, because its own loaders lose lines, let a repeated
key win in silence, and read `no` as false and `010` as 8.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from agents.teams.problems import Place, Report, suggestion

Format: TypeAlias = Literal["yaml", "json"]

MAX_SIZE = 5_000_000
MAX_VALUES = 200_000
MAX_CHARACTERS = 20_000_000
MAX_DEPTH = 32

YES_OR_NO = {"yes": True, "on": True, "no": False, "off": False}

_TOO_MANY = (
    f"A team may hold {MAX_VALUES:,} values and {MAX_CHARACTERS:,} characters, counting each use "
    "of an alias in full."
)
_TOO_DEEP = f"A team may be nested {MAX_DEPTH} levels deep, and nothing in it may contain itself."

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})")
_FRACTION = re.compile(r"[-+]?((0|[1-9][0-9]{0,99})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}\n]|[^\s,:\[\]{}]+')

# Under these keys no schema says whether a word is text or a switch.
_FREE_FORM = {"settings", "reasoning", "context_management", "prompt_cache_options"} | {
    f"extra_{part}" for part in ("args", "body", "query")
}


@dataclass(slots=True)
class Token:
    kind: str
    """One of `{`, `[`, `end`, `alias`, `quoted` (surely text) and `bare`."""

    line: int
    text: str = ""
    anchor: str | None = None


def parsed(text: str, format: Format, report: Report) -> Any:
    text = text.removeprefix("\ufeff")
    if not text.strip():
        return None
    tokens = _json_tokens(text, report) if format == "json" else _yaml_tokens(text, report)
    reader = _Reader(tokens, report)
    data = None
    for token in tokens:
        if data is None:
            data = reader.read(token, ())
        elif token.kind != "bare" or token.text:
            report.stop((), "A second YAML document starts here. Keep one team a file.", token.line)
    return data


def within_limits(data: Any, report: Report) -> Any:
    """A copy made of dicts and lists, none of which appears twice."""
    values = characters = 0

    def copied(value: Any, place: Place) -> Any:
        nonlocal values, characters
        values += 1
        characters += sum(len(text) for text in (value, *place[-1:]) if isinstance(text, str))
        if values > MAX_VALUES or characters > MAX_CHARACTERS:
            report.stop(place, _TOO_MANY)
        if len(place) > MAX_DEPTH:
            report.stop(place, _TOO_DEEP)
        if isinstance(value, Mapping):
            return {key: copied(entry, (*place, key)) for key, entry in value.items()}
        if isinstance(value, list | tuple):
            return [copied(entry, (*place, index)) for index, entry in enumerate(value)]
        return value

    return copied(data, ())


class _Reader:
    def __init__(self, tokens: Iterator[Token], report: Report) -> None:
        self._tokens, self._report = tokens, report
        self._anchors: dict[str, Any] = {}
        self._values = 0

    def read(self, token: Token, place: Place) -> Any:
        self._report.lines.setdefault(place, token.line)
        self._count(1, place)
        if len(place) > MAX_DEPTH:
            self._report.stop(place, _TOO_DEEP)
        value: Any
        if token.kind == "{":
            value = self._mapping(place)
        elif token.kind == "[":
            value = [self.read(entry, (*place, i)) for i, entry in enumerate(self._until_end())]
        elif token.kind == "alias":
            value = self._aliased(token.text, place)
        else:
            value = self._bare(token.text, place) if token.kind == "bare" else token.text
        if token.anchor:
            self._anchors[token.anchor] = value
        return value

    def _until_end(self) -> Iterator[Token]:
        while (token := next(self._tokens)).kind != "end":
            yield token

    def _count(self, values: int, place: Place) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            self._report.stop(place, _TOO_MANY)

    def _mapping(self, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        lines = self._report.lines
        for key in self._until_end():
            if key.kind not in ("bare", "quoted"):
                message = "A key is plain text. Put quotes round text that starts with a bracket."
                self._report.stop(place, message, key.line)
            inner = (*place, key.text)
            if key.text in own:
                message = f"This key is already on line {lines[inner]}. Keep one of the two."
                self._report.stop(inner, message, key.line)
            lines[inner] = key.line
            own[key.text] = self.read(next(self._tokens), inner)
        bases = own.pop("<<", [])
        merged: dict[str, Any] = {}
        for base in reversed(bases) if isinstance(bases, list) else [bases]:
            if not isinstance(base, dict):
                self._report.stop((*place, "<<"), "Only mappings can be merged.")
            self._count(len(base) + 1, place)
            merged |= base
        return merged | own

    def _aliased(self, name: str, place: Place) -> Any:
        if name not in self._anchors:
            message = f"No anchor &{name:.100} ends before this alias."
            self._report.stop(place, message + suggestion(name, self._anchors))
        return self._anchors[name]

    def _bare(self, text: str, place: Place) -> Any:
        word = text.lower()
        if word in _WORDS:
            return _WORDS[word]
        if word in YES_OR_NO and not _FREE_FORM.isdisjoint(place):
            meant = str(YES_OR_NO[word]).lower()
            self._report.add(place, f'{text} is ambiguous. Write {meant}, or "{text}" for text.')
        if _WHOLE.fullmatch(text):
            return int(text)
        return float(text) if _FRACTION.fullmatch(text) else text


def _yaml_tokens(text: str, report: Report) -> Iterator[Token]:
    import yaml

    if stray := yaml.reader.Reader.NON_PRINTABLE.search(text):
        line = text.count("\n", 0, stray.start()) + 1
        report.stop((), f"YAML does not allow the character {stray[0]!r}. Remove it.", line)
    try:
        for event in yaml.parse(text, yaml.CSafeLoader):
            assert event.start_mark
            line = event.start_mark.line + 1
            tag = getattr(event, "tag", None)
            if tag not in (None, "tag:yaml.org,2002:str"):
                message = (
                    f"YAML tags such as {tag:.100} are not read. Quote text that starts with !."
                )
                report.stop((), message, line)
            if isinstance(event, yaml.ScalarEvent):
                kind = "quoted" if event.style or tag else "bare"
                yield Token(kind, line, event.value, event.anchor)
            elif isinstance(event, yaml.CollectionStartEvent):
                kind = "{" if isinstance(event, yaml.MappingStartEvent) else "["
                yield Token(kind, line, anchor=event.anchor)
            elif isinstance(event, yaml.CollectionEndEvent):
                yield Token("end", line)
            elif isinstance(event, yaml.AliasEvent):
                yield Token("alias", line, event.anchor or "")
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # libyaml reads ahead, and meets its own limit.
            report.stop((), _TOO_DEEP)
        start, mark = error.context_mark, error.problem_mark
        context = f" {error.context} from line {start.line + 1}" if start else ""
        message = (
            f"This is not valid YAML: {error.problem}{context}. Indent evenly with spaces, and "
            "put quotes round text that holds a colon or starts with a symbol."
        )
        report.stop((), message, mark.line + 1 if mark else None)


def _json_tokens(text: str, report: Report) -> Iterator[Token]:
    try:
        json.loads(text, parse_int=str)  # For its syntax errors. It keeps no lines.
    except json.JSONDecodeError as error:
        message = (
            f"This is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}."
        )
        report.stop((), f"{message} JSON has no comments or trailing commas.", error.lineno)
    except RecursionError:
        report.stop((), _TOO_DEEP)
    line = 1
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
        elif token in ("{", "["):
            yield Token(token, line)
        elif token in ("}", "]"):
            yield Token("end", line)
        elif token.startswith('"'):
            yield Token("quoted", line, json.loads(token))
        elif token in _WORDS or _FRACTION.fullmatch(token):
            yield Token("bare", line, token)
        else:
            report.stop((), f"{token:.30} is not a number that a team can hold.", line)
