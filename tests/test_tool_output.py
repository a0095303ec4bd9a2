"""Results reach the model as data, and what is not data does not reach it."""

import asyncio
import io
import itertools
import json
import sqlite3
import threading
from collections import deque
from contextlib import closing
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy
import pytest
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    RootModel,
    SecretStr,
    computed_field,
    field_serializer,
)

from agents import (
    Conversation,
    FunctionTool,
    ModelSettings,
    RunConfig,
    RunContextWrapper,
    Runner,
    ToolOutputImage,
    ToolOutputText,
    UserError,
    WebSearchTool,
    function_tool,
    handoff,
)
from agents._core.tool_output import to_content, to_plain
from agents.toolkit.guardrails import blocklist
from tests.support.scripted import call, scripted
from tests.test_tool import told

PNG = b"\x89PNG\r\n\x1a\n"
URL = "data:image/png;base64,iVBORw0KGgo="
IMAGE = {"type": "input_image", "image_url": URL}


@dataclass(frozen=True)
class Holder:
    it: Any


class Wrapper(BaseModel):
    it: Any


def two():
    yield from "ab"


async def two_later():
    for each in two():
        yield each


async def gives_a_generator():
    return two_later()


@pytest.mark.parametrize(
    ("function", "shown"),
    [
        (two, ["a", "b"]),
        (two_later, ["a", "b"]),
        (gives_a_generator, ["a", "b"]),
        (lambda: gives_a_generator(), ["a", "b"]),
        (lambda: {"rows": [two_later(), map(int, "12")]}, {"rows": [["a", "b"], [1, 2]]}),
        (lambda: Holder(Wrapper(it=two_later())), {"it": {"it": ["a", "b"]}}),
        (lambda: itertools.groupby("aab"), [["a", ["a", "a"]], ["b", ["b"]]]),
        (lambda: [range(2), deque([1]), {1: 2}.values()], [[0, 1], [1], [2]]),
    ],
)
async def test_iterators_are_read(function, shown):
    assert json.loads(await told(function)) == shown


async def test_an_iterator_is_read_in_the_tools_thread():
    def rows():
        with closing(sqlite3.connect(":memory:")) as database:
            database.row_factory = sqlite3.Row
            yield from database.execute("select ? as thread", [threading.current_thread().name])

    assert json.loads(await told(rows))[0]["thread"].startswith("agents-tool")


async def test_a_failure_halfway_is_a_failure():
    async def rows():
        yield 1
        raise OSError

    assert "failed" in await told(rows)
    assert "failed" in await told(lambda: {"rows": (1 / n for n in (1, 0))})


async def test_an_endless_generator_is_stopped_and_closed():
    closed = []

    async def forever():
        try:
            while True:
                yield "x" * 1_000_000
        finally:
            closed.append(True)

    assert "stopped partway" in await told(forever)
    assert "stopped partway" in await told(lambda: itertools.count())
    assert closed == [True]


async def test_a_timeout_stops_a_sync_generator_at_its_next_item():
    timed_out, ended, made = threading.Event(), threading.Event(), []

    def slow():
        try:
            while timed_out.wait(30):
                made.append(1)
                yield 1
        finally:
            ended.set()

    assert "timed out" in await told(function_tool(slow, timeout=0.2))
    timed_out.set()
    await asyncio.to_thread(ended.wait, 30)
    assert len(made) <= 1


async def test_a_guardrail_checks_what_a_generator_gave():
    checks = [blocklist(["b"]).on_tool_output()]
    assert "withheld" in await told(function_tool(two, tool_output_guardrails=checks))


def test_a_hand_built_tool_cannot_be_a_generator():
    with pytest.raises(UserError, match="generator"):
        FunctionTool("t", "", {}, two_later)


class Customer:
    def __init__(self):
        self.name, self.api_key, self._note = "Ann", "s3cret", "s3cret"


class Account:
    def __init__(self):
        self.id, self.pin = 7, "s3cret"

    def __repr__(self):
        return f"<Account {self.id}>"


