"""Where a conversation stood before a message, as data that can leave the store."""

from __future__ import annotations

import re
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from agents._core.util import Json
from agents.conversation.door import Conversation
from agents.conversation.forks import results_from, tool_names, with_context
from agents.engine import records as r
from agents.engine import staff
from agents.engine.log import Log
from agents.engine.progress import items_in
from agents.engine.records import Record, Recorded
from agents.engine.records.fields import Filtered
from agents.engine.state import State
from agents.exceptions import UserError
from agents.messages import (
    Item,
    Message,
    ProviderItem,
    Reasoning,
    from_input,
    is_note,
    note,
    to_dict,
)
from agents.stored.context import UNMARKED, as_given, gaps_in, missing_from
from agents.stored.values import gap, mark_of

if TYPE_CHECKING:
    from agents.agent import Agent

# A dict cannot declare its secrets, and a start is likely to end up in a repository.
_SECRET_NAME = re.compile(
    r"(secrets?|passw(or)?d(.?hash)?|passphrase|credentials?|authorization|cookie|token|jwt"
    r"|(api|access|private|secret).?keys?)$",
    re.IGNORECASE,
)
_STORED_AS_PAIRS = ("builtins:dict", "collections:OrderedDict")


@dataclass(frozen=True)
class Caller:
    """An agent that made a returning handoff, and is owed the conversation back."""

    agent: str
    history: list[Json] | None = None
    """What it will see, if a filter has hidden some of that from the agent at work."""


@dataclass(frozen=True)
class Start:
    """The agent that has a conversation, what it can see, and the results of recorded calls."""

    agent: str
    history: list[Json] = field(default_factory=list)
    _: KW_ONLY
    source: str = ""
    """The id of the conversation that it was taken from."""

    context_type: str = ""
    context: Json | None = None
    """The context's fields in their stored form, with a gap for each secret and connection."""

    callers: tuple[Caller, ...] = ()
    results: tuple[Recorded, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.agent, str) or not self.agent:
            raise UserError(f"A start begins with an agent's name, not {self.agent!r:.100}.")
        self._views()

    def _views(self) -> list[tuple[Item, ...]]:
        """Each caller's history, and then the agent's own."""
        histories = [*(each.history or self.history for each in self.callers), self.history]
        return [tuple(from_input(each)) for each in histories]

    @classmethod
    async def before(
        cls, chat: Conversation[Any], at: str | None = None
    ) -> tuple[Start, str | list[Json]]:
        """How things stood before a user's message, and that message. By default, the last.

        Args:
            at: A `message_id`, or the id of any event of the message or its answer.
        """
        records = (await chat._log.read_whole()).records
        length = len(records) if at is None else await chat._length_at(at, len(records))
        runs = [(n, each) for n, each in enumerate(records) if isinstance(each, r.Input)]
        begun = [n for n, each in runs if n < length and not each.is_automatic]
        if not begun:
            raise UserError(f"Conversation {chat.id!r} has no message from the user by then.")
        end = next((n for n, _ in runs if n > begun[-1]), len(records))
        return _start(chat.id, records, begun[-1]), _message(records[:end], begun[-1])

    async def fork(
        self,
        agent: Agent[Any],
        *,
        context: Any = None,
        live_tools: Iterable[str] = (),
        **options: Any,
    ) -> Conversation[Any]:
        """A fork that begins here. Other keywords are `Conversation`'s.

        Args:
            agent: The team's entry agent.
            context: Supplies the secrets and connections, or all of it if the start has none.
        """
        forked = r.Forked(self.source, self.results, tool_names(live_tools))
        fork = Conversation(agent, context=self._context(context), **options)
        await fork._begin_as([*self._records(), forked])
        return fork

    def _context(self, given: Any) -> Any:
        if self.context is None:
            return given
        if given is None and (
            loss := missing_from(r.ContextSaved(self.context_type, self.context))
        ):
            raise UserError(
                f"{loss} Give a context to supply it: make_context= to evaluate, or --context."
            )
        try:
            return as_given(self.context_type, self.context, given)
        except UserError as error:
            if error.__cause__ or not (gaps := gaps_in(self.context)):
                raise
            raise UserError(
                f"The context given must supply what was not saved: {', '.join(gaps)}."
            ) from None

    def _records(self) -> list[Record]:
        agents, views = [*(each.agent for each in self.callers), self.agent], self._views()
        run_id = uuid.uuid4().hex
        log = Log([r.Input(run_id, agents[0], views[0], is_automatic=True, is_accepted=True)])
        for source, target, view in zip(agents, agents[1:], views[1:], strict=False):
            directed = staff.direction(log.state, target, "program")
            told, shown = f"{target} has taken over.", Filtered(view, (), ())
            call_id = directed.call.call_id
            log.add([directed, r.HandedOff(call_id, source, target, told, "returning", shown)])
        return [*log.records, r.Yielded()]


