"""The work behind one call to a served agent. It is an ordinary run, so every check applies."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from functools import partial
from typing import Any

from mcp import types

from agents._util import Json
from agents.agent import Agent
from agents.engine import decisions
from agents.engine.driver import Opening, drive
from agents.engine.log import Log
from agents.engine.records import ApprovalDecided, CallFinished, Input, InputAccepted, ModelReplied
from agents.engine.roster import Roster
from agents.engine.run import Run
from agents.items import ToolApprovalItem
from agents.lifecycle import RunHooks
from agents.mcp.content import blocks_of
from agents.messages import Content, ToolCall
from agents.result import RunResult, result_of
from agents.run_config import RunConfig
from agents.run_context import RunContextWrapper
from agents.tool import FunctionTool
from agents.tool_output import to_content, to_plain
from agents.usage import Usage

_ACTED = "Tools had already run by then, and what they did stands."


@dataclass(frozen=True)
class Setup:
    agent: Agent[Any]
    config: RunConfig
    max_turns: int | None
    hooks: RunHooks[Any] | None


class Job:
    def __init__(self, setup: Setup, context: Any) -> None:
        self._log = log = Log()
        self._run = Run(
            entry=setup.agent,
            roster=Roster(setup.agent),
            state=log.state,
            write=log.write,
            log=log,
            context=RunContextWrapper(context),
            config=setup.config,
            max_turns=setup.max_turns,
            hooks=setup.hooks,
        )
        self._opening: Opening | None = None
        self._result: RunResult | None = None

    async def advance(self) -> list[ToolApprovalItem]:
        """Go on until the work is done, or until the calls returned are decided."""
        opening, self._opening = self._opening, None
        self._result = await result_of(self._run, partial(drive, self._run, opening))
        return self._result.interruptions

    def stopped(self, reason: str) -> types.CallToolResult:
        """The error for work that ended early. Taken for no effect, it might be repeated."""
        state = self._log.state
        has_acted = state.progress and any(call.has_run for _, call in state.run.calls)
        return failure(f"{reason} {_ACTED}" if has_acted else reason)

    def decide(self, call_id: str, approved: bool) -> None:
        decision = ApprovalDecided(call_id, approved, by="MCP client")
        self._log.add(decisions.decide(self._log.state, self._run.roster, decision))

    def outcome(self) -> types.CallToolResult:
        assert self._result
        output = self._result.final_output
        return _result(to_content(output, None), to_plain(output, redact=True))


class AgentJob(Job):
    """The agent answers a message."""

    def __init__(self, setup: Setup, context: Any, message: str) -> None:
        super().__init__(setup, context)
        self._opening = Opening.of(message, setup.agent.name)


class ToolJob(Job):
    """One turn, in which the caller takes the model's place."""

    def __init__(self, setup: Setup, context: Any) -> None:
        super().__init__(setup, context)
        self._id = os.urandom(16).hex()
        self._run.stop_after_turn = True
        self._log.add([Input(self._id, setup.agent.name, ()), InputAccepted()])

    async def tools(self) -> dict[str, FunctionTool]:
        return (await self._run.offer()).functions

    def call(self, name: str, arguments: Json) -> None:
        call = ToolCall(f"call_{self._id}", name, json.dumps(arguments, ensure_ascii=False))
        self._log.add([ModelReplied(self._run.entry.name, (call,), Usage())])

    def outcome(self) -> types.CallToolResult:
        done = next(record for record in self._log.records if isinstance(record, CallFinished))
        if done.status != "ok":
            return failure(done.output)
        return _result(done.output, to_plain(done.returned, redact=True))


def failure(content: Content) -> types.CallToolResult:
    return types.CallToolResult(content=blocks_of(content), is_error=True)


def _result(content: Content, value: Any) -> types.CallToolResult:
    result = types.CallToolResult(content=blocks_of(content))
    # Older clients take only an object. One that was cut short is not sent whole by this route.
    if isinstance(value, dict) and content == json.dumps(value, ensure_ascii=False):
        result.structured_content = value
    return result
