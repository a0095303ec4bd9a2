"""The type of an agent's final output."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any

from typing_extensions import TypedDict

from agents._util import Json
from agents.schema import InvalidValue

__all__ = ["AgentOutputSchema", "AgentOutputSchemaBase"]


class AgentOutputSchemaBase(ABC):
    """Subclass this for an output with a hand-written schema or validation."""

    @abstractmethod
    def is_plain_text(self) -> bool:
        """Whether the output is just text, with no schema."""

    @abstractmethod
    def name(self) -> str:
        """The output's name, for traces and errors."""

    @abstractmethod
    def json_schema(self) -> Json:
        """The schema of the JSON object that the model must produce."""

    @abstractmethod
    def is_strict_json_schema(self) -> bool:
        """Whether the provider should enforce the schema."""

    @abstractmethod
    def validate_json(self, json_str: str) -> Any:
        """The output that `json_str` stands for. Raise `ModelBehaviorError` if it is invalid."""


class AgentOutputSchema(AgentOutputSchemaBase):
    """Any type that pydantic can validate. One that is no object travels as `{"response": ...}`."""

    def __init__(self, output_type: Any, strict_json_schema: bool = True) -> None:
        from agents.type_schema import Schema, is_object

        self.output_type = output_type
        self._is_wrapped = not is_object(output_type)
        typed_dict: Any = TypedDict
        wrapper = typed_dict("OutputType", {"response": output_type})
        self._schema = Schema(
            wrapper if self._is_wrapped else output_type,
            strict=strict_json_schema,
            owner=f"The output type {self.name()}",
        )

    def is_plain_text(self) -> bool:
        return self.output_type in (None, str)

    def name(self) -> str:
        kind = self.output_type
        return kind.__name__ if isinstance(kind, type) else str(kind)

    def json_schema(self) -> Json:
        return self._schema.json_schema

    def is_strict_json_schema(self) -> bool:
        return self._schema.strict

    def validate_json(self, json_str: str) -> Any:
        if not self._is_wrapped:
            return self._schema.parse(json_str)
        try:
            return self._schema.parse(json_str)["response"]
        except InvalidValue as as_sent:
            try:  # A model that answers in a message tends to leave the wrapper out.
                return self._schema.parse(f'{{"response":{json_str}}}')["response"]
            except InvalidValue:
                raise as_sent from None


def output_schema_of(output_type: Any) -> AgentOutputSchemaBase | None:
    """The schema for an agent's `output_type`, or None for plain text."""
    if output_type is None or output_type is str:
        return None
    if isinstance(output_type, AgentOutputSchemaBase):
        return None if output_type.is_plain_text() else output_type
    try:
        hash(output_type)
    except TypeError:
        return AgentOutputSchema(output_type)
    return _cached_schema(output_type)


_cached_schema = lru_cache(maxsize=256)(AgentOutputSchema)
