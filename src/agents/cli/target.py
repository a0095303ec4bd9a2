"""The team that a command line names, with what it needs to run."""

from __future__ import annotations

import inspect
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

from agents._core.team import everyone_behind
from agents._core.util import resolved
from agents.agent import Agent
from agents.cli import references
from agents.exceptions import UserError
from agents.graph.structure import TeamLike, listed
from agents.run_config import DEFAULT_MAX_TURNS, RunConfig

_TEAM_FILES = (".yaml", ".yml", ".json")


@dataclass(frozen=True)
class Setup:
    agent: Agent[Any]
    members: list[Agent[Any]]
    """A team file's agents, which may include some that nobody reaches."""

    home: ModuleType | None
    config: RunConfig
    make_context: Callable[..., Any] | None
    max_turns: int
    words: list[str]
    """The target and the options that give this setup again."""

    async def context(self) -> Any:
        """A new one, so that no two conversations share it."""
        return await resolved(self.make_context()) if self.make_context else None

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        """Hold the team's MCP servers open, which a file that is only imported cannot do."""
        servers = [server for agent in everyone_behind(self.agent) for server in agent.mcp_servers]
        if not servers:
            yield
            return
        from agents.mcp import MCPServerManager

        async with MCPServerManager(servers, strict=True, connect_timeout_seconds=None):
            yield


def load(
    target: str,
    model: str | None = None,
    context: str | None = None,
    config: str | None = None,
    max_turns: int = DEFAULT_MAX_TURNS,
) -> Setup:
    """Call this outside the event loop, since a user's file may run one of its own."""
    where, name = references.split(target)
    if Path(where).suffix.lower() in _TEAM_FILES:
        home, (agent, members) = None, _from_team_file(Path(where).expanduser(), name)
    else:
        references.lend_classes_to_main(home := references.module(where))
        found = _named(home, name) if name else _entry_of(home, where)
        agent, members = _as_team(found, target)
    run_config = references.find(config, home) if config else RunConfig()
    if not isinstance(run_config, RunConfig):
        raise UserError(f"--config names a RunConfig, and {config} is {_kind(run_config)}.")
    given = {"--model": model, "--context": context, "--config": config}
    given["--max-turns"] = None if max_turns == DEFAULT_MAX_TURNS else str(max_turns)
    return Setup(
        agent=agent,
        members=members,
        home=home,
        config=replace(run_config, model=model or run_config.model),
        make_context=_context_maker(context, home) if context else None,
        max_turns=max_turns,
        words=[target, *(word for flag, value in given.items() if value for word in (flag, value))],
    )


def load_if_named(
    target: str | None,
    option: str,
    model: str | None,
    context: str | None,
    config: str | None,
    max_turns: int = DEFAULT_MAX_TURNS,
) -> Setup | None:
    """For a command that needs the team only if `option` names one."""
    if target is None and (model or context or config or max_turns != DEFAULT_MAX_TURNS):
        raise UserError(f"Options for the team go with {option} TARGET.")
    return None if target is None else load(target, model, context, config, max_turns)


def json_object(text: str, option: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise UserError(f'{option} takes a JSON object such as {{"id": 7}}, not {text!r:.200}.')
    return value


def _from_team_file(path: Path, name: str) -> tuple[Agent[Any], list[Agent[Any]]]:
    from agents.teams import load_team

    if not path.exists():
        raise references.missing_file(path)
    team = load_team(path)
    if name and name not in team.agents:
        raise UserError(f"{path} has no agent {name!r}. It has {listed(team.agents)}.")
    return team.agents[name] if name else team.entry, list(team.agents.values())


def _variables_of(home: ModuleType) -> dict[Agent[Any], str]:
    """The first variable that holds each agent. A later one is likely to be a loop's."""
    names: dict[Agent[Any], str] = {}
    for name, value in vars(home).items():
        if isinstance(value, Agent):
            names.setdefault(value, name)
    return names


def _named(home: ModuleType, name: str) -> object:
    try:
        return references.attribute(home, name)
    except UserError as error:
        if not (variables := _variables_of(home).values()):
            raise
        raise UserError(f"{error} Its agents are in the variables {listed(variables)}.") from None


def _entry_of(home: ModuleType, where: str) -> object:
    """What is called `agent`, or else the one agent that leads to all the others."""
    if isinstance(named := getattr(home, "agent", None), Agent):
        return named
    names = _variables_of(home)
    entries = [agent for agent in names if names.keys() <= set(everyone_behind(agent))]
    if len(entries) == 1:
        return entries[0]
    if not names:
        raise UserError(f"{where} has no Agent at its top level. Name one, as {where}:NAME.")
    raise UserError(
        f"Say which agent to start at, as {where}:NAME. It has {listed(names.values())}."
    )


def _as_team(found: object, target: str) -> tuple[Agent[Any], list[Agent[Any]]]:
    if inspect.isfunction(found) and not inspect.iscoroutinefunction(found):
        found = found()
    if isinstance(found, Agent):
        return found, []
    if isinstance(found, TeamLike):
        return found.entry, list(found.agents.values())
    raise UserError(
        f"{target} is {_kind(found)}. Name an Agent, a team, or a sync function that returns one."
    )


def _context_maker(context: str, home: ModuleType | None) -> Callable[..., Any]:
    if context.lstrip().startswith("{"):
        json_object(context, "--context")
        return lambda **fields: json.loads(context) | fields
    maker: object = references.find(context, home)
    if not callable(maker):
        raise UserError(
            "--context names a function or a class, so that each conversation gets its own. "
            f"{context} is {_kind(maker)}."
        )
    return maker


def _kind(value: object) -> str:
    return f"of type {type(value).__name__}"
