"""Builds `openai.types` objects, unvalidated and only when a program asks to see one."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, get_args

from agents._core.util import Json

_FLAT = (str, int, str | None, int | None)


def output_item(data: Json) -> Any:
    """A `ResponseOutputMessage` or the like. An item of a type unknown to `openai` stays a dict."""
    cls = _classes("ResponseOutputItem").get(data.get("type", "message"))
    return cls.model_construct(**in_output_form(data)) if cls else data


def in_output_form(data: Json) -> Json:
    """An item as a response lists it. A message that a program made has no type and no parts."""
    if not isinstance(data.get("content"), str):
        return {"type": "message"} | data
    part = {"type": "output_text", "text": data["content"], "annotations": []}
    return {"type": "message"} | data | {"content": [part]}


def stream_event(data: Json) -> Any:
    """A `ResponseTextDeltaEvent` or the like."""
    return _event_builder(data["type"])(data)


@cache
def _event_builder(kind: str) -> Callable[[Json], Any]:
    import openai

    cls = _classes("ResponseStreamEvent").get(kind, openai.BaseModel)
    defaults = vars(cls.model_construct())
    nested = [n for n, f in cls.model_fields.items() if f.annotation not in _FLAT and n != "type"]
    assign = object.__setattr__

    def build(data: Json) -> Any:
        # Nearly every event is a delta, with nothing nested in it. For those, this gives what
        # `model_construct` does at a small part of the cost.
        if any(map(data.get, nested)):
            return cls.model_construct(**data)
        fields, extra = defaults | data, {}
        if len(fields) > len(defaults):
            extra = {name: fields.pop(name) for name in data if name not in defaults}
        event = cls.__new__(cls)
        assign(event, "__dict__", fields)
        assign(event, "__pydantic_extra__", extra)
        assign(event, "__pydantic_fields_set__", data.keys() - extra.keys())
        assign(event, "__pydantic_private__", None)
        return event

    return build


@cache
def _classes(union: str) -> dict[str, Any]:
    """The members of one of openai's tagged unions, by their `type`."""
    from openai.types import responses

    members = get_args(get_args(getattr(responses, union))[0])
    return {get_args(cls.model_fields["type"].annotation)[0]: cls for cls in members}
