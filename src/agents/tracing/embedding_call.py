"""The span of one call of an embedder."""

from __future__ import annotations

from collections.abc import Sequence

from agents.tracing.span_data import EmbeddingSpanData
from agents.tracing.spans import Span
from agents.usage import Usage, attributed


class EmbeddingSpan(Span[EmbeddingSpanData]):
    """Make the call inside this. The texts are never recorded: they may be a whole library."""

    def __init__(self, model: str, texts: int) -> None:
        super().__init__(EmbeddingSpanData(f"embeddings {model}", {"model": model, "texts": texts}))

    def add_request(self, provider: str, tokens: object) -> None:
        """Count one request to a server, with the tokens that it reported, if any."""
        data, count = self.span_data.data, tokens if isinstance(tokens, int) else 0
        used = Usage(requests=1, input_tokens=count, total_tokens=count)
        self._usage = self._usage or Usage()
        self._usage.add(attributed(used, "", data["model"], provider))
        data["provider"] = provider
        if self._usage.input_tokens:
            data["input_tokens"] = self._usage.input_tokens

    def set_vectors(self, vectors: Sequence[Sequence[float]]) -> None:
        if vectors and isinstance(vectors[0], Sequence):
            self.span_data.data["dimensions"] = len(vectors[0])
