"""The tools that agents list, and those that the team declares for them to share."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from agents._core.util import Json
from agents.agent import Agent
from agents.exceptions import UserError
from agents.lifecycle import RunHooks
from agents.teams import spec
from agents.teams.definitions import Definitions
from agents.teams.parts import Parts, as_tool, taking, with_options
from agents.teams.problems import AlreadyReported, Place, Report, suggestion
from agents.teams.registry import Registry, canonical
from agents.tool import FunctionTool, Tool


class Tools:
    def __init__(
        self,
        shared: Mapping[str, Any],
        registry: Registry,
        report: Report,
        definitions: Definitions,
        keywords: Callable[..., Json],
    ) -> None:
        self._shared, self._registry, self._report = shared, registry, report
        self._definitions, self._keywords = definitions, keywords
        self._keys = {canonical(key): key for key in shared}
        self._by_identity: dict[int, Tool] | None = None

    def make_shared(self) -> None:
        """A mistake in one is reported even if no agent lists it."""
        for key in self._shared:
            with suppress(AlreadyReported):
                self._get_shared(key)

    def is_shared(self, name: Any) -> bool:
        """In its own definition, a shared tool's name means what it does in Python."""
        key = self._keys.get(canonical(name)) if isinstance(name, str) else None
        return key is not None and not self._definitions.is_innermost(("tools", key))

    def listed(self, entries: Sequence[Any], place: Place) -> list[Tool]:
        made = zip(entries, self._report.each(place, entries, self._entry), strict=True)
        return _each_once([(entry, tool) for entry, tools in made for tool in _several(tools)])

    def step(self, entry: Any, place: Place) -> Any:
        """A plain function stays one unless it has options, as a step may take any value."""
        found, options = self._find(entry), self._options(entry, place)
        if isinstance(found, list | tuple):
            raise UserError("A step is one tool or function, and this is a list.")
        if isinstance(found, Agent) and not options:
            return found
        if isinstance(found, FunctionTool) or options:
            return with_options(as_tool(found), options)
        return taking(found, ("value",))

    def _entry(self, entry: Any, place: Place) -> Tool | list[Tool]:
        if isinstance(entry, spec.TaggedTools):
            return [self._as_declared(tool) for tool in self._registry.tagged(entry.tag)]
        options = self._options(entry, place)
        if isinstance(entry, spec.AgentTool):
            if "agent" not in options:
                raise AlreadyReported
            agent, name = options.pop("agent"), options.pop("name", None)
            shown = {"visible_to_user": True} if options.pop("visible_to_user", False) else {}
            tool = agent.as_tool(name, options.pop("description", None), **options)
            return with_options(tool, shown)
        found = self._find(entry)
        if not isinstance(found, list | tuple):
            return with_options(as_tool(found), options)
        if len(found) > 1 and options.keys() & {"name", "description"}:
            raise UserError(f"These are {len(found)} tools, so they cannot share a name or text.")
        return [with_options(as_tool(each), options) for each in found]

    def _options(self, entry: Any, place: Place) -> Json:
        if not isinstance(entry, spec.Offered):
            return {}
        run_hooks = partial(Parts(self._registry).instance, kind=RunHooks)
        return self._keywords(entry, place, "use", "settings", hooks=run_hooks)

    def _find(self, entry: Any) -> Any:
        name = entry.use if isinstance(entry, spec.Use) else entry
        if self.is_shared(name):
            if isinstance(entry, spec.Use) and entry.settings is not None:
                raise UserError(f"{name!r} is made under the team's tools. Put its settings there.")
            return self._get_shared(self._keys[canonical(name)])
        if self._shared and isinstance(name, str) and name.replace("-", "_").isidentifier():
            known = self._registry.names
            if canonical(name) not in known:
                others = [key for key in self._shared if self.is_shared(key)]
                remedy = suggestion(name, [*others, *known]) or " Write pkg.module:name."
                raise UserError(f"No tool is declared or registered as {name!r:.100}.{remedy}")
        return self._registry.resolve(entry)

    def _get_shared(self, key: str) -> Tool | list[Tool]:
        def make() -> Tool | list[Tool]:
            made = self._entry(entry := self._shared[key], ("tools", key))
            if isinstance(made, FunctionTool) and not (
                isinstance(entry, spec.Offered) and entry.name
            ):
                return with_options(made, {"name": key})
            return made

        return self._definitions.get(("tools", key), key, make)

    def _as_declared(self, tool: Tool) -> Tool:
        """Or a tag would get round the approval that the team's own declaration asks for."""
        if self._by_identity is None:
            self._by_identity = {}
            for key, entry in self._shared.items():
                is_ready = not self._definitions.is_under_way(("tools", key))
                if is_ready and not isinstance(entry, spec.AgentTool):
                    with suppress(AlreadyReported):
                        for each in _several(self._get_shared(key)):
                            self._by_identity.setdefault(_identity(each), each)
        return self._by_identity.get(_identity(tool), tool)


def _several(made: Tool | list[Tool]) -> list[Tool]:
    return made if isinstance(made, list) else [made]


def _identity(tool: Tool) -> int:
    return id(getattr(tool, "on_invoke_tool", tool))  # A copy with options shares this.


def _each_once(made: list[tuple[Any, Any]]) -> list[Tool]:
    """A tag leaves out a tool that is also listed by name, or the options given there are void."""
    seen = {_identity(tool) for entry, tool in made if not isinstance(entry, spec.TaggedTools)}
    tools = []
    for entry, tool in made:
        if not isinstance(entry, spec.TaggedTools) or _identity(tool) not in seen:
            seen.add(_identity(tool))
            tools.append(tool)
    return tools
