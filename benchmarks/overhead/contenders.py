"""The same support agent in each SDK. Each builder gives two jobs: a whole run and a streamed one.

Imports are inside the builders, since a process has only one contender's packages to hand.
"""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

Job = Callable[[], Awaitable[Any]]
INSTRUCTIONS = "You are a support agent. " * 20
MAX_TURNS = 2000
cleanup = AsyncExitStack()
tool_calls = 0


def _make_tool(name: str) -> Callable[..., Awaitable[str]]:
    async def tool(order_id: str, quantity: int) -> str:
        """Look something up about an order.

        Args:
            order_id: The order's number.
            quantity: How many units.
        """
        global tool_calls
        tool_calls += 1
        return f"{tool_calls} " + "x" * 1000

    tool.__name__ = tool.__qualname__ = name
    return tool


TOOLS = [_make_tool(f"lookup_{number}") for number in range(5)]


def _agents_team(model: str, api: Any, with_triage: bool) -> Any:
    """This project or openai-agents: whichever is installed as `agents`."""
    import agents

    agents.set_tracing_disabled(True)
    agents.set_default_openai_api(api)
    tools: list[Any] = [agents.function_tool(tool) for tool in TOOLS]
    support = agents.Agent(name="support", instructions=INSTRUCTIONS, model=model, tools=tools)
    if not with_triage:
        return support
    others = [support.clone(name=name) for name in ("billing", "sales")]
    return agents.Agent(
        name="triage", instructions=INSTRUCTIONS, model=model, handoffs=[support, *others]
    )


def agents_sdk(model: str, with_triage: bool, api: str = "chat_completions") -> tuple[Job, Job]:
    from agents import Runner

    agent = _agents_team(model, api, with_triage)

    async def run() -> Any:
        return (await Runner.run(agent, "hello", max_turns=MAX_TURNS)).final_output

    async def stream() -> str:
        events: AsyncIterator[Any] = Runner.run_streamed(agent, "hello").stream_events()
        raw = (event.data async for event in events if event.type == "raw_response_event")
        return "".join([d.delta async for d in raw if d.type == "response.output_text.delta"])

    return run, stream


def traced(model: str, with_triage: bool) -> tuple[Job, Job]:
    """Ours, with every span made by the OpenTelemetry SDK and not exported."""
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider

    import agents

    jobs = agents_sdk(model, with_triage)
    if not isinstance(trace.get_tracer_provider(), TracerProvider):
        trace.set_tracer_provider(TracerProvider())
    agents.set_tracing_disabled(False)
    return jobs


def stored(model: str, with_triage: bool) -> tuple[Job, Job]:
    """Ours, with each run a new conversation in a SQLite file."""
    from agents import Conversation
    from agents.stores import SQLiteStore

    agent = _agents_team(model, "chat_completions", with_triage)
    store = SQLiteStore(f"{cleanup.enter_context(tempfile.TemporaryDirectory())}/store.db")
    cleanup.push_async_callback(store.close)

    async def run() -> Any:
        chat = Conversation(agent, store=store, max_turns=MAX_TURNS)
        return (await chat.send("hello")).final_output

    return run, run


def pydantic_ai(model: str, _: bool) -> tuple[Job, Job]:
    from pydantic_ai import Agent, UsageLimits

    agent = Agent(f"openai-chat:{model}", instructions=INSTRUCTIONS, tools=TOOLS)

    async def run() -> Any:
        return (await agent.run("hello", usage_limits=UsageLimits(request_limit=None))).output

    async def stream() -> str:
        async with agent.run_stream("hello") as result:
            return "".join([t async for t in result.stream_text(delta=True, debounce_by=None)])

    return run, stream


def langgraph(model: str, _: bool) -> tuple[Job, Job]:
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    chat = ChatOpenAI(model=model, use_responses_api=False)
    agent = create_agent(chat, TOOLS, system_prompt=INSTRUCTIONS)
    start = {"messages": [("user", "hello")]}

    async def run() -> Any:
        return (await agent.ainvoke(start, {"recursion_limit": 5000}))["messages"][-1].content

    async def stream() -> str:
        chunks = agent.astream(start, stream_mode="messages")
        return "".join([chunk.content async for chunk, _ in chunks])

    return run, stream


