"""A model that hands off without calling a language model."""

from __future__ import annotations

import asyncio
import math
from collections import Counter
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

from agents._core.names import did_you_mean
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
from agents.models.sender import Sender
from agents.retry import ModelRetryAdvice, ModelRetryAdviceRequest
from agents.tracing import custom_span
from agents.triage.decision import Decision, Reason, calibrated_threshold, choose
from agents.triage.embedding import EmbeddingMatcher
from agents.triage.labelled import Labelled, read_labelled
from agents.triage.learner import Guess, Heed, Learner
from agents.triage.matching import Match, Matcher, Target
from agents.triage.reading import asks_for_details, clauses, rules_something_out
from agents.triage.turn import (
    answer,
    call_to,
    latest_message,
    needs_payload,
    returned_result,
    said_before,
    wants_typed_output,
)

if TYPE_CHECKING:
    from agents.stores import Store

__all__ = ["LocalTriage"]

MODEL_NAME = "local-triage"
MAX_CHARS = 1_000
"""About what a small embedding model reads. Longer messages also tend to ask for several things."""

# The lead with which a part of a message counts as a request of its own, on an embedding's scale.
_PART_LEAD = 0.25

Options: TypeAlias = "dict[str, Handoff[Any, Any]]"
"""Handoffs by the name under which they are scored."""

Decided: TypeAlias = "tuple[Decision, Guess | None]"
"""The guess is there if the message is one to learn from."""


