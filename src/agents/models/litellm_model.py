"""Any model that LiteLLM can reach."""

from __future__ import annotations

import asyncio
import json
import os
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import replace
from functools import cache
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from agents._core.util import Json, needs_extra
from agents.exceptions import IncompleteReplyError, ModelBehaviorError
from agents.model_settings import DEFAULT_IDLE_TIMEOUT
from agents.models.ban import refuse_if_banned
from agents.models.chat_reply import ChatReader
from agents.models.chatcmpl_helpers import HEADERS_OVERRIDE
from agents.models.default_models import get_default_model
from agents.models.encoding import Target
from agents.models.interface import (
    Model,
    ModelProvider,
    ModelReply,
    ModelRequest,
    NativeModel,
    StreamPart,
)
from agents.models.openai_chatcompletions import chat_body
from agents.models.profiles import Profile, profile_for
from agents.models.reading import ReportedError
from agents.models.servers import SERVERS

__all__ = ["LitellmModel", "LitellmProvider"]

# Unless these are set, LiteLLM downloads its tables from GitHub.
_OWN_TABLES = ("LITELLM_LOCAL_MODEL_COST_MAP", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS")
# LiteLLM's names for providers that we or genai-prices know by another.
_PROVIDERS = {name: server.provider for name, server in SERVERS.items()} | {
    "azure_ai": "azure",
    "bedrock": "aws",
    "bedrock_converse": "aws",
    "cohere_chat": "cohere",
    "fireworks_ai": "fireworks",
    "hosted_vllm": "vllm",
    "moonshot": "moonshotai",
    "ollama_chat": "ollama",
    "together_ai": "together",
    "vertex_ai": "google",
    "vertex_ai_beta": "google",
}


class LitellmModel(NativeModel):
    """`model` is LiteLLM's name for it. What is not given, LiteLLM finds in the environment.

    `extra_args` go to LiteLLM as keywords. It is imported at the first call, which takes seconds.
    Its tables are not downloaded unless `LITELLM_LOCAL_MODEL_COST_MAP` or
    `LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS` is `False`.
    """

    def __init__(self, model: str, base_url: str | None = None, api_key: str | None = None) -> None:
        self.model = model
        self.base_url = base_url
        self.api_key = api_key

    @property
    def name(self) -> str:
        return self.model

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model!r})"

    def destination(self, provider: ModelProvider | None = None) -> object:
        return "litellm", self.model.partition("/")[0], self.base_url

    async def reply(self, request: ModelRequest) -> ModelReply:
        refuse_if_banned("litellm")
        reader = ChatReader(self._origin)
        response = await _litellm().acompletion(**self._arguments(request, stream=False))
        with self._reading():
            reply = reader.whole(response.model_dump(warnings=False))
        return self._labelled(reply, request, response._hidden_params.get("custom_llm_provider"))

    async def stream(self, request: ModelRequest) -> AsyncGenerator[StreamPart, None]:
        refuse_if_banned("litellm")
        reader, litellm = ChatReader(self._origin), _litellm()
        idle = request.settings.idle_timeout or DEFAULT_IDLE_TIMEOUT
        try:
            async with asyncio.timeout(idle):
                chunks = await litellm.acompletion(**self._arguments(request, stream=True))
            async with aclosing(chunks):
                while True:
                    async with asyncio.timeout(idle):
                        chunk = await anext(chunks, None)
                    if chunk is None:
                        break
                    with self._reading():
                        events = reader.feed(chunk.model_dump(warnings=False))
                    for event in events:
                        yield event
        except TimeoutError as error:
            message = f"The stream of {self.model} was silent for {idle:g} s."
            raise IncompleteReplyError(message, reader.partial_text) from error
        except Exception as error:
            if not reader.partial_text:
                raise
            message = f"The stream of {self.model} broke ({type(error).__name__})."
            raise IncompleteReplyError(message, reader.partial_text) from error
        # LiteLLM makes up a finish reason for a stream that had none.
        if not (chunks.received_finish_reason and (ending := reader.finish())):
            message = f"The stream of {self.model} ended before the reply did."
            raise IncompleteReplyError(message, reader.partial_text)
        for event in ending[0]:
            yield event
        yield self._labelled(ending[1], request, chunks.custom_llm_provider)

    @property
    def _profile(self) -> Profile:
        """What the model's family needs. What its provider needs is LiteLLM's job."""
        return profile_for("litellm", self.model)

    @property
    def _origin(self) -> str:
        host = urlsplit(self.base_url or "").netloc.rpartition("@")[2]
        return f"litellm:{host}/{self.model}"

    def _arguments(self, request: ModelRequest, stream: bool) -> Json:
        settings = request.settings
        bare = replace(request, settings=replace(settings, extra_args=None, extra_body=None))
        target = Target(self.model, self._profile, self._origin, stream)
        # Decoded anew for each call, since LiteLLM edits the messages that it is given.
        limit = {"max_tokens": settings.max_tokens}
        body: Json = json.loads(chat_body(bare, target, limit))
        headers = {**(settings.extra_headers or {}), **(HEADERS_OVERRIDE.get() or {})}
        ours = {
            "base_url": self.base_url,
            "api_key": self.api_key,
            "max_retries": None if settings.retry is None else 0,
            "extra_headers": headers or None,
            "extra_query": settings.extra_query and dict(settings.extra_query),
            "extra_body": settings.extra_body and dict(settings.extra_body),
        }
        return body | {k: v for k, v in ours.items() if v is not None} | (settings.extra_args or {})

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (ReportedError, ValueError) as error:
            raise ModelBehaviorError(f"{self.model} gave no reply: {error}") from error

    def _labelled(
        self, reply: ModelReply, request: ModelRequest, provider: str | None
    ) -> ModelReply:
        return replace(
            reply,
            model=(reply.model or self.model).removeprefix(f"{provider}/"),
            provider=_PROVIDERS.get(provider or "", provider),
            raw_usage=reply.raw_usage if request.settings.preserve_raw_usage else None,
        )


class LitellmProvider(ModelProvider):
    """Takes every name to be one of LiteLLM's."""

    def get_model(self, model_name: str | None) -> Model:
        return LitellmModel(model_name or get_default_model())


@cache
def _litellm() -> Any:
    for variable in _OWN_TABLES:
        os.environ.setdefault(variable, "True")
    with needs_extra("litellm"):
        litellm: Any = import_module("litellm")
    litellm.suppress_debug_info = True  # Or it prints advertisements into the program's output.
    return litellm
