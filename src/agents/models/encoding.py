"""Joins a request's body from parts, so that only what is new in a turn is encoded."""

from __future__ import annotations

import copy
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from agents._core.hosted_tools import HostedTool
from agents._core.schema import NO_FIELDS
from agents._core.util import Json, json_bytes
from agents.exceptions import UserError
from agents.model_settings import ModelSettings, plain
from agents.models.connection import CLIENT_ARGUMENTS
from agents.models.interface import ModelRequest
from agents.models.profiles import Profile
from agents.models.schemas import Dialect, adapted, adapted_parameters
from agents.tool import FunctionTool

_MOST_CACHED_TOOLS = 4096

GO_ON = "Continue."
"""Said in the user's name to a server that will answer only a user."""


class Target(NamedTuple):
    """Whom a request is written for."""

    model: str
    profile: Profile
    origin: str
    stream: bool


class Function(NamedTuple):
    """A function tool or a handoff, as a model sees it."""

    name: str
    description: str
    parameters: Json
    strict: bool


def functions(request: ModelRequest) -> Iterator[Function]:
    for tool in request.tools:
        if isinstance(tool, FunctionTool):
            yield Function(
                tool.name, tool.description, tool.params_json_schema, tool.strict_json_schema
            )
    for way in request.handoffs:
        schema = way.input_json_schema or NO_FIELDS
        yield Function(way.tool_name, way.tool_description, schema, way.strict_json_schema)


class FunctionEncoder:
    """Adapts and encodes each definition once. Tools are mutable, so one is known by its value."""

    def __init__(self, wrap: Callable[[Json], Json]) -> None:
        self._wrap = wrap
        self._known: dict[tuple[str, str, bool, Dialect], tuple[Json, bytes]] = {}

    def __call__(self, function: Function, dialect: Dialect) -> bytes:
        key = function.name, function.description, function.strict, dialect
        known = self._known.get(key)
        if known is None or known[0] != function.parameters:
            if len(self._known) >= _MOST_CACHED_TOOLS:
                self._known.clear()
            schema, strict = adapted_parameters(function.parameters, function.strict, dialect)
            fields = function._replace(parameters=schema, strict=strict)._asdict()
            if not dialect.takes_strict:
                del fields["strict"]
            encoded = json_bytes(self._wrap(fields))
            known = self._known[key] = copy.deepcopy(function.parameters), encoded
        return known[1]


def output_format(request: ModelRequest) -> Json | None:
    """The schema that the provider is to enforce, if any."""
    schema = request.output_schema
    if schema is None or schema.is_plain_text():
        return None
    strict = schema.is_strict_json_schema()
    return {"name": "final_output", "strict": strict, "schema": schema.json_schema()}


_formats: dict[tuple[bytes, Dialect], Json] = {}


def adapted_format(request: ModelRequest, dialect: Dialect) -> Json | None:
    """`output_format`, as a provider takes it. Callers share the result, and must not change it."""
    if (given := output_format(request)) is None:
        return None
    key = json_bytes(given), dialect
    if (known := _formats.get(key)) is None:
        if len(_formats) >= _MOST_CACHED_TOOLS:
            _formats.clear()
        schema = adapted(copy.deepcopy(given["schema"]), given["strict"], dialect)
        known = _formats[key] = given | {"schema": schema}
    return known


def asking_for_json(output: Json) -> str:
    """The instruction that stands in for a schema which the model would not otherwise see."""
    schema = json.dumps(output["schema"], ensure_ascii=False)
    return f"Give your final answer as JSON alone, fitting this schema:\n{schema}"


def chosen(settings: ModelSettings, names: Iterable[str]) -> Json:
    """The settings of those names that are set."""
    values = vars(settings)
    return {name: plain(value) for name in names if (value := values[name]) is not None}


def elements(values: list[Any]) -> bytes:
    """A JSON array without its brackets, to be joined with others."""
    return json_bytes(values)[1:-1]


def request_body(fields: Json, settings: ModelSettings, **arrays: list[bytes]) -> bytes:
    """The fields that are not None, the extras in the settings, and the ready-encoded arrays."""
    return joined(with_extras(fields, settings), **arrays)


def with_extras(fields: Json, settings: ModelSettings) -> Json:
    fields = {name: value for name, value in fields.items() if value is not None}
    if settings.extra_args or settings.extra_body:
        for name, value in extra_fields(settings).items():
            if (data := plain(value)) is None and value is not None:  # It is `openai.omit`.
                fields.pop(name, None)
            else:
                fields[name] = data
    return fields


def extra_fields(settings: ModelSettings) -> Json:
    """What the `extra_` settings put in a request's body."""
    arguments = settings.extra_args or {}
    fields = {k: v for k, v in arguments.items() if k not in CLIENT_ARGUMENTS}
    return {**fields, **(arguments.get("extra_body") or {}), **(settings.extra_body or {})}


def joined(fields: Json, **arrays: list[bytes]) -> bytes:
    parts = [json_bytes(fields)[:-1]]
    for name, encoded in arrays.items():
        if name not in fields and (encoded or name != "tools"):
            parts += b',"%s":[' % name.encode(), b",".join(encoded), b"]"
    return b"".join((*parts, b"}"))


def forced_tool(settings: ModelSettings) -> str | None:
    """The name of the one tool that must be called, if there is one."""
    choice = settings.tool_choice
    return (
        choice if isinstance(choice, str) and choice not in ("auto", "required", "none") else None
    )


def asking_for_call(name: str | None) -> str:
    """The instruction for a model that cannot be forced."""
    return f"Reply by calling {name or 'one of your tools'}."


def refuse_responses_features(request: ModelRequest, api: str) -> None:
    if request.previous_response_id or request.conversation_id:
        raise UserError(
            f"{api} keeps no history on the server, so previous_response_id and "
            "conversation_id cannot work. Use a session, or an OpenAIResponsesModel."
        )
    for tool in request.tools:
        if isinstance(tool, HostedTool):
            raise UserError(
                f"{type(tool).__name__} needs the Responses API, and this model uses {api}. "
                "Use an OpenAIResponsesModel, or a function tool."
            )
