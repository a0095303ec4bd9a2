"""One declaration gives an endpoint's route, its validation and its part of the OpenAPI file."""

from __future__ import annotations

import inspect
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic.json_schema import models_json_schema
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from agents._core.util import Json
from agents.server.shapes import Failure, Queued
from agents.serving.callers import IS_STAFF
from agents.serving.refusal import Refusal, refusal_for
from agents.serving.service import Denied, json_response

_PARAMETER = re.compile(r"{(\w+)}")
_MAX_PROBLEMS = 5


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    handle: Callable[..., Awaitable[BaseModel | Response]]
    """Given the request, then what it `takes`. Its docstring describes the endpoint."""

    takes: type[BaseModel] | None = None
    """The body, or for any but a POST the query."""

    gives: type[BaseModel] | None = None
    error_headers: Mapping[str, str] = field(default_factory=dict)
    streams: bool = False
    """It can reply with server-sent events."""

    def route(self) -> Route:
        # An id may hold a slash, and %2F has been decoded by the time that routes are matched.
        return Route(_PARAMETER.sub(r"{\1:path}", self.path), self._respond, methods=[self.method])

    async def _respond(self, request: Request) -> Response:
        try:
            given = [await self._read(request, self.takes)] if self.takes else []
            reply = await self.handle(request, *given)
        except Denied:
            raise
        except Exception as error:
            refusal = refusal_for(error, for_staff=request.scope.get(IS_STAFF, False))
            return json_response(refusal.body, refusal.status, self.error_headers)
        return reply if isinstance(reply, Response) else json_response(plain(reply))

    async def _read(self, request: Request, shape: type[BaseModel]) -> BaseModel:
        try:
            if self.method != "POST":
                return shape.model_validate(dict(request.query_params))
            body = (await request.body()).removeprefix(b"\xef\xbb\xbf")
            return shape.model_validate_json(body.strip() or b"{}")
        except ValidationError as error:
            problems = (
                f"{_place(problem['loc']):.100}: {problem['msg']:.200}"
                for problem in error.errors()[:_MAX_PROBLEMS]
            )
            raise Refusal(400, "invalid_request", "; ".join(problems)) from None


def plain(shape: BaseModel) -> Json:
    return shape.model_dump(mode="json")


def _place(path: Sequence[int | str]) -> str:
    """A field's path, without pydantic's names for the members of a union."""
    return ".".join(str(step) for step in path if re.fullmatch(r"\w+", str(step))) or "body"


def openapi(title: str, endpoints: Sequence[Endpoint]) -> Json:
    shapes = [shape for each in endpoints for shape in (each.takes, each.gives) if shape]
    shapes += [Failure, Queued]
    references, definitions = models_json_schema(
        [(shape, "validation") for shape in dict.fromkeys(shapes)],
        ref_template="#/components/schemas/{model}",
    )
    schemas = {shape: schema for (shape, _), schema in references.items()}
    paths: dict[str, Json] = {}
    for each in endpoints:
        paths.setdefault(each.path, {})[each.method.lower()] = _operation(each, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": title, "version": version("handoff-agents")},
        "paths": paths,
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"token": []}, {}],
    }


def _operation(endpoint: Endpoint, schemas: Mapping[Any, Json]) -> Json:
    def content(shape: type[BaseModel]) -> Json:
        return {"application/json": {"schema": schemas[shape]}}

    takes, gives = endpoint.takes, endpoint.gives
    responses: Json = {"default": {"description": "An error.", "content": content(Failure)}}
    operation: Json = {
        "operationId": endpoint.handle.__name__,
        "summary": inspect.getdoc(endpoint.handle),
        "parameters": [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
            for name in _PARAMETER.findall(endpoint.path)
        ],
        "responses": responses,
    }
    if gives:
        responses["200"] = {"description": "Done.", "content": content(gives)}
    if not (gives or endpoint.streams) or (takes and "resume" in takes.model_fields):
        responses["204"] = {"description": "Done, with nothing to say."}
    if takes and endpoint.method != "POST":
        fields = takes.model_json_schema()["properties"].items()
        operation["parameters"] += [{"name": k, "in": "query", "schema": v} for k, v in fields]
    elif takes:
        operation["requestBody"] = {"content": content(takes)}
    if takes and "if_busy" in takes.model_fields:
        responses["202"] = {"description": "Stored, to be answered.", "content": content(Queued)}
    if endpoint.streams or (takes and "stream" in takes.model_fields):
        responses.setdefault("200", {"description": "Events.", "content": {}})
        responses["200"]["content"]["text/event-stream"] = {"schema": {"type": "string"}}
    return operation
