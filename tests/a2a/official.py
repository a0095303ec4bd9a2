"""A server made only of the official SDK: `python -m tests.a2a.official`.

It streams at /stream, and at /plain does not. Its cards name a host that does not exist.
"""

import asyncio
import socket
import sys
import warnings

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount

with warnings.catch_warnings(action="ignore"):
    from a2a import helpers, types
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
    from a2a.server.tasks import InMemoryTaskStore, TaskUpdater


class Hotel(AgentExecutor):
    def __init__(self):
        self.cancelled = 0

    async def execute(self, context, event_queue):
        said, task = context.get_user_input(), context.current_task
        if said == "cancellations":
            reply = helpers.new_text_message(str(self.cancelled), context_id=context.context_id)
            return await event_queue.enqueue_event(reply)
        if not task:
            await event_queue.enqueue_event(helpers.new_task_from_user_message(context.message))
        update = TaskUpdater(event_queue, context.task_id, context.context_id)
        await update.start_work()
        if said == "book":
            question = update.new_agent_message([types.Part(text="Which night?")])
            return await update.requires_input(question)
        if said == "fail":
            return await update.failed(update.new_agent_message([types.Part(text="No rooms.")]))
        if said == "hang":
            await asyncio.Event().wait()
        await update.add_artifact([types.Part(text="Booked " if task else "Heard ")], "a")
        await update.add_artifact([types.Part(text=said)], "a", append=True)
        await update.add_artifact([helpers.new_data_part({"room": 7})], "b")
        return await update.complete()

    async def cancel(self, context, event_queue):
        self.cancelled += 1
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def hotel(path):
    url = f"http://hotel.invalid{path}/rpc"
    card = types.AgentCard(
        name="Hotel",
        description="Books rooms.",
        version="1",
        supported_interfaces=[
            {"url": url, "protocol_binding": "JSONRPC", "protocol_version": "1.0"}
        ],
        capabilities={"streaming": path == "/stream"},
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[
            {"id": "b", "name": "b", "description": "b", "tags": ["room"], "examples": ["book"]}
        ],
    )
    handler = DefaultRequestHandler(Hotel(), InMemoryTaskStore(), card)
    routes = create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/rpc")
    return Mount(path, routes=routes)


app = Starlette(routes=[hotel("/stream"), hotel("/plain")])
listener = socket.create_server(("127.0.0.1", 0))
print(f"Serving on http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
uvicorn.Server(uvicorn.Config(app, log_config=None)).run([listener])
