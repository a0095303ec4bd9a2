"""Turns a workflow's list of nodes into the keywords of `Workflow`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from agents._core.util import Json
from agents.agent import Agent
from agents.exceptions import UserError
from agents.patterns import END, AgentNode
from agents.teams.parts import Parts
from agents.teams.problems import AlreadyReported, Place, Report, suggestion
from agents.teams.registry import canonical
from agents.teams.team_spec import Branch, Node


class WorkflowGraph:
    def __init__(self, parts: Parts, report: Report, step: Callable[[Any, Place], Any]) -> None:
        self._parts, self._report, self._step = parts, report, step
        self._names = {"END": END}

    def keywords(self, nodes: list[Node], place: Place) -> Json:
        report = self._report
        for index, node in enumerate(nodes):
            if canonical(node.name) in self._names:
                taken = "The end" if node.name == "END" else "An earlier node"
                report.add((*place, index, "name"), f"{taken} has this name. Choose another.")
            self._names.setdefault(canonical(node.name), node.name)
        steps, edges, on_rejected = {}, {}, {}
        for index, node in enumerate(nodes):
            with report.at((*place, index, "run")):
                steps[node.name] = self._node(node, (*place, index))
            with report.at(inner := (*place, index, "next")):
                edges[node.name] = self._edge(node.next, inner)
            if node.on_rejected:
                with report.at((*place, index, "on_rejected")):
                    on_rejected[node.name] = self._target(node.on_rejected)
        ways_out = sum(bool(node.on_rejected) for node in nodes)
        if not len(steps) == len(edges) == len(self._names) - 1 == len(nodes):
            raise AlreadyReported
        if len(on_rejected) < ways_out:
            raise AlreadyReported
        return {"nodes": steps, "edges": edges, "on_rejected": on_rejected}

    def _node(self, node: Node, place: Place) -> Any:
        step = self._step(node.run, (*place, "run"))
        if not isinstance(step, Agent):
            if node.into or node.prompt:
                raise UserError(
                    "Only an agent takes into and prompt. A function or a tool gets the state, "
                    "and returns the fields to change."
                )
            return step
        if not node.into:
            raise UserError("Add into: the field of the state that takes this agent's output.")
        with self._report.at((*place, "prompt")):
            if isinstance(node.prompt, str) and " " in node.prompt:
                raise UserError("This names a function of the state. Put text in the instructions.")
            prompt = None if node.prompt is None else self._parts.function(node.prompt, "state")
            return AgentNode(step, into=node.into, prompt=prompt)
        raise AlreadyReported

    def _edge(self, given: str | list[Branch], place: Place) -> Any:
        if isinstance(given, str):
            return self._target(given)
        targets = set()

        def branch(each: Branch, _: Place) -> tuple[str, Any]:
            if (target := self._target(each.to)) in targets:
                raise UserError(f"An earlier branch also goes to {each.to!r}. Make them one.")
            targets.add(target)
            if each.when is None and each is not given[-1]:
                raise UserError("Only the last branch can do without when.")
            return target, each.when is None or self._parts.function(each.when, "state")

        return dict(self._report.each(place, given, branch))

    def _target(self, name: str) -> str:
        if canonical(name) not in self._names:
            raise UserError(f"No node is named {name!r}.{suggestion(name, self._names)}")
        return self._names[canonical(name)]
