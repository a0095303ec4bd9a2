"""From a file, text or a dict to agents."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from agents.agent import Agent
from agents.exceptions import UserError
from agents.teams.building import Builder, named
from agents.teams.document import MAX_SIZE, Format, parsed, within_limits
from agents.teams.importing import Importer
from agents.teams.problems import Report
from agents.teams.registry import Names, Registry
from agents.teams.validation import validated

_TOO_LARGE = f"A team may take {MAX_SIZE // 1_000_000} MB. Move long instructions to Python."


@dataclass(frozen=True)
class Team:
    """Ordinary agents, which may be changed like any others."""

    entry: Agent[Any]
    """The one to give to `Runner.run` or `Conversation`."""

    agents: Mapping[str, Agent[Any]]
    """By name, in the order of their definitions."""


def load_team(
    source: str | os.PathLike[str] | Mapping[str, Any],
    *,
    registry: Names | None = None,
    imports: bool = True,
) -> Team:
    """The team in a YAML file, a `.json` file or a dict. Raises `TeamError` if anything is wrong.

    An empty or null key means the default, except that a null `failure_error_function` makes a
    failure end the run. In a dict, an object can stand in place of its reference. MCP servers are
    not connected for you. YAML is UTF-8 or UTF-16, and has no tags but `!!str`.

    A plugin offers its `__all__`, or else its public objects, less the functions and classes that
    it only imports. The file's folder is added to the end of `sys.path`, and stays there. A module
    whose name is already taken, say by another team's `tools.py`, is refused.

    A shared tool is made once. The model calls it by its key, unless it has a `name`, is a list or
    is hosted. The key hides a registered name, but `pkg.module:name` always means the tool as its
    code has it. A tag skips tools that are also listed by name.

    A pattern's member is an agent of the team, or else a reference. Where Python takes a step, it
    may also be a function or a tool. A pattern cannot contain itself or a human.

    Args:
        registry: What the team may use by name: a dict, or a module.
        imports: With False the team can use only `registry`. Otherwise it can run any code.
    """
    if isinstance(source, Mapping):
        return _team(source, Report(), registry, Importer(None) if imports else None)
    if not isinstance(source, str | os.PathLike):
        raise UserError(f"load_team takes a path or a dict, not {source!r:.100}.")
    path = Path(source)
    if "\n" in str(path) or str(path).startswith('{"'):
        raise UserError("load_team takes a path or a dict. For YAML or JSON text, use parse_team.")
    report = Report(str(path))
    data = parsed(_read(path, report), "json" if path.suffix.lower() == ".json" else "yaml", report)
    return _team(data, report, registry, Importer(path.resolve().parent) if imports else None)


def parse_team(
    text: str, format: Format = "yaml", *, registry: Names | None = None, imports: bool = True
) -> Team:
    """`load_team` for text that is not in a file."""
    if not isinstance(text, str) or format not in get_args(Format):
        raise UserError('parse_team takes a str, and the format "yaml" or "json".')
    report = Report()
    if len(text) > MAX_SIZE:
        report.stop((), _TOO_LARGE)
    data = parsed(text, format, report)
    return _team(data, report, registry, Importer(None) if imports else None)


def _read(path: Path, report: Report) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_SIZE + 1)
    except OSError as error:
        report.stop((), f"The file cannot be read: {error.strerror}.")
    if len(raw) > MAX_SIZE:
        report.stop((), _TOO_LARGE)
    try:
        return raw.decode(json.detect_encoding(raw))  # YAML marks its encodings as JSON does.
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        report.stop((), "The file is not UTF-8 text. Save it as UTF-8.", line)


def _team(data: Any, report: Report, names: Names | None, importer: Importer | None) -> Team:
    registry = Registry(names, importer)
    spec = validated(within_limits(data, report), report)
    known_problems = len(report.problems)
    for index, plugin in enumerate(spec.plugins):
        with report.at(("plugins", index)):
            registry.add_plugin(plugin)
    if len(report.problems) > known_problems:  # Each of its names would be reported as well.
        report.fail()
    agents = Builder(spec, registry, report).build()
    if report.problems:
        report.fail()
    entry = named(spec.entry or spec.agents[0].name, agents)
    assert entry
    return Team(entry, agents)
