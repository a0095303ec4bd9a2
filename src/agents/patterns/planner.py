"""A model splits the task, and the parts run by their dependencies."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic import BaseModel, Field

from agents.agent import Agent
from agents.patterns.base import Pattern, check_names_differ
from agents.patterns.errors import PatternError
from agents.patterns.steps import Step, Steps, output_type_of, user
from agents.patterns.together import together
from agents.patterns.values import labelled, typed
from agents.run_context import TContext


class Subtask(BaseModel):
    id: str = Field(description="A short name, different for each subtask.")
    worker: str
    task: str = Field(description="All that the worker needs. It cannot see the conversation.")
    needs: list[str] = Field(default=[], description="Ids of the subtasks whose results it needs.")


class Plan(BaseModel):
    subtasks: list[Subtask]


@dataclass(eq=False, repr=False)
class Planner(Pattern[TContext]):
    """Has `lead` write a plan, runs it, and has `lead` answer from the results.

    The lead's output guardrails check its answer, and not its plan. Failures are as for a `Swarm`
    that skips nothing.
    """

    _: KW_ONLY
    lead: Agent[Any]
    workers: Sequence[Agent[Any]]
    """The lead chooses among them by name and `handoff_description`."""

    max_subtasks: int = 10
    max_attempts: int = 3
    """How many plans may be written. One that cannot be run is sent back."""

    concurrency: int = 8

    def _verify(self) -> None:
        self._check_agents("lead", self.lead)
        self._check_steps("workers", self.workers)
        self._check_agents("workers", *self.workers)
        check_names_differ(self._title, self.workers)
        self._check_counts("max_subtasks", "max_attempts", "concurrency")

    def _members(self) -> Sequence[Step]:
        return [self.lead, *self.workers]

    def _gives(self) -> Any:
        return output_type_of(self.lead)

    async def _perform(self, steps: Steps) -> Any:
        subtasks = {subtask.id: subtask for subtask in await self._plan(steps)}
        workers = {worker.name: worker for worker in self.workers}

        async def work(id: str, given: dict[str, Any]) -> Any:
            subtask = subtasks[id]
            earlier = f"\n\nResults to work from:\n{labelled(given)}" if given else ""
            worker = workers[subtask.worker]
            return await steps.output(f"subtask {id}", worker, subtask.task + earlier)

        needs = {id: subtask.needs for id, subtask in subtasks.items()}
        results = await together(needs, work, self.concurrency)
        done = {id: {"task": subtasks[id].task, "result": results[id]} for id in subtasks}
        message = f"These subtasks are done. Answer the request from them.\n{labelled(done)}"
        return await steps.ask("answer", self.lead, message)

    async def _plan(self, steps: Steps) -> list[Subtask]:
        team = labelled({worker.name: worker.handoff_description or "" for worker in self.workers})
        brief = f"Split the request into at most {self.max_subtasks} subtasks for these workers."
        # Its output guardrails are written for its answer.
        lead = self.lead.clone(output_type=Plan, output_guardrails=[])
        seen = [*steps.history, user(f"{brief}\n{team}")]
        for _ in range(self.max_attempts):
            result = await steps.run("plan", lead, seen)
            plan: Plan = typed(result.final_output, Plan, "The lead's output")
            if not (faults := " ".join(self._faults(plan.subtasks))):
                return plan.subtasks
            seen = [
                *result.to_input_list(),
                user(f"That plan cannot be run. {faults} Write it again."),
            ]
        raise PatternError(
            f"{self._title} got no usable plan in {self.max_attempts} tries. {faults}"
        )

    def _faults(self, subtasks: list[Subtask]) -> Iterator[str]:
        if not 1 <= len(subtasks) <= self.max_subtasks:
            yield f"It has {len(subtasks)} subtasks, and may have 1 to {self.max_subtasks}."
            return
        ids, names = [subtask.id for subtask in subtasks], [worker.name for worker in self.workers]
        for id in dict.fromkeys(id for id in ids if ids.count(id) > 1):
            yield f"The id {id!r} is used more than once."
        for subtask in subtasks:
            if subtask.worker not in names:
                yield f"There is no worker {subtask.worker!r}: choose from {', '.join(names)}."
            for need in (need for need in subtask.needs if need not in ids):
                yield f"{subtask.id!r} needs {need!r}, which is not a subtask."
        try:
            TopologicalSorter({subtask.id: subtask.needs for subtask in subtasks}).prepare()
        except CycleError as cycle:
            yield f"These wait for each other: {' -> '.join(cycle.args[1])}."
