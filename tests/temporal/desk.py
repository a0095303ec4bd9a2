"""A small support desk. Run as a module, it is a worker that can be told where to die.

python -m tests.temporal.desk ADDRESS TASK_QUEUE POSTGRES_URL FOLDER
"""

import asyncio
import os
import signal
import sys
from datetime import timedelta
from pathlib import Path

from temporalio.client import Client

from agents import Agent, CallResult, Conversation, function_tool
from agents.messages import ToolResult
from agents.stores import PostgresStore
from agents.temporal import conversation_worker
from agents.testing import FunctionModel, function_call
from agents.tool_context import ToolContext


def desk(note, needs_approval=True, note_key=lambda key: None):
    """Triage hands to Billing, who refunds when asked to. `note` is told of each step."""

    @function_tool(needs_approval=needs_approval)
    async def refund(context: ToolContext, amount: int) -> str:
        note_key(context.idempotency_key)
        note(f"refund {amount}")
        return f"Refunded {amount}."

    def route(request):
        note("route")
        return function_call("transfer_to_billing")

    def bill(request):
        last = [*request.history][-1]
        if isinstance(last, ToolResult) and "Billing" not in last.output:
            note("answer")
            return f"Done. {last.output}"
        if not isinstance(last, ToolResult) and "Refund" not in last.text:
            return f"You said: {last.text}"
        note("ask")
        return function_call("refund", {"amount": 40})

    billing = Agent("Billing", model=FunctionModel(bill), tools=[refund])
    return Agent("Triage", model=FunctionModel(route), handoffs=[billing])


async def serve(address, task_queue, url, folder):
    def note(step):
        with open(Path(folder, "steps"), "a") as steps:
            print(step, file=steps)
        if (order := Path(folder, f"die at {step}")).exists():
            order.unlink()
            os.kill(os.getpid(), signal.SIGKILL)

    def look_up(call):
        receipt = Path(folder, "receipt")
        return CallResult(receipt.read_text()) if receipt.exists() else None

    class NotedConversation(Conversation):
        async def approve(self, *args, **keywords):
            note("approving")
            await super().approve(*args, **keywords)
            note("approved")

    store = PostgresStore(url, lease=1)
    triage = desk(note, note_key=lambda key: note(f"key {key}"))
    await conversation_worker(
        await Client.connect(address),
        lambda id: NotedConversation(triage, id, store=store),
        task_queue=task_queue,
        resolve=look_up,
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
    ).run()


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