def agno(model: str, _: bool) -> tuple[Job, Job]:
    from agno.agent import Agent
    from agno.models.openai import OpenAIChat

    chat = OpenAIChat(id=model)
    agent = Agent(model=chat, instructions=INSTRUCTIONS, tools=TOOLS, telemetry=False)

    async def run() -> Any:
        return (await agent.arun("hello")).content

    async def stream() -> str:
        return "".join([event.content or "" async for event in agent.arun("hello", stream=True)])

    return run, stream


def actants(model: str, _: bool) -> tuple[Job, Job]:
    from actants import LLM, Agent, ToolRegistry

    registry = ToolRegistry()
    for tool in TOOLS:
        registry.register_function(tool.__name__, tool.__doc__, tool)
    llm = LLM(provider="openai", model=model)
    agent = partial(Agent, llm=llm, tools=registry, system=INSTRUCTIONS, max_steps=MAX_TURNS)

    async def run() -> Any:
        return (await agent().run("hello")).content

    async def stream() -> str:
        return "".join([getattr(event, "text", "") async for event in agent().stream("hello")])

    return run, stream


def _by_hand(
    model: str,
    post: Callable[[bytes], Awaitable[bytes]],
    lines: Callable[[bytes], AsyncIterator[bytes]],
) -> tuple[Job, Job]:
    """The least a tool loop can do: no validation, no events, each message encoded once."""
    fields = {"order_id": {"type": "string"}, "quantity": {"type": "integer"}}
    schema = {"type": "object", "properties": fields}
    functions = [
        {"name": t.__name__, "description": t.__doc__, "parameters": schema} for t in TOOLS
    ]
    tools = [{"type": "function", "function": function} for function in functions]
    head = json.dumps({"model": model, "tools": tools}).encode()[:-1] + b',"messages":['
    opening = [("system", INSTRUCTIONS), ("user", "hello")]
    start = [json.dumps({"role": role, "content": text}).encode() for role, text in opening]

    async def run() -> Any:
        history = list(start)
        while True:
            reply = json.loads(await post(head + b",".join(history) + b"]}"))
            message = reply["choices"][0]["message"]
            if not message.get("tool_calls"):
                return message["content"]
            history.append(json.dumps(message).encode())
            for call in message["tool_calls"]:
                result = await TOOLS[0](**json.loads(call["function"]["arguments"]))
                answer = {"role": "tool", "tool_call_id": call["id"], "content": result}
                history.append(json.dumps(answer).encode())

    async def stream() -> str:
        body = head + b",".join(start) + b'],"stream":true}'
        chunks = [json.loads(line[6:]) async for line in lines(body) if line.startswith(b"data: {")]
        return "".join(c["choices"][0]["delta"].get("content", "") for c in chunks if c["choices"])

    return run, stream


def floor(model: str, _: bool) -> tuple[Job, Job]:
    import aiohttp

    session = aiohttp.ClientSession(headers={"content-type": "application/json"})
    cleanup.push_async_callback(session.close)
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"

    async def post(body: bytes) -> bytes:
        async with session.post(url, data=body) as response:
            return await response.read()

    async def lines(body: bytes) -> AsyncIterator[bytes]:
        async with session.post(url, data=body) as response:
            async for line in response.content:
                yield line

    return _by_hand(model, post, lines)


def client_floor(model: str, _: bool) -> tuple[Job, Job]:
    import httpx2
    import openai

    client = openai.AsyncOpenAI(http_client=openai.DefaultAioHttpClient())
    cleanup.push_async_callback(client.close)
    options: Any = {"headers": {"content-type": "application/json"}}
    send: Any = partial(client.post, "/chat/completions", options=options)

    async def post(body: bytes) -> bytes:
        return bytes(await send(content=body, cast_to=bytes))

    async def lines(body: bytes) -> AsyncIterator[bytes]:
        response = await send(content=body, cast_to=httpx2.Response, stream=True)
        async for line in response.aiter_lines():
            yield line.encode()

    return _by_hand(model, post, lines)


BUILDERS: dict[str, Callable[[str, bool], tuple[Job, Job]]] = {
    "agents": agents_sdk,
    "agents-responses": partial(agents_sdk, api="responses"),
    "traced": traced,
    "stored": stored,
    "pydantic-ai": pydantic_ai,
    "langgraph": langgraph,
    "agno": agno,
    "actants": actants,
    "floor": floor,
    "client-floor": client_floor,
}
