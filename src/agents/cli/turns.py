"""One turn of a stored conversation, and the commands that would carry it on."""

from __future__ import annotations

import asyncio
import shlex
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

import typer

from agents._util import Json
from agents.cli import terminal
from agents.cli.failures import INTERRUPTED, PAUSED, report, sentence
from agents.cli.live import LiveView, show_call, show_doubt
from agents.cli.storage import IN_MEMORY, WAIT_SECONDS, open_store, store_words
from agents.cli.target import Setup
from agents.conversation import Conversation
from agents.engine import decisions
from agents.engine.roster import reachable
from agents.exceptions import StoreError, UnresolvedCall
from agents.messages import arguments_value
from agents.result import RunResultStreaming
from agents.stored_log import StoredLog
from agents.stores import PendingApproval, Store
from agents.tool_output import to_plain


@dataclass(frozen=True)
class Desk:
    """A team that is ready to talk, and its store."""

    setup: Setup
    store: Store
    location: str

    @property
    def keeps_anything(self) -> bool:
        return self.location != IN_MEMORY

    async def conversation(self, id: str | None) -> Conversation[Any]:
        setup, config = self.setup, self.setup.config
        # What has been shown cannot be called back, so text that may yet be blocked has to wait.
        if config.output_guardrails or any(a.output_guardrails for a in reachable(setup.agent)):
            config = replace(config, hold_streamed_text=True)
        return Conversation(
            setup.agent,
            uuid.uuid4().hex[:12] if id is None else id,
            store=self.store,
            context=await setup.context(),
            run_config=config,
            max_turns=setup.max_turns,
            wait=WAIT_SECONDS,
        )

    def command(self, name: str, id: str, *more: str) -> str:
        words = [*self.setup.words, *store_words(self.location), "-c", id, *more]
        return shlex.join(["agents", name, *words])

    def decision(self, verdict: str, call: PendingApproval) -> str:
        words = [call.conversation_id, call.call_id]
        options = [*store_words(self.location), "--resume", *self.setup.words]
        looks_like_option = any(word.startswith("-") for word in words)
        words = [*options, "--", *words] if looks_like_option else [*words, *options]
        return shlex.join(["agents", "approvals", verdict, *words])

    def advise(self, sentence: str, *commands: str) -> None:
        if self.keeps_anything:
            terminal.note((sentence, "dim"), *(f"\n  {command}" for command in commands))


@asynccontextmanager
async def open_desk(
    setup: Setup, location: str, *, must_exist: bool = False
) -> AsyncIterator[Desk]:
    async with open_store(location, must_exist=must_exist) as store, setup.connected():
        yield Desk(setup, store, location)


async def see_through(
    desk: Desk, chat: Conversation[Any], result: RunResultStreaming, as_json: bool, is_quiet: bool
) -> None:
    """Show a turn that nobody is there to prompt. Raises the exit, unless it has an answer."""
    try:
        await LiveView(prints_answer=not as_json, prints_steps=not is_quiet).follow(result)
    except asyncio.CancelledError:
        terminal.note(("\nStopped.", "yellow"))
        await _advise_resuming(desk, chat)
        raise typer.Exit(INTERRUPTED) from None
    except BrokenPipeError:
        raise
    except Exception as error:
        exit = report(error)
        if as_json:
            failure = {"type": type(error).__name__, "message": sentence(error)}
            terminal.result_json({"conversation_id": chat.id, "status": "failed", "error": failure})
        if not isinstance(error, StoreError):
            await _advise_resuming(desk, chat)
        raise exit from None
    waiting = await chat.pending()
    if as_json:
        terminal.result_json(_outcome(chat.id, result, waiting))
    for call in waiting:
        show_call(f"{call.agent} needs approval for {call.tool_name}", call.arguments)
        verdicts = (desk.decision(verdict, call) for verdict in ("approve", "reject"))
        desk.advise("Run one of these, at any time:", *verdicts)
    if result.interruptions:
        raise typer.Exit(PAUSED)
    if not is_quiet:
        kept = f"Conversation {chat.id}: " if desk.keeps_anything else ""
        terminal.note((f"{kept}{result.usage}", "dim"))


async def _advise_resuming(desk: Desk, chat: Conversation[Any]) -> None:
    with suppress(StoreError):
        if await chat.status() == "idle":
            return
        if calls := decisions.in_doubt((await StoredLog(desk.store, chat.id).read()).state):
            _advise_resolving(desk, chat.id, calls)
        else:
            desk.advise("To carry on from here:", desk.command("run", chat.id, "--resume"))


def _advise_resolving(desk: Desk, id: str, calls: list[UnresolvedCall]) -> None:
    for call in calls:
        show_doubt(call)
    which = "CALL=" if len(calls) > 1 else ""
    desk.advise(
        "Find out. Then run it again, skip it, or give the result that it had:",
        *(
            desk.command("run", id, "--resume", "--resolve", which + answer)
            for answer in ("retry", "skip", "result:TEXT")
        ),
    )


def approval_json(call: PendingApproval) -> Json:
    return asdict(call) | {"arguments": arguments_value(call.arguments)}


def _outcome(id: str, result: RunResultStreaming, waiting: list[PendingApproval]) -> Json:
    usage = result.usage
    return {
        "conversation_id": id,
        "status": "paused" if result.interruptions else "idle",
        "agent": result.last_agent.name,
        "output": to_plain(result.final_output),
        "handoffs": [{"source": each.source, "target": each.target} for each in result.handoffs],
        "calls": [to_plain(call) for call in result.calls],
        "approvals": [approval_json(call) for call in waiting],
        "usage": {
            "requests": usage.requests,
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "cost_usd": None if usage.unpriced_models else usage.cost_usd,
        },
    }
