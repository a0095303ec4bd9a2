"""Talking to one A2A server, through the official client."""

from __future__ import annotations

import asyncio
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import cast
from urllib.parse import urlsplit

import httpx2
from a2a import types
from a2a.client import A2ACardResolver, Client, ClientConfig, ClientFactory
from a2a.client.errors import A2AClientError
from a2a.utils.errors import A2AError, TaskNotFoundError
from google.protobuf.json_format import ParseError

from agents._core.failure import is_transient
from agents._core.util import logger, uninterrupted
from agents.a2a import parts
from agents.exceptions import ModelBehaviorError
from agents.serving import trace_headers

MAX_REPLY_CHARS = 10_000_000
_CONNECT_SECONDS = 10
_CANCEL_SECONDS = 5
_FIRST_POLL_SECONDS, _LAST_POLL_SECONDS = 0.05, 2.0
_POLL_FAILURES_BORNE = 3


class RemoteAgentError(ModelBehaviorError):
    """A remote agent could not be reached, took too long, or failed at its task."""


@dataclass
class Progress:
    """What a server has said about one task so far."""

    on_text: Callable[[str], None]
    context_id: str = ""
    task_id: str = ""
    status: types.TaskStatus = field(default_factory=types.TaskStatus)
    artifacts: dict[str, str] = field(default_factory=dict)

    @property
    def is_settled(self) -> bool:
        """Whether the task has ended, or waits for the caller or for the server's staff."""
        if parts.awaited_in(self.status) == "staff":
            return True
        return self.status.state not in (types.TaskState.TASK_STATE_UNSPECIFIED, *parts.UNDER_WAY)

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, (text.strip("\n") for text in self.artifacts.values())))

    @property
    def note(self) -> str:
        """The words of its status."""
        return parts.as_text(part for part in self.status.message.parts if part.HasField("text"))

    def take(self, event: types.StreamResponse) -> None:
        if event.HasField("task"):
            self.take_task(event.task)
        elif event.HasField("message"):
            self.context_id = event.message.context_id or self.context_id
            self.status = types.TaskStatus(state=types.TaskState.TASK_STATE_COMPLETED)
            self._take_artifact(types.Artifact(parts=event.message.parts))
        elif event.HasField("status_update"):
            change = event.status_update
            self.context_id, self.task_id = change.context_id, change.task_id
            self.status = change.status
        elif event.HasField("artifact_update"):
            self._take_artifact(event.artifact_update.artifact, event.artifact_update.append)

    def take_task(self, task: types.Task) -> None:
        self.context_id, self.task_id, self.status = task.context_id, task.id, task.status
        self.artifacts = {each.artifact_id: parts.as_text(each.parts) for each in task.artifacts}
        self._announce()

    def _take_artifact(self, artifact: types.Artifact, append: bool = False) -> None:
        before = self.artifacts.get(artifact.artifact_id, "") if append else ""
        self.artifacts[artifact.artifact_id] = before + parts.as_text(artifact.parts)
        self._announce()

    def _announce(self) -> None:
        if len(text := self.text) > MAX_REPLY_CHARS:
            raise ValueError(f"Its reply is longer than {MAX_REPLY_CHARS:,} characters.")
        self.on_text(text)


