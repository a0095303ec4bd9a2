"""The worker: it runs the workflow, and the activity that advances a conversation."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypeAlias

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

from agents._core.resolution import Resolver
from agents._core.util import MaybeAwaitable, cancel_and_wait, logger, resolved
from agents.conversation import Conversation
from agents.conversation.host import hosted
from agents.exceptions import ConversationBusyError, StoreError, UserError
from agents.models.failures import normalized
from agents.stores import MemoryStore
from agents.temporal.commands import carry_out, seconds_to_timer
from agents.temporal.errors import fault_of
from agents.temporal.protocol import (
    ACTIVITY,
    DEFAULT_TASK_QUEUE,
    MAX_PAYLOAD_BYTES,
    QUEUED,
    Command,
    Outcome,
    size_of,
)
from agents.temporal.workflow import ConversationWorkflow, DirectWorkflow

Opener: TypeAlias = Callable[[str], MaybeAwaitable[Conversation[Any]]]

_BEATS_PER_TIMEOUT = 4
_LONGEST_RETRY_AFTER = 600
_DEFAULTS: dict[str, Any] = {
    # Temporal's default is 0, which would leave calls in doubt at every deployment.
    "graceful_shutdown_timeout": timedelta(seconds=60),
    # Its default holds heartbeats back until most of the timeout has gone.
    "max_heartbeat_throttle_interval": timedelta(seconds=3),
}


def conversation_worker(
    client: Client,
    open: Opener,
    *,
    task_queue: str = DEFAULT_TASK_QUEUE,
    resolve: Resolver | None = None,
    **options: Any,
) -> Worker:
    """A Temporal worker for conversations. Start it with `await worker.run()` or `async with`.

    An MCP server or a remote agent that cannot be reached is tried again, but a message that may
    have reached a remote agent is sent again only by `resume()`. A timer that meets a passing fault
    tries again every 10 minutes. A stored message whose sender has died is run 5 seconds after the
    run before it ends.

    Args:
        open: Given an id, makes its `Conversation`, on a store that all the workers share.
        resolve: Finds out what became of a call left in doubt. None from it leaves it to a client.
        options: Passed on to `temporalio.worker.Worker`.
    """
    if not callable(open):
        raise UserError(
            "conversation_worker takes a function such as "
            f"lambda id: Conversation(triage, id, store=store), not {open!r:.100}."
        )
    if not (resolve is None or callable(resolve)):
        raise UserError(
            f"A worker's resolve= is a function of the call in doubt, not {resolve!r:.100}. "
            "For a tool that is always safe to run again, set idempotent=True."
        )

    @activity.defn(name=ACTIVITY)
    async def perform(command: Command) -> Outcome:
        if activity.info().is_local:  # These have no heartbeats.
            return await _perform(open, resolve, command)
        work = asyncio.create_task(_perform(open, resolve, command))
        try:
            await _beat_until_done(work, command["heartbeat_timeout"] / _BEATS_PER_TIMEOUT)
        finally:
            await cancel_and_wait(work)
        return work.result()

    return Worker(
        client,
        task_queue=task_queue,
        workflows=[ConversationWorkflow, DirectWorkflow, *options.pop("workflows", ())],
        activities=[perform, *options.pop("activities", ())],
        **_DEFAULTS | options,
    )


async def _beat_until_done(work: asyncio.Task[Outcome], interval: float) -> None:
    while not work.done():
        activity.heartbeat()
        try:
            await asyncio.wait([work], timeout=interval)
        except asyncio.CancelledError:
            why = activity.cancellation_details()
            if not (why and (why.timed_out or why.not_found)):
                raise
            # Temporal has given this attempt up, but to stop now could leave a call in doubt.
            # The next attempt waits for the claim, and finds the work done.
            await asyncio.wait([work])


async def _perform(open: Opener, resolve: Resolver | None, command: Command) -> Outcome:
    chat = None
    sets_timer = command["method"] in QUEUED
    try:
        chat = await _opened(open, command)
        value = await carry_out(chat, command, activity.info().attempt, resolve)
        _check_size(value)
        outcome: Outcome = {"value": value}
        if sets_timer:
            outcome["expires_in"] = await seconds_to_timer(chat)
    except Exception as error:
        raise await _failure(error, chat if sets_timer else None, command) from None
    return outcome


async def _opened(open: Opener, command: Command) -> Conversation[Any]:
    chat = await resolved(open(id := command["conversation_id"]))
    if not isinstance(chat, Conversation) or chat.id != id or isinstance(chat.store, MemoryStore):
        raise UserError(
            "The worker's function must return Conversation(agent, id, store=store), with the id "
            "that it is given and a store that outlives the worker, such as a PostgresStore."
        )
    if "owned" in command:
        chat._open_for(**command["owned"])
    return hosted(chat)


def _check_size(value: Any) -> None:
    if (size := size_of(value)) > MAX_PAYLOAD_BYTES:
        raise UserError(
            f"The result is {size:,} bytes, and at most {MAX_PAYLOAD_BYTES:,} go through Temporal. "
            "It is in the store: read it there with a Conversation."
        )


async def _failure(
    error: Exception, chat: Conversation[Any] | None, command: Command
) -> ApplicationError:
    """What Temporal is told. The traceback and its causes go only to this worker's log."""
    fault = fault_of(error)
    outcome: Outcome = {"fault": fault}
    method, id = command["method"], command["conversation_id"]
    logger.warning("%s failed in conversation %r.", method, id, exc_info=error)
    if chat and not isinstance(error, StoreError):
        with suppress(StoreError, UserError):
            # What the timer has just failed at would otherwise be due again at once, for ever.
            outcome["expires_in"] = await seconds_to_timer(chat, only_future=method == "expire")
    is_refusal = method == "make_way" and isinstance(error, ConversationBusyError)
    asked = min(normalized(error).retry_after or 0, _LONGEST_RETRY_AFTER)
    return ApplicationError(
        fault["message"],
        outcome,
        type=fault["type"],
        non_retryable=is_refusal or not fault["transient"],
        next_retry_delay=timedelta(seconds=asked) if asked > 1 else None,
    )
