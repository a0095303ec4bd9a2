"""What spans say of cost, and the spans of embedders."""

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from opentelemetry.trace import SpanKind

from agents import Agent, Price, RunConfig, Runner, function_tool
from agents._core import pricing
from agents.exceptions import ModelBehaviorError
from agents.tracing import TreePrinter, add_trace_processor, trace
from agents.triage import OnnxEmbedder, OpenAIEmbedder
from agents.wrappers import CachedModel


@pytest.fixture(autouse=True)
def prices(monkeypatch):
    monkeypatch.setattr(pricing, "_overrides", {"priced": Price(input=1000, output=2000)})


@pytest.fixture
async def embedder():
    """Makes embedders on a server that counts a token for each text."""

    async def embeddings(request):
        body = await request.json()
        rows = [{"index": n, "embedding": [1, 2, 3]} for n in range(len(body["input"]))]
        usage = {} if body["model"] == "mute" else {"usage": {"prompt_tokens": len(rows)}}
        return web.json_response({} if body["model"] == "chat" else {"data": rows, **usage})

    app = web.Application()
    app.add_routes([web.post("/v1/embeddings", embeddings)])
    async with Server(app) as server:
        yield lambda model: OpenAIEmbedder(model, base_url=str(server.make_url("/v1")))


async def test_the_spans_of_a_run_add_up_to_its_cost(wire, recorder, otel, bank):
    result = await Runner.run(Agent("a", model="priced", tools=[bank.tool()]), "hi")
    costs = [span.cost_usd for span in recorder.spans if span.cost_usd is not None]
    assert len(costs) == 2 and sum(costs) == pytest.approx(result.usage.cost_usd) and all(costs)
    assert [s.export()["cost_usd"] for s in recorder.spans if "cost_usd" in s.export()] == costs
    sent = [span.attributes.get("agents.cost_usd") for span in otel.spans]
    assert [cost for cost in sent if cost is not None] == costs


async def test_no_price_is_not_free_but_a_cached_reply_is(wire, recorder, capsys):
    add_trace_processor(TreePrinter())
    cached = CachedModel("priced")
    with trace("t"):
        results = [await Runner.run(Agent("a", model=m), "hi") for m in (cached, cached, "other")]
    cost = results[0].usage.cost_usd
    calls = [span for span in recorder.spans if span.span_data.type == "generation"]
    assert [span.cost_usd for span in calls] == [cost, 0, None]
    printed, dollars = capsys.readouterr().out, pricing.in_dollars(cost)
    assert printed.splitlines()[0].endswith(f"  at least {dollars}") and printed.count(dollars) == 2


async def test_an_embedding_call_nests_and_holds_no_text(wire, embedder, otel, capsys):
    @function_tool
    async def index() -> str:
        await embedder("priced").embed(["Private"] * 40)
        return "Done."

    add_trace_processor(TreePrinter())
    config = RunConfig(trace_include_sensitive_data=True)
    await Runner.run(Agent("a", model="priced", tools=[index]), "hi", run_config=config)
    span = otel["embeddings priced"]
    assert span.parent.span_id == otel["execute_tool index"].context.span_id
    assert span.kind == SpanKind.CLIENT and "Private" not in otel.dump()
    assert dict(span.attributes) == {
        "gen_ai.operation.name": "embeddings",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "priced",
        "gen_ai.usage.input_tokens": 40,
        "gen_ai.embeddings.dimension.count": 3,
        "agents.embeddings.texts": 40,
        "agents.cost_usd": pytest.approx(0.04),
    }
    printed = capsys.readouterr().out
    assert "40 texts  40 tokens  $0.0400" in printed and "at least" not in printed


async def test_a_listed_price_no_count_and_a_failure(embedder, recorder):
    with trace("t"):
        await embedder("text-embedding-3-small").embed(["a"])
        await embedder("mute").embed(["a"])
        with pytest.raises(ModelBehaviorError):
            await embedder("chat").embed(["a"])
    listed, mute, failed = recorder.spans
    assert listed.cost_usd > 0 and listed.export()["span_data"]["type"] == "custom"
    assert mute.cost_usd is None and "input_tokens" not in mute.span_data.data
    assert failed.error["message"] == "ModelBehaviorError"


@pytest.mark.embeddings
async def test_a_local_embedder(recorder):
    with trace("t"):
        await OnnxEmbedder().embed(["a"])
    (span,) = recorder.spans
    assert span.span_data.data["dimensions"] == 384 and span.cost_usd is None
