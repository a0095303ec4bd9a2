"""An agent as an MCP server."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any, Literal, TypeAlias, Unpack, cast

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from starlette.types import Message, Receive, Scope, Send

from agents._core.names import did_you_mean, snake_name
from agents._core.util import cancel_and_wait, resolved
from agents.agent import Agent
from agents.exceptions import UserError
from agents.lifecycle import RunHooks
from agents.mcp.approvals import WaitingRoom, ask_now, can_ask
from agents.mcp.forms import approval_form
from agents.mcp.job import Job, Setup, ToolJob, failure
from agents.run import check_options
from agents.run_config import DEFAULT_MAX_TURNS, RunConfig, as_run_config
from agents.serving import Guarded, GuardOptions, guarded
from agents.serving.refusal import Refusal, refusal_for
from agents.tool import FunctionTool

Request: TypeAlias = ServerRequestContext[Any]
Reply: TypeAlias = types.CallToolResult | types.InputRequiredResult

_INPUT = {
    "type": "object",
    "properties": {"input": {"type": "string", "description": "The whole request, in words."}},
    "required": ["input"],
}


class MCPService:
    """Serves an agent to MCP clients. Each call is a run of its own.

    A typed output is also sent as structured content. Over HTTP, a `context` function finds the
    caller's headers at `request.request.headers`.

    A question's form is its type if that is a flat object, and otherwise one field, `answer`, which
    may take JSON text. A call that is cancelled, or ends in one of these errors, has its unfinished
    transaction rolled back:

    - `approval_required`: a call needs approval, and the caller cannot be asked.
    - `input_required`: a tool has a question, and the client has no elicitation.
    - `input_declined`: the user declined or dismissed a question.
    - `invalid_arguments`: three answers did not fit.
    - `result_deferred`: a tool returned `Deferred()`. What it began still stands.
    - `human_required`: the agent handed off to a `Human`. Nobody has been told.

    With `expose="tools"`, a call that gives no result has the code `invalid_arguments`,
    `tool_blocked`, `tool_rejected` or `tool_failed`. Handoffs and hosted tools are not offered.
    """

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

        async def stopping_on_time(scope: Scope, receive: Receive, send: Send) -> None:
            async def hear() -> Message:
                message = await receive()
                if message["type"] == "lifespan.shutdown":  # The server has waited its time.
                    await cancel_and_wait(*self._setup.tasks)
                return message

            await app(scope, hear, send)

        return guarded(stopping_on_time, **options)

    async def _on_list_tools(self, request: Request, params: object) -> types.ListToolsResult:
        if self._expose == "agent":
            return types.ListToolsResult(tools=[_agent_tool(self._setup.agent)])
        try:
            tools = await self._setup.tools(await self._context(request))
        except Exception as error:
            refusal = refusal_for(error)
            raise MCPError(types.INTERNAL_ERROR, refusal.message, {"code": refusal.code}) from None
        return types.ListToolsResult(tools=[_listed(tool) for tool in tools.values()])

    async def _on_call_tool(self, request: Request, params: types.CallToolRequestParams) -> Reply:
        job = None
        try:
            if params.request_state is None:
                job = await self._job(request, params.name, params.arguments or {})
            else:
                job, forms = await self._waiting.take(params)
                for form in forms:
                    await job.take(form, (params.input_responses or {}).get(form.call_id))
            return await self._work(request, params, job)
        except (Exception, asyncio.CancelledError) as error:
            if job:
                await job.cancel()
            if isinstance(error, asyncio.CancelledError):
                raise
            refusal = refusal_for(error)
            return (job.failure if job else failure)(refusal.code, refusal.message)

    async def _work(self, request: Request, params: types.CallToolRequestParams, job: Job) -> Reply:
        while any(waits := await job.advance()):
            calls, questions = waits
            if calls and (self._approvals == "refuse" or not can_ask(request)):
                names = ", ".join(dict.fromkeys(call.name for call in calls))
                why = (
                    "this server does not take approvals from its callers"
                    if self._approvals == "refuse"
                    else "this client does not support elicitation"
                )
                told = f"Not run: {names} needs approval, and {why}."
                raise Refusal(403, "approval_required", told)
            if not can_ask(request):
                asked = " ".join(form.message for form in questions)
                told = f"Not finished: this client does not support elicitation, to ask: {asked}"
                raise Refusal(400, "input_required", told)
            forms = [*map(approval_form, calls), *questions]
            if request.protocol_version in MODERN_PROTOCOL_VERSIONS:
                return await self._waiting.ask(params, job, forms)
            await ask_now(request, job, forms)
        return job.outcome()

    async def _context(self, request: Request) -> Any:
        return await resolved(self._make_context(request))

    async def _job(self, request: Request, name: str, arguments: dict[str, Any]) -> Job:
        if self._expose == "tools":
            context = await self._context(request)
            if name not in (tools := await self._setup.tools(context)):
                raise _unknown(name, list(tools))
            return ToolJob(self._setup, context, tools[name], arguments)
        if name != (own_name := snake_name(self._setup.agent.name)):
            raise _unknown(name, [own_name])
        # A list would be taken as a history, in which the caller could speak as anyone.
        if arguments.keys() != {"input"} or not isinstance(arguments["input"], str):
            told = "Invalid arguments. There is one, input, and it is a string."
            raise Refusal(400, "invalid_arguments", told)
        return Job(self._setup, await self._context(request), arguments["input"])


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


def _unknown(name: str, known: list[str]) -> Refusal:
    told = f"There is no tool named {name[:100]!r}.{did_you_mean(name[:100], known)}"
    return Refusal(404, "not_found", told)
