"""`agents check`, `agents graph` and `agents check-model`."""

from __future__ import annotations

import asyncio
from dataclasses import asdict
from typing import Annotated, Literal, cast

import typer

from agents import graph as graphs
from agents.cli import options, terminal
from agents.cli.deploys import check_store
from agents.cli.exit_codes import FAILED
from agents.cli.target import Setup, load
from agents.cli.terminal import brief, symbol
from agents.cli.tree import Branch, draw
from agents.exceptions import UserError
from agents.graph.findings import Code
from agents.graph.pictures import Link, drawing
from agents.graph.structure import Graph
from agents.models.default_models import get_default_model, model_from_keys

_STORE_CODES = ("broken-conversation", "other-team")


def check(
    target: options.Target,
    strict: Annotated[bool, options.flag("--strict", help="Fail on warnings too.")] = False,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="CODE", help="Leave this check out. Repeatable.")
    ] = None,
    in_conversation: Annotated[
        bool,
        options.flag("--in-conversation", help="Later messages go to the agent who spoke last."),
    ] = False,
    embeddings: Annotated[
        bool,
        options.flag("--embeddings", help="Compare examples by meaning. Downloads a small model."),
    ] = False,
    store: Annotated[
        str | None,
        typer.Option(metavar="WHERE", help="Also find waiting conversations that it would break."),
    ] = None,
    renamed: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="With --store, an agent that you give aliases= for."),
    ] = None,
    as_json: options.AsJson = False,
    context: options.Context = None,
    config: options.Config = None,
) -> None:
    """Find mistakes in a team, without calling a model.

    Only a loaded team or a team file can show an agent that nobody reaches.
    AGENTS_STORE is ignored. With --store, conversations that began at another
    entry agent are counted in the warning other-team.
    """
    if store is None and (renamed or context):
        raise UserError("--renamed and --context go with --store WHERE.")
    setup, embedder, ignored = load(target, context=context, config=config), None, ignore or []
    if embeddings:
        from agents.triage import OnnxEmbedder

        embedder = OnnxEmbedder()
    findings = graphs.check(
        setup.agent,
        agents=setup.members,
        conversation=in_conversation,
        run_config=setup.config,
        embedder=embedder,
        # The check refuses any that is not a code.
        ignore=cast("list[Code]", [code for code in ignored if code not in _STORE_CODES]),
    )
    found = [asdict(finding) for finding in findings]
    if store is not None:
        stored = asyncio.run(check_store(setup, store, renamed or ()))
        found += [finding for finding in stored if finding["code"] not in ignored]
    found.sort(key=lambda finding: finding["severity"] != "error")
    if as_json:
        terminal.result_json(found)
    elif not found:
        terminal.result(str(findings))
    for each in () if as_json else found:
        severity = (each["severity"], "bold red" if each["severity"] == "error" else "yellow")
        terminal.out.print(
            terminal.styled(severity, (f" [{each['code']}] ", "dim"), each["message"])
        )
    if any(strict or finding["severity"] == "error" for finding in found):
        raise typer.Exit(FAILED)


def graph(
    target: options.Target,
    format: Annotated[
        Literal["tree", "mermaid", "dot"],
        typer.Option("--format", "-f", help="For the terminal, for Markdown, or for Graphviz."),
    ] = "tree",
    tools: Annotated[bool, options.flag("--tools", help="Draw the tools too.")] = False,
) -> None:
    """Draw who hands off to whom."""
    setup = load(target)
    if format == "tree":
        for root in _trees(setup, tools):
            draw(root)
    else:
        picture = graphs.to_mermaid if format == "mermaid" else graphs.to_graphviz
        terminal.result(picture(setup.agent, agents=setup.members, tools=tools))


def _trees(setup: Setup, with_tools: bool) -> list[Branch]:
    """The entry's tree, then one for each agent that it lacks. An agent opens out only once."""
    nodes, links = drawing(Graph(setup.agent, setup.members), with_tools)
    names = {node.id: brief(node.name) for node in nodes}
    names |= {node.id: f"{names[node.id]} (staff)" for node in nodes if node.kind == "human"}
    leaving: dict[str, list[Link]] = {node.id: [] for node in nodes}
    for link in links:
        leaving[link.source].append(link)
    roots: list[Branch] = []
    opened: set[str] = set()
    for node in nodes:
        if node.id in opened:
            continue
        roots.append(Branch([(names[node.id], "bold"), ("  not reached" if roots else "", "red")]))
        opened.add(node.id)
        queue = [(node.id, roots[-1])]
        for id, branch in queue:
            for link in leaving[id]:
                is_tool = link.kind == "tool"
                mark, style = ("•", "cyan") if is_tool else ("→", "bold")
                name = f"{symbol(mark)} {names[link.target]}"
                is_repeat = link.target in opened and not is_tool
                child = Branch([(name, "dim" if is_repeat else style), (f"  {link.note}", "dim")])
                branch.children.append(child)
                if link.target not in opened:
                    opened.add(link.target)
                    queue.append((link.target, child))
    return roots


def check_model(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="NAME", help="Such as ollama/qwen3. If left out, the default model."
        ),
    ] = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="For each request.")] = 60,
) -> None:
    """Try a model on text, streaming, a tool call, a handoff and typed output.

    This makes about seven short requests, which its provider may charge for.
    """
    from agents.models import check as checking

    async def has_failures() -> bool:
        model, problems = name or model_from_keys() or get_default_model(), []
        terminal.note((f"Trying {model}.", "dim"))
        async for each in checking.check_model(model, timeout=timeout):
            line = str(each)
            verdict = (line[:4], "bold red" if each.problem else "green")
            terminal.out.print(terminal.styled(verdict, line[4:]))
            problems.append(each.problem)
        return any(problems)

    if asyncio.run(has_failures()):
        raise typer.Exit(FAILED)
