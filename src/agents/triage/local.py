"""A model that hands off without calling a language model."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any, TypeAlias

from agents._core.util import Json
from agents.agent import Agent
from agents.exceptions import ModelRefusalError, UserError
from agents.handoffs import Handoff, handoff
from agents.messages import Item, Message, ToolCall
from agents.models.events import replayed
from agents.models.interface import (
    Model,
    ModelProvider,
    ModelReply,
    ModelRequest,
    NativeModel,
    StreamPart,
)
from agents.models.provider import inner_model
from agents.retry import ModelRetryAdvice, ModelRetryAdviceRequest
from agents.tracing import custom_span
from agents.triage.decision import Decision, Reason, calibrated_threshold, choose
from agents.triage.embedding import EmbeddingMatcher
from agents.triage.labelled import Labelled, read_labelled
from agents.triage.matching import Matcher, Target
from agents.triage.turn import (
    answer,
    call_to,
    latest_message,
    needs_payload,
    returned_result,
    wants_typed_output,
)

__all__ = ["LocalTriage"]

MODEL_NAME = "local-triage"
MAX_CHARS = 1_000
"""About what a small embedding model reads. Longer messages also tend to ask for several things."""

Options: TypeAlias = "dict[str, Handoff[Any, Any]]"
"""Handoffs by the name under which they are scored."""


class LocalTriage(NativeModel):
    """Hands the user's latest message to the agent that it matches, when sure.

    Anything else goes to `fallback`, a model or its name. With no fallback, the best match above
    the matcher's floor gets the message, and failing that the reply is `no_match_reply`.
    `matcher` is `EmbeddingMatcher()` unless given, and `threshold` overrides the matcher's own.
    """

    def __init__(
        self,
        fallback: str | Model | None = None,
        *,
        matcher: Matcher | None = None,
        threshold: float | None = None,
        no_match_reply: str = "Sorry, no agent here suits that request. Could you rephrase it?",
    ) -> None:
        if not isinstance(fallback, str | Model | None):
            raise UserError(f"fallback is a model or a model's name, not {fallback!r:.200}.")
        if matcher is not None and not hasattr(matcher, "match"):
            raise UserError(
                f"{matcher!r:.200} is not a matcher. To use an embedder, pass "
                "matcher=EmbeddingMatcher(embedder)."
            )
        if threshold is not None and not threshold >= 0:
            raise UserError(f"threshold is a lead of 0 or more, such as 0.4, not {threshold!r}.")
        self.fallback = fallback
        self.matcher = EmbeddingMatcher() if matcher is None else matcher
        self.threshold = threshold
        self.no_match_reply = no_match_reply
        if fallback is not None:
            inner_model(
                self.fallback
            )  # A mistyped name must not wait for an unsure message to be found.

    @property
    def name(self) -> str:
        return MODEL_NAME

    @property
    def writes_text(self) -> bool:
        """Whether it can be asked for a summary or a verdict."""
        return self.fallback is not None

    async def decide(
        self, text: str, handoffs: Sequence[Agent[Any] | Handoff[Any, Any]]
    ) -> Decision:
        """What a run would do with `text` if all of `handoffs` were enabled. Calls no fallback."""
        return await self._decide(text, _options(handoffs))

    async def calibrate(
        self,
        requests: Labelled,
        handoffs: Sequence[Agent[Any] | Handoff[Any, Any]],
        *,
        precision: float = 0.97,
        no_agent: str = "none",
    ) -> float:
        """Set `threshold` to the lowest that holds `precision` on labelled traffic, and return it.

        The requests should be a fair sample, with those for no agent, and not the agents' examples.
        """
        if not 0 < precision < 1:
            raise UserError(f"precision is between 0 and 1, such as 0.97, not {precision!r}.")
        options = _options(handoffs)
        agents = list(dict.fromkeys(option.agent_name for option in options.values()))
        outcomes = []
        for text, expected in read_labelled(requests, agents, no_agent):
            decision = await self._decide(text, options)
            if decision.lead > 0 and decision.reason != "no_match":
                best = options[next(iter(decision.scores))]
                if not needs_payload(best):
                    outcomes.append((decision.lead, best.agent_name == expected))
        self.threshold = calibrated_threshold(outcomes, precision)
        return self.threshold

    def destination(self, provider: ModelProvider | None = None) -> object:
        return inner_model(self.fallback).destination(provider)

    async def reply(self, request: ModelRequest) -> ModelReply:
        return await self._local_reply(request) or await inner_model(self.fallback).reply(request)

    async def stream(self, request: ModelRequest) -> AsyncGenerator[StreamPart, None]:
        if reply := await self._local_reply(request):
            for event in replayed(reply):
                yield event
            yield reply
            return
        async with aclosing(inner_model(self.fallback).stream(request)) as parts:
            async for part in parts:
                yield part

    def get_retry_advice(self, request: ModelRetryAdviceRequest) -> ModelRetryAdvice | None:
        return (
            None if self.fallback is None else inner_model(self.fallback).get_retry_advice(request)
        )

    async def close(self) -> None:
        # A model that was looked up by name belongs to its provider.
        if isinstance(self.fallback, Model):
            await self.fallback.close()

    async def _local_reply(self, request: ModelRequest) -> ModelReply | None:
        """None leaves the request to the fallback."""
        options = _options([each for each in request.handoffs if not each._is_way_back])
        with custom_span("triage") as span:
            decision = await self._decide_turn(request, options)
            deferred = decision.agent is None and self.fallback is not None
            span.span_data.data.update(_span_data(decision), deferred=deferred)
        if deferred:
            return None
        item: Item
        if decision.agent is not None:
            item = call_to(options[decision.agent], {})
        elif decision.reason in _NEEDS_A_MODEL:
            raise UserError(
                f"LocalTriage cannot {_NEEDS_A_MODEL[decision.reason]}. Give it a fallback model."
            )
        elif decision.reason == "returned":
            if wants_typed_output(request):
                raise UserError(
                    "LocalTriage cannot turn a returned result into the agent's output_type. "
                    "Give it a fallback model."
                )
            item = answer(request, returned_result(request) or "")
        elif wants_typed_output(request):
            raise ModelRefusalError(self.no_match_reply)
        else:
            item = answer(request, self.no_match_reply)
        return ModelReply([item], model=MODEL_NAME)

    async def _decide_turn(self, request: ModelRequest, options: Options) -> Decision:
        if request.previous_response_id or request.conversation_id:
            return Decision("server_history")
        if request.settings.tool_choice not in (None, "auto", "required"):
            return Decision("tool_choice")
        # The specialist may have had several turns, so the latest message is no guide here.
        if returned_result(request) is not None:
            return Decision("returned")
        text, since = latest_message(list(request.history))
        # Only its own calls count: another agent's are how the message got here.
        called = {item.name for item in since if isinstance(item, ToolCall)}
        tried = [name for name, option in options.items() if option.tool_name in called]
        if not tried and not any(tool.name in called for tool in request.tools):
            return await self._decide(text, options)
        if self.fallback is not None:
            return Decision("came_back")
        if isinstance(since[-1], Message):
            return Decision("no_text")  # That one was answered. The blank one since is not kept.
        return await self._decide(text, options, tried)

    async def _decide(self, text: str, options: Options, tried: Collection[str] = ()) -> Decision:
        text = text.strip()
        if not options:
            return Decision("no_handoffs")
        if not text:
            return Decision("no_text")
        if len(text) > MAX_CHARS:
            if self.fallback is not None:
                return Decision("too_long")
            text = f"{text[: MAX_CHARS // 2]} {text[-MAX_CHARS // 2 :]}"
        # Agents already tried stay in the fit, so their requests do not look like anyone else's.
        targets = tuple(_target(name, option) for name, option in options.items())
        decision = choose(
            list(options),
            await self.matcher.match(text, targets),
            threshold=self.threshold,
            must_be_sure=self.fallback is not None,
            excluded=tried,
        )
        if decision.agent is not None and needs_payload(options[decision.agent]):
            return replace(decision, reason="needs_payload", agent=None)
        return decision


_NEEDS_A_MODEL: dict[Reason, str] = {
    "needs_payload": "write the payload (input_type) of the handoff that matches best",
    "tool_choice": "follow a tool_choice that names a tool or forbids them",
    "server_history": "continue a conversation that the provider's server holds",
}


def _options(entries: Sequence[Agent[Any] | Handoff[Any, Any]]) -> Options:
    """Handoffs go by their agent's name, or by their tool's where several lead to one agent."""
    if isinstance(entries, Agent):
        raise UserError("Pass the triage agent's handoffs, as in triage.handoffs, not the agent.")
    handoffs = [entry if isinstance(entry, Handoff) else handoff(entry) for entry in entries]
    ways = Counter(option.agent_name for option in handoffs)
    return {h.agent_name if ways[h.agent_name] == 1 else h.tool_name: h for h in handoffs}


def _target(name: str, option: Handoff[Any, Any]) -> Target:
    agent = option.agent
    if agent is None:
        return Target(name, option.tool_description)
    # The default tool description is the same sentence for every agent, which only blurs them.
    is_default = option.tool_description == Handoff.default_tool_description(agent)
    description = (agent.handoff_description or "") if is_default else option.tool_description
    return Target(name, description, tuple(agent.handoff_examples), tuple(agent.handoff_tags))


def _span_data(decision: Decision) -> Json:
    return {
        "reason": decision.reason,
        "agent": decision.agent,
        "scores": {name: round(score, 3) for name, score in decision.scores.items()},
        "lead": round(decision.lead, 3),
        "threshold": round(decision.threshold, 3) if math.isfinite(decision.threshold) else None,
    }
