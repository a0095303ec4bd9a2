"""What every wrapper does with the models that it is given."""

from __future__ import annotations

import secrets

from agents.exceptions import UserError
from agents.models.interface import Model, ModelProvider, NativeModel
from agents.models.provider import inner_model
from agents.retry import ModelRetryAdvice, ModelRetryAdviceRequest


class Wrapper(NativeModel):
    """A model in front of one or more others."""

    def __init__(self, *models: str | Model) -> None:
        for model in models:
            if not (isinstance(model, str | Model) and model != ""):
                raise UserError(
                    f"{type(self).__name__} wraps a Model or a model's name, not {model!r:.200}."
                )
            inner_model(model)  # A mistyped fallback must not wait for an outage to be found.
        self.models = models

    @property
    def name(self) -> str:
        return self._inner.name

    @property
    def _inner(self) -> NativeModel:
        return inner_model(self.models[0])

    def destination(self, provider: ModelProvider | None = None) -> object:
        return self._inner.destination(provider)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.models))})"

    def get_retry_advice(self, request: ModelRetryAdviceRequest) -> ModelRetryAdvice | None:
        # Of several models, it is the last one's error that is raised.
        return inner_model(self.models[-1]).get_retry_advice(request)

    async def close(self) -> None:
        for model in self.models:
            if isinstance(model, Model):
                await model.close()


def new_call_id() -> str:
    return f"call_{secrets.token_hex(12)}"
