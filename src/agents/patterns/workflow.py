"""A graph of steps over a typed state."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Generic, TypeVar

from agents._core.names import did_you_mean
from agents._core.tool_output import to_plain
from agents._core.util import evaluated, resolved
from agents.agent import Agent
from agents.agent_output import AgentOutputSchema, output_schema_of
from agents.exceptions import UserError
from agents.messages import arguments_value
from agents.patterns.base import Pattern
from agents.patterns.errors import PatternError, StepRejected
from agents.patterns.steps import Step, Steps, Watch, check_step
from agents.patterns.values import as_text, typed
from agents.patterns.workflow_graph import END, Edge, edge_faults, links_of, mermaid
from agents.run_context import TContext
from agents.tool import FunctionTool

TState = TypeVar("TState")

_REJECTED = object()


@dataclass(frozen=True)
class AgentNode:
    """A node that runs an agent, or a pattern."""

    agent: Agent[Any]
    _: KW_ONLY
    into: str
    """The field of the state that takes its output."""

    prompt: Callable[[Any], Any] | None = None
    """Makes its input from the state. By default it is given the whole state, as JSON."""


@dataclass(frozen=True)
class WorkflowResult(Generic[TState]):
    """The state at the end of a workflow, and the nodes that it came to, in order."""

    state: TState
    path: list[str]


@dataclass(eq=False, repr=False)
class Workflow(Pattern[TContext]):
    """Runs from the first node along the edges to `END`. The output is a `WorkflowResult`.

    The state is validated after every node. A run that passed `max_steps` can be resumed with a
    larger one. To resolve a node in doubt as done, give `CallResult` what it would have returned.
    """

    _: KW_ONLY
    state: type[Any]
    """A dataclass, pydantic model or TypedDict."""

    nodes: Mapping[str, AgentNode | FunctionTool | Callable[[Any], Any]]
    """A function or tool is given the state, and returns it or a dict of the fields to change."""

    edges: Mapping[str, Edge]
    input: str | None = None
    """The field that takes the user's message. With none, the message is the state as JSON."""

    on_rejected: Mapping[str, str] = field(default_factory=dict)
    """Where to go from a node whose approval is refused, in place of failing.

    Other calls that wait in that node are then withdrawn. An agent whose node is not named here is
    told of the rejection, and carries on.
    """

    max_steps: int = 25

    def to_mermaid(self, path: Sequence[str] = ()) -> str:
        """A flowchart. The edges of a result's `path` are drawn thick."""
        return mermaid(self.nodes, links_of(self.edges, self.on_rejected), path)

    def _verify(self) -> None:
        self._check_counts("max_steps")
        for name in ("nodes", "edges", "on_rejected"):
            if not isinstance(getattr(self, name), Mapping):
                raise UserError(f"{self._title}: {name} is a dict, by the name of the node.")
        if not self.nodes or not all(isinstance(n, str) and n != END for n in self.nodes):
            raise UserError(f"{self._title} needs nodes, each named by a string other than END.")
        faults = [*self._node_faults(), *edge_faults(self.nodes, self.edges, self.on_rejected)]
        if faults:
            raise UserError(f"{self._title} cannot run. {' '.join(faults)}")

    def _node_faults(self) -> Iterator[str]:
        written = [] if self.input is None else [self.input]
        for name, node in self.nodes.items():
            if isinstance(node, AgentNode):
                self._check_agents(f"node {name!r}", node.agent)
                written.append(node.into)
                if not (node.prompt is None or callable(node.prompt)):
                    yield f"The prompt of {name!r} must be a function of the state."
            elif isinstance(node, Agent):
                yield f"Say where the output of {name!r} goes: AgentNode(agent, into=FIELD)."
            else:
                check_step(node, self._title)
        known = self._fields()
        for name in (name for name in written if name not in known):
            yield f"The state has no field {name!r}.{did_you_mean(str(name), known)}"

    def _fields(self) -> list[str]:
        schema = output_schema_of(self.state)
        if not isinstance(schema, AgentOutputSchema) or schema._is_wrapped:
            raise UserError(f"{self._title}: state is a dataclass, pydantic model or TypedDict.")
        return list(schema.json_schema().get("properties", ()))

    def _members(self) -> Sequence[Step]:
        return [n.agent if isinstance(n, AgentNode) else n for n in self.nodes.values()]

    def _first_steps(self) -> Sequence[Step]:
        return []  # A node is given a prompt, or the state.

    def _gives(self) -> Any:
        result: Any = WorkflowResult
        return result[self.state]

    async def _perform(self, steps: Steps) -> WorkflowResult[Any]:
        given = {self.input: steps.task} if self.input else arguments_value(steps.task)
        if not isinstance(given, dict):
            raise PatternError(
                f"The input of {self._title} is a JSON object of {', '.join(self._fields())}. "
                "To take plain text, name the field for it with input=."
            )
        state = typed(given, self.state, f"The input of {self._title}")
        node, path = next(iter(self.nodes)), list[str]()
        while node != END:
            if len(path) >= self.max_steps:
                raise PatternError(
                    f"{self._title} has not ended in max_steps={self.max_steps}, the last being "
                    f"{' -> '.join(path[-10:])}. Resume with a larger one to go on."
                )
            path.append(node)
            returned = await self._unless_rejected(steps, node, state, path.count(node))
            if returned is _REJECTED:
                node = self.on_rejected[node]
            else:
                state = self._as_approved(steps, node, state, path.count(node))
                state = self._changed(state, returned, node)
                node = await self._after(steps, node, state, f"edge {len(path)} {node}")
        return WorkflowResult(state, path)

    async def _unless_rejected(self, steps: Steps, node: str, state: Any, visit: int) -> Any:
        """Once the workflow has gone another way, no other branch of the node may act."""
        key, has_way_out = f"rejected {visit} {node}", node in self.on_rejected
        if has_way_out and steps.journal.recall(key):
            steps.journal.pass_over(node)
        else:
            try:
                return await self._visit(steps, node, state, visit)
            except StepRejected:
                if not has_way_out:
                    raise
                await steps.journal.give_up(node, "its node was rejected", visit)
                await steps.journal.note(key, "rejected")
        await steps.journal.withdraw_approvals(node, "Not run: its node was rejected.", visit)
        return _REJECTED

    async def _visit(self, steps: Steps, name: str, state: Any, visit: int) -> Any:
        def stop_if_rejected() -> None:
            for call in steps.journal.latest_calls(name, visit):
                if call.status == "rejected":
                    raise StepRejected(f"Step {name} was rejected. {call.output}")

        node = self.nodes[name]
        if not isinstance(node, AgentNode):
            return await steps.apply(name, name, node, state)
        prompt = await resolved(node.prompt(state)) if node.prompt else state
        # A model would go on after a rejection. A pattern has its own way with one.
        is_watched = name in self.on_rejected and node.agent.turns_taken_by == "model"
        watches = [Watch(stop_if_rejected)] if is_watched else []
        result = await steps.run(name, node.agent, as_text(prompt), watches)
        return {node.into: result.final_output}

    def _as_approved(self, steps: Steps, node: str, state: Any, visit: int) -> Any:
        """The state that a tool was given, which its approver may have changed."""
        is_tool = isinstance(self.nodes[node], FunctionTool)
        edited = steps.journal.edited_arguments(node, visit) if is_tool else None
        for given in (each for each in (edited or {}).values() if isinstance(each, dict)):
            return self._changed(state, {k: given[k] for k in self._fields() if k in given}, node)
        return state

    def _changed(self, state: Any, returned: Any, node: str) -> Any:
        before, changes = to_plain(state), to_plain(returned)
        if not isinstance(changes, dict):
            raise UserError(
                f"Node {node!r} returned {changes!r:.100}. Return the state, or a dict of the "
                "fields to change, which may be empty."
            )
        known = [*self._fields(), *before]
        for name in (name for name in changes if name not in known):
            raise UserError(
                f"Node {node!r} set {name!r}, which the state lacks.{did_you_mean(name, known)}"
            )
        return typed(before | changes, self.state, f"The state after {node!r}")

    async def _after(self, steps: Steps, node: str, state: Any, key: str) -> str:
        edge = self.edges[node]
        if isinstance(edge, str):
            return edge
        # A condition may read the clock or a database, and a resume must not change the path.
        if (taken := steps.journal.recall(key)) is not None:
            if taken != END and taken not in self.nodes:
                raise UserError(f"This run of {self._title} went to {taken!r}, now no node of it.")
            return taken
        for target, condition in edge.items():
            if await evaluated(condition, state):
                await steps.journal.note(key, target)
                return target
        raise PatternError(
            f"No condition on the edge from {node!r} holds. End it with one of True."
        )
