"""Random teams with unruly models, for property tests.

A model's reply depends only on the seed and on what it is shown, so that two runs which show it
the same things get the same replies.
"""

import asyncio
import json
import random
from dataclasses import dataclass

from hypothesis import strategies as st
from pydantic import BaseModel

from agents import Agent, Deferred, Human, Usage, function_tool, handoff
from agents.extensions.handoff_filters import last_turns, payload_only, remove_all_tools
from agents.messages import Reasoning, ToolCall, is_note
from agents.models.interface import ModelReply
from agents.testing import FunctionModel, assistant_message
from agents.tool_context import ToolContext
from tests.support.scripted import lines


class Note(BaseModel):
    text: str


HUMAN = Human("staff")
FILTERS = {
    "everything": None,
    "no tools": remove_all_tools,
    "last turn": last_turns(1),
    "payload": payload_only,
    "no calls": lambda data: data.clone(new_items=data.new_items[1:]),
    "no results": lambda data: data.clone(pre_handoff_items=data.pre_handoff_items[:-1]),
    "backwards": lambda data: data.clone(input_items=data.new_items[::-1]),
    "twice": lambda data: data.clone(input_items=data.new_items * 2),
}


@dataclass
class Route:
    target: int
    view: str
    returns: bool
    needs_approval: bool


@dataclass
class Member:
    name: str
    routes: list[Route]
    typed: bool
    queues: bool
    stops: bool
    asks_helper: bool


@dataclass
class Plan:
    members: list[Member]
    seed: int


_flag = st.booleans()
_routes = st.builds(Route, st.integers(0, 3), st.sampled_from(list(FILTERS)), _flag, _flag)
_names = st.sampled_from(["a", "b", "B", "销售"])
_members = st.builds(Member, _names, st.lists(_routes, max_size=3), _flag, _flag, _flag, _flag)
plans = st.builds(Plan, st.lists(_members, min_size=1, max_size=4), st.integers(0, 10**6))


class Team:
    def __init__(self, plan, approvals=True, inspect=None, people=False):
        self.plan, self.inspect = plan, inspect
        self.ran = []
        """The idempotency key of each call that really began."""

        tools = [self._tool("act", False), self._tool("refund", approvals)]
        tools += [self._deferring()] * people
        helper = Agent("helper", model=self._model("helper"), tools=tools)
        team = [
            Agent(
                member.name,
                instructions=str(index),
                model=self._model(index),
                tools=[*tools, *[helper.as_tool(max_turns=3)] * member.asks_helper],
                output_type=Note if member.typed else None,
                queue_handoffs=member.queues,
                tool_use_behavior={"stop_at_tool_names": ["refund"] * member.stops},
            )
            for index, member in enumerate(plan.members)
        ]
        for agent, member in zip(team, plan.members, strict=True):
            agent.handoffs = [
                handoff(
                    team[route.target % len(team)],
                    input_type=Note,
                    input_filter=FILTERS[route.view],
                    returns=route.returns,
                    needs_approval=route.needs_approval and approvals,
                )
                for route in member.routes
            ]
            if not member.stops:
                agent.tool_use_behavior = "run_llm_again"
            if people:
                agent.handoffs.append(HUMAN)
                agent.tools.append(function_tool(lambda: team[0], name_override="start_again"))
        self.entry = team[0]

    def _deferring(self):
        def order(context: ToolContext, text: str):
            self.ran.append(context.idempotency_key)
            return Deferred()

        return function_tool(order)

    def _tool(self, name, needs_approval):
        async def act(context: ToolContext, text: str):
            self.ran.append(context.idempotency_key)
            for _ in range(int(text)):
                await asyncio.sleep(0)
            return {"share": 6 // int(text)}

        return function_tool(act, name_override=name, needs_approval=needs_approval)

    def _model(self, label):
        async def reply(request):
            if self.inspect:
                await self.inspect(request)
            dice = random.Random(f"{self.plan.seed} {label} {lines(request.history)}")
            offered = [(tool.name, tool.params_json_schema) for tool in request.tools]
            offered += [(each.tool_name, each.input_json_schema) for each in request.handoffs] * 2
            items = [Reasoning("hmm", origin="elsewhere")] * (dice.random() < 0.2)
            items += [assistant_message(f"said {dice.randrange(9)}")] * (dice.random() < 0.5)
            items += [_call(dice, offered) for _ in range(dice.choice([0, 1, 1, 1, 2, 3]))]
            if is_note(list(request.history)[-1]):  # Two empty replies would end the run.
                items.append(assistant_message("sorry"))
            return ModelReply(items, Usage(1, total_tokens=3))

        return FunctionModel(reply)


def _call(dice, offered):
    text, (name, schema) = str(dice.randrange(4)), dice.choice(offered)
    if name == "withdraw_call":
        text = dice.choice(["same", "call00002", "call00003"])
    arguments = json.dumps(dict.fromkeys(schema.get("properties", ()), text))
    return ToolCall(
        dice.choice(["", "same", "x" * 70, f"c{dice.randrange(99)}"]),
        name if dice.random() < 0.9 else "no such tool!",
        arguments if dice.random() < 0.9 else dice.choice(['{"text": ', "[]", "{}"]),
    )
