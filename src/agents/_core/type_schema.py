"""A Python type's schema and validator. This loads pydantic, so import it only to make one."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator
from typing import Any, Literal, get_origin

from pydantic import BaseModel, PydanticUserError, RootModel, TypeAdapter, ValidationError
from typing_extensions import is_typeddict

from agents._core.schema import (
    InvalidValue,
    Reader,
    UnknownName,
    explained,
    is_simple,
    loaded,
    members,
    refuse_unknown,
    strict_schema,
    with_root_inlined,
)
from agents._core.util import Json
from agents.exceptions import UserError

_EXTRA_NAME = ("extra_forbidden", "unexpected_keyword_argument")


class Schema:
    """A type as the model sees it: its JSON schema, strict if it can be, and its validator."""

    def __init__(self, annotation: Any, *, strict: bool = True, owner: str) -> None:
        try:
            self.adapter: TypeAdapter[Any] = TypeAdapter(annotation)
            self._plain = with_root_inlined(self.adapter.json_schema())
        except PydanticUserError as error:
            raise UserError(
                f"{owner} has a type with no JSON schema. Use types that pydantic can validate: "
                f"{error.message}"
            ) from error
        tightened = strict_schema(self._plain) if strict else None
        self.strict = tightened is not None
        self.json_schema = tightened or self._plain
        nodes = list(_nodes(self._plain))
        self._allows_extras = any(
            "properties" in n and n.get("additionalProperties") for n in nodes
        )
        self._has_union = any(self._is_union(node) for node in nodes)

    def parse(self, text: str) -> Any:
        """The arguments that `text` stands for. Nothing in it is dropped, or read in two ways."""
        given = loaded(text)
        value, unknown = self._read(given)
        refuse_unknown(unknown)
        text = text if value == given else json.dumps(value)
        if not self._has_union:
            return self._validated(text)
        # If the member that has all the names is invalid, pydantic settles for one with fewer.
        if not self._allows_extras:
            return self._validated(text, "forbid")
        self._refuse_extras(json.dumps(self._read(given, drop_extras=True)[0]))
        return self._validated(text)

    def parse_answer(self, text: str) -> Any:
        """A model's answer. An unknown name is refused if a default would stand in for it."""
        given = loaded(text)
        value, unknown = self._read(given)
        text = text if value == given else json.dumps(value)
        if doubtful := [name for name in unknown if name.left_out]:
            try:
                self._refuse_extras(text)  # It may be an alias, which the schema does not show.
            except InvalidValue:
                refuse_unknown(doubtful)
        return self._validated(text)

    def parse_stored(self, text: str) -> Any:
        """A value that a program wrote or once accepted. Its type may have changed since."""
        given = loaded(text, exact=False)
        value, _ = self._read(given)
        return self._validated(text if value == given else json.dumps(value))

    def takes_text(self, name: str) -> bool:
        """Whether this field may be text, as opposed to a date or a number that is sent as text."""
        options = members(self._plain["properties"][name], self._plain)
        return any(each.get("type") == "string" and "format" not in each for each in options)

    def _read(self, given: Any, drop_extras: bool = False) -> tuple[Any, list[UnknownName]]:
        is_known = type(given) is dict and given.keys() <= self._plain.get("properties", {}).keys()
        if is_known and all(map(is_simple, given.values())):
            return given, []  # As for most calls.
        try:
            return Reader(self._plain, drop_extras=drop_extras).read(given, self._plain)
        except RecursionError as error:
            raise InvalidValue("Invalid JSON: it is nested too deeply") from error

    def _validated(self, text: str, extra: Literal["forbid"] | None = None) -> Any:
        try:
            return self.adapter.validate_json(text, extra=extra)
        except ValidationError as error:
            raise InvalidValue(explained(error)) from error

    def _refuse_extras(self, text: str) -> None:
        try:
            self.adapter.validate_json(text, extra="forbid")
        except ValidationError as error:
            if any(problem["type"] in _EXTRA_NAME for problem in error.errors()):
                raise InvalidValue(explained(error)) from error

    def _is_union(self, node: Json) -> bool:
        """Whether a value could be taken for either of two kinds of object, or of list."""
        if not isinstance(node.get("anyOf") or node.get("oneOf"), list):
            return False
        kinds = [member.get("type") for member in members(node, self._plain)]
        return kinds.count("object") > 1 or kinds.count("array") > 1


def _nodes(schema: Any) -> Iterator[Json]:
    if isinstance(schema, dict):
        yield schema
    if isinstance(schema, dict | list):
        for inner in schema.values() if isinstance(schema, dict) else schema:
            yield from _nodes(inner)


def is_object(kind: Any) -> bool:
    kind = get_origin(kind) or kind
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return not issubclass(kind, RootModel)
    return dataclasses.is_dataclass(kind) or is_typeddict(kind)
