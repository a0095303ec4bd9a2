"""Agents and types that the tests of patterns share."""

from pydantic import BaseModel

from agents import Agent
from agents.messages import ToolResult
from agents.testing import FunctionModel
from tests.support.scripted import call, scripted


class Ticket(BaseModel):
    title: str
    priority: int = 1


def final(**fields):
    return call("final_output", fields)


def intake(**fields):
    return scripted("intake", final(title="Fire", priority=3), output_type=Ticket, **fields)


def echo(name, **options):
    """Answers with its name and the last thing that it was told."""
    model = FunctionModel(lambda request: f"{name}({[*request.history][-1].text})", **options)
    return Agent(name, model=model)


def payer(name, bank, **options):
    """Pays its own name, and repeats the result."""

    def reply(request):
        last = [*request.history][-1]
        return last.output if isinstance(last, ToolResult) else call("pay", {"to": name})

    return Agent(name, model=FunctionModel(reply), tools=[bank.tool(**options)])


async def approve_all(chat):
    for waiting in await chat.pending():
        await chat.approve(waiting.call_id)
    return await chat.resume()
