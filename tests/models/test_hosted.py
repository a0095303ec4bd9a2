"""Every provider, against a stand-in that refuses what the provider does."""

import enum
import itertools
import json
from typing import Annotated

import openai
import pytest
from pydantic import BaseModel, Field

from agents import (
    Agent,
    FunctionTool,
    ModelSettings,
    OpenAIChatCompletionsModel,
    Runner,
    function_tool,
)
from agents.messages import Reasoning
from agents.models import openai_model
from agents.models.profiles import Profile, profile_for
from agents.models.provider import default_provider
from agents.models.servers import OPENAI, SERVERS
from tests.models.asking import ask, both_ways, calls, request, shown
from tests.support.hosted import Hosted
from tests.support.wire import call, chunks, drain, say, sse, whole

NAMES = [
    "openai/gpt-5.6-luna",
    "anthropic/claude-opus-5-5",
    "azure/gpt-6-astra",
    "cerebras/gpt-oss-120b",
    "deepseek/deepseek-v4-flash",
    "fireworks/accounts/fireworks/models/glm-5p3",
    "gemini/gemini-3-flash-preview",
    "groq/openai/gpt-oss-120b",
    "llamacpp/smol",
    "mistral/mistral-small-latest",
    "ollama/qwen3",
    "openrouter/openai/gpt-5.6-luna",
    "openrouter/anthropic/claude-sonnet-5.5",
    "perplexity/sonar",
    "together/openai/gpt-oss-120b",
    "vllm/Qwen/Qwen3.8-27B",
    "xai/grok-4.5",
]
GROQ = "groq/openai/gpt-oss-120b"
every_provider = pytest.mark.parametrize("name", NAMES)
model = default_provider.get_model


@pytest.fixture
async def hosted(wire, claude, monkeypatch):
    async with Hosted() as running:
        for server in (OPENAI, *SERVERS.values()):
            if server.api != "messages":
                monkeypatch.setenv(server.url_variable, running.url(server.name))
                monkeypatch.setenv(server.key_variable, "k")
        running.of = lambda name: claude if name.startswith("anthropic/") else running
        yield running


class Urgency(enum.Enum):
    LOW = "low"
    HIGH = "high"


class Ticket(BaseModel):
    urgency: Urgency
    code: Annotated[str, Field(json_schema_extra={"pattern": "^(?!0)"})]


@function_tool
async def file(ticket: Ticket) -> str:
    return ""


async def _tag(context, arguments):
    return "tagged"


AS_MCP_HAS_IT = {
    "properties": {"id": {"type": "string"}, "tags": {"type": "array"}},
    "oneOf": [{"required": ["id"]}, {"required": ["tags"]}],
}
TAG = FunctionTool("tag", "", AS_MCP_HAS_IT, _tag, strict_json_schema=False)
TICKET = {"urgency": "low", "code": "7"}
FILING = call("file", {"ticket": TICKET})
INPUT = [
    {"role": "developer", "content": "Be brief."},
    {"role": "user", "content": "Hello."},
    {"role": "assistant", "content": "Yes?"},
    {"role": "system", "content": "The user is verified."},
    {"role": "user", "content": "File this."},
]


async def run(agent, streamed, input=INPUT):
    return await (
        drain(Runner.run_streamed(agent, input)) if streamed else Runner.run(agent, input)
    )


def member(title, name, **fields):
    return Agent(title, model=name, instructions=f"You are {title}.", tools=[file, TAG], **fields)


def test_no_provider_is_left_out():
    assert {name.partition("/")[0] for name in NAMES} == {"openai", *SERVERS}


@both_ways
@every_provider
async def test_a_tool_a_handoff_and_a_typed_output_from_each_to_each(hosted, name, streamed):
    others = [other for other in NAMES if (NAMES.index(other) + NAMES.index(name)) % 2 == streamed]
    for other in others:  # Half of the pairs are whole, and half streamed.
        steps = [(name, FILING), (name, say("Over.") | call("transfer_to_b"))]
        steps += [(other, call("tag", {"id": "1"})), (other, call("final_output", TICKET))]
        for server in {hosted.of(name), hosted.of(other)}:
            server.script(*(reply for by, reply in steps if hosted.of(by) is server))
        second = member("b", other, output_type=Ticket)
        result = await run(member("a", name, handoffs=[second]), streamed)
        assert (result.final_output, result.usage.requests) == (Ticket(**TICKET), 4), other
        if hosted.of(other) is hosted:
            last = json.dumps(hosted.requests[-1])
            assert all(words in last for words in ("Be brief.", "is verified.", "You are b."))
            provider = name.partition("/")[0]
            assert f"of-{provider}" not in last or other.startswith(provider)


