"""Makes the agents first and links them afterwards, so that any of them can name any other."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from agents._core.util import Json
from agents.agent import Agent
from agents.capability import Capability, tools_brought_by
from agents.exceptions import UserError
from agents.guardrail import InputGuardrail, OutputGuardrail
from agents.handoffs import Handoff, handoff, handoffs_of
from agents.lifecycle import AgentHooks, RunHooks
from agents.memory.session import Session
from agents.run_config import RunConfig
from agents.teams import spec
from agents.teams.parts import Parts, given_fields, with_options
from agents.teams.problems import Place, Report, suggestion
from agents.teams.registry import Registry, canonical
from agents.tool import Tool

_LISTS = ("tools", "mcp_servers", "handoffs", "input_guardrails", "output_guardrails")


def named(name: str, agents: Mapping[str, Agent[Any]]) -> Agent[Any] | None:
    """The agent of that very name, or else of one whose accents are saved another way."""
    alike = (agent for each, agent in agents.items() if canonical(each) == canonical(name))
    return agents.get(name) or next(alike, None)


class Builder:
    def __init__(self, registry: Registry, report: Report) -> None:
        self._registry, self._report = registry, report
        self._parts = parts = Parts(registry)
        self._agents: dict[str, Agent[Any]] = {}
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
            "capabilities": lambda values: [parts.instance(v, kind=Capability) for v in values],
            "tool_use_behavior": self._behavior,
            "is_enabled": lambda value: parts.switch(value, "context", "agent"),
            "needs_approval": lambda value: parts.switch(value, "context", "arguments", "call_id"),
            "failure_error_function": lambda value: (
                None if value is None else parts.function(value, "context", "error")
            ),
            "to": self._target,
            "input_type": parts.data_type,
            "sees": parts.input_filter,
            "agent": self._target,
            "parameters": parts.data_type,
            "input_builder": lambda value: parts.function(value, "options"),
            "custom_output_extractor": lambda value: parts.function(value, "result"),
            "on_stream": lambda value: parts.function(value, "event"),
            "run_config": partial(parts.instance, kind=RunConfig),
            "session": partial(parts.instance, kind=Session),  # type: ignore[type-abstract]
        }

    def build(self, team: spec.TeamSpec) -> dict[str, Agent[Any]]:
        """The agents by name. What is wrong is left out of them, and is in the report."""
        members = [(("agents", index), member) for index, member in enumerate(team.agents)]
        agents = [self._agent(member, place) for place, member in members]
        if team.entry is not None and not named(team.entry, self._agents):
            self._report.add(("entry",), self._no_agent(team.entry))
        for agent, (place, member) in zip(agents, members, strict=True):
            self._link(agent, member, place)
        if not self._report.problems:
            for agent, (place, _) in zip(agents, members, strict=True):
                self._check_tool_names(agent, place)
        return self._agents

    def _keywords(
        self, given: spec.Spec, place: Place, *skipped: str, **special: Callable[[Any], Any]
    ) -> Json:
        keywords = {}
        for key, value in given_fields(given).items():
            convert = special.get(key) or self._converters.get(key)
            if key not in skipped:
                with self._report.at((*place, key)):
                    keywords[key] = convert(value) if convert else value
        return keywords

    def _agent(self, member: spec.Member, place: Place) -> Agent[Any]:
        keywords = self._keywords(member, place, *_LISTS)
        if member.mcp_config:
            keywords["mcp_config"] = self._keywords(member.mcp_config, (*place, "mcp_config"))
        agent: Agent[Any] = Agent(**keywords)
        if self._agents.setdefault(member.name, agent) is not agent:
            message = f"An earlier agent is also named {member.name!r}. Rename one of them."
            self._report.add((*place, "name"), message)
        return agent

    def _link(self, agent: Agent[Any], member: spec.Member, place: Place) -> None:
        for key in _LISTS:
            made = []
            for index, entry in enumerate(getattr(member, key)):
                with self._report.at(inner := (*place, key, index)):
                    made += [(entry, part) for part in self._entry(key, entry, inner)]
            setattr(agent, key, _each_once(made) if key == "tools" else [part for _, part in made])

    def _entry(self, key: str, entry: Any, place: Place) -> list[Any]:
        if key == "tools":
            return self._tools(entry, place)
        if key == "handoffs":
            return self._handoffs(entry, place)
        if key == "mcp_servers":
            return [self._parts.mcp_server(entry)]
        kind = InputGuardrail if key == "input_guardrails" else OutputGuardrail
        return [self._parts.guardrail(entry, kind)]

    def _tools(self, entry: Any, place: Place) -> list[Tool]:
        if isinstance(entry, spec.TaggedTools):
            return list(self._registry.tagged(entry.tag))
        if isinstance(entry, spec.AgentTool):
            run_hooks = partial(self._parts.instance, kind=RunHooks)
            options = self._keywords(entry, place, hooks=run_hooks)
            if not (agent := options.pop("agent", None)):
                return []
            name, description = options.pop("name", None), options.pop("description", None)
            return [agent.as_tool(name, description, **options)]
        if not isinstance(entry, spec.UsedTool):
            return self._parts.tools(entry)
        options = self._keywords(entry, place, "use", "settings")
        tools = self._parts.tools(entry)
        if len(tools) > 1 and options.keys() & {"name", "description"}:
            raise UserError(f"These are {len(tools)} tools, so they cannot share a name or text.")
        return [with_options(tool, options) for tool in tools]

    def _handoffs(self, entry: Any, place: Place) -> list[Agent[Any] | Handoff[Any, Any]]:
        if not isinstance(entry, spec.Route):
            return [self._target(entry)]
        if entry.sees == "payload" and entry.input_type is None:
            self._report.add((*place, "sees"), "There is no payload without an input_type.")
        takes = ["context"] if entry.input_type is None else ["context", "payload"]
        options = self._keywords(entry, place, on_handoff=lambda f: self._parts.function(f, *takes))
        if options.keys() != entry.model_fields_set:
            return []
        route = handoff(
            options.pop("to"),
            tool_name_override=options.pop("name", None),
            tool_description_override=options.pop("description", None),
            input_filter=options.pop("sees", None),
            **options,
        )
        return [route]

    def _target(self, name: Any) -> Agent[Any]:
        """An agent of the team, or one that is written in Python."""
        if isinstance(name, str):
            if member := named(name, self._agents):
                return member
            if ":" not in name and canonical(name) not in self._registry.names:
                raise UserError(self._no_agent(name))
        if not isinstance(name, spec.Use):
            return self._parts.instance(name, Agent)
        # Made once, or those who share a target would lead to several agents of one name.
        if not any(use == name for use, _ in self._made_agents):
            self._made_agents.append((name, self._parts.instance(name, Agent)))
        return next(agent for use, agent in self._made_agents if use == name)

    def _no_agent(self, name: str) -> str:
        return f"The team has no agent named {name!r:.100}.{suggestion(name, self._agents)}"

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


def _each_once(made: list[tuple[Any, Any]]) -> list[Tool]:
    """A tag leaves out a tool that is also listed by name, or the options given there are void."""

    def identity(tool: Any) -> int:
        return id(getattr(tool, "on_invoke_tool", tool))  # A copy with options shares this.

    seen = {identity(tool) for entry, tool in made if not isinstance(entry, spec.TaggedTools)}
    tools = []
    for entry, tool in made:
        if not isinstance(entry, spec.TaggedTools) or identity(tool) not in seen:
            seen.add(identity(tool))
            tools.append(tool)
    return tools
