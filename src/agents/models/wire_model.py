"""One call to a server, whole or streamed, in any wire format."""

from __future__ import annotations

import asyncio
from abc import abstractmethod
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from agents.exceptions import IncompleteReplyError, ModelBehaviorError, UserError
from agents.model_settings import DEFAULT_IDLE_TIMEOUT
from agents.models.connection import Connection
from agents.models.failures import default_advice
from agents.models.interface import ModelReply, ModelRequest, NativeModel, StreamPart
from agents.models.reading import ReplyReader, ReportedError
from agents.models.sse import SseDecoder, parse_object

if TYPE_CHECKING:
    import httpx2

    from agents.retry import ModelRetryAdvice, ModelRetryAdviceRequest

C = TypeVar("C", bound=Connection)

# After a stream's last event, reading on to its end lets the connection be used again.
_SECONDS_TO_HANG_UP = 0.25


class WireModel(NativeModel, Generic[C]):
    """A subclass supplies the connection, the request's body, and a reader for the reply."""

    _path: ClassVar[str]
    model: str

    @property
    def name(self) -> str:
        return self.model

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model!r})"

    @abstractmethod
    async def _connect(self) -> C: ...

    @abstractmethod
    def _prepare(
        self, request: ModelRequest, connection: C, stream: bool
    ) -> tuple[bytes, ReplyReader]: ...

    async def reply(self, request: ModelRequest) -> ModelReply:
        connection = await self._connect()
        body, reader = self._prepare(request, connection, stream=False)
        response = await connection.post(self._path, self.model, body, request.settings)
        with _reading(connection, response, reader):
            reply = reader.whole(parse_object(response.content))
        return self._labelled(reply, request, connection, response)

    async def stream(self, request: ModelRequest) -> AsyncGenerator[StreamPart, None]:
        connection = await self._connect()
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
                with _reading(connection, response, reader):
                    payloads = decoder.close() if chunk is None else decoder.feed(chunk)
                    while not reader.ended and (payload := next(payloads, None)) is not None:
                        for event in reader.feed(payload):
                            yield event
        with _reading(connection, response, reader):
            ending = reader.finish()
        if ending is None:
            raise _incomplete(failure, connection, idle, reader.partial_text) from failure
        events, reply = ending
        for event in events:
            yield event
        yield self._labelled(reply, request, connection, response)

    def get_retry_advice(self, request: ModelRetryAdviceRequest) -> ModelRetryAdvice | None:
        return default_advice(request, response_started=False)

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
            provider=connection.server.provider,
            response_id=reply.response_id,
            request_id=response.headers.get(connection.request_id_header),
            raw_usage=reply.raw_usage if request.settings.preserve_raw_usage else None,
        )


@contextmanager
def _reading(
    connection: Connection, response: httpx2.Response, reader: ReplyReader
) -> Iterator[None]:
    """Turns whatever a bad body makes a reader raise into an error that names the server."""
    try:
        yield
    except ReportedError as reported:
        message = f"{connection.host} reported an error: {reported}"
        error = connection.reported(message, response.request, reported.body)
        if text := reader.partial_text:
            raise IncompleteReplyError(message, text) from error
        raise error from None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, UserError) as error:
        message = (
            f"{connection.host} sent something that is not a reply of {response.url.path} "
            f"({type(error).__name__}: {error!s:.300}). Check that this is the API's address."
        )
        if text := reader.partial_text:
            raise IncompleteReplyError(message, text) from error
        raise ModelBehaviorError(message) from error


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