def _start(id: str, records: Sequence[Record], position: int) -> Start:
    length = with_context(records, position + 1)
    notes = [e.note for e in records[:length] if isinstance(e, r.HandedBack) and e.note]
    state = _without_retellings(records[:length])
    if state.custody:
        raise UserError("Staff had the conversation at that message. Choose one that an agent had.")
    remarks = [note(staff.remark_on(text)).text.removeprefix(note("").text) for text in notes]
    before, own = state.run.before, len(state.run.input_items)

    def shown(items: Sequence[Item]) -> list[Json]:
        kept = (item for item in items if not isinstance(item, Reasoning | ProviderItem))
        return [to_dict(_portable(item, remarks)) for item in kept]

    history, callers = shown(before.view.items[: before.view_length]), []
    for frame in (frame for frame in state.frames if frame.returns):
        items = state.view_since(frame.caller).items
        theirs = shown(items[: len(items) - own * state.run.accepted])
        is_same = frame.caller.view.lineage is before.view.lineage
        callers.append(Caller(frame.caller.agent, None if is_same else theirs))
    has_context = state.context and state.context.data != {"": None}
    context = state.context if has_context else None
    return Start(
        state.run.next_agent[0] if state.run.next_agent else before.agent,
        history,
        source=id,
        context_type=context.type if context else "",
        context=_without_secrets(context.data) if context else None,
        callers=tuple(callers),
        results=tuple(map(_with_plain_context, results_from(records, length))),
    )


def _without_retellings(records: Sequence[Record]) -> State:
    """A summary or a brief may retell a note from staff, so the history is left long instead."""
    state, has_note = State(), False
    for record in records:
        has_note |= isinstance(record, r.HandedBack) and bool(record.note)
        if has_note and isinstance(record, r.HistoryShortened):
            continue
        if has_note and isinstance(record, r.HandedOff) and (made := record.filtered):
            had = [*state.view.items, *(state.turn.reply.items if state.turn else ())]
            left = [*made.input, *(entry.item for entry in (*made.shown, *made.kept))]
            record = record if _texts(left) <= _texts(had) else replace(record, filtered=None)
        state.apply(record)
    return state


def _texts(items: Iterable[Item]) -> set[str]:
    return {item.text for item in items if isinstance(item, Message)}


def _message(records: Sequence[Record], position: int) -> str | list[Json]:
    """As the guardrails left it, with any messages that joined its run."""
    run = Log(records).state.run
    is_blocked = isinstance(run.outcome, r.Blocked) and run.outcome.stage == "input"
    has_passed = any(isinstance(each, r.InputAccepted) for each in records[position:])
    if is_blocked or not (has_passed or run.input.is_accepted):
        raise UserError(
            "That message has not passed the input guardrails, so its text is not to be copied. "
            "Choose another, or write the case by hand."
        )
    if isinstance(run.input.input, str) and not run.steered:
        return run.input.input
    said = [run.input.input, *(each.input for each in run.steered)]
    return [to_dict(item) for each in said for item in items_in(each)]


def _portable(item: Item, remarks: list[str]) -> Item:
    """With no remark from staff, and nothing that only one provider understands."""
    if not (isinstance(item, Message) and is_note(item)):
        return replace(item, id=None, origin="", extra={})
    remark = max((each for each in remarks if item.text.endswith(each)), key=len, default="")
    return replace(item, content=item.text.removesuffix(remark)) if remark else item


def _with_plain_context(result: Recorded) -> Recorded:
    changes = (result.context or {}).items()
    return replace(
        result, context={k: v for k, v in changes if _without_secrets(v, k) == v} or None
    )


def _without_secrets(data: Any, name: str = "") -> Any:
    """A gap loses its mark too, which is made from the secret and would refuse a stand-in."""
    is_named_so = _SECRET_NAME.search(name) and data and isinstance(data, str | list | dict)
    if mark_of(data) or is_named_so:
        return gap(UNMARKED)
    if isinstance(data, dict) and data.get("$") in _STORED_AS_PAIRS:
        return data | {
            "value": [
                [_without_secrets(k), _without_secrets(each, str(k))] for k, each in data["value"]
            ]
        }
    if isinstance(data, dict):
        return {key: _without_secrets(each, key) for key, each in data.items()}
    return [_without_secrets(each) for each in data] if isinstance(data, list) else data
