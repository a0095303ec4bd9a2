import asyncio
import json
import threading
from dataclasses import dataclass
from datetime import date
from enum import Enum
from functools import partial, wraps
from typing import Annotated, Any, Literal

import pytest
from pydantic import BaseModel, Field

from agents import (
    Agent,
    FunctionTool,
    ModelBehaviorError,
    RunConfig,
    Runner,
    ToolError,
    ToolOutputImage,
    ToolOutputText,
    ToolTimeoutError,
    Usage,
    UserError,
    function_tool,
)
from agents.tool_context import ToolContext
from tests.support.scripted import call, results_seen, scripted
from tests.support.server import strict_fault


async def told(tool, arguments="{}", **config):
    """What the model is told comes of one call."""
    tool = tool if isinstance(tool, FunctionTool) else function_tool(tool)
    agent = scripted("a", call(tool.name, arguments), "ok", tools=[tool])
    await Runner.run(agent, "hi", run_config=RunConfig(**config))
    return results_seen(agent)[0]


DOCSTRINGS = {
    "google": "Ship it.\n\nArgs:\n    postcode: Where to.\n\nReturns:\n    A label.",
    "numpy": "Ship it.\n\nParameters\n----------\npostcode : str\n    Where to.",
    "sphinx": "Ship it.\n\n:param postcode: Where to.\n:return: A label.",
}


@pytest.mark.parametrize("docstring", DOCSTRINGS.values(), ids=DOCSTRINGS)
def test_descriptions_come_from_the_docstring(docstring):
    def ship(postcode: str) -> str: ...

    ship.__doc__ = docstring
    tool = function_tool(ship)
    assert tool.description == "Ship it."
    assert tool.params_json_schema["properties"]["postcode"]["description"] == "Where to."


class Colour(Enum):
    RED = "red"


class Node(BaseModel):
    label: str = "root"
    children: list["Node"] = []


@dataclass
class Box:
    width: int
    colour: Colour = Colour.RED


@pytest.mark.parametrize(
    ("annotation", "sent", "received", "strict"),
    [
        (int, 2, 2, True),
        (date, "2026-01-02", date(2026, 1, 2), True),
        (Literal["a", "b"] | None, None, None, True),
        (Annotated[int, Field(gt=0)], 3, 3, True),
        (Box, {"width": 1, "colour": None}, Box(1), True),
        (
            Node,
            {"label": None, "children": [{"label": "x"}]},
            Node(children=[Node(label="x")]),
            True,
        ),
        (set[int], [1], {1}, True),
        (tuple[int, str], [1, "a"], (1, "a"), False),
        (dict[str, int], {"a": 1}, {"a": 1}, False),
        (Any, [None], [None], False),
    ],
)
async def test_types_are_strict_where_they_can_be_and_always_validated(
    annotation, sent, received, strict
):
    got = []

    def take(value):
        got.append(value)

    take.__annotations__ = {"value": annotation}
    tool = function_tool(take)
    await told(tool, {"value": sent})
    assert (got, tool.strict_json_schema) == ([received], strict)
    assert not (strict and strict_fault(tool.params_json_schema))


async def test_every_kind_of_parameter():
    def mixed(a: int, /, json: str, *rest: int, _id: int = 4, ctx: ToolContext, **more: int):
        return [a, json, rest, _id, ctx.tool_name, more]

    sent = {"a": 1, "json": "j", "rest": [2, 3], "_id": None, "more": {"z": 5}}
    assert json.loads(await told(mixed, sent)) == [1, "j", [2, 3], 4, "mixed", {"z": 5}]


async def test_methods_partials_and_wrapped_functions():
    class Counter:
        def __init__(self, count):
            self.count = count

        @function_tool
        def add(self, by: int) -> int:
            return self.count + by

        async def double(self) -> int:
            return self.count * 2

    async def fetch(host: str, path: str) -> str:
        return host + path

    assert await told(Counter(1).add, {"by": 2}) == "3"
    assert await told(Counter(4).double) == "8"
    assert await told(partial(fetch, host="h"), {"path": "/p"}) == "h/p"
    wrapped = wraps(fetch)(lambda *args: fetch(*args))
    assert await told(wrapped, {"host": "h", "path": "/"}) == "h/"
    assert Counter(5).add(1) == 6


