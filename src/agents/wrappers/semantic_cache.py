"""Answers a question that has been answered before, in other words."""

from __future__ import annotations

import math
import os
from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING

from agents._core.util import logger
from agents.exceptions import ModelBehaviorError, UserError
from agents.messages import Item, Message, ToolCall, is_from_user
from agents.models.failures import is_transient
from agents.models.interface import Model, ModelReply, ModelRequest
from agents.wrappers.cache import CachedModel, Scope
from agents.wrappers.request_key import request_key
from agents.wrappers.shelf import Place
from agents.wrappers.wording import plain_wording

if TYPE_CHECKING:
    from agents.triage import Embedder

MAX_QUESTION_CHARS = 500
"""A longer text can differ where it matters and still have much the same vector."""


class SemanticCachedModel(CachedModel):
    """Repeats a text reply when the user's last message is reworded, and all else is identical.

    The two messages must differ only in ways that are known to be harmless, and the embedder must
    agree: `threshold` is the least cosine similarity, and the default is `OnnxEmbedder()`.
    `scope` is required, since a reply to one person may not suit, or be meant for, another.

    Harmless are courtesies, contractions, "the", the last stop and how the question opens, but not
    after a colon or a quote. The message must be text alone. A reply with a call, or to a tool's
    result, is never kept. While a remote embedder is down, requests go to the model.
    """

    def __init__(
        self,
        model: str | Model,
        *,
        scope: Scope,
        embedder: Embedder | None = None,
        threshold: float = 0.95,
        ttl: float = 3600,
        max_entries: int = 1000,
        path: str | os.PathLike[str] | None = None,
        namespace: str = "",
    ) -> None:
        if scope is None:
            raise UserError("A semantic cache needs a scope: a function that returns a user's id.")
        if not (isinstance(threshold, int | float) and 0 < threshold <= 1):
            raise UserError(f"threshold is a similarity above 0 and up to 1, not {threshold!r}.")
        super().__init__(
            model, scope=scope, ttl=ttl, max_entries=max_entries, path=path, namespace=namespace
        )
        if embedder is None:
            from agents.triage import OnnxEmbedder

            embedder = OnnxEmbedder()
        self._embedder = embedder
        self._reach = math.sqrt(2 - 2 * threshold)  # As a distance between unit vectors.

    async def _place(self, request: ModelRequest, scope: Hashable) -> Place | None:
        items = list(request.history)
        question = _question(items[-1]) if items else None
        if not (question and (vector := await self._unit_vector(question))):
            return None
        items[-1] = Message("user", plain_wording(question))
        return Place(scope, request_key(request, items), vector)

    def _find(self, place: Place) -> ModelReply | None:
        alike = [
            (math.dist(vector, place.vector), vector)
            for vector in self._replies.vectors(place)
            if len(vector) == len(place.vector)
        ]
        distance, nearest = min(alike, default=(math.inf, ()))
        if distance > self._reach:
            return None
        return self._replies.get(replace(place, vector=nearest))

    def _is_worth_keeping(self, reply: ModelReply) -> bool:
        has_calls = any(isinstance(item, ToolCall) for item in reply.items)
        return not has_calls and super()._is_worth_keeping(reply)

    async def _unit_vector(self, text: str) -> tuple[float, ...]:
        try:
            vectors = await self._embedder.embed([text])
        except Exception as error:
            if not is_transient(error):
                raise
            logger.warning("The embedder failed with %s; not caching", type(error).__name__)
            return ()
        if len(vectors) != 1:
            raise ModelBehaviorError(f"The embedder gave {len(vectors)} vectors for one text.")
        length = math.hypot(*vectors[0])
        return tuple(float(x) / length for x in vectors[0]) if 0 < length < math.inf else ()


def _question(item: Item) -> str | None:
    """The text of a user's message that is short and has no attachment."""
    if not (isinstance(item, Message) and is_from_user(item)):
        return None
    only_text = isinstance(item.content, str) or all("text" in part for part in item.content)
    return item.text.strip() if only_text and len(item.text) <= MAX_QUESTION_CHARS else None
