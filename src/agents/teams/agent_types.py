"""Makes an agent of a type that the user wrote, from its settings."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import fields
from types import GenericAlias, NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints
from weakref import WeakSet

from agents._core.util import Json
from agents.agent import Agent
from agents.exceptions import UserError
from agents.teams.problems import AlreadyReported, Place, Report
from agents.teams.registry import called, making, setting, takes_any

_FIELDS = frozenset(field.name for field in fields(Agent))
_GIVEN_OUT: WeakSet[Agent[Any]] = WeakSet()


class AgentType:
    def __init__(self, make: Callable[..., Any], report: Report) -> None:
        self._make, self._report = make, report
        self._name = getattr(make, "__name__", type(make).__name__)
        with making(self._name):
            self._parameters = dict(inspect.signature(make).parameters)

    def settings(self, given: Json, place: Place, find: Callable[[Any], Agent[Any]]) -> Json:
        """Checked and converted. Where the type hint is an agent, `find` gives the one named."""
        own = {key: each for key, each in self._parameters.items() if key not in _FIELDS}
        checked: Json = {}
        for key, value in given.items():
            with self._report.at(inner := (*place, key)):
                if key in _FIELDS:  # Or a team could take away the guardrails that the type has.
                    raise UserError(f"Every agent has {key!r}. Move it out of settings.")
                hint: Any = inspect.Parameter.empty
                if key in own:
                    hint = _hint(self._make, own[key])
                    own[key] = own[key].replace(annotation=hint)
                    if own[key].kind is inspect.Parameter.VAR_POSITIONAL:
                        hint = GenericAlias(list, (hint,))
                if value is not None and _is_agent(hint):
                    checked[key] = find(value)
                elif value is not None and _is_agents(hint):
                    if not isinstance(value, list):
                        raise UserError(f"Setting {key!r} is a list of agents, as in [a, b].")
                    checked[key] = self._report.each(inner, value, lambda name, _: find(name))
                else:
                    checked[key] = setting(key, value, own)
        if checked.keys() != given.keys():
            raise AlreadyReported
        return checked

    def agent(self, keywords: Json, settings: Json) -> Agent[Any]:
        """It is given the agent's keys that it takes, and the others are set afterwards."""
        takes_all = takes_any(self._parameters)
        taken = {k: v for k, v in keywords.items() if takes_all or k in self._parameters}
        for key, each in self._parameters.items():
            is_variadic = each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
            if each.default is each.empty and not is_variadic and key not in taken | settings:
                where = "" if key in _FIELDS else " under settings"
                raise UserError(f"{self._name} needs the key {key!r}{where}.")
        with making(self._name):
            agent = called(self._make, taken | settings)
        if not isinstance(agent, Agent):
            raise UserError(f"{self._name} gave a {type(agent).__name__}, and not an Agent.")
        if agent in _GIVEN_OUT:  # One team's keys would end up on another's agent.
            raise UserError(f"{self._name} gave the same agent twice. Have it make a new one.")
        _GIVEN_OUT.add(agent)
        for key in keywords.keys() - taken.keys():
            setattr(agent, key, keywords[key])
        return agent


def _hint(make: Any, parameter: inspect.Parameter) -> Any:
    """On its own, since the hints that a subclass inherits cannot be resolved in its module."""
    owners = getattr(make, "__mro__", ())
    owner = next((each for each in owners if parameter.name in inspect.get_annotations(each)), make)
    module = sys.modules.get(getattr(owner, "__module__", ""))
    holder = type("Holder", (), {"__annotations__": {"it": parameter.annotation}})
    try:
        return get_type_hints(holder, vars(module) if module else {}, include_extras=True)["it"]
    except NameError:  # It names a type that only a type checker imports.
        return parameter.empty


def _unless_none(hint: Any) -> Any:
    others = [each for each in get_args(hint) if each is not NoneType]
    return others[0] if get_origin(hint) in (Union, UnionType) and len(others) == 1 else hint


def _is_agent(hint: Any) -> bool:
    kind = get_origin(hint := _unless_none(hint)) or hint
    return isinstance(kind, type) and issubclass(kind, Agent)


def _is_agents(hint: Any) -> bool:
    hint = _unless_none(hint)
    return get_origin(hint) in (list, Sequence) and any(map(_is_agent, get_args(hint)))
