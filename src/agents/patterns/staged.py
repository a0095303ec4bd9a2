"""Actions that are collected and reviewed before any of them runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, TypeAlias

from pydantic import BaseModel, Field

from agents._core.arguments import fault_in_edit
from agents._core.schema import InvalidValue
from agents._core.sync import called
from agents._core.team import is_named, tools_behind
from agents._core.tool_output import to_plain
from agents._core.util import MaybeAwaitable
from agents.agent import Agent
from agents.exceptions import UserError
from agents.items import CallStatus
from agents.messages import arguments_value
from agents.patterns.base import Pattern, check_names_differ, giving
from agents.patterns.errors import PatternError, raise_again
from agents.patterns.steps import ResultsOnly, Step, Steps
from agents.patterns.values import as_json, as_text, labelled, typed
from agents.run_context import TContext
from agents.tool import FunctionTool
from agents.tool_context import ToolContext

_STAGED = "Staged. It has not run, and will only if a reviewer approves it once you have finished."


@dataclass(frozen=True)
class StagedAction:
    """An action, and what came of it."""

    tool: str
    arguments: Any
    status: CallStatus
    """As for any call. "skipped" if one before it did not go through."""

    output: Any


@dataclass(frozen=True)
class StagedResult:
    """What the agent said, as text, before any action ran, and then what came of each."""

    reply: str
    actions: list[StagedAction]


class Proposal(BaseModel):
    """An action that the agent asked for, and that has not run."""

    tool: str
    arguments: dict[str, Any]


class Proposals(BaseModel):
    actions: list[Proposal]


ReviewFunction: TypeAlias = Callable[[list[Proposal]], MaybeAwaitable[bool | Sequence[Proposal]]]


_Verdicts: TypeAlias = list[tuple[Proposal, str | None]]
"""Each action, with the reason if it is refused."""


class Review(BaseModel):
    reason: str
    approved: list[int] = Field(description="The numbers of the actions that may run.")


class StandIn(FunctionTool):
    """Looks like an action to the model, and only checks its arguments."""

    _has_effects: ClassVar[bool] = False


@dataclass(eq=False, repr=False)
class Staged(Pattern[TContext]):
    """Lets `agent` ask for actions, has the list reviewed, and runs those approved, in order.

    If an edited list is malformed, nothing runs and `PatternError` is raised. Nothing runs either
    if a reviewing function raises. Its answer is logged, and it is not asked again on a resume.
    Capabilities see a call when it is staged, and the run's see its real result too. An agent that
    hands off and is handed back to has the actions no longer, unless the handoff returns.
    """

    _: KW_ONLY
    agent: Agent[Any]
    actions: Sequence[FunctionTool]
    """Offered to the agent beside its own tools, which run as usual."""

    reviewer: Agent[Any] | ReviewFunction | None = None
    """An agent, or a function from the proposals to those that may run, or to True or False.

    With none, the run pauses for a person to approve a call named `review_actions`.
    """

    def _verify(self) -> None:
        self._check_agents("agent", self.agent)
        # Calling a tool as a function would get round its approvals and guardrails.
        is_function = callable(self.reviewer) and not isinstance(self.reviewer, FunctionTool | type)
        if not is_function and not isinstance(self.reviewer, Agent | None):
            raise UserError(
                f"{self._title}: reviewer is an Agent, or a plain function of the proposed "
                f"actions, not {self.reviewer!r:.100}."
            )
        actions = self.actions if isinstance(self.actions, list | tuple) else ()
        if not actions or not all(isinstance(action, FunctionTool) for action in actions):
            raise UserError(f"{self._title}: actions is a list of at least 1 function tool.")
        if self.agent.turns_taken_by != "model":
            raise UserError(f"{self._title}: {self.agent.name} has no model to offer actions to.")
        check_names_differ(self._title, actions)
        names = {action.name for action in actions}
        for agent in (each for each in (self.agent, self.reviewer) if isinstance(each, Agent)):
            for holder, tool in (each for each in tools_behind(agent) if each[1].name in names):
                raise UserError(
                    f"{self._title}: {holder.name} could run {tool.name} unreviewed. Take it out "
                    "of that agent's tools, and give it only in actions."
                )

    def _members(self) -> Sequence[Step]:
        return [self.agent, *self.actions, *filter(None, [self.reviewer])]

    def _tools_inside(self) -> list[tuple[Agent[Any], FunctionTool]]:
        return [*super()._tools_inside(), *((self.agent, _stand_in(a)) for a in self.actions)]

    def _gives(self) -> Any:
        return StagedResult

    async def _perform(self, steps: Steps) -> StagedResult:
        tools = {action.name: action for action in self.actions}
        proposer = self.agent.clone(tools=[*self.agent.tools, *map(_stand_in, self.actions)])
        result = await steps.run("proposal", proposer, steps.history)
        proposed = [
            Proposal(tool=call.name, arguments=call.arguments)
            for call in result.calls
            if call.name in tools and call.status == "ok" and is_named(call.agent, self.agent.name)
        ]
        actions, is_stopped = [], False
        for number, (each, refusal) in enumerate(await self._review(steps, proposed)):
            status: CallStatus
            if refusal is not None:
                status, output = "rejected", refusal
            elif is_stopped:
                status, output = "skipped", "Not run: an earlier action did not go through."
            else:
                made = await steps.call(
                    f"action {number}", tools[each.tool], as_json(each.arguments), ResultsOnly
                )
                status, output, is_stopped = made.status, made.output, made.status != "ok"
            actions.append(StagedAction(each.tool, each.arguments, status, output))
        return StagedResult(as_text(result.final_output), actions)

    async def _review(self, steps: Steps, proposed: list[Proposal]) -> _Verdicts:
        if not proposed:
            return []
        if self.reviewer is None:
            return await self._by_person(steps, proposed)
        if isinstance(self.reviewer, Agent):
            return await self._by_model(steps, proposed, self.reviewer)
        return await self._by_function(steps, proposed, self.reviewer)

    async def _by_model(
        self, steps: Steps, proposed: list[Proposal], reviewer: Agent[Any]
    ) -> _Verdicts:
        listed = labelled({str(number): each for number, each in enumerate(proposed, 1)})
        message = f"These actions are proposed for the request. Say which may run.\n{listed}"
        given = await steps.ask("review", giving(reviewer, Review), message)
        review: Review = typed(given, Review, "The reviewer's output")
        if not set(review.approved) <= set(range(1, len(proposed) + 1)):
            # It may have counted from 0, and so have meant other actions.
            raise PatternError(f"The reviewer approved {review.approved} of 1 to {len(proposed)}.")
        return [
            (p, None if n in review.approved else review.reason) for n, p in enumerate(proposed, 1)
        ]

    async def _by_function(
        self, steps: Steps, proposed: list[Proposal], reviewer: ReviewFunction
    ) -> _Verdicts:
        async def review(context: ToolContext[Any], arguments: str) -> Any:
            copies = [each.model_copy(deep=True) for each in proposed]
            approved = await called(reviewer, copies)
            if isinstance(approved, bool):
                approved = copies if approved else []  # With any changes that it made to them.
            if not isinstance(approved, list | tuple):
                raise PatternError(
                    f"The reviewer of {self._title} returned {approved!r:.100}. Return a list of "
                    "the actions that may run, True for all, or False for none."
                )
            # Checked before it is logged, so that a resume can ask a corrected function.
            self._verdicts({"actions": approved}, proposed)
            return to_plain({"actions": approved})

        tool = FunctionTool(
            "review_actions", "", {}, review, idempotent=True, failure_error_function=raise_again
        )
        made = await steps.call("function review", tool, as_json(Proposals(actions=proposed)))
        if made.status != "ok":
            return [(each, str(made.output)) for each in proposed]
        return self._verdicts(made.output, proposed)

    async def _by_person(self, steps: Steps, proposed: list[Proposal]) -> _Verdicts:
        gate = FunctionTool(
            "review_actions", "", {}, _nothing, needs_approval=True, idempotent=True, _is_inert=True
        )
        made = await steps.call("review", gate, as_json(Proposals(actions=proposed)))
        if made.status != "ok":
            return [(each, str(made.output)) for each in proposed]
        return self._verdicts(made.arguments, proposed)

    def _verdicts(self, given: Any, proposed: list[Proposal]) -> _Verdicts:
        approved = typed(given, Proposals, "What the reviewer approved").actions
        dropped = list(proposed)
        for each in approved:
            if each in dropped:
                dropped.remove(each)
            else:
                self._check_edit(each, proposed)
        return [(p, None) for p in approved] + [(p, "The reviewer took it out.") for p in dropped]

    def _check_edit(self, edit: Proposal, proposed: list[Proposal]) -> None:
        tools = {action.name: action for action in self.actions}
        if not (tool := tools.get(edit.tool)):
            raise PatternError(
                f"The reviewer approved {edit.tool!r}, which is not one of {list(tools)}."
            )
        asked = [as_json(each.arguments) for each in proposed if each.tool == tool.name]
        edited = as_json(edit.arguments)
        if fault := fault_in_edit(tool._validate, tool.params_json_schema, edited, asked):
            raise PatternError(f"The reviewer's arguments do not fit {tool.name}: {fault}")


async def _nothing(context: ToolContext[Any], arguments: str) -> str:
    return "Approved."


def _stand_in(action: FunctionTool) -> StandIn:
    async def stage(context: ToolContext[Any], arguments: str) -> str:
        if action._validate:
            action._validate(arguments)
        if not isinstance(arguments_value(arguments), dict):
            raise InvalidValue("They must be a JSON object")
        return _STAGED

    return StandIn(
        action.name,
        action.description,
        action.params_json_schema,
        stage,
        action.strict_json_schema,
        action.is_enabled,
        idempotent=True,
    )