@dataclass
class Peer:
    url: str
    headers: Mapping[str, str] = field(repr=False)
    timeout: float | None
    _card: types.AgentCard | None = field(default=None, repr=False, compare=False)

    async def card(self) -> types.AgentCard:
        async with self.connected() as connection:
            return connection.card

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[Connection]:
        """One exchange, within the time limit. A task that is left working is cancelled."""
        async with httpx2.AsyncClient(
            headers={**self.headers, **trace_headers.outgoing()},
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            verify=_tls(),
        ) as http:
            connection = None
            try:
                async with asyncio.timeout(self.timeout):
                    self._card = card = self._card or await self._fetch_card(http)
                    connection = Connection(http, card)
                    yield connection
            except TimeoutError:
                if connection and connection.spare_awaited_result():
                    raise RemoteAgentError(
                        f"The agent at {self.url} is still waiting for a result after "
                        f"{self.timeout:g} s. Its task goes on: resume to wait again."
                    ) from None
                raise RemoteAgentError(
                    f"The agent at {self.url} took more than {self.timeout:g} s. Raise timeout=."
                ) from None
            except (A2AError, ParseError, ValueError) as error:
                self._card = None
                failure = RemoteAgentError(self._explained(error))
                has_not_arrived = not connection or (
                    _could_not_connect(error) and not connection.has_task
                )
                failure.is_retryable = has_not_arrived and is_transient(error)
                raise failure from error
            finally:
                if connection:
                    await uninterrupted(connection.close())

    async def _fetch_card(self, http: httpx2.AsyncClient) -> types.AgentCard:
        card = await A2ACardResolver(http, self.url).get_agent_card()
        # A card does not get to say where credentials go. Behind a proxy it is often wrong anyway.
        given = urlsplit(self.url)
        for each in card.supported_interfaces:
            each.url = (
                urlsplit(each.url)._replace(scheme=given.scheme, netloc=given.netloc).geturl()
            )
        return card

    def _explained(self, error: Exception) -> str:
        cause = error.__cause__
        if _could_not_connect(error):
            return f"Cannot connect to the agent at {self.url}. Start it, or check url=."
        if isinstance(cause, httpx2.HTTPStatusError):
            status = cause.response.status_code
            remedy = {
                401: "Check token=.",
                403: "It does not let this caller do that.",
                404: "url= is what comes before /.well-known/agent-card.json.",
                421: "Add this name to its allowed_hosts.",
            }.get(status, "")
            return f"The agent at {self.url} answered with HTTP {status}. {remedy}".strip()
        return f"The exchange with the agent at {self.url} failed: {error!s:.500}"


class Connection:
    def __init__(self, http: httpx2.AsyncClient, card: types.AgentCard) -> None:
        config = ClientConfig(
            httpx_client=http,
            supported_protocol_bindings=["JSONRPC", "HTTP+JSON"],
        )
        self.card = card
        self._client: Client = ClientFactory(config).create(card)
        self._progress: Progress | None = None

    @property
    def has_task(self) -> bool:
        return bool(self._progress and self._progress.task_id)

    def spare_awaited_result(self) -> bool:
        """Keep `close` from cancelling a task that waits for a result, which would be lost."""
        if is_awaited := bool(self._progress and parts.awaited_in(self._progress.status)):
            self._progress = None
        return is_awaited

    async def task(self, task_id: str) -> types.Task | None:
        with suppress(TaskNotFoundError):
            return await self._client.get_task(types.GetTaskRequest(id=task_id))
        return None

    async def send(self, message: types.Message, progress: Progress) -> None:
        """Send a message, and see its task through until it is settled."""
        self._progress = progress
        request = types.SendMessageRequest(message=message)
        # A new task that cannot be streamed is polled, so that there is an id to cancel it by.
        if not (self.card.capabilities.streaming or message.task_id):
            request.configuration.return_immediately = True
        events = self._client.send_message(request)
        try:
            async with aclosing(cast("AsyncGenerator[types.StreamResponse]", events)) as stream:
                async for event in stream:
                    progress.take(event)
                    # A task that is being continued may first be shown as it stood.
                    is_stale = message.task_id and event.HasField("task")
                    if progress.is_settled and not is_stale:
                        break
        except asyncio.CancelledError:
            progress.task_id = progress.task_id or message.task_id
            raise
        except A2AClientError:
            if not progress.task_id:
                raise
            logger.warning("The stream of task %r broke, so it will be polled.", progress.task_id)
        await self.follow(progress)

    async def follow(self, progress: Progress) -> None:
        self._progress, pause, failures = progress, _FIRST_POLL_SECONDS, 0
        while not progress.is_settled:
            if not progress.task_id:
                raise ValueError("It sent neither a message nor a task.")
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LAST_POLL_SECONDS)
            try:
                task = await self._client.get_task(types.GetTaskRequest(id=progress.task_id))
            except A2AClientError:
                if (failures := failures + 1) > _POLL_FAILURES_BORNE:
                    raise
            else:
                failures = 0
                progress.take_task(task)

    async def close(self) -> None:
        progress = self._progress
        if progress and progress.task_id and not progress.is_settled:
            try:
                async with asyncio.timeout(_CANCEL_SECONDS):
                    await self._client.cancel_task(types.CancelTaskRequest(id=progress.task_id))
            except (A2AError, ParseError, TimeoutError):
                logger.warning("Remote task %r may still be running.", progress.task_id)


def _could_not_connect(error: Exception) -> bool:
    return isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)


@cache
def _tls() -> ssl.SSLContext:
    """Loading the certificates is most of the cost of a client."""
    return httpx2.create_ssl_context()
