"""The official client against our server."""

import asyncio
import sys
import threading
from contextlib import contextmanager

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters, types
from pydantic import BaseModel
from starlette.applications import Starlette
from starlette.routing import Mount

from agents import (
    Agent,
    Budget,
    FunctionTool,
    InputGuardrail,
    ModelRefusalError,
    OutputGuardrail,
    RunConfig,
    RunContextWrapper,
    RunHooks,
    ToolGuardrailFunctionOutput,
    ToolOutputFileContent,
    ToolOutputImage,
    UserError,
    function_tool,
    handoff,
    tool_input_guardrail,
    tool_output_guardrail,
)
from agents.mcp import MCPService, approvals
from agents.serving import running
from tests.mcp.helpers import HERE, Custom, http_shop, listening, shown
from tests.mcp.served import YES, answering, ask, both_protocols, said, tools_of
from tests.support.scripted import call, scripted, trips_on


@contextmanager
def served_by_process(transport, expose):
    if transport == "stdio":
        arguments = [str(HERE / "desk.py"), transport, expose]
        yield StdioServerParameters(command=sys.executable, args=arguments)
    else:
        with listening("desk.py", transport, expose) as process:
            yield f"{process.url}/mcp"


@pytest.mark.slow
@both_protocols
@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_an_agent_in_another_process(transport, mode):
    questions = []
    with served_by_process(transport, "agent") as target:
        async with Client(
            target, mode=mode, elicitation_callback=answering(YES, questions)
        ) as client:
            [tool] = (await client.list_tools()).tools
            assert (tool.name, tool.input_schema["required"]) == ("front_desk", ["input"])
            inputs = [f"shout é{n}" for n in range(20)] + ["refund 7"]
            calls = [client.call_tool("front_desk", {"input": text}) for text in inputs]
            answers = [said(result) for result in await asyncio.gather(*calls)]
    assert answers == [f"Result: É{n}" for n in range(20)] + ["Result: refunded 7"]
    assert questions == ['Front Desk needs approval to call refund with {"text": "7"}']


@pytest.mark.slow
@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_tools_in_another_process(transport):
    with served_by_process(transport, "tools") as target:
        async with Client(target) as client:
            shout, refund = (await client.list_tools()).tools
            assert (shout.name, shout.description) == ("shout", "Say it loudly.")
            assert said(await client.call_tool("shout", {"text": "hi"})) == "HI"
            refused = said(await client.call_tool(refund.name, {"text": "7"}))
    assert refused.startswith("error: Not run: refund needs approval, and this client does not")


@both_protocols
@pytest.mark.parametrize(
    ("answer", "paid"),
    [
        (YES, ["x"]),
        (types.ElicitResult(action="accept", content={"approve": False}), []),
        (types.ElicitResult(action="accept", content={"approve": "false"}), []),
        (types.ElicitResult(action="accept"), []),
        (types.ElicitResult(action="decline"), []),
        (types.ElicitResult(action="cancel", content={"approve": True}), []),
    ],
)
async def test_only_a_plain_yes_approves(mode, answer, paid, bank):
    service = tools_of(bank.tool(needs_approval=True), approvals="ask_caller")
    options = {"mode": mode, "elicitation_callback": answering(answer, [])}
    result = await ask(service, "pay", {"to": "x"}, **options)
    assert said(result) == ("paid x" if paid else "error: Tool execution was not approved.")
    assert bank.paid == paid


@both_protocols
async def test_a_question_with_half_an_emoji_still_gets_through(mode):
    async def post(context, arguments):
        return "posted"

    tool = FunctionTool("post", "", {"type": "object"}, post, False, needs_approval=True)
    agent = scripted("A", call("post", '{"text": "\ud83d"}'), "Done.", tools=[tool])
    options = {"mode": mode, "elicitation_callback": answering(YES, questions := [])}
    async with (
        running(MCPService(agent, approvals="ask_caller").http_app()) as url,
        Client(f"{url}/mcp", **options) as client,
    ):
        assert said(await client.call_tool("a", {"input": "Post"})) == "Done."
    assert questions == ['A needs approval to call post with {"text": "?"}']


async def test_by_default_a_caller_cannot_approve(bank):
    service = tools_of(bank.tool(needs_approval=lambda _, given, __: given["amount"] > 5))
    options = {"elicitation_callback": answering(YES, questions := [])}
    assert said(await ask(service, "pay", {"to": "x"}, **options)) == "paid x"
    refused = await ask(service, "pay", {"to": "y", "amount": "9"}, **options)
    assert "does not take approvals from its callers" in said(refused)
    assert (bank.paid, questions) == (["x"], [])


@both_protocols
async def test_approvals_in_nested_agents_and_handoffs_repeat_no_work(mode, bank):
    pays = [call("pay", {"to": "x"}), call("pay", {"to": "y"})]
    clerk = scripted("Clerk", pays, "paid", tools=[bank.tool(needs_approval=True)])
    route = handoff(scripted("B", "from B"), needs_approval=True)
    steps = call("clerk", {"input": "pay"}), call("transfer_to_b")
    agent = scripted("A", *steps, tools=[clerk.as_tool()], handoffs=[route])
    options = {"mode": mode, "elicitation_callback": answering(YES, questions := [])}
    result = await ask(MCPService(agent, approvals="ask_caller"), "a", {"input": "go"}, **options)
    assert (said(result), sorted(bank.paid), len(questions)) == ("from B", ["x", "y"], 3)


