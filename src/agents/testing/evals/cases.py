"""What to ask an agent, and what should come of it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from agents._core.names import legal_name
from agents._core.tool_output import to_plain
from agents._core.util import Json, MaybeAwaitable
from agents.conversation import Conversation, Start
from agents.exceptions import UserError
from agents.messages import Message, from_input
from agents.testing.evals.report import Score

if TYPE_CHECKING:
    from agents.items import TResponseInputItem
    from agents.result import RunResultBase

Scorer: TypeAlias = "Callable[[Case, RunResultBase], MaybeAwaitable[bool | Score]]"
"""Says whether a run did what it should. It may be async.

With several turns, the result has the `calls`, `handoffs`, `new_items` and `usage` of them all,
`turns` has each one's own, and `messages` is what was said.
"""

TEXTS = ("name", "matches", "rubric", "agent", "raises", "user_goal")
PHRASE_LISTS = ("contains", "excludes")
_TOOL_LISTS = ("tools", "tool_order", "forbidden_tools", "approve")
NAME_LISTS = ("path", "live_tools", *_TOOL_LISTS)
EXPECTATIONS = (
    *("raises", "expected", "contains", "excludes", "matches", "rubric"),
    *("agent", "path", "tools", "tool_order", "arguments", "forbidden_tools"),
    *("final_context", "user_goal"),
)
MAX_MESSAGES = 100
_OF_WHOLE_CASES = ("user_goal", "starts_from", "live_tools", "stubs", "context")


@dataclass(frozen=True)
class Case:
    """An input and its expectations. Each one that is set is checked, and all must hold.

    Phrases, agents' names and an `expected` text ignore case, spacing and curly quotes. In a typed
    output, a phrase may be in a field's text or in the JSON.

    Nested agents' calls count. A call that failed or was refused counts only for `forbidden_tools`.
    A pattern is one agent in `path`, and its function steps count as calls. A staged action counts
    when it is asked for, and again if it runs. Where only a run reveals the tools, as with MCP
    servers and patterns, a mistyped tool fails its case.
    """

    input: str | list[TResponseInputItem] | list[str | Case]
    """A message, or its items. Or several turns, each a message or a case for that turn alone.

    If a tool has asked the user a question, the next message answers it. An error ends the case,
    unless that turn `raises` it. A turn may have its own `approve`.
    """

    _: KW_ONLY
    name: str = ""
    """What the case is known by in reports and comparisons. By default, the last message."""

    expected: Any = None
    """The final output. Text ignores case and spacing, and a dict may leave fields out."""

    contains: Sequence[str] = ()
    """Phrases that must all be in the output, in any case."""

    excludes: Sequence[str] = ()
    matches: str = ""
    """A regular expression to find in the output. A typed output is read as JSON."""

    rubric: str = ""
    """What a model, as judge, is to make sure of."""

    agent: str = ""
    """The agent that has the conversation at the end."""

    path: Sequence[str] = ()
    """Every agent that has the conversation, in order, the first included."""

    tools: Sequence[str] = ()
    """Tools that must be called, in any order. Name one twice for two calls."""

    tool_order: Sequence[str] = ()
    """Tools that must be called in this order, with any others between.

    It is the order in which they finish. Calls in one reply may finish in any order, and an agent
    used as a tool finishes after its own calls.
    """

    arguments: Mapping[str, Any] = field(default_factory=dict)
    """For a tool's name, arguments that some call must have, or a list of such."""

    forbidden_tools: Sequence[str] = ()
    """Tools that must not even be tried. "*" is all that the case does not name elsewhere.

    It may name a handoff's tool or a hosted one, though "*" leaves out those and a pattern's
    `run_NAME`. A remote agent's calls are seen only if they need approval: by their own name here,
    and as `remote_approval` in any field. A case that forbids a tool which cannot be seen fails, so
    forbid `remote_approval` or the handoff.
    """

    raises: str = ""
    """The name of the error that must end the run, such as a guardrail's."""

    final_context: Mapping[str, Any] = field(default_factory=dict)
    """Fields that the context must have at the end."""

    user_goal: str = ""
    """After the input a model plays the user, and must find that it has reached this."""

    max_messages: int = 10
    """How many messages that user may add."""

    starts_from: Start | None = None
    """The case runs in a fork from here, in which tools give recorded results and do not run.

    To run a case of your own in this way, give `Start("billing")`.
    """

    live_tools: Sequence[str] = ()
    """In such a fork, the tools that do run.

    Name any that a `requires` rule or `final_context` depends on, unless its call was recorded.
    """

    stubs: Mapping[str, Any] = field(default_factory=dict)
    """In such a fork, for a tool's name, the result of a call that has no recorded one."""

    approve: Sequence[str] = ()
    """Tools whose calls are approved. A run that waits for any other is scored as it stands."""

    context: Any = None
    scorers: Sequence[Scorer] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """For your own scorers. From a file, the other columns."""

    def __post_init__(self) -> None:
        turns = self.turns
        items = [] if turns else from_input(self.input)
        said = [turns[-1].name] if turns else [i.text for i in items if isinstance(i, Message)]
        if not self.input or (isinstance(self.input, str) and not self.input.strip()):
            raise UserError("input is blank.")
        for name in TEXTS:
            if not isinstance(value := getattr(self, name), str):
                raise UserError(f"{name} must be text, not {value!r:.100}.")
        for name in (*PHRASE_LISTS, *NAME_LISTS):
            object.__setattr__(self, name, _texts(name, getattr(self, name)))
        object.__setattr__(self, "scorers", checked_scorers(self.scorers))
        object.__setattr__(
            self, "name", self.name or " ".join("".join(said[-1:]).split()) or "case"
        )
        try:
            re.compile(self.matches)
        except re.error as error:
            raise UserError(f"matches is not a regular expression: {error}.") from None
        if not isinstance(self.arguments, Mapping) or not all(
            wanted and all(isinstance(each, Mapping) for each in wanted)
            for wanted in map(as_list, self.arguments.values())
        ):
            raise UserError(
                'arguments gives a tool\'s name and its arguments, as in {"refund": {"order": 7}}, '
                f"not {self.arguments!r:.100}."
            )
        self._check_conversation(turns)

    def _check_conversation(self, turns: list[Case]) -> None:
        for name in ("final_context", "stubs"):
            if not isinstance(value := getattr(self, name), Mapping):
                raise UserError(f'{name} is an object such as {{"name": ...}}, not {value!r:.100}.')
        if type(self.max_messages) is not int or not 1 <= self.max_messages <= MAX_MESSAGES:
            raise UserError(
                f"max_messages is from 1 to {MAX_MESSAGES}, not {self.max_messages!r:.100}."
            )
        if not isinstance(self.starts_from, Start | None):
            raise UserError(f"starts_from is a Start, not {self.starts_from!r:.100}.")
        if (self.stubs or self.live_tools) and not self.starts_from:
            raise UserError(
                "stubs and live_tools need starts_from. Without it, every tool really runs."
            )
        for turn in turns:
            if turn.turns or any(getattr(turn, name) for name in _OF_WHOLE_CASES):
                raise UserError(
                    f"A turn is one message. Give {', '.join(_OF_WHOLE_CASES)} to the whole case."
                )

    @property
    def turns(self) -> list[Case]:
        """Empty unless the input is a list of turns."""
        given: Sequence[Any] = self.input if isinstance(self.input, list | tuple) else ()
        if not all(isinstance(each, str | Case) for each in given):
            return []
        return [Case(each) if isinstance(each, str) else each for each in given]

    @classmethod
    async def from_conversation(
        cls, chat: Conversation[Any], at: str | None = None, **fields: Any
    ) -> Case:
        """A message of a conversation, from where things stood then. `fields` say what to expect.

        It holds no owner, feedback or note from staff, no summary written after such a note, and no
        call that was still waiting from an earlier message. Of the context it leaves out all that a
        store does, and text under a name such as `api_key`, `password` or `token`.

        Args:
            at: A `message_id`, or the id of an event such as `feedback.message`. By default, the
                user's last message.
        """
        if not isinstance(chat, Conversation):
            raise UserError(f"Give Conversation(None, id, store=store), not {chat!r:.100}.")
        start, message = await Start.before(chat, at)
        return cls(**{"input": message, "starts_from": start, **fields})

    def __str__(self) -> str:
        return self.name


