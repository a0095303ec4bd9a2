"""Makes the agents first and links them afterwards, so that any of them can name any other."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from agents import Human, patterns
from agents._core.util import Json
from agents.agent import Agent
from agents.capability import Capability, tools_brought_by
from agents.exceptions import UserError
from agents.guardrail import InputGuardrail, OutputGuardrail
from agents.handoffs import Handoff, handoff, handoffs_of
from agents.lifecycle import AgentHooks
from agents.memory.session import Session
from agents.run_config import RunConfig
from agents.teams import spec, team_spec
from agents.teams.agent_types import AgentType
from agents.teams.definitions import Definitions
from agents.teams.parts import Parts, given_fields, taking
from agents.teams.problems import AlreadyReported, Place, Report, suggestion
from agents.teams.registry import Registry, canonical
from agents.teams.team_spec import Member
from agents.teams.tools import Tools
from agents.teams.workflows import WorkflowGraph

MAX_PATTERNS = 100
"""Some look through the whole team as they are made."""

# These add to what an agent's type gives it, and never replace that.
_ADDED = ("mcp_servers", "input_guardrails", "output_guardrails", "capabilities", "requires")
_LINKS = ("tools", "handoffs", "otherwise")
_CLASSES: dict[str, Any] = {"agent": Agent, "human": Human}


def named(name: str, agents: Mapping[str, Agent[Any]]) -> Agent[Any] | None:
    """The agent of that very name, or else of one whose accents are saved another way."""
    alike = (agent for each, agent in agents.items() if canonical(each) == canonical(name))
    return agents.get(name) or next(alike, None)


class Builder:
    def __init__(self, team: team_spec.TeamSpec, registry: Registry, report: Report) -> None:
        self._team, self._registry, self._report = team, registry, report
        self._parts = parts = Parts(registry)
        self._definitions = Definitions(report)
        self._tools = Tools(team.tools, registry, report, self._definitions, self._keywords)
        self._indexes: dict[str, int] = {}
        self._alike: dict[str, int] = {}
        self._made_agents: list[tuple[spec.Use, Agent[Any]]] = []
        # By key, what turns a value in the team into the keyword's. Other values go as they are.
        self._converters: dict[str, Callable[[Any], Any]] = {
            "instructions": lambda value: (
                value if isinstance(value, str) else parts.function(value, "context", "agent")
            ),
            "model": parts.model,
            "model_settings": parts.model_settings,
            "output_type": partial(parts.data_type, may_be_schema=True),
            "hooks": partial(parts.instance, kind=AgentHooks),
            "tool_use_behavior": self._behavior,
            "is_enabled": lambda value: parts.switch(value, "context", "agent"),
            "needs_approval": lambda value: parts.switch(value, "context", "arguments", "call_id"),
            "failure_error_function": lambda value: (
                None if value is None else parts.function(value, "context", "error")
            ),
            "to": self._target,
            "input_type": parts.data_type,
            "sees": parts.input_filter,
            "agent": self._inner,
            "lead": self._inner,
            "writer": self._inner,
            "state": parts.data_type,
            "fails_on": lambda value: parts.function(value, "call"),
            "reviewer": self._reviewer,
            "parameters": parts.data_type,
            "input_builder": lambda value: parts.function(value, "options"),
            "custom_output_extractor": lambda value: parts.function(value, "result"),
            "on_stream": lambda value: parts.function(value, "event"),
            "run_config": partial(parts.instance, kind=RunConfig),
            "session": partial(parts.instance, kind=Session),  # type: ignore[type-abstract]
        }

    def build(self) -> dict[str, Agent[Any]]:
        """The agents by name. What is wrong is left out of them, and is in the report."""
        members: list[Member] = self._team.agents
        self._index(members)
        if self._team.entry is not None and self._index_of(self._team.entry) is None:
            self._report.add(("entry",), self._no_agent(self._team.entry))
        agents = {}
        for index in range(len(members)):
            with suppress(AlreadyReported):
                agents[index] = self._member(index)
        self._tools.make_shared()
        for index, member in enumerate(members):
            # One that could not be made may have more to report.
            self._link(agents.get(index) or Agent(member.name), member, ("agents", index))
        if not self._report.problems:
            for index, agent in agents.items():
                self._check_tool_names(agent, ("agents", index))
                if isinstance(members[index], team_spec.Staged | team_spec.Transaction):
                    with self._report.at(("agents", index)):
                        agent.clone()  # It checks its members' tools, which they only now have.
        return {members[index].name: agent for index, agent in agents.items()}

    def _index(self, members: list[Member]) -> None:
        count = 0
        for index, member in enumerate(members):
            self._alike.setdefault(canonical(member.name), index)
            if self._indexes.setdefault(member.name, index) != index:
                message = f"An earlier agent is also named {member.name!r}. Rename one of them."
                self._report.add(("agents", index, "name"), message)
            count += not isinstance(member, team_spec.WithModel | team_spec.Human)
            if count > MAX_PATTERNS:
                message = f"A team may have {MAX_PATTERNS} patterns. Make the others in Python."
                self._report.stop(("agents", index), message)

    def _index_of(self, name: Any) -> int | None:
        if not isinstance(name, str):
            return None
        return self._indexes.get(name, self._alike.get(canonical(name)))

    def _keywords(
        self, given: spec.Spec, place: Place, *skipped: str, **special: Callable[[Any], Any]
    ) -> Json:
        """Less those that are reported."""
        keywords = {}
        for key, value in given_fields(given).items():
            convert = special.get(key) or self._converters.get(key)
            if key not in skipped:
                with self._report.at((*place, key)):
                    keywords[key] = convert(value) if convert else value
        return keywords

    def _member(self, index: int) -> Agent[Any]:
        member, place = self._team.agents[index], ("agents", index)
        return self._definitions.get(place, member.name, lambda: self._agent(member, place))

    def _agent(self, member: Any, place: Place) -> Agent[Any]:
        later = {"type", "settings", "nodes", *_ADDED, *_LINKS}
        keywords = self._keywords(member, place, *later, **self._pattern_parts(member, place))
        if "mcp_config" in keywords:
            keywords["mcp_config"] = self._keywords(member.mcp_config, (*place, "mcp_config"))
        added = self._added(member, place)
        if isinstance(member, team_spec.Workflow):
            graph = WorkflowGraph(self._parts, self._report, self._step)
            keywords |= graph.keywords(member.nodes, (*place, "nodes"))
        if not isinstance(member, team_spec.Agent) and member.model_fields_set - later - {
            *keywords
        }:
            raise AlreadyReported
        if isinstance(member, team_spec.Custom):
            agent = self._custom(member, keywords, place)
        else:
            kind = _CLASSES.get(member.type) or getattr(patterns, type(member).__name__)
            agent = kind(**keywords)
        if requires := added.pop("requires", None):
            if agent.requires:
                raise UserError("Its type sets requires, and a team cannot replace that.")
            agent.requires = requires
        for key, entries in added.items():
            setattr(agent, key, [*getattr(agent, key), *entries])
        return agent

    def _added(self, member: Member, place: Place) -> Json:
        parts = self._parts
        makers: dict[str, Callable[[Any, Place], Any]] = {
            "mcp_servers": lambda entry, _: parts.mcp_server(entry),
            "input_guardrails": lambda entry, _: parts.guardrail(entry, InputGuardrail),
            "output_guardrails": lambda entry, _: parts.guardrail(entry, OutputGuardrail),
            "capabilities": lambda entry, _: parts.instance(entry, Capability),
        }
        lists = {
            k: partial(self._report.each, (*place, k), make=make) for k, make in makers.items()
        }
        return self._keywords(
            member,
            place,
            *member.model_fields_set.difference(_ADDED),
            **lists,
            requires=lambda value: parts.function(value, "context"),
        )

    def _pattern_parts(self, member: Member, place: Place) -> dict[str, Callable[[Any], Any]]:
        def each(key: str, make: Callable[[Any, Place], Any]) -> Callable[[Any], Any]:
            return lambda values: self._report.each((*place, key), values, make)

        def step(key: str) -> Callable[[Any], Any]:
            return lambda value: self._step(value, (*place, key))

        return {
            **{key: each(key, self._step) for key in ("steps", "members")},
            **{
                key: each(key, lambda name, _: self._inner(name)) for key in ("workers", "debaters")
            },
            "aggregator": step("aggregator"),
            "judge": self._inner if isinstance(member, team_spec.Debate) else step("judge"),
            "actions": lambda entries: self._tools.listed(entries, (*place, "actions")),
        }

    def _custom(self, member: team_spec.Custom, keywords: Json, place: Place) -> Agent[Any]:
        make = None
        with self._report.at((*place, "type")):
            make = self._registry.agent_type(member.type, team_spec.BUILT_IN)
        if make is None:
            raise AlreadyReported
        kind = AgentType(make, self._report)
        settings = kind.settings(member.settings, (*place, "settings"), self._setting_agent)
        agent = kind.agent(keywords, settings)
        if agent.turns_taken_by != "model":
            form = team_spec.Member if agent.turns_taken_by == "human" else team_spec.Automated
            for key in sorted(member.model_fields_set - {"type", "settings", *form.model_fields}):
                self._report.add((*place, key), "An agent of this type has no use for this key.")
        return agent

    def _setting_agent(self, name: Any) -> Agent[Any]:
        if not isinstance(name, str | Agent):
            raise UserError("Expected the name of an agent.")
        return self._target(name)

    def _link(self, agent: Agent[Any], member: Member, place: Place) -> None:
        if isinstance(member, team_spec.Automated) and member.otherwise is not None:
            with self._report.at((*place, "otherwise")):
                agent.otherwise = self._target(member.otherwise)
                if not (member.requires or agent.requires or self._report.problems):
                    raise UserError("With no requires, this agent serves everyone. Add the rule.")
        if isinstance(member, team_spec.WithModel):
            with self._report.at(inner := (*place, "tools")):
                agent.tools = [*agent.tools, *self._tools.listed(member.tools, inner)]
            with self._report.at(inner := (*place, "handoffs")):
                routes = self._report.each(inner, member.handoffs, self._handoff)
                agent.handoffs = [*agent.handoffs, *routes]

    def _step(self, entry: Any, place: Place) -> Any:
        """An agent, a tool, or a function of one value."""
        if self._index_of(entry) is None:
            if self._is_unknown(entry) and not self._tools.is_shared(entry):
                known = [*self._indexes, *self._team.tools, *self._registry.names]
                raise UserError(
                    f"No agent, tool or function is named {entry!r:.100}.{suggestion(entry, known)}"
                )
            step = self._tools.step(entry, place)
            return _not_human(step) if isinstance(step, Agent) else step
        if self._tools.is_shared(entry):
            raise UserError(f"Both an agent and a tool are named {entry!r}. Rename one of them.")
        return self._inner(entry)

    def _reviewer(self, name: Any) -> Any:
        if self._index_of(name) is not None:
            return self._inner(name)
        if self._is_unknown(name):
            known = suggestion(name, [*self._indexes, *self._registry.names])
            raise UserError(f"No agent or function is named {name!r:.100}.{known}")
        found = self._registry.resolve(name)
        return _not_human(found) if isinstance(found, Agent) else taking(found, ("actions",))

    def _inner(self, name: Any) -> Agent[Any]:
        return _not_human(self._target(name))

    def _is_unknown(self, name: Any) -> bool:
        """Whether it is a plain name that nothing in Python has."""
        return (
            isinstance(name, str)
            and ":" not in name
            and canonical(name) not in self._registry.names
        )

    def _handoff(self, entry: Any, place: Place) -> Agent[Any] | Handoff[Any, Any]:
        if not isinstance(entry, spec.Route):
            return self._target(entry)
        if entry.sees == "payload" and entry.input_type is None:
            self._report.add((*place, "sees"), "There is no payload without an input_type.")
        takes = ["context"] if entry.input_type is None else ["context", "payload"]
        options = self._keywords(entry, place, on_handoff=lambda f: self._parts.function(f, *takes))
        if options.keys() != entry.model_fields_set:
            raise AlreadyReported
        return handoff(
            options.pop("to"),
            tool_name_override=options.pop("name", None),
            tool_description_override=options.pop("description", None),
            input_filter=options.pop("sees", None),
            **options,
        )

    def _target(self, name: Any) -> Agent[Any]:
        """An agent of the team, or one that is written in Python."""
        if (index := self._index_of(name)) is not None:
            return self._member(index)
        if self._is_unknown(name):
            raise UserError(self._no_agent(name))
        if not isinstance(name, spec.Use):
            return self._parts.instance(name, Agent)
        # Made once, or those who share a target would lead to several agents of one name.
        if not any(use == name for use, _ in self._made_agents):
            self._made_agents.append((name, self._parts.instance(name, Agent)))
        return next(agent for use, agent in self._made_agents if use == name)

    def _no_agent(self, name: str) -> str:
        return f"The team has no agent named {name!r:.100}.{suggestion(name, self._indexes)}"

    def _behavior(self, value: Any) -> Any:
        if isinstance(value, spec.StopAt):
            return value.model_dump()
        return (
            value if isinstance(value, str) else self._parts.function(value, "context", "results")
        )

    def _check_tool_names(self, agent: Agent[Any], place: Place) -> None:
        """A misspelt name here would otherwise never match, or be refused by the provider."""
        if agent.mcp_servers:  # Their tools are not known until they are connected.
            return
        brought = tools_brought_by(agent.capabilities)
        names = [tool.name for tool in (*agent.tools, *brought)]
        wanted: dict[Place, tuple[str, list[str]]] = {}
        if isinstance(agent.tool_use_behavior, Mapping):
            for index, name in enumerate(agent.tool_use_behavior["stop_at_tool_names"]):
                wanted["tool_use_behavior", "stop_at_tool_names", index] = name, names
        choice = agent.model_settings.tool_choice
        if choice and not choice.startswith("return_to_"):
            routes = [route.tool_name for route in handoffs_of(agent)]
            choices = ["auto", "required", "none", *names, *routes, "final_output"]
            wanted["model_settings", "tool_choice"] = choice, choices
        for inner, (name, known) in wanted.items():
            if name not in known:
                message = f"{agent.name!r} has no tool named {name!r}.{suggestion(name, known)}"
                self._report.add((*place, *inner), message)


def _not_human(agent: Agent[Any]) -> Agent[Any]:
    if agent.turns_taken_by == "human":
        raise UserError(f"{agent.name!r} is a human, and so can only be handed off to.")
    return agent
