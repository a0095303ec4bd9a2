"""Builds `openai.types` objects when a program asks to see one, whether or not the data fits."""

from __future__ import annotations

from functools import cache
from typing import Any, get_args

from agents._core.util import Json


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
    cls = _classes("ResponseStreamEvent").get(data["type"])
    if cls is None:
        import openai

        return openai.BaseModel.model_construct(**data)
    if "delta" in data:  # Nearly every event. Validation is compiled, so it is the quicker way.
        try:
            return cls.model_validate(data, strict=True)
        except ValueError:
            pass
    return cls.model_construct(**data)


@cache
def _classes(union: str) -> dict[str, Any]:
    """The members of one of openai's tagged unions, by their `type`."""
    from openai.types import responses

    members = get_args(get_args(getattr(responses, union))[0])
    return {get_args(cls.model_fields["type"].annotation)[0]: cls for cls in members}