class Scan(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)
    digest: bytes = Field(serialization_alias="sha")
    grid: numpy.ndarray


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (numpy.arange(2000), list(range(2000))),
        (
            {numpy.int64(1): numpy.array([[numpy.nan]]), "1": numpy.True_},
            {"1": [["NaN"]], "1'": True},
        ),
        (numpy.array(["2026-01-02"], "datetime64[ns]"), ["2026-01-02T00:00:00.000000000"]),
        ({"text": b"hi"}, {"text": "hi"}),
        (
            Scan(digest=b"\xff", grid=numpy.arange(2)),
            {"sha": "data:application/octet-stream;base64,/w==", "grid": [0, 1]},
        ),
        (Wrapper(it=Customer()), {"it": {"name": "Ann", "api_key": "**********"}}),
        (Account(), {"id": 7}),
        (SimpleNamespace(a=[1]), {"a": [1]}),
        ([threading.Lock(), print, ValueError("no")], None),
        ([{"type": "file", "file_id": "f"}, 1], [{"type": "file", "file_id": "f"}, 1]),
    ],
    ids=range(10),
)
async def test_values_are_shown_as_data(value, shown):
    text = await told(lambda: value)
    assert " at 0x" not in text
    assert json.loads(text) == shown if shown else text.count("withheld") == 2


def text(words):
    return {"type": "input_text", "text": words}


@pytest.mark.parametrize(
    ("value", "parts"),
    [
        (PNG, [IMAGE]),
        (io.BytesIO(PNG), [IMAGE]),
        (["Chart:", ToolOutputImage(image_url=URL)], [text("Chart:"), IMAGE]),
        ({"n": 1, "chart": PNG}, [text('{"n": 1, "chart": "[Attachment 1]"}'), IMAGE]),
        (Wrapper(it=ToolOutputImage(image_url=URL)), [text('{"it": "[Attachment 1]"}'), IMAGE]),
        (
            {"type": "image", "image_url": URL, "alt": "a"},
            [text('{"alt": "a", "image": "[Attachment 1]"}'), IMAGE],
        ),
    ],
    ids=range(6),
)
async def test_images_are_sent_as_images(value, parts):
    assert list(await told(lambda: value)) == parts


def test_the_limit_covers_all_the_text_of_a_result():
    value = ["abc", ToolOutputText(text="def"), "ghi", ToolOutputImage(image_url=URL)]
    cut = "d\n[Cut short: this is the first 4 of 9 characters.]"
    assert to_content(value, 4) == [text("abc"), text(cut), IMAGE]


class Computed(BaseModel):
    _it: Any

    @computed_field
    def it(self) -> Any:
        return self._it


def places(value):
    computed = Computed()
    computed._it = value
    yield from (value, [{"a": (value,)}], Holder(value), SimpleNamespace(it=value), computed)
    yield from (Wrapper(it={"a": [1, Holder(value)]}), RootModel[list[Any]]([value]))
    yield Wrapper(it=deque([value]))


async def test_the_librarys_own_objects_are_never_written_out(caplog):
    agent = scripted("vip", "s3cret", instructions="s3cret")
    result = await Runner.run(agent, "s3cret")
    for each in [
        agent,
        handoff(agent, tool_description_override="s3cret"),
        function_tool(two, description_override="s3cret"),
        WebSearchTool(user_location={"city": "s3cret"}),
        agent.model,
        result,
        result.to_state(),
        Conversation(agent),
        RunContextWrapper("s3cret"),
        RunConfig(workflow_name="s3cret"),
        ModelSettings(extra_headers={"key": "s3cret"}),
    ]:
        assert to_plain(each) == f"[{type(each).__name__} withheld]"
        for value in places(each):
            assert "s3cret" not in to_content(value) + json.dumps(to_plain(value))
    assert "s3cret" not in to_content([{agent: 1}, Wrapper(it={agent})])
    assert (await told(lambda: result)).startswith("The call ran")
    assert "is not data" in caplog.text


@dataclass
class Login:
    user: str
    password: str = field(repr=False)


class Profile(BaseModel):
    user: str
    pin: str = Field(repr=False)
    key: SecretStr
    card: str

    @field_serializer("card", when_used="json")
    def masked(self, card):
        return "****"


async def test_hidden_fields_are_neither_shown_nor_stored():
    profile = Profile(user="ann", pin="s3cret", key="s3cret", card="s3cret")
    for value in [*places(Login("ann", "s3cret")), *places(profile)]:
        assert "ann" in to_content(value)
        assert "s3cret" not in to_content(value)
    tool = function_tool(lambda: profile, name_override="who")
    result = await Runner.run(scripted("a", call("who"), "ok", tools=[tool]), "hi")
    assert "s3cret" not in result.to_state().to_string()
    assert to_plain(Login("ann", "kept"))["password"] == "kept"  # Patterns read their values back.


def test_a_result_that_cannot_be_shown_says_that_the_call_ran():
    deep = []
    for _ in range(10_000):
        deep = [deep]
    tangled = [Customer() for _ in range(30)]
    for each in tangled:
        each.friends = list(tangled)
    for value in (deep, tangled, 10**5000):
        assert to_content(value).startswith("The call ran")
