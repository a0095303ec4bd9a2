"""The work behind one call to a served agent. It is an ordinary run, so every check applies."""

from __future__ import annotations

import asyncio
import json
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakSet

import anyio
from mcp import types

from agents._core.names import unique_name
from agents._core.tool_output import to_content, to_plain
from agents._core.util import Json, cancel_and_wait, enabled, logger
from agents.agent import Agent
from agents.capability import tools_brought_by
from agents.conversation import Conversation
from agents.exceptions import (
    InvalidEditError,
    RunCancelledError,
    ToolInputGuardrailTripwireTriggered,
)
from agents.items import ToolApprovalItem, ToolCallOutputItem, TResponseInputItem
from agents.lifecycle import RunHooks
from agents.mcp.content import blocks_of
from agents.mcp.forms import Form, accepted, question_form
from agents.messages import Content, ToolCall
from agents.nesting.programs import OneCall
from agents.patterns.steps import CallsAndResults
from agents.result import RunResult, RunResultBase
from agents.run_config import RunConfig
from agents.run_context import RunContextWrapper
from agents.serving.refusal import Refusal
from agents.tool import FunctionTool

GRACE_SECONDS = 30
ERROR_KEY = "handoff-agents/error"
"""Where an error's code is, in a result's `_meta`."""

_APPROVER = "MCP client"
_MAX_MISFITS = 3
_DEFERRED = "Not finished: a tool has begun work whose result this server cannot wait for."
_NO_HUMAN = "This needs a person, and this server cannot reach one. Nobody has been told."
_TOOLS_RAN = "Tools had already run by then, and may have had effects."


@dataclass(frozen=True)
class Setup:
    agent: Agent[Any]
    config: RunConfig
    max_turns: int | None
    hooks: RunHooks[Any] | None
    tasks: WeakSet[asyncio.Task[Any]] = field(default_factory=WeakSet)
    """Those of the runs, for the server to cut off when its time to shut down is up."""

    async def tools(self, context: Any) -> dict[str, FunctionTool]:
        """The function tools that the agent's model would be offered, by the same names."""
        agent, wrapper = self.agent, RunContextWrapper(context)
        brought = tools_brought_by([*self.config.capabilities, *agent.capabilities])
        offered = [*await agent.get_all_tools(wrapper), *await enabled(brought, wrapper, agent)]
        tools: dict[str, FunctionTool] = {}
        for tool in (each for each in offered if isinstance(each, FunctionTool)):
            if tools.setdefault(tool.name, tool) is not tool:
                name = unique_name(tool.name, tool.description, tools)
                tools[name] = replace(tool, name=name)
        return tools


