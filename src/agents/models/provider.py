"""The provider of a run that names none, and the models inside a model that wraps others."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from dataclasses import replace

from agents.model_settings import ModelSettings, has_extras, without_extras
from agents.models.adapter import as_native
from agents.models.interface import (
    Model,
    ModelProvider,
    ModelReply,
    ModelRequest,
    ModelTracing,
    NativeModel,
    StreamPart,
)
from agents.models.multi_provider import MultiProvider
from agents.retry import ModelRetryAdvice, ModelRetryAdviceRequest

default_provider = MultiProvider()


def inner_model(model: str | Model | None) -> NativeModel:
    """The model that another wraps. A name is looked up at each call, as an agent's is."""
    return _Named(model) if isinstance(model, str | None) else _untraced(model)


def resolve_model(
    model: str | Model, provider: ModelProvider | None
) -> tuple[NativeModel, ModelProvider | None]:
    """The model that will be called for a wrapped one, and the provider of the names inside it."""
    if isinstance(model, str):
        return _Named(model)._model(provider), None
    return _untraced(model), provider


def settings_for(
    model: NativeModel, settings: ModelSettings, owner: NativeModel, provider: ModelProvider | None
) -> ModelSettings:
    """Settings that were written for `owner`, as `model` may be sent them."""
    is_foreign = has_extras(settings) and not same_server(model, owner, provider)
    return without_extras(settings) if is_foreign else settings


def same_server(one: NativeModel, other: NativeModel, provider: ModelProvider | None) -> bool:
    return one is other or one.destination(provider) == other.destination(provider)


def _untraced(model: Model) -> NativeModel:
    return as_native(model, ModelTracing.DISABLED)  # The run's span already covers the call.


class _Named(NativeModel):
    """Goes where the run's provider sends the name, so that no call gets round a gateway."""

    def __init__(self, name: str | None) -> None:
        self._name = name
        self._usual = _untraced(default_provider.get_model(name))

    @property
    def name(self) -> str:
        return self._usual.name

    def destination(self, provider: ModelProvider | None = None) -> object:
        return self._model(provider).destination()

    async def reply(self, request: ModelRequest) -> ModelReply:
        return await self._model(request.model_provider).reply(_resolved(request))

    def stream(self, request: ModelRequest) -> AsyncGenerator[StreamPart, None]:
        return self._model(request.model_provider).stream(_resolved(request))

    def get_retry_advice(self, request: ModelRetryAdviceRequest) -> ModelRetryAdvice | None:
        return self._usual.get_retry_advice(request)

    def _model(self, provider: ModelProvider | None) -> NativeModel:
        if provider is None or provider is default_provider:
            return self._usual
        # A provider that knows no prefixes would send `ollama/NAME` to its own server.
        if "/" in (self._name or "") and not isinstance(provider, MultiProvider):
            return self._usual
        return _untraced(provider.get_model(self._name))


def _resolved(request: ModelRequest) -> ModelRequest:
    """A provider may answer a name with a wrapper of that name, which must not ask it again."""
    if request.model_provider in (None, default_provider):
        return request
    return replace(request, model_provider=None)
