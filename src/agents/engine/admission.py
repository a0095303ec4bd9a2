"""What a tool call and a handoff must both get past: known, well formed, and approved."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from typing import Any

from agents._core.arguments import as_data
from agents._core.names import did_you_mean
from agents._core.schema import InvalidValue
from agents._core.team import traits_of
from agents._core.util import resolved
from agents.engine.decisions import CUT_OFF, already_done, repeated
from agents.engine.deploys import declared
from agents.engine.progress import standing_key
from agents.engine.records import ApprovalDecided, ApprovalRequested, CallFinished, Record
from agents.engine.run import Run
from agents.engine.turn import Call
from agents.exceptions import CallCannotRunError, ModelBehaviorError, UserError
from agents.history import MAX_ARGUMENT_CHARS
from agents.items import CallStatus
from agents.tool import NeedsApproval

REJECTED = "Tool execution was not approved."
_CENTURY = 100 * 365 * 24 * 3600


async def refuse_unknown(run: Run, call: Call, undone: str = "") -> None:
    names = (await run.offer()).names
    problem = f"There is no tool named {call.name[:100]!r}.{did_you_mean(call.name[:100], names)}"
    if run.config.tool_not_found_behavior == "raise_error":
        raise ModelBehaviorError(f"Agent {run.agent.name}: {problem}")
    default = f"{problem} The tools are: {', '.join(names) or 'none'}."
    status: CallStatus = "skipped" if call.started else "invalid"
    if call.started:
        default = f"{CUT_OFF}{already_done(call)}{undone} {default}"
    await run.record(
        CallFinished(call.id, status, await run.worded("tool_not_found", call, default))
    )


def keep_if_approved(run: Run, call: Call, invalid: InvalidValue | None = None) -> None:
    """An approval is not spent on a call that a deploy has broken. One that is disabled is."""
    if call.started or not (call.decision and call.decision.approved):
        return
    if invalid and not call.decision.arguments:
        raise CallCannotRunError(
            f"The arguments of call {call.id} no longer fit {call.name}: {invalid}"
        )
    if not invalid and call.name not in declared(run.agent, run.config.capabilities):
        raise CallCannotRunError(
            f"Call {call.id} is to {call.name}, which {run.agent.name} no longer has"
        )


def parsed(call: Call, validate: Callable[[str], object] | None) -> Any:
    """The call's arguments, validated if there is a way to. Raises `InvalidValue`."""
    if len(call.arguments) > MAX_ARGUMENT_CHARS:
        raise InvalidValue(f"They are longer than {MAX_ARGUMENT_CHARS:,} characters")
    try:
        return (validate or json.loads)(call.arguments)
    except (ModelBehaviorError, ValueError, RecursionError) as error:
        raise InvalidValue(str(error)) from error


async def is_approved(
    run: Run, call: Call, needs_approval: NeedsApproval, arguments: Any, server: str = ""
) -> bool:
    """If not, the call is now either waiting for a decision or finished as rejected.

    Args:
        server: The MCP server that has the tool now.
    """
    if not call.approval:
        if not needs_approval:
            return True
        scope = _scope(run)
        standing = _standing(run, call, scope, server)
        is_banned = standing and not standing.approved
        if not (is_banned or await _must_ask(run, call, needs_approval, arguments)):
            return True
        expiry = _expiry(run.config.approval_timeout)
        records: list[Record] = [ApprovalRequested(call.id, expiry, scope, server)]
        if standing:
            records.append(repeated(standing, call))
        await run.record(*records)
    decision = call.decision
    if decision and not decision.approved:
        message = decision.message or await run.worded("approval_rejected", call, REJECTED)
        await run.record(CallFinished(call.id, "rejected", message))
    if not (decision and decision.approved):
        return False
    if call.approval and (meant := call.approval.server) not in (None, server):
        raise CallCannotRunError(
            f"Call {call.id} was approved for {_place(meant)}, and {call.name} now belongs to "
            f"{_place(server)}"
        )
    return True


def _place(server: str | None) -> str:
    return f"MCP server {server!r}" if server else "the program itself"


def _standing(run: Run, call: Call, scope: str, server: str) -> ApprovalDecided | None:
    """A ban that names no server, as none did in version 1, holds on every server."""
    own, plain = (
        run.state.standing.get(standing_key(run.state.agent, call, scope, each))
        for each in (server, "")
    )
    return own or (plain if plain and not plain.approved else None)


async def _must_ask(run: Run, call: Call, rule: NeedsApproval, arguments: Any) -> bool:
    if not callable(rule):
        return bool(rule)
    verdict: object = await resolved(rule(run.context, as_data(arguments), call.id))
    if verdict is None:
        raise UserError(
            f"The needs_approval rule of {call.name} returned None, so the call has not run. "
            "Return True or False for every call."
        )
    return bool(verdict)


def _scope(run: Run) -> str:
    """Empty if the agent's key is its alone. If not, where its run is nested, and its looks."""
    if run.outer is None or run.root.roster.is_sole(run.agent):
        return ""
    return f"{run.place}{traits_of(run.agent)}/"


def _expiry(timeout: float | None) -> float | None:
    """A longer wait, such as `math.inf`, is as good as for ever, and may fit in no date."""
    return time.time() + timeout if timeout is not None and timeout < _CENTURY else None
