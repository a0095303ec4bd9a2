"""Models on OpenAI, or on whatever server its client points to."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Literal

from agents.exceptions import UserError
from agents.model_settings import ModelSettings
from agents.models.default_models import get_default_model, get_default_model_settings
from agents.models.endpoint import Endpoint, defaults
from agents.models.interface import Model, ModelProvider
from agents.models.openai_chatcompletions import OpenAIChatCompletionsModel
from agents.models.openai_responses import OpenAIResponsesModel

if TYPE_CHECKING:
    from openai import AsyncOpenAI

__all__ = [
    "OpenAIProvider",
    "set_default_openai_api",
    "set_default_openai_client",
    "set_default_openai_key",
]


class OpenAIProvider(ModelProvider):
    """What is not given comes from `set_default_openai_*`, then from the environment.

    A `base_url` that is another known provider's, or that comes with an `api_key`, is never sent
    OpenAI's key, organization, project or custom headers from the environment.
    """

    def __init__(
        self,
        *,
        api_key: str | None = None,
        base_url: str | None = None,
        openai_client: AsyncOpenAI | None = None,
        organization: str | None = None,
        project: str | None = None,
        use_responses: bool | None = None,
    ) -> None:
        if openai_client is not None and (api_key or base_url or organization or project):
            raise UserError(
                "Give OpenAIProvider either openai_client, or the key and address to make one."
            )
        self._use_responses = use_responses
        self._endpoint = Endpoint(
            client=openai_client,
            api_key=api_key,
            base_url=base_url,
            organization=organization,
            project=project,
        )

    def get_model(self, model_name: str | None) -> Model:
        responses = self._use_responses
        if responses is None:
            responses = defaults.api == "responses"
        cls = OpenAIResponsesModel if responses else OpenAIChatCompletionsModel
        model = cls(model_name or get_default_model(), self._endpoint)
        model.default_settings = _settings_for(model.model)
        return model


@lru_cache(maxsize=256)
def _settings_for(name: str) -> ModelSettings | None:
    settings = get_default_model_settings(name)
    return None if settings == ModelSettings() else settings


def set_default_openai_key(key: str, use_for_tracing: bool = True) -> None:
    """Use this key in place of `OPENAI_API_KEY`. Traces never go to OpenAI, whatever the flag."""
    defaults.key = key


def set_default_openai_client(client: AsyncOpenAI, use_for_tracing: bool = True) -> None:
    """Use this client for models given by name. Traces never go to OpenAI, whatever the flag."""
    defaults.client = client


def set_default_openai_api(api: Literal["chat_completions", "responses"]) -> None:
    """Choose the API for models given by name. It is "responses" to begin with."""
    if api not in ("chat_completions", "responses"):
        raise UserError(f'The API is "responses" or "chat_completions", not {api!r}.')
    defaults.api = api
