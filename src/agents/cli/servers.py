"""`agents serve`, `agents studio` and `agents worker`, which run until they are stopped."""

from __future__ import annotations

import asyncio
import signal
from collections.abc import Callable, Coroutine
from contextlib import redirect_stdout
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from agents._core.util import cancel_and_wait, needs_extra
from agents.cli import options, references, terminal
from agents.cli.storage import IN_MEMORY
from agents.cli.target import Setup, load
from agents.cli.workspace import open_workspace
from agents.conversation import Conversation, Fleet
from agents.exceptions import UserError
from agents.run_config import DEFAULT_MAX_TURNS

if TYPE_CHECKING:
    from temporalio.client import Client

    from agents.mcp import MCPService
    from agents.serving import Guarded, GuardOptions

_TOKEN_VARIABLE = "AGENTS_TOKEN"
_ACCESS, _MCP, _TEMPORAL = "Who may call", "With --mcp", "Temporal"
_DEFAULT_QUEUE = "agents"

Address = Annotated[
    str,
    typer.Option(
        metavar="ADDRESS", help="Any but loopback needs a token.", rich_help_panel=_ACCESS
    ),
]
AllowedHosts = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="A host name to answer to.", rich_help_panel=_ACCESS),
]
Port = Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free one.")]
Token = Annotated[
    str | None,
    typer.Option(
        envvar=_TOKEN_VARIABLE,
        metavar="SECRET",
        help="Callers must give this. Prefer the variable: others can list your command line.",
        rich_help_panel=_ACCESS,
    ),
]
Temporal = Annotated[
    str | None,
    typer.Option(
        metavar="HOST:PORT",
        help="Hand the runs to `agents worker`, through this server.",
        rich_help_panel=_TEMPORAL,
    ),
]
Namespace = Annotated[
    str,
    typer.Option(
        envvar="TEMPORAL_NAMESPACE",
        metavar="NAME",
        help="Its namespace.",
        rich_help_panel=_TEMPORAL,
    ),
]
TaskQueue = Annotated[
    str, typer.Option(metavar="NAME", help="The workers' queue.", rich_help_panel=_TEMPORAL)
]


