"""`agents conversations feedback` and `save-case`: from a bad conversation to a test."""

from __future__ import annotations

import asyncio
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from agents.cli import options, terminal
from agents.cli.storage import existing, open_store
from agents.cli.workspace import open_existing
from agents.conversation import find_feedback
from agents.conversation.feedback import Rating

_EXPECT = "What should happen"
_COLOURS = {"good": "green", "bad": "red", None: ""}


def _expectation(metavar: str, help: str) -> object:
    return typer.Option(metavar=metavar, help=help, rich_help_panel=_EXPECT)


def list_feedback(
    id: Annotated[
        str | None, typer.Argument(metavar="ID", help="Only this conversation's.")
    ] = None,
    rating: Annotated[Rating | None, typer.Option(help="Only with this rating.")] = None,
    tag: Annotated[str | None, typer.Option(metavar="NAME", help="Only with this tag.")] = None,
    search: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Text in the comment or the tags.")
    ] = None,
    tenant: options.OfTenant = None,
    limit: options.Limit = 20,
    offset: options.Offset = 0,
    as_json: options.AsJson = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
) -> None:
    """List what people have said about messages, the newest first."""

    async def show() -> None:
        async with open_store(store, must_exist=True) as opened:
            if id is not None:
                await existing(opened, id)
            found = await find_feedback(
                opened,
                tag=tag,
                rating=rating,
                search=search,
                conversation_id=id,
                tenant=tenant,
                limit=limit + 1,
                offset=offset,
            )
        if as_json:
            terminal.result_json([asdict(each) for each in found[:limit]])
        elif found:
            rows = [
                [
                    (each.conversation_id, "bold"),
                    (each.message, ""),
                    (each.rating or "", _COLOURS[each.rating]),
                    (terminal.brief(each.by or ""), ""),
                    (terminal.brief(", ".join(each.tags)), ""),
                    (terminal.brief(each.comment), ""),
                ]
                for each in found[:limit]
            ]
            terminal.table(["ID", "AT", "RATING", "BY", "TAGS", "COMMENT"], rows)
        else:
            terminal.note(("No feedback was found.", "dim"))
        if len(found) > limit:
            terminal.note((f"There is more: --offset {offset + limit}", "dim"))

    asyncio.run(show())


def save_case(
    id: options.ConversationId,
    file: Annotated[Path, typer.Argument(metavar="CASES", help="A .jsonl file to add it to.")],
    at: Annotated[
        str | None,
        typer.Option(metavar="EVENT", help="A message's id, or its answer's. Else the last."),
    ] = None,
    name: Annotated[str, typer.Option(metavar="TEXT", help="The case's name in reports.")] = "",
    agent: Annotated[str, _expectation("NAME", "The agent that has it at the end.")] = "",
    tool: Annotated[list[str] | None, _expectation("NAME", "A tool to call. Repeatable.")] = None,
    forbid: Annotated[list[str] | None, _expectation("NAME", "A tool not to try.")] = None,
    contains: Annotated[list[str] | None, _expectation("TEXT", "A phrase to say.")] = None,
    excludes: Annotated[list[str] | None, _expectation("TEXT", "A phrase not to say.")] = None,
    rubric: Annotated[str, _expectation("TEXT", "What a judge is to make sure of.")] = "",
    store: options.StoreLocation = options.DEFAULT_STORE,
) -> None:
    """Save a message as a test, with the agent, history and context that it had."""
    from agents import testing

    lists = {"tools": tool, "forbidden_tools": forbid, "contains": contains, "excludes": excludes}
    given = {"agent": agent, "rubric": rubric, **lists}
    expected = {field: value for field, value in given.items() if value}

    async def read() -> testing.Case:
        async with open_existing(id, store) as chat:
            return await testing.Case.from_conversation(chat, at, name=name, **expected)

    testing.save_case(case := asyncio.run(read()), file)
    terminal.note(f"Saved {terminal.brief(case.name)!r} in {file}.")
    terminal.note(("It holds what the user said, so read it before you share it.", "dim"))
    if not expected:
        terminal.note(("It expects nothing yet. Add a field such as contains to it.", "yellow"))