def test_a_type_without_a_schema_is_explained():
    def lock(it: threading.Thread) -> None: ...

    with pytest.raises(UserError, match="Tool lock"):
        function_tool(lock)


async def test_calls_run_at_once_off_the_loop_and_are_shown_in_call_order():
    together = threading.Barrier(2, timeout=30)
    second_done = asyncio.Event()

    @function_tool
    def meet(name: str) -> str:
        together.wait()
        return name

    @function_tool
    async def first() -> str:
        await second_done.wait()
        return "first"

    @function_tool
    async def second() -> str:
        second_done.set()
        return "second"

    calls = [
        call("first"),
        call("meet", {"name": "a"}),
        call("meet", {"name": "b"}),
        call("second"),
    ]
    agent = scripted("a", calls, "ok", tools=[meet, first, second])
    await Runner.run(agent, "hi")
    assert results_seen(agent) == ["first", "a", "b", "second"]


async def test_a_disabled_tool_is_neither_offered_nor_run(bank):
    tool = bank.tool(is_enabled=lambda context, agent: context.context["allowed"])
    agent = scripted("a", call("pay", {"to": "x"}), "ok", tools=[tool])
    await Runner.run(agent, "hi", context={"allowed": False})
    assert (agent.model.requests[0].tools, bank.paid) == ([], [])


async def test_tools_with_one_name_are_told_apart():
    tools = [function_tool(lambda n=n: n, name_override="查询") for n in (1, 2)]
    agent = scripted("a", "ok", tools=[*tools, tools[0]])
    await Runner.run(agent, "hi")
    assert len({tool.name for tool in agent.model.requests[0].tools}) == 2


def failing(error, **options):
    def fail():
        raise error

    return function_tool(fail, **options)


@pytest.mark.parametrize(
    "error", [KeyError("s3cret"), StopIteration("s3cret"), TimeoutError("s3cret")]
)
async def test_a_failure_is_logged_and_its_text_withheld(error, caplog):
    assert await told(failing(error)) == "The tool failed with an internal error."
    assert "s3cret" in caplog.text


async def test_a_tool_whose_own_subtask_is_cancelled_has_merely_failed():
    async def wait():
        future = asyncio.Future()
        future.cancel()
        await future

    assert "failed" in await told(wait)


async def test_failures_can_be_worded_or_made_fatal():
    assert "No such order" in await told(failing(ToolError("No such order")))
    assert (
        await told(failing(KeyError(), failure_error_function=lambda c, e: repr(e))) == "KeyError()"
    )
    assert (
        await told(failing(KeyError()), tool_error_formatter=lambda a: a.kind) == "tool_exception"
    )
    with pytest.raises(UserError, match="boom"):
        await told(failing(ValueError("boom"), failure_error_function=None))


async def test_a_fatal_failure_lets_its_siblings_finish_and_repeats_nothing():
    done = []

    @function_tool
    async def slow() -> str:
        await asyncio.sleep(0.02)
        done.append(1)
        return "slow"

    tools = [failing(ValueError(), failure_error_function=None), slow]
    agent = scripted("a", [call("fail"), call("slow")], "ok", tools=tools)
    with pytest.raises(UserError) as failed:
        await Runner.run(agent, "hi")
    assert (await Runner.run(agent, failed.value.run_data.to_state())).final_output == "ok"
    assert done == [1]


