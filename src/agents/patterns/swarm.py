"""Many members on one task."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from typing import Any, Literal

from typing_extensions import TypedDict

from agents._core.util import logger
from agents.agent import Agent
from agents.agent_output import AgentOutputSchema, AgentOutputSchemaBase
from agents.exceptions import InputGuardrailTripwireTriggered
from agents.patterns.base import Pattern, check_names_differ
from agents.patterns.errors import PatternError
from agents.patterns.steps import Step, Steps, name_of, output_type_of
from agents.patterns.together import together
from agents.patterns.values import labelled
from agents.run_context import TContext

_FAILED = object()


@dataclass(eq=False, repr=False)
class Swarm(Pattern[TContext]):
    """Gives every member the same input, at once.

    If one fails, those that are running finish and no more begin. If one pauses, the rest go on.
    One that blocks the input is never skipped.
    """

    _: KW_ONLY
    members: Sequence[Step]
    aggregator: Step | None = None
    """Makes the output from the members' outputs by name. With none, that dict is the output."""

    concurrency: int = 8
    on_failure: Literal["raise", "skip"] = "raise"
    """With "skip", a member that fails is left out, so long as one succeeds."""

    def _verify(self) -> None:
        self._check_steps("members", self.members)
        self._check_steps("aggregator", self._members())
        check_names_differ(self._title, self.members)
        self._check_counts("concurrency")
        self._check_choice("on_failure", "raise", "skip")

    def _members(self) -> Sequence[Step]:
        return self.members if self.aggregator is None else [*self.members, self.aggregator]

    def _first_steps(self) -> Sequence[Step]:
        return self.members

    def _gives(self) -> Any:
        if self.aggregator is not None:
            return output_type_of(self.aggregator)
        return _outputs_type(tuple((name_of(each), _bare_type(each)) for each in self.members))

    async def _perform(self, steps: Steps) -> Any:
        members = {name_of(member): member for member in self.members}
        errors: list[Exception] = []

        async def work(name: str, _: object) -> Any:
            if steps.journal.recall(name):
                return _FAILED
            try:
                return await steps.start(f"member {name}", members[name])
            except Exception as error:
                is_blocked = isinstance(error, InputGuardrailTripwireTriggered)
                if self.on_failure == "raise" or is_blocked or steps.journal.is_interrupted:
                    raise
                logger.warning("%s goes on without %s.", self._title, name, exc_info=error)
                errors.append(error)
                return _FAILED

        outcomes = await together(dict.fromkeys(members, ()), work, self.concurrency)
        outputs = {name: value for name, value in outcomes.items() if value is not _FAILED}
        if not outputs:
            raise PatternError(f"Every member of {self._title} failed.") from errors[0]
        failed = [name for name in members if name not in outputs]
        for name in failed:
            if not steps.journal.recall(name):  # Once it is done without, it must not act later.
                await steps.journal.give_up(f"member {name}", "its member failed")
                await steps.journal.note(name, "failed")
            await steps.journal.withdraw_approvals(f"member {name}", "Not run: its agent failed.")
        if self.aggregator is None:
            return outputs
        if not isinstance(self.aggregator, Agent):
            return await steps.output("aggregator", self.aggregator, outputs)
        message = f"Combine these answers, given by name, into one.\n{labelled(outputs)}"
        missing = f"\nThese failed to answer: {', '.join(failed)}." if failed else ""
        return await steps.ask("aggregator", self.aggregator, message + missing)


def _bare_type(member: Step) -> Any:
    kind = output_type_of(member)
    if isinstance(kind, AgentOutputSchema):
        return kind.output_type
    return Any if isinstance(kind, AgentOutputSchemaBase) else kind


@lru_cache(maxsize=256)
def _outputs_type(kinds: tuple[tuple[str, Any], ...]) -> Any:
    """Cached, so that the same members give an equal type."""
    typed_dict: Any = TypedDict
    return typed_dict("Outputs", dict(kinds), total=False)
