"""Finds the Python object behind a name in a team."""

from __future__ import annotations

import inspect
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Generic, ParamSpec, TypeAlias, TypeVar, get_origin

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from agents._core.util import Json
from agents.agent import Agent
from agents.exceptions import UserError
from agents.teams.importing import Importer
from agents.teams.problems import suggestion
from agents.teams.spec import Use
from agents.tool import FunctionTool

Names: TypeAlias = Mapping[str, Any] | ModuleType
P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Factory(Generic[P, T]):
    make: Callable[P, T]

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.make(*args, **kwargs)


def factory(make: Callable[P, T]) -> Factory[P, T]:
    """Mark a function or class that a team calls, with its `settings`, to get what it uses.

    A `*args` parameter takes a list under its name. Register a subclass of `Agent` as
    `factory(TheClass)` to use it without imports.

    As an agent's `type`, a setting whose hint is `Agent`, or a list of them, takes agents' names.
    Those get their tools and handoffs later, so do not clone them. The file's tools, handoffs,
    guardrails, capabilities and MCP servers are added to the type's own, and its `requires` cannot
    be replaced. Other keys are passed to it if it takes them, and otherwise set afterwards.
    """
    if not callable(make) or inspect.iscoroutinefunction(make):
        raise UserError(f"A factory is a class or a sync function, not {make!r:.100}.")
    return Factory(make)


def canonical(name: str) -> str:
    """Names are matched in this form, as é may be saved as one character or as two."""
    return unicodedata.normalize("NFC", name)


class Registry:
    """The caller's names come first, then the plugins'. With no importer, there is nothing else."""

    def __init__(self, given: Names | None, importer: Importer | None) -> None:
        if not isinstance(given, Mapping | ModuleType | None):
            raise UserError(f"registry is a dict of names, or a module, not {given!r:.100}.")
        self._given = _by_name(given or {})
        self._plugins: dict[str, Json] = {}
        self._importer = importer

    def add_plugin(self, name: str) -> None:
        if self._importer is None:
            raise UserError("Plugins are not imported with imports=False. Use registered names.")
        self._plugins[name] = _by_name(self._importer.module(name))

    @property
    def names(self) -> list[str]:
        return list({name: 0 for own in (self._given, *self._plugins.values()) for name in own})

    def resolve(self, reference: Any, built_in: Mapping[str, Any] | None = None) -> Any:
        """What a name, an import reference or a `Use` stands for. Factories are called."""
        name, settings = reference, None
        if isinstance(reference, Use):
            name, settings = reference.use, reference.settings
        name = canonical(name) if isinstance(name, str) else name
        found = self._find(name, built_in or {}) if isinstance(name, str) else name
        if isinstance(found, Factory):
            return _made(found.make, settings or {}, name)
        if settings is None:
            return found
        # Or else a team that is limited to registered names could call any of them as it loads.
        is_imported = isinstance(name, str) and ":" in name and name not in self._given
        if not is_imported or isinstance(found, FunctionTool) or not callable(found):
            raise UserError(f"{name!r:.100} takes no settings, as it is not a @factory.")
        return _made(factory(found).make, settings, name)

    def agent_type(self, reference: Any, built_in: Iterable[str]) -> Callable[..., Any]:
        """What makes agents of a type. Only what is meant for that is called as a team loads."""
        name = canonical(reference) if isinstance(reference, str) else reference
        found = self._find(name, dict.fromkeys(built_in)) if isinstance(name, str) else name
        if isinstance(found, Factory):
            return found.make
        is_class = isinstance(found, type) and issubclass(found, Agent)
        if is_class and (self._importer or not isinstance(name, str)):
            return factory(found).make
        if is_class:
            raise UserError(f"With imports=False, register the class as factory({found.__name__}).")
        raise UserError(
            f"{name!r:.100} is no type of agent. Name a subclass of Agent, or a @factory."
        )

    def tagged(self, tag: str) -> list[FunctionTool]:
        everything = (x for own in (self._given, *self._plugins.values()) for x in own.values())
        tools = {id(tool): tool for tool in everything if isinstance(tool, FunctionTool)}.values()
        if found := [tool for tool in tools if canonical(tag) in _tags(tool)]:
            return found
        known = sorted({own for tool in tools for own in _tags(tool)})
        remedy = suggestion(tag, known) or " Tags are looked for in plugins and the registry."
        raise UserError(f"No tool has the tag {tag!r}.{remedy}")

    def _find(self, name: str, built_in: Mapping[str, Any]) -> Any:
        if name in self._given:
            return self._given[name]
        if ":" in name:
            if self._importer:
                return self._importer.attribute(name)
            raise UserError(
                f"{name!r:.100} is not imported with imports=False. Use a registered name."
                + suggestion(name.partition(":")[2], self.names)
            )
        offers = {id(own[name]): plugin for plugin, own in self._plugins.items() if name in own}
        if len(offers) > 1:
            choices = " or ".join(f"{plugin}:{name}" for plugin in offers.values())
            raise UserError(f"Several plugins have a {name!r}. Write {choices}.")
        if offers:
            return self._plugins[offers.popitem()[1]][name]
        if name in built_in:
            return built_in[name]
        remedy = suggestion(name, [*self.names, *built_in])
        if self._importer and "." in name:
            remedy = f" Did you mean {':'.join(name.rsplit('.', 1))!r:.100}?"
        elif self._importer and not remedy:
            remedy = " List its module under plugins, or write pkg.module:name."
        raise UserError(f"Nothing is registered as {name!r:.100}.{remedy}")