async def test_timeouts():
    async def hang():
        await asyncio.Future()

    assert "timed out" in await told(function_tool(hang, timeout=0.01))
    worded = function_tool(hang, timeout=0.01, timeout_error_function=lambda c, e: "slow")
    assert await told(worded) == "slow"
    with pytest.raises(ToolTimeoutError):
        await told(function_tool(hang, timeout=0.01, timeout_behavior="raise_exception"))


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ({}, "to: Field required"),
        ({"to": "x", "amount": "many"}, "amount: Input should be a valid integer"),
        ('{"to": "x', "Invalid JSON"),
        ("[null]", "object"),
        ("[" * 100_000 + "null", "Invalid JSON"),
        ({"to": "x" * 1_000_001}, "longer than"),
    ],
    ids=range(6),
)
@pytest.mark.parametrize("needs_approval", [False, True])
async def test_bad_arguments_are_explained_before_anyone_is_asked(
    bank, arguments, hint, needs_approval
):
    assert hint in await told(bank.tool(needs_approval=needs_approval), arguments)
    assert bank.paid == []


async def test_an_unknown_tool_is_explained_or_raises(bank):
    agent = scripted("a", call("pai"), "ok", call("pai"), tools=[bank.tool()])
    await Runner.run(agent, "hi")
    assert "Did you mean 'pay'" in results_seen(agent)[0]
    with pytest.raises(ModelBehaviorError, match="pai"):
        await Runner.run(agent, "hi", run_config={"tool_not_found_behavior": "raise_error"})


class Opaque:
    def __str__(self):
        raise RuntimeError


CYCLE = []
CYCLE.append(CYCLE)


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (None, "null"),
        ({"ok": True, "when": date(2026, 1, 2)}, '{"ok": true, "when": "2026-01-02"}'),
        (Box(1), '{"width": 1, "colour": "red"}'),
        ([float("nan")], '["NaN"]'),
        ({(1, 2): "销"}, '{"1,2": "销"}'),
        (b"\xff", "data:application/octet-stream;base64,/w=="),
        (CYCLE, '["[circular]"]'),
        ([Opaque(), 1], '["[Opaque withheld]", 1]'),
        ({"type": "image", "size": 3}, '{"type": "image", "size": 3}'),
    ],
    ids=range(9),
)
async def test_any_result_can_be_shown(value, shown):
    assert await told(lambda: value) == shown


async def test_a_long_result_is_cut_and_says_so():
    assert await told(lambda: "x" * 50, max_tool_result_chars=5) == (
        "xxxxx\n[Cut short: this is the first 5 of 50 characters.]"
    )


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_images_and_lone_surrogates_reach_the_provider(wire, api):
    @function_tool
    def look():
        return [
            ToolOutputText(text="caf\udce9"),
            ToolOutputImage(image_url="data:image/png;base64,"),
        ]

    await Runner.run(Agent("a", model=wire.model(api=api), tools=[look]), "hi")
    assert "data:image/png" in json.dumps(wire.requests()[-1])


async def test_repeated_and_empty_call_ids_each_run_once_with_keys_of_their_own():
    keys = []

    @function_tool
    def note(context: ToolContext) -> None:
        keys.append(context.idempotency_key)

    same, blank = call("note", call_id="c"), call("note", call_id="")
    for _ in range(2):
        await Runner.run(scripted("a", [blank, same], same, "ok", tools=[note]), "hi")
    assert len(set(keys)) == 6


async def test_many_sync_calls_do_not_queue():
    together = threading.Barrier(50, timeout=30)
    tool = function_tool(lambda: together.wait() * 0, name_override="meet")
    agent = scripted("a", [call("meet")] * 50, "ok", tools=[tool])
    await Runner.run(agent, "hi")
    assert results_seen(agent) == ["0"] * 50


async def test_invoking_a_tool_directly_gives_what_the_model_would_be_told(bank):
    context = ToolContext(None, tool_name="pay", tool_call_id="c", tool_arguments="")
    assert await bank.tool().on_invoke_tool(context, '{"to": "x"}') == "paid x"
    assert "to: Field required" in await bank.tool().on_invoke_tool(context, "{}")


async def test_a_tool_can_be_tested_with_a_context_made_by_hand():
    @function_tool
    def whose(call: ToolContext) -> str:
        return f"{call.context} {call.tool_call.call_id}"

    assert (
        await whose.on_invoke_tool(ToolContext("ann", Usage(), "whose", "c1", "{}"), "{}")
        == "ann c1"
    )
