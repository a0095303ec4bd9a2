"""Lets the engine use a `Model` written for the OpenAI Agents SDK."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from agents._core.util import Json
from agents.exceptions import IncompleteReplyError, ModelBehaviorError, UserError
from agents.items import as_input_items
from agents.messages import Item, from_dict, unmarked
from agents.model_settings import DEFAULT_IDLE_TIMEOUT
from agents.models.interface import (
    Model,
    ModelProvider,
    ModelReply,
    ModelRequest,
    ModelTracing,
    NativeModel,
    NativeResponse,
    StreamPart,
    passing_cache_key,
)
from agents.models.reading import ReportedError
from agents.models.responses_reply import ResponsesReader

if TYPE_CHECKING:
    from agents.retry import ModelRetryAdvice, ModelRetryAdviceRequest


def as_native(model: Model, tracing: ModelTracing) -> NativeModel:
    """The model itself, unless it has a `get_response` or `stream_response` of its own."""
    if isinstance(model, NativeModel) and not (
        _overrides(model, "get_response") or _overrides(model, "stream_response")
    ):
        return model
    if not hasattr(model, "get_response"):
        raise UserError(f"A model is a name or a Model, not {model!r:.200}.")
    return _Adapter(model, tracing)


def _overrides(model: NativeModel, method: str) -> bool:
    return getattr(getattr(model, method), "__func__", None) is not getattr(NativeModel, method)


class _Adapter(NativeModel):
    def __init__(self, model: Model, tracing: ModelTracing) -> None:
        self._model = model
        self._tracing = tracing

    @property
    def name(self) -> str:
        names = (getattr(self._model, attribute, None) for attribute in ("model", "name"))
        return next((name for name in names if isinstance(name, str)), type(self._model).__name__)

    def destination(self, provider: ModelProvider | None = None) -> object:
        model = self._model
        return model.destination(provider) if isinstance(model, NativeModel) else model

    async def reply(self, request: ModelRequest) -> ModelReply:
        restore = passing_cache_key.set(request.cache_key)
        try:
            response = await self._model.get_response(**self._arguments(request), **_state(request))
        finally:
            passing_cache_key.reset(restore)
        base = response.reply if isinstance(response, NativeResponse) else ModelReply(())
        return replace(
            base,
            items=[item if isinstance(item, Item) else from_dict(item) for item in response.output],
            # Such models often leave the count out, and a request that nobody counted looks free.
            usage=response.usage
            if isinstance(response, NativeResponse) or response.usage.requests
            else replace(response.usage, requests=1),
            model=base.model or self.name,
            response_id=response.response_id,
            request_id=response.request_id,
            raw_usage=response.raw_usage,
        )

    async def stream(self, request: ModelRequest) -> AsyncGenerator[StreamPart, None]:
        reader = ResponsesReader(origin="")
        try:
            async with aclosing(self._events(request)) as events:
                async for event in events:
                    reader.feed(_as_dict(event))
                    yield event
        except ReportedError as error:
            raise ModelBehaviorError(f"{self.name} reported an error: {error}") from None
        except _Stalled:
            message = f"The stream of {self.name} stalled for longer than the idle_timeout."
            raise IncompleteReplyError(message, reader.partial_text) from TimeoutError()
        if not (ending := reader.finish()):
            message = f"The stream of {self.name} ended without a response.completed event."
            raise IncompleteReplyError(message, reader.partial_text)
        reply = ending[1]
        yield reply if request.settings.preserve_raw_usage else replace(reply, raw_usage=None)

    def get_retry_advice(self, request: ModelRetryAdviceRequest) -> ModelRetryAdvice | None:
        return self._model.get_retry_advice(request) if isinstance(self._model, Model) else None

    async def _events(self, request: ModelRequest) -> AsyncGenerator[Any, None]:
        # Positional, as the OpenAI Agents SDK passes them: subclasses may have renamed them.
        arguments = self._arguments(request).values()
        events = aiter(self._model.stream_response(*arguments, **_state(request)))
        try:
            while True:
                idle = asyncio.timeout(request.settings.idle_timeout or DEFAULT_IDLE_TIMEOUT)
                restore = passing_cache_key.set(request.cache_key)
                try:
                    async with idle:
                        event = await anext(events, None)
                except TimeoutError:
                    if idle.expired():
                        raise _Stalled from None
                    raise
                finally:
                    passing_cache_key.reset(restore)
                if event is None:
                    return
                yield event
        finally:
            if isinstance(events, AsyncGenerator):
                await events.aclose()

    def _arguments(self, request: ModelRequest) -> Json:
        return {
            "system_instructions": request.instructions,
            "input": as_input_items(map(unmarked, request.history)),
            "model_settings": request.settings,
            "tools": list(request.tools),
            "output_schema": request.output_schema,
            "handoffs": list(request.handoffs),
            "tracing": self._tracing,
        }


class _Stalled(Exception):
    """Our timeout, as opposed to one that the model raised."""


def _state(request: ModelRequest) -> Json:
    return {
        "previous_response_id": request.previous_response_id,
        "conversation_id": request.conversation_id,
        "prompt": None,
    }


def _as_dict(event: Any) -> Json:
    if isinstance(event, dict):
        return dict(event)
    data: Json = event.model_dump(mode="json", exclude_unset=True, by_alias=True, warnings=False)
    return data | {"type": event.type}