def _tags(tool: FunctionTool) -> list[str]:
    return [canonical(tag) for tag in ([tool.tags] if isinstance(tool.tags, str) else tool.tags)]


def _by_name(names: Names) -> Json:
    offered = _names_in(names) if isinstance(names, ModuleType) else names
    return {canonical(str(name)): value for name, value in offered.items()}


def _names_in(module: ModuleType) -> Json:
    listed = getattr(module, "__all__", None)
    if listed is None:
        listed = [name for name, value in vars(module).items() if _is_offered(module, name, value)]
    names = {name: getattr(module, name) for name in listed}
    return {tool.name: tool for tool in names.values() if isinstance(tool, FunctionTool)} | names


def _is_offered(module: ModuleType, name: str, value: Any) -> bool:
    """Not the functions and classes that it only imports: `system` is no tool of its making."""
    if name.startswith("_") or name == "annotations" or isinstance(value, ModuleType | str | int):
        return False
    if not callable(value) or isinstance(value, Factory | FunctionTool) or get_origin(value):
        return True
    return getattr(value, "__module__", None) == module.__name__


def _made(make: Callable[..., Any], settings: Json, name: object) -> Any:
    with making(name):
        return called(make, _keywords(make, settings))


@contextmanager
def making(name: object) -> Iterator[None]:
    """Whatever a factory raises becomes a problem of the team's."""
    try:
        yield
    except Exception as error:
        why = error if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        raise UserError(f"{name!r:.100} could not be made. {why}") from error


def called(make: Callable[..., Any], keywords: Json) -> Any:
    """A setting that is named after `*args` supplies them."""
    signature = inspect.signature(make)
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_POSITIONAL and name in keywords:
            bound = signature.bind(**{k: v for k, v in keywords.items() if k != name})
            bound.apply_defaults()
            bound.arguments[name] = keywords[name]
            return make(*bound.args, **bound.kwargs)
    return make(**keywords)


def _keywords(make: Callable[..., Any], settings: Json) -> Json:
    """The settings, checked against the factory's signature and converted to its types."""
    signature = inspect.signature(make)
    with suppress(NameError):  # Hints may name types that only a type checker imports.
        signature = inspect.signature(make, eval_str=True)
    return {key: setting(key, value, signature.parameters) for key, value in settings.items()}


def takes_any(parameters: Mapping[str, inspect.Parameter]) -> bool:
    return any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def setting(key: str, value: Any, parameters: Mapping[str, inspect.Parameter]) -> Any:
    if key not in parameters:
        if not takes_any(parameters):
            raise UserError(f"It has no setting {key!r:.100}.{suggestion(key, parameters)}")
        return value
    takes_several = parameters[key].kind is inspect.Parameter.VAR_POSITIONAL
    if takes_several and not isinstance(value, list):
        raise UserError(f"Setting {key!r} is a list.")
    if (hint := parameters[key].annotation) is inspect.Parameter.empty:
        return value
    try:
        check = TypeAdapter(hint).validate_python
        return list(map(check, value)) if takes_several else check(value)
    except ValidationError as error:
        raise UserError(f"Setting {key!r}: {error.errors()[0]['msg']}.") from None
    except PydanticUserError:
        return value  # Pydantic does not know the type, so the factory must judge the value.
