"""`agents check --store`: the waiting conversations that a team's new code would break."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from typing import Any

from agents._core.team import everyone_behind
from agents._core.util import Json
from agents.agent import Agent
from agents.cli.target import Setup
from agents.cli.workspace import open_workspace
from agents.exceptions import StoreError, UserError
from agents.stores import Store
from agents.stores.summary import Status

_UNFINISHED: tuple[Status, ...] = ("running", "paused", "with_human", "failed", "cancelled")
_PAGE = 500
_OVERLAP = 50
"""Conversations that finish meanwhile move the rest up, so each page goes back a little."""


async def check_store(setup: Setup, location: str, renamed: Collection[str]) -> list[Json]:
    """Findings, in the form that `--json` prints."""
    findings, others, aliases = [], Counter[str](), _aliases(setup.agent, renamed)
    old_names = [name for name, agent in aliases.items() if agent is setup.agent]
    # The old code is still using the store.
    async with open_workspace(setup, location, must_exist=True, migrate=False) as workspace:
        for id, agent in (await _waiting(workspace.store)).items():
            chat = await workspace.conversation(id, aliases=aliases)
            try:
                run = await chat.run()
                if run and run.team not in ("", setup.agent.name, *old_names):
                    others[run.team] += 1
                    continue
                faults = await chat.check()
            except StoreError as error:
                await workspace.store.info(id)  # Raises if it is the whole store that has failed.
                faults = [str(error)]
            findings += [
                _finding("error", "broken-conversation", agent, f"{id}: {fault}", id)
                for fault in faults
            ]
    for team, count in others.items():
        skipped = (
            f"Not checked: {count:,} waiting for the team that begins at {team!r}. "
            "If that is this team's old name, give --renamed OLD=NEW."
        )
        findings.append(_finding("warning", "other-team", team, skipped, None))
    return findings


def _aliases(entry: Agent[Any], renamed: Collection[str]) -> dict[str, Agent[Any]]:
    team, aliases = {agent.name: agent for agent in everyone_behind(entry)}, {}
    for given in renamed:
        old, _, new = given.partition("=")
        if not old or new not in team:
            raise UserError(f"--renamed takes OLD=NEW, where NEW is one of {', '.join(team)}.")
        aliases[old] = team[new]
    return aliases


async def _waiting(store: Store) -> dict[str, str]:
    """Each one's agent by its id. All are listed first, as a live store's order keeps changing."""
    found: dict[str, str] = {}
    with_calls = {call.conversation_id for call in await store.approvals()}
    with_calls |= {call.conversation_id for call in await store.deferred()}
    for status in _UNFINISHED:
        offset = 0
        while page := await store.conversations(status, limit=_PAGE + _OVERLAP, offset=offset):
            offset += _PAGE
            for info in page:
                # One that was cancelled is over, unless it has left something open.
                if status != "cancelled" or info.in_doubt or info.id in with_calls:
                    found[info.id] = info.agent
    return found


def _finding(severity: str, code: str, agent: str, message: str, id: str | None) -> Json:
    about = {"agents": [agent], "message": message, "conversation_id": id}
    return {"severity": severity, "code": code, **about}
