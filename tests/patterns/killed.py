"""`python killed.py CASE` runs a pattern in the working directory until it is killed in a step."""

import asyncio
import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

from agents import Conversation, function_tool
from agents.patterns import END, Pipeline, Transaction, Workflow
from agents.stores import SQLiteStore


@dataclass
class Order:
    item: str
    paid: int = 0


def conversation(case, folder, dies=False):
    def act(name, is_fatal=False):
        with (folder / "effects").open("a") as effects:
            print(name, file=effects)
        if dies and is_fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    def pay(order: Order):
        act("pay", is_fatal=True)
        return {"paid": order.paid + 1}

    def booking(name):
        def undo(context, result):
            act(f"undo {result}", is_fatal=name == "hotel")

        return function_tool(lambda _: act(name) or name, name_override=name, undo=undo)

    if case == "undo":
        steps = [booking("flight"), booking("hotel"), booking("car"), lambda _: 1 / 0]
        agent = Transaction("t", agent=Pipeline("trip", steps=steps))
    else:
        nodes = {
            "reserve": lambda order: act("reserve") or order,
            "pay": function_tool(pay, idempotent=True) if case == "idempotent" else pay,
            "ship": lambda order: act("ship") or order,
        }
        edges = {"reserve": "pay", "pay": "ship", "ship": END}
        agent = Workflow("w", state=Order, input="item", nodes=nodes, edges=edges)
    return Conversation(agent, "c", store=SQLiteStore(folder / "db", lease=2))


if __name__ == "__main__":
    asyncio.run(conversation(sys.argv[1], Path.cwd(), dies=True).send("lamp"))