def serve(
    target: options.Target,
    mcp: Annotated[
        Literal["stdio", "http"] | None, typer.Option(help="Serve as an MCP server.")
    ] = None,
    a2a: Annotated[bool, options.flag("--a2a", help="Serve as an A2A agent.")] = False,
    port: Port = 8000,
    store: options.StoreLocation = options.DEFAULT_STORE,
    host: Address = "127.0.0.1",
    token: Token = None,
    allow_host: AllowedHosts = None,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="A site whose pages may call.", rich_help_panel=_ACCESS),
    ] = None,
    expose: Annotated[
        Literal["agent", "tools"],
        typer.Option(help="The agent as one tool, or each of its tools.", rich_help_panel=_MCP),
    ] = "agent",
    ask_caller: Annotated[
        bool,
        options.flag(
            "--ask-caller", help="Let an MCP or A2A caller approve calls.", rich_help_panel=_ACCESS
        ),
    ] = False,
    temporal: Temporal = None,
    namespace: Namespace = "default",
    task_queue: TaskQueue = _DEFAULT_QUEUE,
    model: options.Model = None,
    context: options.Context = None,
    config: options.Config = None,
    max_turns: options.MaxTurns = DEFAULT_MAX_TURNS,
) -> None:
    """Serve a team over HTTP, MCP or A2A.

    Over HTTP and A2A it finishes the team's runs that a crash cut off, with a
    context from --context. Over MCP each call gets its own context, and stdio
    ends when its input closes.
    """
    if mcp and a2a:
        raise UserError("Choose one of --mcp and --a2a. For both, start two servers.")
    if not mcp and expose != "agent":
        raise UserError("--expose goes with --mcp.")
    if ask_caller and not (mcp or a2a):
        raise UserError("--ask-caller goes with --mcp or --a2a.")
    if mcp and temporal:
        raise UserError("--temporal does not go with --mcp, which keeps no conversations.")
    setup = load(target, model, context, config, max_turns)
    _check_fleet(temporal, task_queue, setup, store)
    guard: GuardOptions = {
        "token": token,
        "allowed_hosts": allow_host or (),
        "allowed_origins": allow_origin or (),
    }

    async def over_mcp() -> None:
        service = _mcp_service(setup, expose, ask_caller)
        async with setup.connected():
            if mcp == "stdio":
                with redirect_stdout(terminal.out.file):
                    await service.serve_stdio()
                return
            from agents import serving

            _check_address(host, token)
            terminal.note((f"{setup.agent.name} is an MCP server, at the path /mcp.", "dim"))
            await serving.serve(service.http_app(**guard), host, port)

    async def with_conversations() -> None:
        if a2a:
            from agents.a2a import create_app as create_a2a_app

            approvals: Any = "ask_caller" if ask_caller else "ask_staff"
            create_app: Callable[..., Guarded] = partial(create_a2a_app, approvals=approvals)
            about = "an A2A agent. Its card is at /.well-known/agent-card.json."
        else:
            from agents.server import create_app as create_http_app

            create_app = create_http_app
            about = "an HTTP service. /openapi.json describes it, and /v1 suits OpenAI clients."
        from agents import serving

        _check_address(host, token)
        async with open_workspace(setup, store) as workspace:
            app = create_app(
                setup.agent,
                store=workspace.store,
                fleet=await _fleet(temporal, namespace, task_queue),
                context=None if temporal else lambda request: setup.context(),
                recovery_context=setup.context,
                run_config=setup.config,
                max_turns=setup.max_turns,
                **guard,
            )
            terminal.note((f"{setup.agent.name} is {about}", "dim"))
            await serving.serve(app, host, port)

    if mcp == "stdio":
        # A thread is blocked on standard input, so there is no winding up while that is open.
        before = signal.signal(signal.SIGINT, signal.SIG_DFL)
        asyncio.run(over_mcp())
        signal.signal(signal.SIGINT, before)
    else:
        asyncio.run(_until_stopped(over_mcp() if mcp else with_conversations()))


def _mcp_service(setup: Setup, expose: Literal["agent", "tools"], asks_caller: bool) -> MCPService:
    from agents.mcp import MCPService

    return MCPService(
        setup.agent,
        expose=expose,
        approvals="ask_caller" if asks_caller else "refuse",
        context=lambda request: setup.context(),
        max_turns=setup.max_turns,
        run_config=setup.config,
    )


def studio(
    target: options.Target,
    port: Port = 8300,
    store: options.StoreLocation = options.DEFAULT_STORE,
    cases: Annotated[
        str | None,
        typer.Option(metavar="FILE", help='The .jsonl file that "Save as a test" adds to.'),
    ] = None,
    host: Address = "127.0.0.1",
    token: Token = None,
    allow_host: AllowedHosts = None,
    temporal: Temporal = None,
    namespace: Namespace = "default",
    task_queue: TaskQueue = _DEFAULT_QUEUE,
    model: options.Model = None,
    context: options.Context = None,
    config: options.Config = None,
    max_turns: options.MaxTurns = DEFAULT_MAX_TURNS,
) -> None:
    """Chat, trace and approve in a browser."""
    with needs_extra("studio"):
        from agents.studio import serve_studio

    _check_address(host, token)
    setup = load(target, model, context, config, max_turns)
    _check_fleet(temporal, task_queue, setup, store)

    async def show() -> None:
        async with open_workspace(setup, store) as workspace:
            await serve_studio(
                setup.agent,
                store=workspace.store,
                host=host,
                port=port,
                token=token,
                allowed_hosts=allow_host or (),
                run_config=setup.config,
                cases=cases,
                fleet=await _fleet(temporal, namespace, task_queue),
                context=setup.make_context,
                recovery_context=setup.context,
                max_turns=setup.max_turns,
            )

    asyncio.run(_until_stopped(show()))