def plain_input(case: Case) -> Any:
    """A turn that is more than a message is an object of its fields."""
    turns = [
        {"input": to_plain(turn.input), **expectations(turn)}
        | ({"approve": list(turn.approve)} if turn.approve else {})
        | dict(turn.metadata)
        for turn in case.turns
    ]
    said = [t["input"] if len(t) == 1 and isinstance(t["input"], str) else t for t in turns]
    return to_plain(said or case.input)


def expectations(case: Case) -> Json:
    """The expectations that are set, as plain data. An output may be expected to be 0 or empty."""
    values = {name: getattr(case, name) for name in EXPECTATIONS}
    return {
        name: to_plain(value)
        for name, value in values.items()
        if (value is not None if name == "expected" else value)
    }


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def checked_scorers(scorers: Any) -> tuple[Scorer, ...]:
    if not all(map(callable, given := as_list(scorers))):
        raise UserError(f"scorers are functions of a case and a result, not {scorers!r:.100}.")
    return tuple(given)


def _texts(name: str, value: Any) -> tuple[str, ...]:
    texts = () if value == "" else tuple(as_list(value))
    if not all(isinstance(text, str) and text.strip() for text in texts):
        raise UserError(f"{name} must be a list of texts, none blank, not {value!r:.100}.")
    for text in texts if name in _TOOL_LISTS else ():
        # A forbidden tool that cannot exist would never fail a case.
        if text != legal_name(text) and (name, text) != ("forbidden_tools", "*"):
            raise UserError(
                f"{name} has {text!r:.100}, but a tool's name is letters, digits, _ and -."
            )
    return texts
