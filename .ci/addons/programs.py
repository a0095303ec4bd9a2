"""A program for each add-on, set up as its manual says: `python programs.py NAME`.

Add-ons patch and register things for the whole process, so test_addons.py runs each in its own.
Nothing is exported beyond memory.
"""

import asyncio
import json
import logging
import os
import sys
import urllib.request
from unittest.mock import AsyncMock, MagicMock

from opentelemetry import trace as otel
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import agents
from agents import Agent, RunConfig, Runner, function_tool

URL = os.environ["OPENAI_BASE_URL"]
ASKED, PROMPT, FOUND, SAID = "Where is my lamp?", "Track parcels.", "Depot nine", "It comes today."
CONTENT = RunConfig(trace_include_sensitive_data=True)


def script(*replies):
    urllib.request.urlopen(f"{URL}/script", json.dumps(replies).encode()).close()


@function_tool
def track(parcel: str) -> str:
    """Say where a parcel is."""
    return FOUND


def desk():
    script(
        {"calls": [{"name": "transfer_to_shipping", "arguments": {}}]},
        {"calls": [{"name": "track", "arguments": {"parcel": "7"}}]},
        {"text": SAID},
    )
    shipping = Agent("shipping", instructions=PROMPT, model="gpt-4.1", tools=[track])
    return Agent("front", model="gpt-4.1", handoffs=[shipping])


async def streamed(config):
    result = Runner.run_streamed(desk(), ASKED, run_config=config)
    async for _ in result.stream_events():
        pass
    return result


def check_records(take, token_key, always=()):
    """`take` gives what was recorded since it was last called. It adds `always` by itself."""
    for run in (
        lambda: Runner.run_sync(desk(), ASKED, run_config=CONTENT),
        lambda: asyncio.run(streamed(CONTENT)),
    ):
        assert run().final_output == SAID
        text = json.dumps(take(), default=str)
        wanted = (ASKED, PROMPT, FOUND, SAID, "gpt-4.1", "track", "shipping", token_key)
        assert [each for each in wanted if each not in text] == []
    Runner.run_sync(desk(), ASKED)
    text = json.dumps(take(), default=str)
    assert [each for each in ("gpt-4.1", "track", token_key) if each not in text] == []
    assert {each for each in (ASKED, PROMPT, FOUND, SAID) if each in text} == set(always)


def check_spans(exporter, token_key):
    def take():
        spans = exporter.get_finished_spans()
        exporter.clear()
        ids = {span.context.span_id for span in spans}
        assert [span.parent for span in spans].count(None) == 1, "not one tree"
        assert all(span.parent.span_id in ids for span in spans if span.parent), "an orphan"
        assert sum(token_key in span.attributes for span in spans) == 3, "tokens miscounted"
        assert not otel.get_current_span().get_span_context().is_valid, "a span stayed current"
        return [(span.name, dict(span.attributes)) for span in spans]

    check_records(take, token_key)


def global_exporter():
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    otel.set_tracer_provider(provider)
    return exporter


def logfire_exporter():
    import logfire

    exporter = InMemorySpanExporter()
    processors = [SimpleSpanProcessor(exporter)]
    logfire.configure(send_to_logfire=False, console=False, additional_span_processors=processors)
    return exporter


def openinference():
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    exporter = global_exporter()
    OpenAIAgentsInstrumentor().instrument()
    check_spans(exporter, "llm.token_count.prompt")
    OpenAIAgentsInstrumentor().uninstrument()
    assert agents.get_trace_processors() == ()


def openllmetry():
    from opentelemetry.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    exporter = global_exporter()
    OpenAIAgentsInstrumentor().instrument()
    check_spans(exporter, "gen_ai.usage.input_tokens")


def logfire_alone():
    check_spans(logfire_exporter(), "gen_ai.usage.input_tokens")


def logfire_instrumented():
    import logfire

    exporter = logfire_exporter()
    logfire.instrument_openai_agents()
    check_spans(exporter, "gen_ai.usage.input_tokens")


def langsmith():
    from langsmith import Client
    from langsmith.integrations.openai_agents_sdk import OpenAIAgentsTracingProcessor

    def take():
        sent = [call.kwargs for call in client.method_calls]
        client.reset_mock()
        return sent

    client = MagicMock(spec=Client)
    agents.add_trace_processor(OpenAIAgentsTracingProcessor(client=client))
    check_records(take, "usage_metadata")


def braintrust():
    from braintrust import logger, test_helpers
    from braintrust.integrations.openai_agents import BraintrustTracingProcessor

    test_helpers.simulate_login()
    with logger._internal_with_memory_background_logger() as memory:
        agents.add_trace_processor(BraintrustTracingProcessor(test_helpers.init_test_logger("p")))
        check_records(memory.pop, "prompt_tokens")


