"""What the engine asks of a model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from agents._core.openai_types import stream_event
from agents._core.util import Json
from agents.exceptions import UserError
from agents.history import History
from agents.items import ModelResponse, as_openai_item
from agents.messages import Item, from_input
from agents.model_settings import ModelSettings
from agents.models.events import replayed
from agents.usage import Usage

if TYPE_CHECKING:
    from agents.agent_output import AgentOutputSchemaBase
    from agents.handoffs import Handoff
    from agents.items import TResponseInputItem, TResponseStreamEvent
    from agents.models.sender import Sender
    from agents.retry import ModelRetryAdvice, ModelRetryAdviceRequest
    from agents.tool import Tool

__all__ = ["Model", "ModelProvider", "ModelReply", "ModelRequest", "ModelTracing", "NativeModel"]

passing_cache_key: ContextVar[str | None] = ContextVar("passing_cache_key", default=None)
"""Carries a request's key through a user's `get_response`, which has no parameter for it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelRequest:
    """Everything that a model is told for one reply."""

    history: History
    instructions: str | None = None
    tools: Sequence[Tool] = ()
    """The agent's enabled tools, and `final_output` if it has an output type."""

    handoffs: Sequence[Handoff[Any, Any]] = ()
    """Offered to the model as further tools."""

    output_schema: AgentOutputSchemaBase | None = None
    """Set only when the provider itself is to enforce the output type."""

    settings: ModelSettings = field(default_factory=ModelSettings)
    previous_response_id: str | None = None
    """With this or `conversation_id`, the server holds what came before `history`."""

    conversation_id: str | None = None
    idempotency_key: str | None = field(default=None, compare=False)
    """The same on every attempt at one turn of one run, in any process."""

    cache_key: str | None = field(default=None, compare=False)
    """The same for requests that begin alike, as those of one conversation do."""

    model_provider: ModelProvider | None = field(default=None, compare=False)
    """The run's provider, for the names inside a model that wraps others."""

    is_nested: bool = field(default=False, compare=False)
    """The run is inside a tool call, so its answer goes to that tool and not to the user."""

    sender: Sender | None = field(default=None, compare=False)
    """None if it is not real traffic, as in an evaluation, and so must teach nothing."""


@dataclass(frozen=True, slots=True)
class ModelReply:
    """A model's whole answer to one request."""

    items: Sequence[Item]
    usage: Usage = field(default_factory=Usage)
    finish: Literal["stop", "length", "filtered"] = "stop"
    """Whether the model finished, hit the token limit, or was stopped by a content filter."""

    model: str | None = None
    """The name of the model that answered."""

    provider: str | None = None
    response_id: str | None = None
    request_id: str | None = None
    raw_usage: Json | None = None
    seconds: float | None = field(default=None, compare=False)
    """How long it took. The run fills this in."""

    def to_response(self) -> ModelResponse:
        """The reply as `openai.types` objects."""
        output = [as_openai_item(item) for item in self.items]
        return ModelResponse(output, self.usage, self.response_id, self.request_id, self.raw_usage)


class NativeResponse(ModelResponse):
    """Keeps what `ModelResponse` has no field for, on its way through a user's `get_response`."""

    reply: ModelReply


@dataclass(frozen=True, slots=True)
class Restart:
    """In a stream: the attempt so far failed, and the reply begins again."""

    error: Exception


StreamPart: TypeAlias = "Json | TResponseStreamEvent | Restart | ModelReply"
"""Events in the Responses API's format, and last of all the whole reply."""


class ModelTracing(Enum):
    """How much a model may put in spans of its own."""

    DISABLED = 0
    ENABLED = 1
    ENABLED_WITHOUT_DATA = 2

    def is_disabled(self) -> bool:
        return self is ModelTracing.DISABLED

    def include_data(self) -> bool:
        return self is ModelTracing.ENABLED


