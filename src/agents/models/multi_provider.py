"""Sends a name such as `ollama/llama3.2` to the provider that its prefix stands for."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from agents.exceptions import UserError
from agents.models.anthropic_model import AnthropicModel
from agents.models.default_models import get_default_model, model_from_keys
from agents.models.endpoint import Endpoint
from agents.models.interface import Model, ModelProvider
from agents.models.litellm_model import LitellmModel
from agents.models.openai_chatcompletions import OpenAIChatCompletionsModel
from agents.models.openai_provider import OpenAIProvider
from agents.models.openai_responses import OpenAIResponsesModel
from agents.models.servers import SERVERS

if TYPE_CHECKING:
    from openai import AsyncOpenAI

__all__ = ["MultiProvider", "MultiProviderMap"]

_ENDPOINTS = {prefix: Endpoint(server) for prefix, server in SERVERS.items()}


class MultiProviderMap:
    """Prefixes of your own, and their providers."""

    def __init__(self) -> None:
        self._providers: dict[str, ModelProvider] = {}

    def add_provider(self, prefix: str, provider: ModelProvider) -> None:
        self._providers[prefix] = provider

    def remove_provider(self, prefix: str) -> None:
        del self._providers[prefix]

    def has_prefix(self, prefix: str) -> bool:
        return prefix in self._providers

    def get_provider(self, prefix: str) -> ModelProvider | None:
        return self._providers.get(prefix)

    def get_mapping(self) -> dict[str, ModelProvider]:
        return dict(self._providers)

    def set_mapping(self, mapping: dict[str, ModelProvider]) -> None:
        self._providers = dict(mapping)


class MultiProvider(ModelProvider):
    """A name without a prefix goes to an `OpenAIProvider`, made from the `openai_` arguments.

    A gateway's own names may have a slash. With a mode of "model_id", names with that kind of
    prefix go to the `OpenAIProvider` whole. Gateways use names such as `anthropic/NAME`, so
    `unknown_prefix_mode="model_id"` covers the prefixes of hosted providers too.

    `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY` apply, except to llama.cpp, Ollama or
    vLLM on this machine. A SOCKS5 proxy needs `socksio`. The `X-Stainless-` headers about your
    machine are sent only by a client of your own.
    """

    def __init__(
        self,
        *,
        provider_map: MultiProviderMap | None = None,
        openai_api_key: str | None = None,
        openai_base_url: str | None = None,
        openai_client: AsyncOpenAI | None = None,
        openai_organization: str | None = None,
        openai_project: str | None = None,
        openai_use_responses: bool | None = None,
        openai_prefix_mode: Literal["alias", "model_id"] = "alias",
        unknown_prefix_mode: Literal["error", "model_id"] = "error",
    ) -> None:
        if openai_prefix_mode not in ("alias", "model_id"):
            raise UserError('openai_prefix_mode is "alias" or "model_id".')
        if unknown_prefix_mode not in ("error", "model_id"):
            raise UserError('unknown_prefix_mode is "error" or "model_id".')
        self.provider_map = provider_map or MultiProviderMap()
        self.openai_provider = OpenAIProvider(
            api_key=openai_api_key,
            base_url=openai_base_url,
            openai_client=openai_client,
            organization=openai_organization,
            project=openai_project,
            use_responses=openai_use_responses,
        )
        self._openai_prefix_mode = openai_prefix_mode
        self._unknown_prefix_mode = unknown_prefix_mode
        given = openai_api_key, openai_base_url, openai_client, openai_organization, openai_project
        self._is_meant_for_openai = any(
            each is not None for each in (*given, openai_use_responses)
        ) or "model_id" in (openai_prefix_mode, unknown_prefix_mode)

    def get_model(self, model_name: str | None) -> Model:
        full_name = model_name or self._default_name()
        prefix, slash, name = full_name.partition("/")
        if not slash:
            return self.openai_provider.get_model(full_name)
        if not name:
            raise UserError(f"The model {full_name!r} needs a name after the slash.")
        if (provider := self.provider_map.get_provider(prefix)) is not None:
            return provider.get_model(name)
        if prefix == "litellm":
            return LitellmModel(name)
        if prefix in SERVERS and (self._unknown_prefix_mode == "error" or SERVERS[prefix].is_local):
            return _model_on(prefix, name)
        if prefix == "openai" and self._openai_prefix_mode == "alias":
            return self.openai_provider.get_model(name)
        if prefix == "openai" or self._unknown_prefix_mode == "model_id":
            return self.openai_provider.get_model(full_name)
        known = ", ".join(sorted({"openai", "litellm", *SERVERS, *self.provider_map.get_mapping()}))
        raise UserError(
            f"The model {full_name!r} has an unknown prefix. Use one of {known}, or write "
            f"'openai/{full_name}' to send the whole name to the server at OPENAI_BASE_URL."
        )

    async def aclose(self) -> None:
        """Close each provider, even if one fails to. The first failure is then raised."""
        failures: list[Exception] = []
        distinct = {id(each): each for each in self.provider_map.get_mapping().values()}
        for provider in distinct.values():
            try:
                await provider.aclose()
            except Exception as error:
                failures.append(error)
        if failures:
            raise failures[0]

    def _default_name(self) -> str:
        """A program that set up servers of its own does not expect a call to go elsewhere."""
        if self._is_meant_for_openai or self.provider_map.get_mapping():
            return get_default_model()
        return model_from_keys() or get_default_model()


def _model_on(prefix: str, name: str) -> Model:
    api = SERVERS[prefix].api
    if api == "messages":
        return AnthropicModel(name)
    cls = OpenAIResponsesModel if api == "responses" else OpenAIChatCompletionsModel
    return cls(name, _ENDPOINTS[prefix])