def mlflow():
    import mlflow.openai
    from mlflow.entities.trace_location import MlflowExperimentLocation
    from mlflow.tracing.export.mlflow_v3 import MlflowV3SpanExporter

    def take():
        mlflow.flush_trace_async_logging()
        taken, spans[:] = [(span.name, dict(span.attributes)) for span in spans], []
        assert any(name.startswith("AgentRunner.run") for name, _ in taken)
        return taken

    spans = []
    MlflowV3SpanExporter.export = lambda _, batch: spans.extend(batch)
    mlflow.set_tracking_uri(URL)
    mlflow.tracing.set_destination(MlflowExperimentLocation("1"))
    mlflow.openai.autolog()
    check_records(take, "input_tokens", always=(ASKED, PROMPT, FOUND, SAID))
    mlflow.openai.autolog(disable=True)
    assert agents.get_trace_processors() == ()


def instrumented_client():
    from openinference.instrumentation.openai import OpenAIInstrumentor

    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    OpenAIInstrumentor().instrument(tracer_provider=provider)
    Runner.run_sync(desk(), ASKED)
    spans = exporter.get_finished_spans()
    assert [span.attributes["llm.token_count.prompt"] > 0 for span in spans] == [True] * 3


def chatkit():
    from chatkit.agents import AgentContext, stream_agent_response
    from chatkit.server import ChatKitServer
    from chatkit.store import Store
    from chatkit.types import Page

    class Desk(ChatKitServer):
        async def respond(self, thread, message, context):
            seen = AgentContext(thread=thread, store=self.store, request_context=context)
            result = Runner.run_streamed(desk(), ASKED, context=seen)
            async for event in stream_agent_response(seen, result):
                yield event

    async def answer():
        store = MagicMock(spec=Store, load_thread_items=AsyncMock(return_value=Page()))
        store.generate_thread_id.return_value = store.generate_item_id.return_value = "made"
        content = [{"type": "input_text", "text": ASKED}]
        message = {"content": content, "attachments": [], "inference_options": {}}
        request = json.dumps({"type": "threads.create", "params": {"input": message}})
        async for _ in await Desk(store).process(request, {}):
            pass
        kept = store.add_thread_item.call_args.args[1]
        assert kept.content[0].text == SAID
        return kept.id

    asyncio.run(answer())
    assert "ChatKit" in json.dumps(json.load(urllib.request.urlopen(f"{URL}/requests"))[0])
    agents.set_default_openai_api("chat_completions")
    assert asyncio.run(answer()) != asyncio.run(answer()), "one answer would replace the other"


def guardrails():
    from guardrails import GuardrailAgent

    check = {"name": "Jailbreak", "config": {"model": "judge", "confidence_threshold": 0.5}}
    config = {"version": 1, "input": {"version": 1, "guardrails": [check]}}
    agent = GuardrailAgent(config=config, name="a", model="gpt-4.1", raise_guardrail_errors=True)
    session = agents.SQLiteSession("7")
    asyncio.run(session.add_items([{"role": "user", "content": ASKED}]))
    script(*[{"text": '{"flagged": true, "confidence": 0.9, "reason": "no"}'}] * 2)
    try:
        Runner.run_sync(agent, "And now?", session=session)
    except agents.InputGuardrailTripwireTriggered:
        bodies = [each["body"] for each in json.load(urllib.request.urlopen(f"{URL}/requests"))]
        assert [ASKED in json.dumps(body) for body in bodies if body["model"] == "judge"] == [True]
    else:
        raise AssertionError("not blocked")


def dbos():
    from dbos import DBOS
    from dbos_openai_agents import DBOSRunner

    quiet = {"run_admin_server": False, "enable_otlp": False}
    DBOS(config={"name": "desk", "system_database_url": "sqlite:///dbos.sqlite", **quiet})

    @DBOS.workflow()
    async def answer():
        return (await DBOSRunner.run(desk(), ASKED)).final_output

    DBOS.launch()
    assert asyncio.run(answer()) == SAID


def refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo" or (event == "socket.connect" and arguments[1][1:]):
        host = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0]
        if host not in ("127.0.0.1", b"127.0.0.1"):
            raise OSError(f"{host!r} is not a server of the tests.")


if __name__ == "__main__":
    sys.addaudithook(refuse_other_hosts)
    # A processor's failure is only logged, and here must not pass.
    errors = []
    watcher = logging.Handler(logging.ERROR)
    watcher.emit = lambda record: errors.append(watcher.format(record))
    for name in ("", "logfire"):
        logging.getLogger(name).addHandler(watcher)
    globals()[sys.argv[1]]()
    assert not errors, "\n".join(errors)
    os._exit(0)  # Add-ons would flush on the way out.