class Model(ABC):
    """A model as the OpenAI Agents SDK defines one. New models are simpler as a `NativeModel`."""

    @abstractmethod
    async def get_response(
        self,
        system_instructions: str | None,
        input: str | list[TResponseInputItem],
        model_settings: ModelSettings,
        tools: list[Tool],
        output_schema: AgentOutputSchemaBase | None,
        handoffs: list[Handoff[Any, Any]],
        tracing: ModelTracing,
        *,
        previous_response_id: str | None,
        conversation_id: str | None,
        prompt: Any,
    ) -> ModelResponse:
        """The whole reply."""

    @abstractmethod
    def stream_response(
        self,
        system_instructions: str | None,
        input: str | list[TResponseInputItem],
        model_settings: ModelSettings,
        tools: list[Tool],
        output_schema: AgentOutputSchemaBase | None,
        handoffs: list[Handoff[Any, Any]],
        tracing: ModelTracing,
        *,
        previous_response_id: str | None,
        conversation_id: str | None,
        prompt: Any,
    ) -> AsyncIterator[TResponseStreamEvent]:
        """The reply as events, ending in a `ResponseCompletedEvent`."""

    def get_retry_advice(self, request: ModelRetryAdviceRequest) -> ModelRetryAdvice | None:
        """Whether a failed call is worth repeating. With None, the error's status decides."""
        return None

    async def close(self) -> None:  # noqa: B027
        """Release whatever the model holds open."""


class NativeModel(Model):
    """A model that takes a request and gives a reply. Only `reply` has to be written."""

    @property
    def name(self) -> str:
        """The model's name in traces."""
        return type(self).__name__

    def destination(self, provider: ModelProvider | None = None) -> object:
        """Equal for models that call the same server, and so may share the `extra_` settings."""
        return self

    @abstractmethod
    async def reply(self, request: ModelRequest) -> ModelReply:
        """The whole reply."""

    async def stream(self, request: ModelRequest) -> AsyncGenerator[StreamPart, None]:
        """The reply as it is made. By default, `reply` replayed as events."""
        reply = await self.reply(request)
        for event in replayed(reply):
            yield event
        yield reply

    async def on_transfer(self, items: Sequence[Item], agent: str, sender: Sender) -> None:
        """Staff have sent the message that ends `items` to an agent that this could have chosen."""

    async def get_response(self, *args: Any, **kwargs: Any) -> ModelResponse:
        """`reply`, with the parameters and result of `Model.get_response`."""
        reply = await self.reply(_request(*args, **kwargs))
        response = NativeResponse(**vars(reply.to_response()))
        response.reply = reply
        return response

    async def stream_response(
        self, *args: Any, **kwargs: Any
    ) -> AsyncIterator[TResponseStreamEvent]:
        """`stream`, with the parameters and events of `Model.stream_response`."""
        async with aclosing(self.stream(_request(*args, **kwargs))) as parts:
            async for part in parts:
                if not isinstance(part, Restart | ModelReply):
                    yield stream_event(part) if isinstance(part, dict) else part


def _request(
    system_instructions: str | None,
    input: str | list[TResponseInputItem],
    model_settings: ModelSettings,
    tools: list[Tool],
    output_schema: AgentOutputSchemaBase | None,
    handoffs: list[Handoff[Any, Any]],
    tracing: ModelTracing,
    previous_response_id: str | None = None,
    conversation_id: str | None = None,
    prompt: Any = None,
) -> ModelRequest:
    if prompt:
        raise UserError("Stored prompts are not supported. Pass the text as instructions.")
    history = History.continuing if previous_response_id or conversation_id else History.of
    return ModelRequest(
        history=history(from_input(input)),
        instructions=system_instructions,
        tools=tools,
        handoffs=handoffs,
        output_schema=output_schema,
        settings=model_settings,
        previous_response_id=previous_response_id,
        conversation_id=conversation_id,
        cache_key=passing_cache_key.get(),
    )


class ModelProvider(ABC):
    """Turns the model names of agents into models."""

    @abstractmethod
    def get_model(self, model_name: str | None) -> Model:
        """The model of that name, or the default one."""

    async def aclose(self) -> None:  # noqa: B027
        """Release whatever the provider holds open."""
