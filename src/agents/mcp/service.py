"""An agent as an MCP server."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any, Literal, TypeAlias, Unpack, cast

import anyio
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from agents._util import cancel_and_wait, logger, resolved
from agents.agent import Agent
from agents.exceptions import (
    ApprovalNotPendingError,
    BudgetExceededError,
    InputGuardrailTripwireTriggered,
    MaxTurnsExceeded,
    ModelRefusalError,
    OutputGuardrailTripwireTriggered,
    ToolInputGuardrailTripwireTriggered,
    ToolOutputGuardrailTripwireTriggered,
    UserError,
)
from agents.lifecycle import RunHooks
from agents.mcp.approvals import WaitingRoom, ask_now, can_ask
from agents.mcp.job import AgentJob, Job, Setup, ToolJob, failure
from agents.names import did_you_mean, snake_name
from agents.run import check_options
from agents.run_config import DEFAULT_MAX_TURNS, RunConfig, as_run_config
from agents.serving import Guarded, GuardOptions, guarded
from agents.tool import FunctionTool

Request: TypeAlias = ServerRequestContext[Any]
Reply: TypeAlias = types.CallToolResult | types.InputRequiredResult

_FAILED = "The server failed. Its log says why."
_EXPIRED = "That request for approval has expired or been answered. The call was not run now."
# All that a caller learns of an exception.
_TOLD: dict[type[Exception], str] = {
    InputGuardrailTripwireTriggered: "A guardrail blocked the input.",
    OutputGuardrailTripwireTriggered: "A guardrail blocked the answer.",
    ToolInputGuardrailTripwireTriggered: "A guardrail blocked a tool call.",
    ToolOutputGuardrailTripwireTriggered: "A tool ran, but a guardrail blocked its result.",
    MaxTurnsExceeded: "The agent reached its limit of turns without an answer.",
    BudgetExceededError: "The agent spent its budget without an answer.",
    ModelRefusalError: "The model declined to answer.",
    ApprovalNotPendingError: _EXPIRED,
}
_INPUT = {
    "type": "object",
    "properties": {"input": {"type": "string", "description": "The whole request, in words."}},
    "required": ["input"],
}


class MCPService:
    """Serves an agent to MCP clients. Each call is a run of its own."""

    def __init__(
        self,
        agent: Agent[Any],
        *,
        expose: Literal["agent", "tools"] = "agent",
        approvals: Literal["refuse", "ask_caller"] = "refuse",
        context: Any = None,
        max_turns: int | None = DEFAULT_MAX_TURNS,
        run_config: RunConfig | Mapping[str, Any] | None = None,
        hooks: RunHooks[Any] | None = None,
    ) -> None:
        """The last three are those of `Runner.run`.

        Args:
            expose: The agent as one tool that takes `input`, or its tools one by one.
            approvals: For a call that needs approval: end with an error, or ask the client's user.
                Choose `"ask_caller"` only if whoever may call may also approve.
            context: A function of the SDK's request that makes each call's context, sync or async.
                Or plain data, of which each call gets a copy.
        """
        if not isinstance(agent, Agent):
            raise UserError(f"MCPService serves an Agent, not {agent!r:.100}.")
        if expose not in ("agent", "tools"):
            raise UserError(f'expose is "agent" or "tools", not {expose!r:.100}.')
        if approvals not in ("refuse", "ask_caller"):
            raise UserError(f'approvals is "refuse" or "ask_caller", not {approvals!r:.100}.')
        given = {"max_turns": max_turns, "hooks": hooks}
        check_options("MCPService", given, frozenset(given))
        self._setup = Setup(agent, as_run_config(run_config), max_turns, hooks)
        self._make_context = _context_maker(context)
        self._expose, self._approvals, self._waiting = expose, approvals, WaitingRoom()
        self.server: Server[Any] = Server(
            agent.name,
            description=agent.handoff_description,
            on_list_tools=self._on_list_tools,
            on_call_tool=self._on_call_tool,
        )
        """The SDK's server, which `mcp.Client` can also call in this process."""

    async def serve_stdio(self) -> None:
        """Serve the program that started this one, until it closes standard input."""
        async with stdio_server() as (incoming, outgoing):
            await self.server.run(incoming, outgoing, self.server.create_initialization_options())

    def http_app(self, path: str = "/mcp", **options: Unpack[GuardOptions]) -> Guarded:
        """Streamable HTTP as an ASGI app, for `agents.serving.serve`. An app is served once."""
        # The guard makes both of these checks, by the same rules as for our other servers.
        app = self.server.streamable_http_app(
            streamable_http_path=path,
            transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
            max_request_body_size=sys.maxsize,
        )
        return guarded(app, **options)

    async def _on_list_tools(self, request: Request, params: object) -> types.ListToolsResult:
        if self._expose == "agent":
            return types.ListToolsResult(tools=[_agent_tool(self._setup.agent)])
        try:
            tools = await ToolJob(self._setup, await self._context(request)).tools()
        except Exception:
            logger.exception("The tools of %s could not be listed.", self._setup.agent.name)
            raise MCPError(types.INTERNAL_ERROR, _FAILED) from None
        return types.ListToolsResult(tools=[_listed(tool) for tool in tools.values()])

    async def _on_call_tool(self, request: Request, params: types.CallToolRequestParams) -> Reply:
        # anyio cancels again at every await, which would keep a cancelled run from winding up.
        task = asyncio.create_task(self._reply(request, params))
        try:
            await asyncio.wait([task])
        finally:
            with anyio.CancelScope(shield=True):
                await cancel_and_wait(task)
        try:
            return task.result()
        except (Exception, asyncio.CancelledError) as error:
            return failure(_told(error, params.name))

    async def _reply(self, request: Request, params: types.CallToolRequestParams) -> Reply:
        if params.request_state is None:
            job = await self._job(request, params.name, params.arguments or {})
        else:
            job = self._waiting.answered(params) or _EXPIRED
        if isinstance(job, str):
            return failure(job)
        try:
            return await self._work(request, params, job)
        except ToolOutputGuardrailTripwireTriggered:
            raise  # Its own words say that a tool ran.
        except Exception as error:
            return job.stopped(_told(error, params.name))

    async def _work(self, request: Request, params: types.CallToolRequestParams, job: Job) -> Reply:
        while calls := await job.advance():
            if self._approvals == "refuse" or not can_ask(request):
                names = ", ".join(dict.fromkeys(call.name for call in calls))
                why = (
                    "this server does not take approvals from its callers"
                    if self._approvals == "refuse"
                    else "this client does not support elicitation"
                )
                return job.stopped(f"Not run: {names} needs approval, and {why}.")
            if request.protocol_version in MODERN_PROTOCOL_VERSIONS:
                return self._waiting.ask(params, job, calls)
            await ask_now(request, job, calls)
        return job.outcome()

    async def _context(self, request: Request) -> Any:
        return await resolved(self._make_context(request))

    async def _job(self, request: Request, name: str, arguments: dict[str, Any]) -> Job | str:
        """The work that is asked for, or what is wrong with the request."""
        if self._expose == "tools":
            job = ToolJob(self._setup, await self._context(request))
            if name not in (tools := await job.tools()):
                return _unknown(name, list(tools))
            job.call(name, arguments)
            return job
        if name != (own_name := snake_name(self._setup.agent.name)):
            return _unknown(name, [own_name])
        # A list would be taken as a history, in which the caller could speak as anyone.
        if arguments.keys() != {"input"} or not isinstance(arguments["input"], str):
            return "Invalid arguments. There is one, input, and it is a string."
        return AgentJob(self._setup, await self._context(request), arguments["input"])


