"""What needs no server: errors on their way to a client, bad input, and stored histories."""

import json
import math
import subprocess
import sys
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import httpx2
import openai
import pytest
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer

import agents
from agents import Agent, Runner, ToolGuardrailFunctionOutput, UnresolvedCall, UserError, a2a
from agents._core.failure import Failure
from agents.exceptions import ClaimLostError
from agents.mcp import MCPConnectionError, MCPServerStreamableHttp, MCPService
from agents.models.errors import NoServerError
from agents.serving import running
from agents.temporal import TemporalConversation, WorkerError, conversation_worker
from agents.temporal.errors import error_from, fault_of
from agents.temporal.protocol import MAX_PAYLOAD_BYTES, plain_resolve
from agents.temporal.workflow import ConversationWorkflow, DirectWorkflow
from tests.support.scripted import scripted

REQUEST = httpx2.Request("POST", "http://model.invalid")
STOP = ToolGuardrailFunctionOutput.raise_exception({"why": "no"})


def carried(error):
    return error_from(json.loads(json.dumps(fault_of(error))))


@pytest.mark.parametrize(
    ("error", "transient"),
    [
        (agents.UserError("Wrong."), False),
        (agents.ApprovalNotPendingError("Decided."), False),
        (agents.MaxTurnsExceeded("Too many."), False),
        (agents.HandoffLoopError(["A", "B", "A"]), False),
        (agents.IncompleteReplyError("Cut.", "So far"), False),
        (agents.BudgetExceededError(agents.Budget(tokens=10), "tokens", 12), False),
        (agents.BudgetExceededError(agents.Budget(usd=math.inf, tokens=1), "tokens", 2), False),
        (agents.ModelRefusalError("No."), False),
        (agents.ToolTimeoutError("pay", 3), False),
        (agents.UnresolvedToolCallError([UnresolvedCall("c1", "pay", "{}", "A", "k")]), False),
        (agents.ModelTimeoutError(3), True),
        (agents.StoreError("Down."), True),
        (ClaimLostError("Lost."), True),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_error_of_ours_arrives_as_itself(error, transient):
    arrived = carried(error)
    facts = {"code": error.code, "public_message": error.public_message, "is_retryable": transient}
    assert (type(arrived), str(arrived)) == (type(error), str(error))
    assert vars(arrived) == vars(error) | facts


@pytest.mark.parametrize(
    "error",
    [
        KeyError("order"),
        openai.APIConnectionError(request=REQUEST),
        NoServerError(message="Cannot connect.", request=REQUEST),
        agents.exceptions.InvalidEditError("Too much."),
        type("Own", (agents.AgentsException,), {"code": "own", "public_message": "Ours."})(),
    ],
    ids=lambda error: type(error).__name__,
)
def test_any_error_keeps_its_facts(error):
    there, here = Failure.of(error), Failure.of(carried(error))
    assert replace(here, reason="") == replace(there, reason="")
    assert "model.invalid" not in json.dumps(fault_of(error))


def test_an_error_from_a_version_1_history_has_the_facts_of_its_class():
    fault = {"type": "MaxTurnsExceeded", "message": "Too many.", "fields": {}, "transient": False}
    assert error_from(fault).code == "max_turns"


def test_hidden_fields_of_a_report_or_a_resolution_stay_out_of_the_history():
    @dataclass
    class Finding:
        kind: str
        key: str = field(repr=False)

    found = Finding("card", "the-secret")
    stop = ToolGuardrailFunctionOutput.raise_exception(found)
    error = agents.ToolInputGuardrailTripwireTriggered(agents.ToolInputGuardrail(print), stop)
    assert carried(error).output.output_info == {"kind": "card"}
    assert plain_resolve(agents.CallResult(found)) == [{"kind": "card"}]


def test_another_librarys_error_is_not_taken_for_ours_of_the_same_name():
    theirs = type("BudgetExceededError", (Exception,), {"__module__": "gateway"})
    arrived = carried(theirs("Spent."))
    assert (type(arrived), str(arrived)) == (WorkerError, "gateway.BudgetExceededError: Spent.")


@pytest.mark.parametrize(
    ("kind", "guardrail"),
    [
        (agents.ToolInputGuardrailTripwireTriggered, agents.ToolInputGuardrail),
        (agents.ToolOutputGuardrailTripwireTriggered, agents.ToolOutputGuardrail),
    ],
)
def test_a_tool_tripwire_keeps_its_name_and_report(kind, guardrail):
    arrived = carried(kind(guardrail(print, "no_secrets"), STOP))
    assert (type(arrived), arrived.guardrail.name, arrived.output) == (kind, "no_secrets", STOP)


def test_blocked_output_does_not_leave_the_worker():
    verdict = agents.GuardrailFunctionOutput("rude", tripwire_triggered=True)
    guardrail = agents.OutputGuardrail(print, "polite")
    error = agents.OutputGuardrailTripwireTriggered(
        agents.OutputGuardrailResult(guardrail, "the-insult", Agent("A"), verdict)
    )
    assert "the-insult" not in json.dumps(fault_of(error))
    assert type(carried(error)) is type(error)
    assert carried(error).guardrail_result.output == verdict


@pytest.mark.parametrize(
    ("error", "transient"),
    [
        (KeyError("order"), False),
        (ConnectionResetError("Reset."), True),
        (openai.APIConnectionError(request=REQUEST), True),
    ],
)
def test_another_error_arrives_as_a_worker_error(error, transient):
    arrived = carried(error)
    assert isinstance(arrived, WorkerError)
    assert (arrived.type, str(arrived)) == (type(error).__name__, f"{arrived.type}: {error}")
    assert fault_of(error)["transient"] is transient


@pytest.mark.slow
def test_reporting_an_error_does_not_stall_a_worker_by_importing_openai():
    program = (
        "import sys; from agents.temporal.errors import fault_of; "
        "fault_of(KeyError()); sys.exit('openai' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_a_model_server_that_is_down_may_come_back():
    assert fault_of(NoServerError(message="Cannot connect.", request=REQUEST))["transient"]


async def test_a_remote_agent_is_tried_again_only_if_it_cannot_have_acted():
    async def is_retried(remote):
        with pytest.raises(a2a.RemoteAgentError) as raised:
            await Runner.run(remote, "Hello")
        return fault_of(raised.value)["transient"]

    far = scripted("Far", ConnectionError("Down."))
    async with running(a2a.create_app(far, token="example-token")) as url:
        known = await a2a.RemoteAgent.discover(url, token="example-token")
        assert not await is_retried(known)  # Its task failed.
        assert not await is_retried(a2a.RemoteAgent("Far", url=url, token="another-token"))
    assert await is_retried(known)
    assert await is_retried(a2a.RemoteAgent("Far", url=url))


async def test_an_mcp_server_that_is_down_may_come_back():
    async with AsyncExitStack() as client:
        async with running(MCPService(Agent("Far")).http_app()) as url:
            server = MCPServerStreamableHttp({"url": f"{url}/mcp"})
            await client.enter_async_context(server)
        with pytest.raises(MCPConnectionError) as raised:
            await Runner.run(scripted("Near", mcp_servers=[server]), "Hello")
    assert fault_of(raised.value)["transient"]


@pytest.mark.parametrize(
    "error",
    [
        agents.IncompleteReplyError("Cut.", "x" * 10**6),
        agents.UnresolvedToolCallError([UnresolvedCall("c1", "pay", "x" * 10**6, "A", "k")]),
        ValueError("x" * 10**6),
    ],
    ids=lambda error: type(error).__name__,
)
def test_a_huge_error_is_cut_to_fit(error):
    assert len(json.dumps(fault_of(error))) < MAX_PAYLOAD_BYTES
    assert str(error)[:50] in str(carried(error))


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"id": 7}, "id is text"),
        ({"id": ""}, "id is text"),
        ({"id": "é" * 500}, "Use a shorter id"),
        ({"id": "a\ud83d"}, "id is text"),
        ({"attempts": 0}, "attempts is a whole number"),
        ({"heartbeat_timeout": 0}, "heartbeat_timeout is a number of seconds"),
    ],
    ids=ascii,
)
def test_bad_settings_are_refused(options, problem):
    with pytest.raises(UserError, match=problem):
        TemporalConversation(None, **options)


