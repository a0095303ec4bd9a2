"""Builds `openai.types` objects, unvalidated and only when a program asks to see one."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, get_args

from agents._util import Json


def output_item(data: Json) -> Any:
    """A `ResponseOutputMessage` or the like. An item of a type unknown to `openai` stays a dict."""
    cls = _classes("ResponseOutputItem").get(data.get("type", "message"))
    return cls.model_construct(**data) if cls else data


def stream_event(data: Json) -> Any:
    """A `ResponseTextDeltaEvent` or the like."""
    return _event_builder(data["type"])(**data)


@cache
def _event_builder(kind: str) -> Callable[..., Any]:
    import openai

    build: Callable[..., Any]
    build = _classes("ResponseStreamEvent").get(kind, openai.BaseModel).model_construct
    return build


@cache
def _classes(union: str) -> dict[str, Any]:
    """The members of one of openai's tagged unions, by their `type`."""
    from openai.types import responses

    members = get_args(get_args(getattr(responses, union))[0])
    return {get_args(cls.model_fields["type"].annotation)[0]: cls for cls in members}
