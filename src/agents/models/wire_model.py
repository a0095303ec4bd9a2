"""One call to an OpenAI-compatible server, whole or streamed, in either wire format."""

from __future__ import annotations

import asyncio
from abc import abstractmethod
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

from agents.exceptions import IncompleteReplyError, ModelBehaviorError, UserError
from agents.model_settings import DEFAULT_IDLE_TIMEOUT, ModelSettings
from agents.models.connection import Connection
from agents.models.endpoint import Endpoint
from agents.models.interface import ModelReply, ModelRequest, NativeModel, StreamPart
from agents.models.reading import ReplyReader, ReportedError
from agents.models.sse import SseDecoder, parse_object

if TYPE_CHECKING:
    import httpx2
    from openai import AsyncOpenAI

# After a stream's last event, reading on to its end lets the connection be used again.
_SECONDS_TO_HANG_UP = 0.25


class WireModel(NativeModel):
    """A subclass supplies the format: the request's body, and a reader for the reply."""

    _api: ClassVar[str]
    _path: ClassVar[str]

    def __init__(self, model: str, openai_client: AsyncOpenAI | Endpoint | None = None) -> None:
        """Without a client, the default one is used, or the key and address in the environment."""
        self.model = model
        given = openai_client
        self._endpoint = given if isinstance(given, Endpoint) else Endpoint(client=given)
        self.default_settings: ModelSettings | None = None
        """Applied when a request sets neither `reasoning` nor `verbosity`."""

    @property
    def name(self) -> str:
        return self.model

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model!r})"

    @abstractmethod
    def _body(
        self, request: ModelRequest, connection: Connection, origin: str, stream: bool
    ) -> bytes: ...

    @abstractmethod
    def _reader(self, request: ModelRequest, origin: str) -> ReplyReader: ...

    async def reply(self, request: ModelRequest) -> ModelReply:
        connection = await self._endpoint.connect()
        body, reader = self._prepare(request, connection, stream=False)
        response = await connection.post(self._path, self.model, body, request.settings)
        with _reading(response, reader):
            reply = reader.whole(parse_object(response.content))
        return self._labelled(reply, request, connection, response)

    async def stream(self, request: ModelRequest) -> AsyncGenerator[StreamPart, None]:
        connection = await self._endpoint.connect()
        body, reader = self._prepare(request, connection, stream=True)
        idle = request.settings.idle_timeout or DEFAULT_IDLE_TIMEOUT
        try:
            async with asyncio.timeout(idle):
                response = await connection.post(
                    self._path, self.model, body, request.settings, stream=True
                )
        except TimeoutError as error:
            raise _incomplete(error, connection, idle, "") from error
        failure: Exception | None = None
        chunks = response.aiter_bytes()
        async with aclosing(response), aclosing(chunks):
            decoder = SseDecoder()
            chunk: bytes | None = b""
            while chunk is not None:
                try:
                    async with asyncio.timeout(_SECONDS_TO_HANG_UP if reader.ended else idle):
                        chunk = await anext(chunks, None)
                except Exception as error:  # Each transport has errors of its own.
                    failure = error
                    break
                with _reading(response, reader):
                    payloads = decoder.close() if chunk is None else decoder.feed(chunk)
                    while not reader.ended and (payload := next(payloads, None)) is not None:
                        for event in reader.feed(payload):
                            yield event
        with _reading(response, reader):
            ending = reader.finish()
        if ending is None:
            raise _incomplete(failure, connection, idle, reader.partial_text) from failure
        events, reply = ending
        for event in events:
            yield event
        yield self._labelled(reply, request, connection, response)

    def _prepare(
        self, request: ModelRequest, connection: Connection, stream: bool
    ) -> tuple[bytes, ReplyReader]:
        settings = request.settings
        if self.default_settings and settings.reasoning is None and settings.verbosity is None:
            request = replace(request, settings=self.default_settings.resolve(settings))
        origin = f"{self._api}:{connection.host}"
        return self._body(request, connection, origin, stream), self._reader(request, origin)

    def _labelled(
        self,
        reply: ModelReply,
        request: ModelRequest,
        connection: Connection,
        response: httpx2.Response,
    ) -> ModelReply:
        return ModelReply(
            reply.items,
            reply.usage,
            reply.finish,
            model=reply.model or self.model,
            provider=connection.provider,
            response_id=reply.response_id,
            request_id=response.headers.get("x-request-id"),
            raw_usage=reply.raw_usage if request.settings.preserve_raw_usage else None,
        )


@contextmanager
def _reading(response: httpx2.Response, reader: ReplyReader) -> Iterator[None]:
    """Turns whatever a bad body makes a reader raise into an error that names the server."""
    try:
        yield
    except ReportedError as reported:
        import openai

        message = f"{_host(response)} reported an error: {reported}"
        error = openai.APIError(message, response.request, body=reported.body)
        if text := reader.partial_text:
            raise IncompleteReplyError(message, text) from error
        raise error from None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, UserError) as error:
        message = (
            f"{_host(response)} sent something that is not a reply of {response.url.path} "
            f"({type(error).__name__}: {error!s:.300}). Check that this is the API's address."
        )
        if text := reader.partial_text:
            raise IncompleteReplyError(message, text) from error
        raise ModelBehaviorError(message) from error


def _host(response: httpx2.Response) -> str:
    return response.url.netloc.decode()


def _incomplete(
    failure: Exception | None, connection: Connection, idle: float, text: str
) -> IncompleteReplyError:
    remedy = "Set ModelSettings.retry to have such a call repeated."
    if isinstance(failure, TimeoutError):
        what = f"was silent for {idle:g} s"
        remedy = "Raise ModelSettings.idle_timeout, or set ModelSettings.retry."
    else:
        what = f"broke ({type(failure).__name__})" if failure else "ended before the reply did"
    return IncompleteReplyError(f"The stream from {connection.host} {what}. {remedy}", text)
