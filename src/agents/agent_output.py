"""The type of an agent's final output."""

from __future__ import annotations

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from typing_extensions import TypedDict

from agents._core.schema import InvalidValue, loaded, unfenced
from agents._core.util import Json

__all__ = ["AgentOutputSchema", "AgentOutputSchemaBase"]

# Some chat templates open the tag themselves, so that the reply only closes it, on its own line.
_THINKING = re.compile(
    r"\A\s*(?:<(think|thinking)>.*?(?:</\1>|\Z)|(?![\s{\[\"`])(?:.*?\n)?</think>(?=\s))\s*",
    re.DOTALL,
)
_OBJECT = re.compile(r'\s*(\[\s*)?\{\s*["}]')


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
        from agents._core.type_schema import Schema, is_object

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
        return self._parsed(json_str, self._schema.parse_stored)

    def _parsed(self, text: str, parse: Callable[[str], Any]) -> Any:
        if not self._is_wrapped:
            return parse(text)
        try:
            return parse(text)["response"]
        except InvalidValue as as_sent:
            try:  # A model that answers in a message tends to leave the wrapper out.
                loaded(text, exact=False)
                return parse(f'{{"response":{text}}}')["response"]
            except InvalidValue:
                raise as_sent from None


class PayloadSchema(AgentOutputSchema):
    """The type of a handoff's payload or an agent's parameters, held to a tool's rules."""

    def validate_json(self, json_str: str) -> Any:
        return self._parsed(json_str, self._schema.parse)


def read_answer(schema: AgentOutputSchemaBase, said: str, *, is_message: bool) -> tuple[str, Any]:
    """A model's answer: the JSON to keep, from which `validate_json` gives it again, and its value.

    Raises what `validate_json` does.
    """
    said = _THINKING.sub("", said) if is_message else said
    text = unfenced(said)
    if type(schema) is not AgentOutputSchema:
        return text, schema.validate_json(text)
    try:
        return text, schema._parsed(text, schema._schema.parse_answer)
    except InvalidValue:
        # An object that does not fit is a mistake to correct, and no answer in words.
        is_prose = is_message and said.strip() and not _OBJECT.match(text)
        if not (is_prose and schema._is_wrapped and schema._schema.takes_text("response")):
            raise
    text = json.dumps({"response": said.strip()}, ensure_ascii=False)
    return text, schema.validate_json(text)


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
