"""A pattern is an agent whose code calls one idempotent tool, and says what that returned."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from agents._core.masking import Masks, masked_json
from agents._core.names import snake_name
from agents._core.schema import InvalidValue
from agents.agent import Agent
from agents.agent_output import output_schema_of
from agents.exceptions import ModelBehaviorError, UserError
from agents.items import FinishedCall
from agents.messages import Item, Message, ToolCall
from agents.nesting.journal import GivenUp
from agents.nesting.programs import Program
from agents.patterns.errors import PatternError, raise_again
from agents.patterns.steps import Step, Steps, check_step, name_of
from agents.patterns.values import as_json, as_output, typed
from agents.run_context import TContext
from agents.tool import FunctionTool
from agents.tool_context import ToolContext


@dataclass(eq=False, repr=False)
class Pattern(Program[TContext]):
    def __post_init__(self) -> None:
        super().__post_init__()
        unused = {
            "instructions": self.instructions,
            "model": self.model,
            "tools": [tool for tool in self.tools if not isinstance(tool, _OwnTool)],
            "mcp_servers": self.mcp_servers,
            "handoffs": self.handoffs,
            "capabilities": self.capabilities,
            "tool_use_behavior": self.tool_use_behavior != "run_llm_again",
        }
        for name in (name for name, value in unused.items() if value):
            raise UserError(f"{self._title} has no model. Set {name} on the agents inside it.")
        self._verify()
        self.output_type = self.output_type or self._own_output_type()
        tool = _OwnTool(
            snake_name(f"run_{self.name}"),
            "",
            {},
            self._invoke,
            idempotent=True,
            failure_error_function=raise_again,
            _is_inert=True,
        )
        self.tools, self.output_mode = [tool], "native"

    def clone(self, **changes: Any) -> Self:
        """A copy with some fields changed. Its output type follows its new steps."""
        if self.output_type == self._own_output_type():
            changes.setdefault("output_type", None)
        return super().clone(**changes)

    def _verify(self) -> None:
        """Raise `UserError` unless the pattern's own fields can work."""
        raise NotImplementedError

    def _members(self) -> Sequence[Step]:
        """Every step that it may run, as it was given."""
        raise NotImplementedError

    def _agents_inside(self) -> list[Agent[Any]]:
        steps = (s._agent if isinstance(s, FunctionTool) else s for s in self._members())
        return [step for step in steps if isinstance(step, Agent)]

    def _first_steps(self) -> Sequence[Step]:
        return self._members()[:1]

    def _first_members(self) -> list[Agent[Any]]:
        first = [step for step in self._first_steps() if isinstance(step, Agent)]
        return [*first, *(inner for agent in first for inner in agent._first_members())]

    def _tools_inside(self) -> list[tuple[Agent[Any], FunctionTool]]:
        return [(self, step) for step in self._members() if isinstance(step, FunctionTool)]

    def _gives(self) -> Any:
        """The type of what `_perform` returns."""
        raise NotImplementedError

    async def _perform(self, steps: Steps) -> Any:
        """Entered again from the top after a pause or a crash, so it acts only through `steps`."""
        raise NotImplementedError

    @property
    def _title(self) -> str:
        return f"{type(self).__name__} {self.name}"

    def _own_output_type(self) -> Any:
        return None if (kind := self._gives()) in (Any, str) else kind

    async def _invoke(self, call: ToolContext[Any], arguments: str) -> dict[str, Any]:
        self._verify()  # An agent's fields may be changed at any time.
        steps = Steps(call, self.name)
        try:
            value = await self._perform(steps)
        except Exception as error:
            steps.journal.forget_pause()
            if isinstance(error, InvalidValue):  # It would be taken for this call's own arguments.
                raise ModelBehaviorError(str(error)) from error
            raise
        masks = await self._check_output(steps, value)
        text = masked_json(as_output(value, self.output_type), masks)
        return {"output": json.loads(text) if output_schema_of(self.output_type) else text}

    def _next_move(self, last: FinishedCall | None, way_back: str | None) -> Item:
        if last is None:
            return ToolCall("", self.tools[0].name, "{}")
        if last.status != "ok":
            what = (
                "output could not be handed back"
                if last.name == way_back
                else "pattern gave no output"
            )
            raise PatternError(f"The {what}. {last.output!s:.200}")
        output = last.output["output"]
        is_text = isinstance(output, str)
        if way_back:
            return ToolCall("", way_back, as_json({"result": output} if is_text else output))
        return Message("assistant", output if is_text else as_json(output))

    async def _check_output(self, steps: Steps, value: Any) -> Masks:
        if steps.journal.rollback:
            raise GivenUp
        output = typed(value, self.output_type, f"The output of {self._title}")
        return await steps.journal.check_output(output)

    def _check_steps(self, field: str, steps: object, *, at_least: int = 1) -> None:
        if not isinstance(steps, list | tuple) or len(steps) < at_least:
            raise UserError(f"{self._title}: {field} is a list of at least {at_least}.")
        for step in steps:
            check_step(step, self._title)

    def _check_agents(self, field: str, *agents: object) -> None:
        for other in (agent for agent in agents if not isinstance(agent, Agent)):
            raise UserError(f"{self._title}: {field} needs an Agent, not {other!r:.100}.")

    def _check_counts(self, *fields: str) -> None:
        for field in fields:
            if type(count := getattr(self, field)) is not int or count < 1:
                raise UserError(f"{self._title}: {field} is a number from 1 up, not {count!r}.")

    def _check_choice(self, field: str, *choices: str) -> None:
        if (given := getattr(self, field)) not in choices:
            allowed = " or ".join(map(repr, choices))
            raise UserError(f"{self._title}: {field} is {allowed}, not {given!r}.")


def check_names_differ(owner: str, steps: Iterable[Step]) -> None:
    for name in (name for name, uses in Counter(map(name_of, steps)).items() if uses > 1):
        raise UserError(f"{owner} has two members named {name!r}. Give each a name of its own.")


def giving(agent: Agent[Any], output_type: Any) -> Agent[Any]:
    """The agent, made to answer in a form that the pattern can act on."""
    return agent if agent.output_type is output_type else agent.clone(output_type=output_type)


class _OwnTool(FunctionTool):
    """Told apart from a user's tools, since a clone is handed the original's."""