async def test_bad_commands_are_refused_before_anything_is_sent():
    chat = TemporalConversation(None)
    with pytest.raises(UserError, match="at most 250,000 go through Temporal"):
        await chat.send("x" * 250_000)
    with pytest.raises(UserError, match="a string or a list of items"):
        await chat.send(7)
    with pytest.raises(UserError, match='resolved with "retry"'):
        await chat.resume(resolve={"c1": ["again"]})
    with pytest.raises(UserError, match="must be plain data"):
        await chat.approve("c1", by=object())
    with pytest.raises(UserError, match="grace is a number of seconds"):
        await chat.cancel(grace=-1)
    with pytest.raises(TypeError, match="no option context"):
        await chat.send("Hello", context={})


def test_a_worker_takes_a_function_and_not_an_agent():
    with pytest.raises(UserError, match="lambda id: Conversation"):
        conversation_worker(None, Agent("Triage"))
    with pytest.raises(UserError, match="set idempotent=True"):
        conversation_worker(None, print, resolve="retry")


@pytest.mark.parametrize(
    "name",
    [
        "history-v1",  # A failed command, a timer that fired, and another that a decision ended.
        "history-v1-cancelled",  # A workflow that was cancelled during a call.
        "history-v2-cancelled",  # One that went on to record the cancel.
        "history-v2-read",
        "history-v2-decision",
    ],
)
async def test_a_stored_history_still_replays(name):
    text = Path(__file__).with_name(f"{name}.json").read_text()
    replayer = Replayer(workflows=[ConversationWorkflow, DirectWorkflow])
    replayed = await replayer.replay_workflow(WorkflowHistory.from_json("agents/customer-7", text))
    assert replayed.replay_failure is None
