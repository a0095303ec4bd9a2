"""Lets a model learn from a run, and only from text that the guardrails have left in the log."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from agents._core.team import everyone_behind
from agents._core.util import logger
from agents.engine.run import Run
from agents.engine.settings import chosen_model
from agents.handoffs import handoffs_of
from agents.models.interface import NativeModel
from agents.models.sender import Sender, is_trial

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.messages import Item


def sender_of(run: Run) -> Sender | None:
    root = run.root
    if is_trial() or root.state.fork:
        return None
    if root.sender is None:
        owned = root.state.owned
        owner, tenant = (owned.owner, owned.tenant) if owned else (None, None)
        root.sender = Sender(root.conversation_id, owner, tenant)
    return root.sender


async def wind_up(run: Run) -> None:
    """Do what the run's models have left until its input was checked."""
    sender, run.sender = run.sender, None
    if sender and sender.once_checked and not _may_yet_be_redacted(run):
        for work in sender.once_checked:
            await _attempt(work)


async def tell_of_transfer(run: Run, target: Agent[Any]) -> None:
    """Staff are moving the conversation, which corrects whoever routed its latest message."""
    state, progress = run.state, run.state.progress
    if not progress or progress.is_unchecked or progress.is_redacted:
        return
    if target.turns_taken_by == "human" or not progress.request or not (sender := sender_of(run)):
        return
    items = [*progress.earlier_items, *progress.input_items]
    passed_on = [each.record.source for each in state.handoffs[progress.handoffs_before :]]
    for key in dict.fromkeys([*passed_on, state.agent]):
        await _attempt(partial(_tell, run, key, target, items, sender))


async def _tell(
    run: Run, key: str, target: Agent[Any], items: Sequence[Item], sender: Sender
) -> None:
    agent = run.roster.agent(key)
    model = chosen_model(run.config, agent)
    if isinstance(model, NativeModel) and any(way.agent is target for way in handoffs_of(agent)):
        await model.on_transfer(items, target.name, sender)


def _may_yet_be_redacted(run: Run) -> bool:
    """A paused run may go on to an agent whose guardrails have not seen its input."""
    if run.state.run.outcome:
        return False
    ahead = (each for each in everyone_behind(run.agent) if each not in (run.agent, run.entry))
    return run.state.run.is_unchecked or any(each.input_guardrails for each in ahead)


async def _attempt(work: Callable[[], Awaitable[None]]) -> None:
    try:
        await work()
    except Exception:  # The user has been served, whatever comes of this.
        logger.exception("A model could not keep what it has learned.")
