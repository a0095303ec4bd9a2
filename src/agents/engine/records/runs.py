"""How a run begins, goes from turn to turn, and ends."""

from __future__ import annotations

from dataclasses import field
from typing import Any, Literal

from agents._core.util import Json, immutable
from agents.engine.records.fields import LIVE, AnyItem, Fact, Filtered, Recorded, ServerHistory
from agents.messages import ToolCall
from agents.usage import Usage


@immutable
class Input(Fact):
    """A run begins."""

    run_id: str
    agent: str
    input: str | tuple[AnyItem, ...]
    history: tuple[AnyItem, ...] | None = None
    """A session's history combined with the input: all that the model is to see."""

    server: ServerHistory | None = None
    message_id: str | None = None
    restarts: bool = False
    """The entry agent takes the conversation back, and sees what filters hid from others."""

    drops_unanswered: bool = False
    """No model is shown again what has been said or returned since the last answer."""

    safeguards: tuple[str, ...] = ()
    """The `RunConfig`'s guardrails, capabilities and filters, which a resume must have too."""

    trace: dict[str, str] | None = None
    """The trace that the run began in, if it was recorded, for it to continue on resuming."""

    team: str = ""
    """The name of the entry agent."""

    is_automatic: bool = False
    """Nobody has sent a message: something else has happened."""

    is_silent: bool = False
    """It only makes calls, and no agent speaks."""

    only_undoes: bool = False
    has_news: bool = False
    """The run that it overtook had failed, so the agent has still to speak."""

    next_agent: tuple[str, str] | None = None
    """The target that a tool of the run before had chosen, and the tool."""

    replays: tuple[Recorded, ...] = ()
    """It takes the place of a run that had these results."""

    trace_id: str | None = None
    has_waits: bool = False
    """Calls of earlier runs are parked."""

    is_accepted: bool = False
    """It has no guardrail to pass, or has passed them, so no `InputAccepted` follows."""

    kind: Literal["input"] = "input"


@immutable
class Resumed(Fact):
    """A stored run is being carried on."""

    is_recovery: bool = False
    """By a host, and not because anybody asked."""

    kind: Literal["resumed"] = "resumed"


@immutable
class Stopped(Fact):
    """A stored run has ended early. It stands so until it is resumed, or a message follows."""

    status: Literal["failed", "cancelled"]
    code: str
    reason: str
    retry_at: float | None = None
    """When a host is to try again."""

    kind: Literal["stopped"] = "stopped"


@immutable
class InputAccepted(Fact):
    """The input guardrails have passed."""

    kind: Literal["input_accepted"] = "input_accepted"


@immutable
class HandoffAccepted(Fact):
    """The input guardrails of a handoff's target have passed."""

    kind: Literal["handoff_accepted"] = "handoff_accepted"


@immutable
class ModelReplied(Fact):
    """The model answered, and a turn is open until its calls are settled."""

    agent: str
    items: tuple[AnyItem, ...]
    usage: Usage
    roles: dict[str, Literal["handoff", "output"]] = field(default_factory=dict)
    """By call id, the calls that are not to tools."""

    needs_review: bool = False
    """The agent's `tool_use_behavior` may take a result as the final output."""

    model: str | None = None
    provider: str | None = None
    response_id: str | None = None
    request_id: str | None = None
    raw_usage: Json | None = None
    in_order: bool = False
    """Each tool call waits for those before it."""

    is_guarded: bool = False
    """There are output guardrails, so an attempt at an output is for no caller until it passes."""

    held: tuple[str, ...] = ()
    """The calls whose arguments or result those guardrails may have to check."""

    visible: tuple[str, ...] = ()
    """The calls whose tools let the user see them."""

    seconds: float | None = None
    """How long the model took. None if code took the turn, or the run is not stored."""

    kind: Literal["model_replied"] = "model_replied"


@immutable
class ModelUsed(Fact):
    """Tokens were spent on something that is no turn: a summary, or a reply that was unusable."""

    agent: str
    usage: Usage
    model: str | None = None
    provider: str | None = None
    seconds: float | None = None
    kind: Literal["model_used"] = "model_used"


@immutable
class HandedOff(Fact):
    call_id: str
    source: str
    target: str
    output: str
    mode: Literal["transfer", "returning", "return"] = "transfer"
    filtered: Filtered | None = None
    awaits_check: bool = False
    """The target has input guardrails, and the input is unaccepted again until they pass."""

    target_mark: str | None = None
    """Tells the target from its namesakes, and is empty if it had none. Version 1 has None."""

    to_human: bool = False

    kind: Literal["handed_off"] = "handed_off"


