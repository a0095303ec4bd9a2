"""What all pages share: the host, and the work that outlives a tab."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agents._core.failure import Failure
from agents._core.rows import is_json
from agents._core.util import cancel_and_wait, logger, resolved
from agents.agent import Agent
from agents.conversation import Conversation, Event, Host, HostedRun, copied_context
from agents.exceptions import AgentsException, TakenError, UnresolvedToolCallError, UserError
from agents.run_config import RunConfig, as_run_config
from agents.stores import ConversationInfo

if TYPE_CHECKING:
    from agents.studio.evaluation import Job

STUDIO = "agents.studio"
"""The key of the `Studio` in an ASGI scope."""

_WAIT_SECONDS = 15
_MAX_SETBACKS = 1_000


@dataclass(eq=False)
class Watch:
    """A run that a page has begun."""

    task: asyncio.Task[None] = field(init=False)
    setback: str = ""
    """Its error, if the store has no record of that."""

    progress: dict[str, tuple[str, float | None]] = field(default_factory=dict)
    """By call id, what each tool that is at work last said, and how far it has got."""

    def add(self, event: Event) -> None:
        data = event.data
        if event.type == "progress":
            self.progress[data["call_id"]] = data["message"], data["fraction"]
        elif event.type == "nested" and (inner := data["event"])["type"] == "progress":
            self.progress[data["call_id"]] = inner["message"], inner["fraction"]
        elif event.type == "nested" and data["event"]["type"] == "agent":
            self.progress[data["call_id"]] = f"{event.author} is at work", None
        elif event.type == "tool_result":
            self.progress.pop(data["call_id"], None)


class Studio:
    def __init__(
        self, agent: Agent[Any], context: Any = None, cases: Any = None, **options: Any
    ) -> None:
        self.cases, self.saving = None if cases is None else _file_of_cases(cases), asyncio.Lock()
        if options.get("fleet") and context is not None:
            raise UserError(
                "The studio's context cannot reach a fleet's workers. Leave context= out, and make "
                "it from the conversation's id in the function that the workers are given."
            )
        if options.get("recovery_context") is None:
            options["recovery_context"] = self.context
        options.setdefault("wait", _WAIT_SECONDS)
        self.host, self._context = Host(agent, **options), context
        self.agent, self.store = agent, self.host.store
        self._config = options.get("run_config")
        self.default_name = ""
        """For a browser that has given none."""

        self.watches: dict[str, Watch] = {}
        self.evaluations: dict[Agent[Any], Job] = {}
        """The latest for each router."""

        self._setbacks: dict[str, tuple[int, str]] = {}
        self._tasks: set[asyncio.Task[Any]] = set()

    async def context(self) -> Any:
        """A context of its own, so that no conversation begins with another's changes."""
        given = self._context
        return await resolved(given()) if callable(given) else copied_context(given)

    async def config(self) -> RunConfig:
        """For a trial, which has no owner."""
        given = self._config
        return as_run_config(await resolved(given(None, None)) if callable(given) else given)

    async def for_running(self, id: str) -> Conversation[Any]:
        """To read, `host.conversation` will do."""
        return self.host.conversation(id, by_staff=True, context=await self.context())

    def is_running(self, id: str) -> bool:
        return id in self.watches or bool(self.host.runs(id))

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Work that goes on until it ends, or the studio does."""
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    def watch(self, run: HostedRun, record_count: int) -> None:
        """Keep what the log does not hold. `record_count` is its length before the run."""
        id = run.conversation_id
        self._setbacks.pop(id, None)
        watch = self.watches[id] = Watch()

        async def follow() -> None:
            try:
                async for event in run.updates():
                    watch.add(event)
                await run.result()
            except Exception as error:
                words = explained(error)
                if not await self._is_on_record(id, Failure.of(error).code, record_count):
                    watch.setback = words
                    await self._keep_setback(id, words)
            finally:
                if self.watches.get(id) is watch:
                    del self.watches[id]

        watch.task = self.spawn(follow())

    async def finished(self, id: str) -> str:
        """Wait for the run that a page has begun, and give its setback if it had one."""
        if watch := self.watches.get(id):
            await asyncio.wait([watch.task])
        return watch.setback if watch else ""

    def setback_of(self, info: ConversationInfo | None) -> str:
        """That of its last run here, until the conversation moves on."""
        record_count, words = self._setbacks.get(info.id, (0, "")) if info else (0, "")
        return words if info and info.record_count == record_count else ""

    async def close(self) -> None:
        await cancel_and_wait(*self._tasks)

    async def _keep_setback(self, id: str, words: str) -> None:
        with suppress(AgentsException):
            if info := await self.store.info(id):
                self._setbacks[id] = info.record_count, words
        if len(self._setbacks) > _MAX_SETBACKS:
            del self._setbacks[next(iter(self._setbacks))]

    async def _is_on_record(self, id: str, code: str, length_before: int) -> bool:
        with suppress(AgentsException):
            chat = self.host.conversation(id)
            info, run = await chat.info(), await chat.run()
            if info and run and code == UnresolvedToolCallError.code:
                return info.in_doubt
            if info and run and info.record_count != length_before:
                return code == run.error_code
        return False


def _file_of_cases(given: Any) -> Path:
    file = Path(given) if isinstance(given, str | os.PathLike) else None
    if not file or not is_json(file) or file.is_dir():
        raise UserError(f"Cases are saved as JSON Lines. Name a .jsonl file, not {given!s:.200}.")
    return file.absolute()


def explained(error: Exception) -> str:
    """An error as the page shows it. One that the SDK did not word is logged too."""
    if isinstance(error, TakenError):
        return f"{error.taken_by} has this conversation."
    if not isinstance(error, AgentsException):
        logger.error("Something failed in the studio.", exc_info=error)
    return Failure.of(error).reason
