"""Calls a model as the engine does, whole or streamed."""

import pytest

from agents.history import History
from agents.messages import Message, ToolCall, from_input
from agents.model_settings import ModelSettings
from agents.models.interface import ModelReply, ModelRequest

both_apis = pytest.mark.parametrize("api", ["chat", "responses"])
both_ways = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])


def request(input="hi", *, history=None, **fields):
    """Keywords are those of `ModelRequest` and of `ModelSettings`."""
    own = {name: fields.pop(name) for name in fields.keys() & ModelRequest.__dataclass_fields__}
    history = history or History.of(from_input(input))
    return ModelRequest(history=history, settings=ModelSettings(**fields), **own)


def after(reply, *more):
    """The history of a greeting, its reply and then more."""
    return History.of([Message("user", "hi"), *reply.items, *more])


async def ask(model, asked=None, streamed=False, events=None):
    asked = asked or request()
    if not streamed:
        return await model.reply(asked)
    events = [] if events is None else events
    async for part in model.stream(asked):
        events.append(part)
    reply = events.pop()
    assert isinstance(reply, ModelReply)
    return reply


def shown(events, kind="response.output_text.delta"):
    return "".join(e["delta"] for e in events if isinstance(e, dict) and e["type"] == kind)


def calls(reply):
    return [(i.call_id, i.name, i.arguments) for i in reply.items if isinstance(i, ToolCall)]
