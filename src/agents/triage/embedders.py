"""Embedders: an ONNX model on this machine, or an OpenAI-compatible endpoint."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal

from agents._core.unicode import encodable
from agents.exceptions import ModelBehaviorError, UserError
from agents.models.endpoint import Endpoint
from agents.models.servers import OPENAI, SERVERS
from agents.tracing.embedding_call import EmbeddingSpan

if TYPE_CHECKING:
    from openai import AsyncOpenAI

    from agents.triage._onnx import Encoder

__all__ = ["OnnxEmbedder", "OpenAIEmbedder"]

_DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
# Pinned, so that routing cannot change unannounced and a cached copy needs no network.
_DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
# Small enough for endpoints' limits on a batch, and for a cancelled fit to stop soon.
_BATCH = 32


class OnnxEmbedder:
    """A sentence embedding model, run on one CPU thread off the event loop.

    `model` is a Hugging Face repository, downloaded at first use, or a folder. Either holds
    `tokenizer.json` and the ONNX `file`. `pooling` and `prefix` are as the model's card says.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = _DEFAULT_MODEL,
        *,
        file: str = "onnx/model_quantized.onnx",
        revision: str | None = None,
        pooling: Literal["mean", "cls"] = "mean",
        prefix: str = "",
    ) -> None:
        from agents.triage import _onnx  # Here, so that the package imports without the extra.

        if pooling not in ("mean", "cls"):
            raise UserError(f'pooling is "mean" or "cls", not {pooling!r}.')
        if model == _DEFAULT_MODEL:
            revision = revision or _DEFAULT_REVISION
        self._load: Callable[[], Encoder] = lambda: _onnx.Encoder(
            _onnx.locate(model, "tokenizer.json", revision),
            _onnx.locate(model, file, revision),
            pooling,
        )
        self._model, self._prefix = os.fspath(model), prefix
        self._encoder: Encoder | None = None
        self._loading = threading.Lock()

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        vectors = []
        with EmbeddingSpan(self._model, len(texts)) as span:
            for start in range(0, len(texts), _BATCH):
                vectors += await asyncio.to_thread(self._encode, texts[start : start + _BATCH])
            span.set_vectors(vectors)
        return vectors

    def _encode(self, texts: Sequence[str]) -> list[list[float]]:
        with self._loading:
            self._encoder = self._encoder or self._load()
        # One at a time: in a quantized model, a text's vector depends on the rest of its batch.
        return [self._encoder.encode(encodable(self._prefix + text)) for text in texts]


class OpenAIEmbedder:
    """A model behind an OpenAI-compatible `/embeddings` endpoint.

    The name finds its server as an agent's model does, so `ollama/nomic-embed-text` is on Ollama.
    With `base_url` or `openai_client` the name is sent whole, and `base_url` gets no key but
    `api_key`. `prefix` goes before each text, for models that ask for one.
    """

    def __init__(
        self,
        model: str = "text-embedding-3-small",
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        openai_client: AsyncOpenAI | None = None,
        prefix: str = "",
    ) -> None:
        if openai_client is not None and (base_url or api_key):
            raise UserError("Give either openai_client, or the address and key to make one.")
        server = OPENAI
        start, slash, rest = model.partition("/")
        if base_url:
            api_key = api_key or "none"
        elif slash and openai_client is None and (start in SERVERS or start == OPENAI.name):
            server, model = SERVERS.get(start, OPENAI), rest
        self._model, self._prefix = model, prefix
        self._endpoint = Endpoint(server, client=openai_client, api_key=api_key, base_url=base_url)

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        vectors = []
        with EmbeddingSpan(self._model, len(texts)) as span:
            for start in range(0, len(texts), _BATCH):
                vectors += await self._request(texts[start : start + _BATCH], span)
            span.set_vectors(vectors)
        return vectors

    async def _request(self, texts: Sequence[str], span: EmbeddingSpan) -> list[list[float]]:
        connection = await self._endpoint.connect()
        client = connection.client
        answer = await client.embeddings.create(
            model=self._model,
            input=[encodable(self._prefix + text) for text in texts],
            encoding_format="float",  # Not every server has the client's default, base64.
        )
        tokens = getattr(getattr(answer, "usage", None), "prompt_tokens", None)
        span.add_request(connection.server.provider, tokens)
        rows = getattr(answer, "data", None) or []
        if len(rows) != len(texts):
            raise ModelBehaviorError(
                f"{client.base_url.host} gave {len(rows)} embeddings for {len(texts)} texts. "
                f"Check the address, and that {self._model!r} is an embedding model."
            )
        return [row.embedding for row in sorted(rows, key=lambda row: row.index or 0)]
