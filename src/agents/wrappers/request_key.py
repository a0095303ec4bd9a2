"""Tells whether two requests ask the same thing, of the same model."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Iterator

from agents.exceptions import UserError
from agents.messages import Item, Message, ProviderItem, ToolCall, ToolResult
from agents.models.encoding import functions, output_format
from agents.models.interface import Model, ModelProvider, ModelRequest
from agents.models.litellm_model import LitellmModel
from agents.models.provider import resolve_model
from agents.models.wire_model import WireModel
from agents.wrappers.base import Wrapper

_NO_EFFECT_ON_A_REPLY = ("retry", "timeout", "idle_timeout", "include_usage", "preserve_raw_usage")


def request_key(request: ModelRequest, items: Iterable[Item]) -> bytes:
    """A digest of the request, with `items` for its history."""
    # Unset ones are left out, so that a new kind of setting does not change stored keys.
    settings = {k: v for k, v in request.settings.to_json_dict().items() if v is not None}
    asked = [
        request.instructions,
        list(functions(request)),
        output_format(request),
        {name: value for name, value in settings.items() if name not in _NO_EFFECT_ON_A_REPLY},
        list(_meanings(items)),
    ]
    return hashlib.sha256(json.dumps(asked, default=repr).encode()).digest()


def model_key(model: str | Model, provider: ModelProvider | None, *, is_named: bool) -> object:
    """Stands for the model in any process. With `is_named`, a namespace tells it from others."""
    inner, provider = resolve_model(model, provider)
    if isinstance(inner, Wrapper):
        parts = [model_key(each, provider, is_named=is_named) for each in inner.models]
        return [type(inner).__name__, *parts]
    if isinstance(inner, WireModel | LitellmModel):
        return [type(inner).__name__, inner.name, inner.destination(provider)]
    if not is_named:
        raise UserError(
            f"A cache in a file cannot tell one {inner.name} from another. Give the cache a "
            'namespace="..." that no other model in that file has.'
        )
    return inner.name


def _meanings(items: Iterable[Item]) -> Iterator[object]:
    """Without ids and reasoning, which differ between two runs that went the same way."""
    numbers: dict[str, int] = {}
    for item in items:
        match item:
            case Message("assistant") if item.text:
                yield "assistant", item.text
            case Message(role, content):
                yield role, content, {k: v for k, v in item.extra.items() if k != "type"}
            case ToolCall(call_id, name, arguments):
                yield "call", numbers.setdefault(call_id, len(numbers)), name, arguments
            case ToolResult(call_id, output):
                yield "result", numbers.get(call_id), output
            case ProviderItem(kind):
                yield "provider", kind, item.id, item.extra