async def test_a_ticket_is_good_once_for_its_own_request_and_not_for_ever(bank, monkeypatch):
    service = tools_of(bank.tool(needs_approval=True), approvals="ask_caller")
    async with Client(service.server, elicitation_callback=answering(YES, [])) as client:

        async def ticket():
            asked = await client.session.call_tool("pay", {"to": "x"}, allow_input_required=True)
            answers = dict.fromkeys(asked.input_requests, YES)
            return {"request_state": asked.request_state, "input_responses": answers}

        async def redeems(ticket, to="x"):
            return not (await client.call_tool("pay", {"to": to}, **ticket)).is_error

        assert not await redeems(await ticket(), to="y")
        assert not await redeems(await ticket() | {"input_responses": {}})
        assert not await redeems(await ticket() | {"request_state": "made up"})
        monkeypatch.setattr(approvals, "MAX_WAITING", 1)
        pushed_out, good = await ticket(), await ticket()
        assert [await redeems(each) for each in (pushed_out, good, good)] == [False, True, False]
        monkeypatch.setattr(approvals, "MAX_WAIT_SECONDS", -1)
        assert not await redeems(await ticket())
    assert bank.paid == ["x"]


@pytest.mark.parametrize(
    ("stage", "verdict", "told", "paid"),
    [
        ("input", ToolGuardrailFunctionOutput.reject_content("no"), "no", []),
        ("input", ToolGuardrailFunctionOutput.raise_exception("secret"), "call was blocked.", []),
        ("output", ToolGuardrailFunctionOutput.reject_content("no"), "no", ["x"]),
        ("output", ToolGuardrailFunctionOutput.raise_exception("secret"), "had effects.", ["x"]),
    ],
)
async def test_tool_guardrails_hold(stage, verdict, told, paid, bank):
    make = tool_input_guardrail if stage == "input" else tool_output_guardrail
    tool = bank.tool(**{f"tool_{stage}_guardrails": [make(lambda data: verdict)]})
    result = await ask(tools_of(tool), "pay", {"to": "x"})
    assert result.is_error and said(result).endswith(told)
    assert (bank.paid, result.structured_content) == (paid, None)


async def test_an_agents_guardrails_and_limits_hold(bank):
    guards = {
        "input_guardrails": [InputGuardrail(trips_on("rude"), run_in_parallel=False)],
        "output_guardrails": [OutputGuardrail(trips_on("secret"))],
    }
    agent = scripted("A", "a secret", call("pay", {"to": "x"}), tools=[bank.tool()], **guards)
    service = MCPService(agent, max_turns=1)
    assert [said(await ask(service, "a", {"input": text})) for text in ("rude", "hi", "hi")] == [
        "error: The message was blocked.",
        "error: The answer was blocked.",
        "error: The agents took too many turns over this. "
        "Tools had already run by then, and may have had effects.",
    ]


async def test_a_spent_budget_and_a_refusal_are_not_failures_of_the_server(caplog):
    spent = MCPService(scripted("A"), run_config=RunConfig(budgets=[Budget(tokens=0)]))
    refusing = MCPService(scripted("A", ModelRefusalError("secret")))
    assert [said(await ask(each, "a", {"input": "hi"})) for each in (spent, refusing)] == [
        "error: The budget has been spent.",
        "error: The model declined to answer.",
    ]
    assert "failed" not in caplog.text


@both_protocols
async def test_exception_text_goes_to_the_log_alone(mode, caplog):
    def leak(*_):
        raise MCPError(types.INTERNAL_ERROR, "secret")

    def failing(**options):
        return tools_of(function_tool(lambda: leak(), name_override="a", **options))

    for service, arguments in [
        (failing(), {}),
        (failing(failure_error_function=None), {}),
        (failing(needs_approval=leak), {}),
        (failing(is_enabled=leak), {}),
        (MCPService(scripted("A", RuntimeError("secret"))), {"input": "hi"}),
    ]:
        caplog.clear()
        result = await ask(service, "a", arguments, mode=mode)
        assert result.is_error and "secret" not in result.model_dump_json()
        assert "secret" in caplog.text
    async with Client(failing(is_enabled=leak).server, mode=mode) as client:
        with pytest.raises(MCPError, match="server's log says why"):
            await client.list_tools()


async def test_only_enabled_function_tools_can_be_called(bank):
    agent = scripted(
        "A",
        tools=[bank.tool(is_enabled=False)],
        handoffs=[Agent("B")],
        mcp_servers=[Custom("S", "relayed")],
        output_type=int,
    )
    service = MCPService(agent, expose="tools")
    async with Client(service.server) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["relayed"]
        assert said(await client.call_tool("relayed")) == "S/relayed"
        for name in ("pay", "transfer_to_b", "final_output", "a"):
            assert "no tool named" in said(await client.call_tool(name, {"to": "x"}))
    assert (bank.paid, agent.model.requests) == ([], [])