@immutable
class Dequeued(Fact):
    """A queued handoff's time has come. It opens a turn, as if the model had just asked for it."""

    call: ToolCall
    kind: Literal["dequeued"] = "dequeued"


@immutable
class Directed(Fact):
    """Code or a person has chosen a handoff. It opens a turn, as if the model had asked for it."""

    call: ToolCall
    target: str
    by: str
    holds: bool = False
    """The target gets the next message, even if messages otherwise go to the entry agent."""

    kind: Literal["directed"] = "directed"


@immutable
class HistoryShortened(Fact):
    items: tuple[AnyItem, ...]
    keeps: int = 0
    """So many of the view's last items follow those."""

    kind: Literal["history_shortened"] = "history_shortened"


@immutable
class Continued(Fact):
    """The turn gave no final output, so the model is asked again, perhaps with a note."""

    note: str | None = None
    kind: Literal["continued"] = "continued"


@immutable
class Answered(Fact):
    """An output passed its guardrails. The run is over, unless a queued handoff is next."""

    text: str = ""
    form: Literal["text", "typed", "json"] = "text"
    """How to read `text`: as it is, as the agent's output type, or as plain JSON."""

    message: str | None = None
    """To be added to the history, when the output came in no message of the model's."""

    replaces_reply: bool = False
    """A handler or a capability gave the output, so the model's own is left out."""

    value: Any = field(default=None, compare=False, metadata=LIVE)
    goes_on: bool | None = None
    """A queued handoff is next. Version 1 has None, and leaves that to be worked out."""

    is_reply: bool = False
    """`text` is left empty, as it is the reply's last message."""

    kind: Literal["answered"] = "answered"


@immutable
class Blocked(Fact):
    """A guardrail ended the run."""

    stage: Literal["input", "output"]
    guardrail: str
    kind: Literal["blocked"] = "blocked"


@immutable
class Masked(Fact):
    """A guardrail has let the input pass, with parts of it replaced."""

    input: str | tuple[AnyItem, ...]
    history: tuple[AnyItem, ...] | None
    shown: dict[int, AnyItem]
    """The items of the view that have changed, by their index from its end."""

    kind: Literal["masked"] = "masked"


@immutable
class Redacted(Fact):
    """Text that a guardrail blocked or masked has been taken out of the records before."""

    edit: Any = field(default=None, compare=False, metadata=LIVE)
    """Gives a record of this run without it."""

    looks_back: bool = field(default=False, compare=False, metadata=LIVE)
    """It was first stored before the run."""

    kind: Literal["redacted"] = "redacted"


@immutable
class Retracted(Fact):
    """The run's message and answer are taken back, for another try. Its calls stay."""

    kind: Literal["retracted"] = "retracted"


@immutable
class Forked(Fact):
    """From here on it is a trial copy, in which only some tools really run."""

    source: str
    results: tuple[Recorded, ...]
    live_tools: tuple[str, ...] = ()
    kind: Literal["forked"] = "forked"


@immutable
class Yielded(Fact):
    """The run is over with no output, as it is not for an agent to speak."""

    to_human: bool = False
    kind: Literal["yielded"] = "yielded"


@immutable
class ContextSaved(Fact):
    """The program's context, as far as it can be stored."""

    type: str
    data: Json
    """By field. An empty name stands for the whole of a context that has no fields."""

    kind: Literal["context_saved"] = "context_saved"


@immutable
class ContextGiven(Fact):
    """The context as the caller now gives it. At first that is the first `ContextSaved`."""

    data: Json
    kind: Literal["context_given"] = "context_given"


@immutable
class SessionSaved(Fact):
    """How much of the run a session has been given, so that resuming gives it only the rest."""

    count: int
    ahead: tuple[AnyItem, ...] = ()
    """Items of the turn that was still open."""

    is_narrowed: bool = False
    """The run began with a history that a handoff filter had narrowed."""

    is_unsure: bool = False
    """The last write to the session raised, and may have been kept all the same."""

    kind: Literal["session_saved"] = "session_saved"


@immutable
class RequestMade(Fact):
    """For the curious: what the model is sent besides its view, until the next such record."""

    instructions: str | None
    tools: tuple[Json, ...]
    history: tuple[AnyItem, ...] | None = None
    """Set if a filter or capability changed what this one request showed."""

    kind: Literal["request_made"] = "request_made"


@immutable
class Timed(Fact):
    """For the curious: something that leaves no other record of its duration has just ended."""

    what: Literal["model", "guardrail"]
    """Only version 1 has it for a model."""

    name: str
    seconds: float
    triggered: bool = False
    kind: Literal["timed"] = "timed"
