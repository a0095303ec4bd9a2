"""The arguments and options that several commands share."""

from __future__ import annotations

from functools import partial
from typing import Annotated

import typer

from agents.conversation import inbox

DEFAULT_STORE = "agents.db"
STORE_VARIABLE = "AGENTS_STORE"
_TEAM, _WHOSE = "The team", "Whose conversation it is"

# Otherwise the help shows <bool>, as if it took a value.
flag = partial(typer.Option, metavar="")

Target = Annotated[
    str, typer.Argument(metavar="TARGET", help="file.py:agent, module:agent or a team file.")
]
ConversationId = Annotated[str, typer.Argument(metavar="ID", help="The conversation's id.")]
Continued = Annotated[
    str | None,
    typer.Option(
        "--conversation",
        "-c",
        metavar="ID",
        help="Continue this conversation, or start one with this id.",
    ),
]
StoreLocation = Annotated[
    str,
    typer.Option(
        "--store",
        envvar=STORE_VARIABLE,
        metavar="WHERE",
        help="A SQLite file, a postgresql:// URL, or :memory: to keep nothing.",
    ),
]
AsJson = Annotated[bool, flag("--json", help="Print the result as JSON.")]
Yes = Annotated[bool, flag("--yes", "-y", help="Do not ask first.")]
Limit = Annotated[int, typer.Option(min=1, metavar="N", help="How many.")]
Offset = Annotated[int, typer.Option(min=0, metavar="N", help="How many to skip.")]
OfOwner = Annotated[str | None, typer.Option(metavar="NAME", help="Only this owner's.")]
OfTenant = Annotated[str | None, typer.Option(metavar="NAME", help="Only this tenant's.")]
OfAgent = Annotated[str | None, typer.Option(metavar="NAME", help="Only this agent's.")]
Owner = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Another owner's is refused.", rich_help_panel=_WHOSE),
]
Tenant = Annotated[
    str | None, typer.Option(metavar="NAME", help="The owner's tenant.", rich_help_panel=_WHOSE)
]
Metadata = Annotated[
    str | None,
    typer.Option(metavar="JSON", help="Kept with the first message.", rich_help_panel=_WHOSE),
]
IfBusy = Annotated[inbox.IfBusy, typer.Option(help="If another process is running the agents.")]
Model = Annotated[
    str | None,
    typer.Option(
        "--model",
        "-m",
        metavar="NAME",
        help="Use this in place of every agent's model.",
        rich_help_panel=_TEAM,
    ),
]
Context = Annotated[
    str | None,
    typer.Option(
        "--context",
        metavar="REF",
        help="A function or class that makes the context, or a JSON object.",
        rich_help_panel=_TEAM,
    ),
]
Config = Annotated[
    str | None,
    typer.Option("--config", metavar="REF", help="A RunConfig.", rich_help_panel=_TEAM),
]
MaxTurns = Annotated[
    int,
    typer.Option(
        min=1, metavar="N", help="Model calls allowed for each message.", rich_help_panel=_TEAM
    ),
]
