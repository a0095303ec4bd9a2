"""What the models of OpenAI's two APIs share."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

from agents.model_settings import ModelSettings
from agents.models.connection import OpenAIConnection
from agents.models.encoding import Target
from agents.models.endpoint import Endpoint
from agents.models.interface import ModelProvider, ModelRequest
from agents.models.profiles import profile_for
from agents.models.reading import ReplyReader
from agents.models.servers import OPENAI
from agents.models.wire_model import WireModel

if TYPE_CHECKING:
    from openai import AsyncOpenAI


class OpenAIModel(WireModel[OpenAIConnection]):
    """A model that is reached through an `openai` client."""

    _api: ClassVar[str]

    def __init__(self, model: str, openai_client: AsyncOpenAI | Endpoint | None = None) -> None:
        """Without a client, the default one is used, or the key and address in the environment."""
        self.model = model
        given = openai_client
        self._endpoint = given if isinstance(given, Endpoint) else Endpoint(client=given)
        self.default_settings: ModelSettings | None = None
        """Applied when a request sets neither `reasoning` nor `verbosity`."""

    def destination(self, provider: ModelProvider | None = None) -> object:
        return self._endpoint.destination()

    @abstractmethod
    def _body(
        self, request: ModelRequest, target: Target, connection: OpenAIConnection
    ) -> bytes: ...

    @abstractmethod
    def _reader(self, request: ModelRequest, target: Target) -> ReplyReader: ...

    async def _connect(self) -> OpenAIConnection:
        return await self._endpoint.connect()

    def _prepare(
        self, request: ModelRequest, connection: OpenAIConnection, stream: bool
    ) -> tuple[bytes, ReplyReader]:
        settings = request.settings
        if self.default_settings and settings.reasoning is None and settings.verbosity is None:
            request = replace(request, settings=self.default_settings.resolve(settings))
        origin, server = f"{self._api}:{connection.host}", connection.server
        if server is not OPENAI and not server.is_local:
            origin += f"/{server.name}"  # One gateway may stand in front of several providers.
        profile = profile_for(server.name, self.model)
        if profile.own_origin:
            origin += f"/{self.model}"
        target = Target(self.model, profile, origin, stream)
        return self._body(request, target, connection), self._reader(request, target)