def _context_maker(given: Any) -> Callable[[Request], Any]:
    if callable(given) and not isinstance(given, type):
        return cast("Callable[[Request], Any]", given)
    # A connection or a plain class does not equal its copy, and may or may not be meant for all.
    with suppress(Exception):
        if not isinstance(given, type) and deepcopy(given) == given:
            return lambda request: deepcopy(given)
    raise UserError(
        "Each MCP call gets a context of its own, and this one is not plain data that can be "
        "copied. Pass a function that makes it: context=lambda request: MyContext(...)."
    )


def _told(error: BaseException, name: str) -> str:
    told = next((text for kind, text in _TOLD.items() if isinstance(error, kind)), None)
    if told is None:
        logger.error("The MCP call to %.100r failed.", name, exc_info=error)
    return told or _FAILED


def _agent_tool(agent: Agent[Any]) -> types.Tool:
    return types.Tool(
        name=snake_name(agent.name),
        title=agent.name,
        description=agent.handoff_description or f"Ask the {agent.name} agent.",
        input_schema=_INPUT | {"additionalProperties": False},
    )


def _listed(tool: FunctionTool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=tool.description or None,
        input_schema={"type": "object"} | tool.params_json_schema,
        annotations=types.ToolAnnotations(idempotent_hint=True) if tool.idempotent else None,
    )


def _unknown(name: str, known: list[str]) -> str:
    return f"There is no tool named {name[:100]!r}.{did_you_mean(name[:100], known)}"