@both_ways
@every_provider
@pytest.mark.parametrize("tools", [[], [file]], ids=["alone", "with tools"])
async def test_native_output(hosted, name, streamed, tools):
    hosted.of(name).script(say(json.dumps(TICKET)))
    agent = Agent("a", model=name, tools=tools, output_type=Ticket, output_mode="native")
    assert (await run(agent, streamed, "File this.")).final_output == Ticket(**TICKET)
    assert name.startswith("anthropic/") or "urgency" in json.dumps(
        {field: value for field, value in hosted.requests[0].items() if field != "tools"}
    )


@every_provider
async def test_settings_that_a_whole_team_shares(hosted, name):
    for choice, effort in itertools.product(["required", "file"], [None, "none", "minimal"]):
        settings = ModelSettings(
            temperature=0,
            frequency_penalty=0.1,
            store=False,
            metadata={"team": "support"},
            verbosity="low",
            tool_choice=choice,
            reasoning=effort and {"effort": effort},
        )
        hosted.of(name).script(FILING, say("Filed."))
        result = await run(member("a", name, model_settings=settings), False)
        assert result.final_output == "Filed."
        if hosted.of(name) is hosted:
            first = hosted.requests[0]
            assert ("tool_choice" in first) != ("Reply by calling" in json.dumps(first))


@pytest.mark.parametrize(
    "name", [n for n in NAMES if not n.startswith(("anthropic/", "openrouter/openai", "openai/"))]
)
async def test_the_stand_ins_refuse_the_plain_form(hosted, monkeypatch, name):
    monkeypatch.setattr(openai_model, "profile_for", lambda *_: Profile())
    settings = ModelSettings(store=False, tool_choice="file", reasoning={"effort": "minimal"})
    with pytest.raises(openai.BadRequestError, match=name.partition("/")[0]):
        await run(member("a", name, model_settings=settings), False)


async def test_chat_completions_turns_reasoning_off_for_tools(hosted):
    chat = OpenAIChatCompletionsModel("gpt-5.6-luna")
    await ask(chat, request(tools=[file], verbosity="high", temperature=0))
    await ask(chat, request(temperature=0))
    sent = [(body.get("reasoning_effort"), body.get("temperature")) for body in hosted.requests]
    assert sent == [("none", 0), (None, None)]


async def test_a_model_gets_its_own_reasoning_back(hosted):
    hosted.script(FILING, say("Filed."))
    await run(member("a", "openrouter/openai/gpt-5.6-luna"), False)
    assert "reasoning.encrypted" in json.dumps(hosted.requests[1])


async def test_a_server_that_ignores_tool_choice_is_offered_no_forbidden_tool(hosted):
    await ask(model("ollama/qwen3"), request(tools=[file], tool_choice="none"))
    assert "tools" not in hosted.requests[0]


@pytest.mark.parametrize(
    ("name", "sent"),
    [
        ("sonar", ("perplexity/sonar", "fast")),
        ("sonar-pro", (None, "low")),
        ("openai/gpt-5.6-luna", ("openai/gpt-5.6-luna", None)),
    ],
)
async def test_sonars_names_still_search(hosted, name, sent):
    await ask(model(f"perplexity/{name}"), request(store=False))
    assert hosted.requests[0]["store"] is False
    assert (hosted.requests[0].get("model"), hosted.requests[0].get("preset")) == sent


def refusal(attempt, in_stream=False, code="tool_use_failed"):
    error = {"error": {"message": "No fit.", "code": code, "failed_generation": attempt}}
    return sse(error) if in_stream else error