def worker(
    target: options.Target,
    address: Annotated[
        str,
        typer.Option(
            envvar="TEMPORAL_ADDRESS",
            metavar="HOST:PORT",
            help="Temporal's server.",
            rich_help_panel=_TEMPORAL,
        ),
    ] = "localhost:7233",
    namespace: Namespace = "default",
    task_queue: TaskQueue = _DEFAULT_QUEUE,
    resolver: Annotated[
        str | None,
        typer.Option(metavar="REF", help="A function that finds out about a call in doubt."),
    ] = None,
    store: options.StoreLocation = options.DEFAULT_STORE,
    model: options.Model = None,
    context: options.Context = None,
    config: options.Config = None,
    max_turns: options.MaxTurns = DEFAULT_MAX_TURNS,
) -> None:
    """Run a Temporal worker for a team's conversations.

    It reads Temporal's own variables and profile, such as TEMPORAL_NAMESPACE and
    TEMPORAL_API_KEY.
    """
    from agents.temporal import conversation_worker

    if store == IN_MEMORY:
        raise UserError("A worker's store must outlive it. Give --store a postgresql:// URL.")
    setup = load(target, model, context, config, max_turns)
    resolve = references.find(resolver, setup.home) if resolver else None

    async def work() -> None:
        async with open_workspace(setup, store) as workspace:

            async def open(id: str) -> Conversation[Any]:
                return Conversation(
                    setup.agent,
                    id,
                    store=workspace.store,
                    context=await setup.context(),
                    run_config=setup.config,
                    max_turns=setup.max_turns,
                )

            client = await _connect(address, namespace, "--address")
            if "://" not in store:
                terminal.note((f"Workers on other machines cannot share {store}.", "yellow"))
            async with conversation_worker(client, open, task_queue=task_queue, resolve=resolve):
                terminal.note(f"Working on task queue {task_queue} at {address}")
                await asyncio.Event().wait()

    asyncio.run(_until_stopped(work()))


async def _connect(address: str, namespace: str, option: str) -> Client:
    with needs_extra("temporal"):
        from temporalio.client import Client
        from temporalio.envconfig import ClientConfig

    # Temporal's own variables and profile supply any API key and certificates.
    settings = ClientConfig.load_client_connect_config()
    settings.update({"target_host": address, "namespace": namespace})
    try:
        return await Client.connect(**settings)
    except (RuntimeError, ValueError) as error:
        raise UserError(
            f"Cannot connect to Temporal at {address}. Start it, or give {option} HOST:PORT."
        ) from error


async def _fleet(address: str | None, namespace: str, task_queue: str) -> Fleet | None:
    if address is None:
        return None
    from agents.temporal import TemporalFleet

    fleet = TemporalFleet(await _connect(address, namespace, "--temporal"), task_queue=task_queue)
    terminal.note((f"Runs go to the workers of task queue {task_queue} at {address}.", "dim"))
    return fleet


def _check_fleet(address: str | None, task_queue: str, setup: Setup, store: str) -> None:
    if address is None:
        if task_queue != _DEFAULT_QUEUE:
            raise UserError("--task-queue goes with --temporal HOST:PORT.")
    elif store == IN_MEMORY:
        raise UserError("With --temporal, give --store the store that the workers use.")
    elif given := setup.words[1::2]:
        raise UserError(
            f"With --temporal the workers run the agents, so give {given[0]} to `agents worker`."
        )


def _check_address(host: str, token: str | None) -> None:
    from agents.serving.rules import is_loopback

    if not (token or is_loopback(host)):
        raise UserError(f"Other machines can reach {host!r}, so set {_TOKEN_VARIABLE} or --token.")


async def _until_stopped(work: Coroutine[Any, Any, None]) -> None:
    """Ctrl-C or SIGTERM lets the work wind up, and is no failure. A second one does not wait."""
    loop, task = asyncio.get_running_loop(), asyncio.create_task(work)

    def stop(*_: object) -> None:
        for number in before:
            signal.signal(number, signal.SIG_DFL)
        # A server that takes the signal itself passes it on once it has stopped.
        loop.call_soon_threadsafe(task.cancel)

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        await asyncio.wait([task])
    finally:
        await cancel_and_wait(task)
        for number, handler in before.items():
            signal.signal(number, handler)
    if not task.cancelled():
        task.result()