@pytest.mark.parametrize(
    "arguments",
    [None, {"input": 1}, {"input": [{"role": "system", "content": "x"}]}, {"input": "", "x": 1}],
)
async def test_input_is_one_string(arguments):
    assert "Invalid arguments" in said(await ask(MCPService(scripted("A")), "a", arguments))


async def test_a_tool_gets_validation_context_and_hooks():
    class Hooks(RunHooks):
        async def on_tool_end(self, context, agent, tool, result):
            ended.append(result)

    @function_tool
    def scale(context: RunContextWrapper[int], by: int) -> dict:
        return {"value": context.context * by}

    ended = []
    service = tools_of(scale, context=3, hooks=Hooks())
    assert "Invalid arguments. by:" in said(await ask(service, "scale", {"by": "x"}))
    result = await ask(service, "scale", {"by": 2})
    assert (said(result), result.structured_content) == ('{"value": 6}', {"value": 6})
    assert ended[-1] == {"value": 6}


@function_tool
def note(run: RunContextWrapper, text: str) -> list:
    run.context["notes"].append(text)
    return run.context["notes"]


@pytest.mark.parametrize("context", [{"notes": []}, lambda request: {"notes": []}])
async def test_calls_do_not_share_a_context(context):
    service = tools_of(note, context=context)
    assert [said(await ask(service, "note", {"text": t})) for t in "ab"] == ['["a"]', '["b"]']


@pytest.mark.parametrize("context", [object(), {"lock": threading.Lock()}, dict])
def test_a_context_that_cannot_be_copied_is_refused(context):
    with pytest.raises(UserError, match="context=lambda request"):
        tools_of(note, context=context)


async def test_a_context_can_be_made_from_the_callers_headers():
    service = tools_of(note, context=lambda r: {"notes": [r.request.headers["x-user"]]})
    async with (
        running(service.http_app()) as url,
        http_shop(f"{url}/mcp", {"headers": {"x-user": "ann"}}) as server,
    ):
        assert await shown(server, "note", {"text": "a"}) == '["ann", "a"]'


async def test_a_refused_approval_does_not_hide_what_ran_before(bank):
    steps = [call("pay", {"to": "x"}), call("pay", {"to": "y", "amount": 9})]
    pay = bank.tool(needs_approval=lambda _, given, __: given["amount"] > 5)
    result = await ask(MCPService(scripted("A", *steps, tools=[pay])), "a", {"input": "hi"})
    assert (said(result).endswith("may have had effects."), bank.paid) == (True, ["x"])


async def test_a_typed_answer_is_structured():
    class Price(BaseModel):
        cents: int

    agent = scripted("A", call("final_output", {"cents": 5}), output_type=Price)
    assert (await ask(MCPService(agent), "a", {"input": "hi"})).structured_content == {"cents": 5}


async def test_images_and_files():
    @function_tool
    def show():
        return [
            ToolOutputImage(image_url="data:image/png;base64,AAAA"),
            ToolOutputImage(image_url="https://example.com/a.png"),
            ToolOutputFileContent(file_data="data:application/pdf;base64,BBBB", filename="a b.pdf"),
        ]

    image, link, file = (await ask(tools_of(show), "show")).content
    assert (image.mime_type, image.data) == ("image/png", "AAAA")
    assert link.uri == "https://example.com/a.png"
    assert (file.resource.uri, file.resource.blob) == ("attachment:a%20b.pdf", "BBBB")


async def test_http_is_guarded_and_our_own_client_gets_in():
    agent = scripted("A", "lone \ud800")
    app = MCPService(agent).http_app(token="t", max_body_bytes=2000, allowed_hosts=["desk.test"])
    token = {"Authorization": "Bearer t"}
    async with running(app) as url, httpx2.AsyncClient(trust_env=False) as http:
        for headers, body, status in [
            ({}, "{}", 401),
            (token | {"Host": "other.test"}, "{}", 421),
            (token | {"Origin": "https://other.test"}, "{}", 403),
            (token, "x" * 2001, 413),
        ]:
            response = await http.post(f"{url}/mcp", headers=headers, content=body)
            assert response.status_code == status
        async with http_shop(f"{url}/mcp", {"headers": token | {"Host": "desk.test"}}) as server:
            assert await shown(server, "a", {"input": "hi"}) == "lone ?"


async def test_it_can_be_mounted():
    service = MCPService(scripted("A", "hello"))
    routes = [Mount("/desk", service.http_app())]
    app = Starlette(routes=routes, lifespan=lambda _: service.server.session_manager.run())
    async with running(app) as url, Client(f"{url}/desk/mcp") as client:
        assert said(await client.call_tool("a", {"input": "hi"})) == "hello"


@pytest.mark.parametrize("options", [{"expose": "both"}, {"approvals": True}, {"max_turns": "3"}])
def test_bad_options(options):
    with pytest.raises(UserError, match=next(iter(options))):
        MCPService(Agent("A"), **options)
