import asyncio
import shutil

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from openai import AsyncOpenAI

from agents import Agent, Runner
from agents.exceptions import ModelBehaviorError, UserError
from agents.triage import (
    KeywordMatcher,
    LocalTriage,
    OnnxEmbedder,
    OpenAIEmbedder,
    _onnx,
    embedders,
)
from tests.triage.helpers import Says, billing, shipping


@pytest.fixture
async def server(monkeypatch):
    """Embeds a text as its length, and answers in reverse order."""

    async def embeddings(request):
        body = await request.json()
        server.seen.append((body["model"], request.headers["Authorization"]))
        rows = [{"index": n, "embedding": [len(text)]} for n, text in enumerate(body["input"])]
        return web.json_response({} if body["model"] == "chat" else {"data": rows[::-1]})

    async def chat(request):
        server.seen.append((await request.json())["model"])
        said = {"role": "assistant", "content": "from the fallback"}
        return web.json_response({"choices": [{"message": said, "finish_reason": "stop"}]})

    app = web.Application()
    app.add_routes([web.post("/v1/embeddings", embeddings), web.post("/v1/chat/completions", chat)])
    async with Server(app) as server:
        server.seen, server.base_url = [], str(server.make_url("/v1"))
        monkeypatch.setenv("OPENAI_API_KEY", "openai-key")
        monkeypatch.setenv("OPENAI_BASE_URL", server.base_url)
        monkeypatch.setenv("OLLAMA_BASE_URL", server.base_url)
        monkeypatch.delenv("OLLAMA_API_KEY", raising=False)
        yield server


async def test_an_endpoint_is_asked_in_batches_and_order_is_kept(server):
    vectors = await OpenAIEmbedder(prefix="q:").embed(["\ud800" * n for n in range(40)])
    assert vectors == [[n + 2] for n in range(40)]
    assert server.seen == [("text-embedding-3-small", "Bearer openai-key")] * 2


async def test_each_server_gets_only_its_own_key(server):
    async with AsyncOpenAI(base_url=server.base_url, api_key="mine") as client:
        await OpenAIEmbedder("ollama/nomic-embed-text").embed(["a"])
        await OpenAIEmbedder("BAAI/bge", base_url=server.base_url).embed(["a"])
        await OpenAIEmbedder("openai/m", openai_client=client).embed(["a"])
    assert server.seen == [
        ("nomic-embed-text", "Bearer none"),
        ("BAAI/bge", "Bearer none"),
        ("openai/m", "Bearer mine"),
    ]


async def test_an_answer_without_embeddings(server):
    with pytest.raises(ModelBehaviorError, match="'chat' is an embedding model"):
        await OpenAIEmbedder("chat").embed(["a"])


async def test_a_fallback_by_name(server):
    model = LocalTriage("ollama/small", matcher=KeywordMatcher())
    result = await Runner.run(Agent(name="triage", handoffs=[billing()], model=model), "hello")
    assert (result.final_output, server.seen) == ("from the fallback", ["small"])


async def test_a_folder_without_a_usable_model(tmp_path):
    with pytest.raises(UserError, match=r"no tokenizer\.json in"):
        await OnnxEmbedder(tmp_path).embed(["a"])
    (tmp_path / "tokenizer.json").write_text("{")
    (tmp_path / "model.onnx").write_text("half a download")
    with pytest.raises(UserError, match="given as file="):
        await OnnxEmbedder(str(tmp_path)).embed(["a"])
    with pytest.raises(UserError, match="damaged"):
        await OnnxEmbedder(tmp_path, file="model.onnx").embed(["a"])


@pytest.mark.embeddings
async def test_the_default_model_routes_by_meaning():
    model, team = LocalTriage(Says("fallback")), [billing(), shipping()]
    texts = ["Please refund what you charged me", "My package never arrived", "Who wrote Emma?"]
    decisions = await asyncio.gather(*(model.decide(text, team) for text in texts))
    assert [decision.agent for decision in decisions] == ["billing", "shipping", None]


@pytest.mark.embeddings
async def test_a_folder_gives_the_same_vectors_as_the_hub_for_any_text(tmp_path):
    for file in "tokenizer.json", "onnx/model_quantized.onnx":
        cached = _onnx.locate(embedders._DEFAULT_MODEL, file, embedders._DEFAULT_REVISION)
        shutil.copy(cached, tmp_path)
    texts = ["hello", "", "word " * 5000, "\ud800\x00", "退款 🙂"]
    local = OnnxEmbedder(tmp_path, file="model_quantized.onnx")
    vectors = await OnnxEmbedder().embed(texts)
    assert [len(vector) for vector in vectors] == [384] * 5
    assert [(await local.embed([text]))[0] for text in texts] == vectors