class Job:
    """The agent answers a message, in a conversation that lasts as long as this object."""

    def __init__(self, setup: Setup, context: Any, message: str | list[TResponseInputItem]) -> None:
        self._chat = Conversation(
            setup.agent,
            context=context,
            store_context=False,
            max_turns=setup.max_turns,
            run_config=setup.config,
            hooks=setup.hooks,
        )
        self._setup, self._message = setup, message
        self._runs: list[asyncio.Task[RunResult]] = []
        self._so_far: RunResultBase | None = None
        self._problems: dict[str, str] = {}
        self._misfits = 0

    async def advance(self) -> tuple[list[ToolApprovalItem], list[Form]]:
        """Go on until the work is done, or needs the approvals and the answers returned."""
        # In a task, so that a cancelled request does not cut a tool off.
        run = self._chat.resume() if self._runs else self._chat.send(self._message)
        self._runs.append(task := asyncio.create_task(run))
        self._setup.tasks.add(task)
        await asyncio.wait([task])
        try:
            self._so_far = task.result()
        except (Exception, asyncio.CancelledError) as error:
            self._so_far = getattr(error, "run_data", None) or self._so_far
            if task.cancelled() and task.cancelling():
                raise RunCancelledError("The server is stopping.") from error
            if task.cancelled():
                raise RuntimeError("Something that the run waited for was cancelled.") from error
            raise
        deferred = self._so_far.deferred
        # The conversation is in this object alone, so no webhook and no staff can reach it.
        if any(not call.question for call in deferred):
            raise Refusal(501, "result_deferred", _DEFERRED)
        if await self._chat.status() == "with_human":
            raise Refusal(501, "human_required", _NO_HUMAN)
        questions = [question_form(call, self._problems.get(call.call_id, "")) for call in deferred]
        return self._so_far.interruptions, questions

    async def take(self, form: Form, reply: object) -> None:
        """Act on what the client's user made of a form. An answer that does not fit is left out."""
        content, chat = accepted(reply), self._chat
        if form.is_approval:
            approved = (content or {}).get("approve") is True
            return await (chat.approve if approved else chat.reject)(form.call_id, by=_APPROVER)
        if content is None:
            raise Refusal(400, "input_declined", "Not finished: a question was not answered.")
        try:
            return await chat.answer(form.call_id, form.answer_in(content), by=_APPROVER)
        except InvalidEditError as error:
            self._misfits += 1
            if self._misfits >= _MAX_MISFITS:
                raise
            self._problems[form.call_id] = error.public_message
        return None

    async def cancel(self) -> None:
        """Nobody will resume it. A tool that has begun may finish, and transactions roll back."""
        with anyio.CancelScope(shield=True):  # anyio cancels again at every await.
            try:
                await self._chat.cancel(grace=GRACE_SECONDS)
            except Exception:
                logger.exception("An MCP call's run could not be wound up.")
            finally:
                await cancel_and_wait(*self._runs)

    def failure(self, code: str, message: str) -> types.CallToolResult:
        """The error for work that ended early. Taken for no effect, it might be repeated."""
        return failure(
            code, f"{message} {_TOOLS_RAN}" if self._tools_ran else message, self._tools_ran
        )

    def outcome(self) -> types.CallToolResult:
        assert self._so_far
        output = self._so_far.final_output
        return _success(to_content(output, None), output)

    @property
    def _tools_ran(self) -> bool:
        return bool(self._so_far and (self._so_far.has_run_tools or self._so_far.deferred))


class ToolJob(Job):
    """One call to a tool, for which the caller takes the model's place."""

    def __init__(self, setup: Setup, context: Any, tool: FunctionTool, arguments: Json) -> None:
        agent = setup.agent
        caller = OneCall(
            agent.name,
            tools=[replace(tool, is_enabled=True)],  # That has been asked, of the agent itself.
            capabilities=[*map(CallsAndResults, [*setup.config.capabilities, *agent.capabilities])],
            call=ToolCall("", tool.name, json.dumps(arguments, ensure_ascii=False)),
            on_behalf_of=agent,
        )
        super().__init__(replace(setup, agent=caller), context, [])

    def outcome(self) -> types.CallToolResult:
        assert self._so_far
        results = [i for i in self._so_far.new_items if isinstance(i, ToolCallOutputItem)]
        if not results:  # A capability stopped the run first.
            blocked = ToolInputGuardrailTripwireTriggered
            return failure(blocked.code, blocked.public_message)
        shown, call = results[-1].raw_item["output"], self._so_far.calls[-1]
        if call.status in ("ok", "answered"):
            return _success(shown, call.output)
        code = "invalid_arguments" if call.status == "invalid" else f"tool_{call.status}"
        return failure(code, shown, self._tools_ran)


def failure(code: str, content: Content, tools_ran: bool = False) -> types.CallToolResult:
    meta = {ERROR_KEY: {"code": code, "tools_ran": tools_ran}}
    return types.CallToolResult(content=blocks_of(content), is_error=True, _meta=meta)


def _success(content: Content, returned: Any) -> types.CallToolResult:
    result = types.CallToolResult(content=blocks_of(content))
    value = to_plain(returned, redact=True)
    # Older clients take only an object. One that was cut short is not sent whole by this route.
    if isinstance(value, dict) and content == json.dumps(value, ensure_ascii=False):
        result.structured_content = value
    return result
