"""Applies `ModelSettings.retry` and `ModelSettings.timeout` to any model."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Awaitable
from contextlib import aclosing
from dataclasses import replace
from typing import TypeVar

from agents._core.util import logger
from agents.exceptions import ModelTimeoutError
from agents.model_settings import ModelSettings
from agents.models.failures import default_advice, normalized
from agents.models.interface import ModelReply, ModelRequest, NativeModel, Restart, StreamPart
from agents.retry import (
    ModelRetryAdviceRequest,
    ModelRetrySettings,
    RetryPolicyContext,
    coerced,
    decide,
    retry_policies,
)

T = TypeVar("T")

DEFAULT_MAX_RETRIES = 2
LONGEST_SERVER_DELAY = 120.0


def with_retries(model: NativeModel, settings: ModelSettings) -> NativeModel:
    """The model, retried and timed as the settings say."""
    if settings.retry is None and settings.timeout is None:
        return model
    retry = coerced(ModelRetrySettings, settings.retry or ModelRetrySettings(max_retries=0))
    return _Retrying(model, retry, settings.timeout)


class _Retrying(NativeModel):
    def __init__(
        self, model: NativeModel, retry: ModelRetrySettings, timeout: float | None
    ) -> None:
        self._model = model
        self._retry = retry
        self._timeout = timeout

    @property
    def name(self) -> str:
        return self._model.name

    async def reply(self, request: ModelRequest) -> ModelReply:
        attempt = 0
        while True:
            attempt += 1
            try:
                return await self._before(self._deadline(), self._model.reply(request))
            except Exception as error:
                delay = await self._delay(error, attempt, request, stream=False, started=False)
                if delay is None:
                    raise
            await asyncio.sleep(delay)

    async def stream(self, request: ModelRequest) -> AsyncGenerator[StreamPart, None]:
        attempt = 0
        while True:
            attempt += 1
            deadline, started = self._deadline(), False
            try:
                async with aclosing(self._model.stream(request)) as parts:
                    while (part := await self._before(deadline, anext(parts, None))) is not None:
                        started = True
                        yield part
                return
            except Exception as error:
                delay = await self._delay(error, attempt, request, stream=True, started=started)
                if delay is None:
                    raise
                if started:
                    yield Restart(error)
            await asyncio.sleep(delay)

    def _deadline(self) -> float | None:
        return self._timeout and asyncio.get_running_loop().time() + self._timeout

    async def _before(self, deadline: float | None, work: Awaitable[T]) -> T:
        if self._timeout is None:
            return await work
        limit = asyncio.timeout_at(deadline)
        try:
            async with limit:
                return await work
        except TimeoutError:
            if limit.expired():
                raise ModelTimeoutError(self._timeout) from None
            raise

    async def _delay(
        self, error: Exception, attempt: int, request: ModelRequest, *, stream: bool, started: bool
    ) -> float | None:
        """Seconds to wait before the next attempt, or None if there is to be none."""
        retry = self._retry
        max_retries = DEFAULT_MAX_RETRIES if retry.max_retries is None else retry.max_retries
        if attempt > max_retries:
            return None
        state = request.previous_response_id, request.conversation_id
        failure = ModelRetryAdviceRequest(error, attempt, stream, *state)
        advice = self._model.get_retry_advice(failure) or default_advice(failure, started)
        if started:  # The model is not told this, and so cannot say.
            advice = replace(advice, response_started=True)
        facts = advice.normalized or normalized(error)
        if facts.is_abort:
            return None
        context = RetryPolicyContext(error, attempt, max_retries, stream, facts, advice, *state)
        decision = await decide(retry.policy or retry_policies.provider_suggested(), context)
        unapproved = advice.replay_safety == "unsafe" and not decision.approve_unsafe_replay
        if not decision.retry or unapproved:
            return None
        delay = facts.retry_after if decision.delay is None else decision.delay
        if delay is None:
            delay = retry.resolved_backoff().delay(attempt)
        elif delay == facts.retry_after and delay > LONGEST_SERVER_DELAY:
            return None
        logger.info("%s failed with %s; retrying in %.2f s", self.name, type(error).__name__, delay)
        return delay