class LocalTriage(NativeModel):
    """Hands the user's latest message to the agent that it matches, when sure.

    Anything else goes to `fallback`, a model or its name. With no fallback, the best match above
    the matcher's floor gets the message, and failing that the reply is `no_match_reply`.
    `matcher` is `EmbeddingMatcher()` unless given, and `threshold` overrides the matcher's own.

    Args:
        unclear_reply: With no fallback, the reply to a message that matching cannot read.
        learn: A store in which to keep what the fallback chooses, and to learn from it.
        learn_as: The name under which it does. Workers that share one learn together.
        audit: The share of sure decisions that a triage that learns checks with the fallback.
    """

    def __init__(
        self,
        fallback: str | Model | None = None,
        *,
        matcher: Matcher | None = None,
        threshold: float | None = None,
        no_match_reply: str = "Sorry, no agent here suits that request. Could you rephrase it?",
        unclear_reply: str = "To find the right agent: what is the one thing you need first?",
        learn: Store | None = None,
        learn_as: str = "triage",
        audit: float = 0.03,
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
        self.unclear_reply = unclear_reply
        if fallback is not None:
            # A mistyped name must not wait for an unsure message to be found.
            inner_model(fallback)
        elif learn is not None:
            raise UserError("LocalTriage learns from its fallback's choices. Give it a fallback.")
        self._learner = None if learn is None else Learner(learn, learn_as, self.matcher, audit)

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
        decision, _ = await self._decide(text, _options(handoffs))
        return decision

    async def refit(self) -> None:
        """Catch up with the store now. Otherwise that happens in the background."""
        await self._learning("refit").refit()

    async def correct(
        self,
        text: str,
        agent: Agent[Any] | str | None,
        *,
        conversation_id: str | None = None,
        owner: str | None = None,
        tenant: str | None = None,
    ) -> None:
        """Teach it, as a person who knows, that `text` is for `agent`, or with None for nobody.

        Name the text's conversation or owner, so that it is erased with them.
        """
        learner = self._learning("correct")
        if not isinstance(text, str) or not 0 < len(text.strip()) <= MAX_CHARS:
            raise UserError(f"A request has 1 to {MAX_CHARS:,} characters, unlike {text!r:.80}.")
        if not isinstance(agent, Agent | str | None):
            raise UserError(f"Give an agent, its name, or None for nobody, not {agent!r:.80}.")
        if isinstance(agent, str) and (names := learner.names) and agent not in names:
            raise UserError(f"There is no handoff to {agent!r:.80}.{did_you_mean(agent, names)}")
        if conversation_id is not None and not await learner.store.info(conversation_id):
            raise UserError(f"{learner.store!r} has no conversation {conversation_id!r}.")
        name = agent.name if isinstance(agent, Agent) else agent
        await learner.correct(text.strip(), name, Sender(conversation_id, owner, tenant))

    async def on_transfer(self, items: Sequence[Item], agent: str, sender: Sender) -> None:
        text = latest_message(list(items))[0].strip()
        is_readable = not (self._is_answer(items) or rules_something_out(text))
        if self._learner and is_readable and 0 < len(text) <= MAX_CHARS:
            await self._learner.correct(text, agent, sender)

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
            decision, _ = await self._decide(text, options)
            if decision.lead > 0 and decision.reason not in ("no_match", "several_requests"):
                best = options[next(iter(decision.scores))]
                if not needs_payload(best):
                    outcomes.append((decision.lead, best.agent_name == expected))
        self.threshold = calibrated_threshold(outcomes, precision)
        return self.threshold

    def destination(self, provider: ModelProvider | None = None) -> object:
        return inner_model(self.fallback).destination(provider)

    async def reply(self, request: ModelRequest) -> ModelReply:
        reply, heed = await self._triage(request)
        if reply is None:
            heed(reply := await inner_model(self.fallback).reply(request))
        return reply

    async def stream(self, request: ModelRequest) -> AsyncGenerator[StreamPart, None]:
        reply, heed = await self._triage(request)
        if reply:
            for event in replayed(reply):
                yield event
            yield reply
            return
        async with aclosing(inner_model(self.fallback).stream(request)) as parts:
            async for part in parts:
                if isinstance(part, ModelReply):
                    heed(part)
                yield part

    def get_retry_advice(self, request: ModelRetryAdviceRequest) -> ModelRetryAdvice | None:
        return (
            None if self.fallback is None else inner_model(self.fallback).get_retry_advice(request)
        )

    async def close(self) -> None:
        if self._learner:
            await self._learner.stop()
        # A model that was looked up by name belongs to its provider.
        if isinstance(self.fallback, Model):
            await self.fallback.close()

    def _learning(self, method: str) -> Learner:
        if self._learner is None:
            raise UserError(f"{method}() is for a triage that learns. Pass learn=store.")
        return self._learner

    async def _triage(self, request: ModelRequest) -> tuple[ModelReply | None, Heed]:
        """The local reply. With None the fallback answers, and the function is to be told how."""
        options = _options([each for each in request.handoffs if not each._is_way_back])
        with custom_span("triage") as span:
            decision, guess = await self._decide_turn(request, options)
            heed: Heed = _ignore
            if self._learner and request.sender and decision.reason not in _NOT_A_NEW_REQUEST:
                ways = {option.tool_name: name for name, option in options.items()}
                decision, heed = self._learner.follow(
                    request, ways, decision, guess, inner_model(self.fallback).name
                )
            deferred = decision.agent is None and self.fallback is not None
            span.span_data.data.update(_span_data(decision), deferred=deferred)
        return None if deferred else self._local_reply(request, options, decision), heed

    def _local_reply(
        self, request: ModelRequest, options: Options, decision: Decision
    ) -> ModelReply:
        said = self.unclear_reply if decision.reason in _UNREADABLE else self.no_match_reply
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
            raise ModelRefusalError(said)
        else:
            item = answer(request, said)
        return ModelReply([item], model=MODEL_NAME)

    async def _decide_turn(self, request: ModelRequest, options: Options) -> Decided:
        if request.previous_response_id or request.conversation_id:
            return Decision("server_history"), None
        if request.settings.tool_choice not in (None, "auto", "required"):
            return Decision("tool_choice"), None
        # The specialist may have had several turns, so the latest message is no guide here.
        if returned_result(request) is not None:
            return Decision("returned"), None
        text, since = latest_message(items := list(request.history))
        # Only its own calls count: another agent's are how the message got here.
        called = {item.name for item in since if isinstance(item, ToolCall)}
        tried = [name for name, option in options.items() if option.tool_name in called]
        if not tried and not any(tool.name in called for tool in request.tools):
            # An agent that has passed the message on did not take it for its answer.
            if (self.fallback is not None or not called) and self._is_answer(items):
                return Decision("follow_up"), None
            return await self._decide(text, options)
        if self.fallback is not None:
            return Decision("came_back"), None
        if isinstance(since[-1], Message):
            # That one was answered. The blank one since is not kept.
            return Decision("no_text"), None
        return await self._decide(text, options, tried)

    def _is_answer(self, items: Sequence[Item]) -> bool:
        said = said_before(items)
        return said not in (self.no_match_reply, self.unclear_reply) and asks_for_details(said)

    async def _decide(self, text: str, options: Options, tried: Collection[str] = ()) -> Decided:
        text = text.strip()
        if not options:
            return Decision("no_handoffs"), None
        if not text:
            return Decision("no_text"), None
        if len(text) > MAX_CHARS:
            if self.fallback is not None:
                return Decision("too_long"), None
            text = f"{text[: MAX_CHARS // 2]} {text[-MAX_CHARS // 2 :]}"
        if rules_something_out(text):
            return Decision("negation"), None
        # Agents already tried stay in the fit, so their requests do not look like anyone else's.
        targets = tuple(_target(name, option) for name, option in options.items())
        match, guess = await self._match(text, targets)
        decision = choose(
            list(options),
            match,
            threshold=self.threshold,
            must_be_sure=self.fallback is not None,
            excluded=tried,
        )
        if decision.agent is None:
            return decision, guess
        if guess and guess.rests_on_one_user:
            return replace(decision, reason="one_user", agent=None), guess
        if await self._is_also_for_another(text, targets, [decision.agent, *tried]):
            return replace(decision, reason="several_requests", agent=None), None
        if needs_payload(options[decision.agent]):
            return replace(decision, reason="needs_payload", agent=None), guess
        if self._learner and self._learner.is_alarmed:
            return replace(decision, reason="drifting", agent=None), guess
        return decision, guess

    async def _match(self, text: str, targets: tuple[Target, ...]) -> tuple[Match, Guess | None]:
        if self._learner is None:
            return await self.matcher.match(text, targets), None
        guess = await self._learner.guess(text, targets)
        return guess.match, guess

    async def _is_also_for_another(
        self, text: str, targets: tuple[Target, ...], chosen: Collection[str]
    ) -> bool:
        """Whether a part of the message, on its own, is plainly for some other agent."""
        if len(targets) == 1:
            return False
        names = [target.name for target in targets]
        lead = _PART_LEAD if isinstance(self.matcher, EmbeddingMatcher) else self.threshold
        matches = await asyncio.gather(*(self._match(part, targets) for part in clauses(text)))
        parts = (choose(names, match, threshold=lead, must_be_sure=True) for match, _ in matches)
        return any(part.agent is not None and part.agent not in chosen for part in parts)


def _ignore(reply: ModelReply) -> None:
    pass


_UNREADABLE = ("negation", "several_requests", "follow_up")
_NOT_A_NEW_REQUEST = ("returned", "came_back", "no_handoffs", "tool_choice", "server_history")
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
