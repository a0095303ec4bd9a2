"""A Python type's schema and validator. This loads pydantic, so import it only to make one."""

from __future__ import annotations

import dataclasses
import json
from typing import Any, get_origin

from pydantic import BaseModel, PydanticUserError, RootModel, TypeAdapter, ValidationError
from typing_extensions import is_typeddict

from agents.exceptions import UserError
from agents.schema import InvalidValue, explained, strict_schema, with_root_inlined, without_nulls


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

    def parse(self, text: str) -> Any:
        """The value that `text` stands for. Null for a field that has a default means that."""
        try:
            if "null" in text:
                text = json.dumps(without_nulls(json.loads(text), self._plain, self._plain))
            return self.adapter.validate_json(text)
        except ValidationError as error:
            raise InvalidValue(explained(error)) from error
        except (json.JSONDecodeError, RecursionError) as error:
            raise InvalidValue(f"Invalid JSON: {error}") from error


def is_object(kind: Any) -> bool:
    kind = get_origin(kind) or kind
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return not issubclass(kind, RootModel)
    return dataclasses.is_dataclass(kind) or is_typeddict(kind)
