import re
import zlib

import numpy as np

from agents import Agent
from agents.messages import Message, ToolCall
from agents.models.interface import ModelReply, NativeModel
from agents.usage import Usage


class Says(NativeModel):
    """Gives its replies in turn, then repeats the last. A tuple is a call: (name, arguments)."""

    def __init__(self, *replies, model="gpt-4.1-mini"):
        self.replies, self.model, self.requests = list(replies), model, []

    async def reply(self, request):
        self.requests.append(request)
        said = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        if isinstance(said, Exception):
            raise said
        item = ToolCall("", *said) if isinstance(said, tuple) else Message("assistant", said)
        usage = Usage(requests=1, input_tokens=1000, output_tokens=100, total_tokens=1100)
        return ModelReply([item], usage, model=self.model)


class WordEmbedder:
    """Each word is a fixed random direction, and a text is their sum plus `offset`."""

    def __init__(self, offset=0.0):
        self.offset, self.seen = offset, []

    async def embed(self, texts):
        self.seen += texts
        return [self._vector(text) for text in texts]

    def _vector(self, text):
        vector = np.zeros(256)
        for word in re.findall(r"\w+", text.lower()):
            vector += np.random.default_rng(zlib.crc32(word.encode())).normal(size=256)
        return [*(vector / (np.linalg.norm(vector) or 1)), self.offset]


def billing(**settings):
    return Agent(
        name="billing",
        handoff_tags=["refund", "invoice"],
        handoff_examples=[
            "refund my payment",
            "I want a refund",
            "send my invoice",
            "the invoice is wrong",
            "my payment was charged twice",
            "why was my card charged",
            "update the payment card",
            "refund the card",
            "a copy of the invoice",
            "my payment failed",
        ],
        **{"model": Says("billing here")} | settings,
    )


def shipping(**settings):
    return Agent(
        name="shipping",
        handoff_tags=["parcel", "delivery"],
        handoff_examples=[
            "where is my parcel",
            "the parcel is late",
            "track my order",
            "my order has not arrived",
            "change the delivery address",
            "late delivery",
            "parcel arrived broken",
            "track the delivery",
            "where is my order",
            "the address on the parcel is wrong",
        ],
        **{"model": Says("shipping here")} | settings,
    )