@pytest.mark.parametrize(("streamed", "in_stream"), [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize(
    ("attempt", "choice"),
    [
        ('{"name": "pay", "arguments": {"whom": "x"}}', None),
        ('<function=pay>{"to": "x"', None),
        ("I will pay x.", None),
        ("", None),
        ('{"name": "pay", "arguments": {"to": "x"}}', "none"),
    ],
)
async def test_a_call_that_groq_refuses_is_tried_again(
    hosted, attempt, choice, streamed, in_stream
):
    paid = []

    @function_tool
    async def pay(to: str) -> None:
        paid.append(to)

    hosted.script(refusal(attempt, in_stream), say("Sorry."))
    agent = Agent("a", model=GROQ, tools=[pay], model_settings=ModelSettings(tool_choice=choice))
    result = await run(agent, streamed)
    assert (result.final_output, paid, result.usage.unpriced_models) == ("Sorry.", [], [])
    assert hosted.requests[1]["messages"][-1]["role"] == "tool"


async def test_an_output_that_groq_refuses_is_judged_here(hosted):
    hosted.script(refusal('{"urgency": 1}', code="json_validate_failed"))
    assert (await ask(model(GROQ))).items[0].text == '{"urgency": 1}'


@pytest.mark.parametrize(
    ("given", "counted"),
    [
        ({"total_tokens": 100}, (10, 0, 90, 85)),
        (
            {"total_tokens": 100, "completion_tokens_details": {"reasoning_tokens": 85}},
            (10, 0, 90, 85),
        ),
        ({"total_tokens": 15, "completion_tokens_details": {"reasoning_tokens": 3}}, (10, 0, 5, 3)),
        ({"total_tokens": 45, "prompt_tokens_details": {"cached_tokens": 30}}, (40, 30, 5, 0)),
        ({"num_cached_tokens": 4}, (10, 4, 5, 0)),
    ],
)
async def test_every_token_is_counted_once(wire, given, counted):
    usage = {"prompt_tokens": 10, "completion_tokens": 5} | given
    wire.script(
        *(whole({"content": "A"}, **at) for at in ({"usage": usage}, {"x_groq": {"usage": usage}}))
    )
    for _ in range(2):
        got = (await ask(wire.model())).usage
        sent, made = got.input_tokens_details, got.output_tokens_details
        assert (
            got.input_tokens,
            sent.cached_tokens,
            got.output_tokens,
            made.reasoning_tokens,
        ) == counted


@both_ways
async def test_a_blank_call_is_no_call(wire, streamed):
    blank = {"name": "", "arguments": ""}
    for extra in ({"function_call": blank}, {"tool_calls": [{"id": "", "function": blank}]}):
        message = {"content": "4"} | extra
        wire.script(chunks(message, finish="stop") if streamed else whole(message, "stop"))
        reply = await ask(wire.model(), streamed=streamed)
        assert (calls(reply), reply.items[0].text) == ([], "4")


@pytest.mark.parametrize("size", [1, 3, 100, None])
@pytest.mark.parametrize(
    ("text", "thought", "answer"),
    [
        ("\n<think>Is a < b?</think>\n\nYes. <think>", "Is a < b?", "Yes. <think>"),
        ("<think>Never closed", "Never closed", ""),
        (" <thin ice>", "", " <thin ice>"),
        ("<th", "", "<th"),
        ("Use <think>x</think>.", "", "Use <think>x</think>."),
    ],
)
async def test_thinking_in_tags_is_no_part_of_the_answer(hosted, size, text, thought, answer):
    if size:
        pieces = ({"content": text[i : i + size]} for i in range(0, len(text), size))
        hosted.script(chunks(*pieces, finish="stop"))
    else:
        hosted.script(whole({"content": text}, "stop"))
    reply = await ask(model("vllm/m"), streamed=bool(size), events=(events := []))
    texts = {isinstance(item, Reasoning): item.text for item in reply.items}
    assert (texts.get(True, ""), texts.get(False, "")) == (thought, answer)
    assert shown(events) == answer * bool(size)


@pytest.mark.parametrize(
    ("server", "name", "asked", "sent"),
    [
        ("openai", "gpt-5-mini", "none", "minimal"),
        ("openai", "gpt-5.4-pro", "low", "medium"),
        ("openai", "gpt-6-luna", "none", "none"),
        ("openai", "gpt-6.2-sol", "none", "low"),
        ("openai", "unheard-of", "minimal", "minimal"),
        ("groq", "openai/gpt-oss-20b", "max", "high"),
        ("anthropic", "claude-sonnet-4-6", "xhigh", "max"),
        ("anthropic", "claude-fable-5", "none", "low"),
        ("anthropic", "claude-opus-5", "none", "none"),
    ],
)
def test_an_effort_becomes_one_that_the_model_has(server, name, asked, sent):
    assert profile_for(server, name).effort(asked) == sent
