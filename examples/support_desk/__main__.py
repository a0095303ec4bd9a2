"""A support desk: triage hands your message to billing, technical or sales."""

import argparse
import asyncio
import os
import shlex
import sqlite3
import sys
from collections.abc import Sequence
from pathlib import Path
from uuid import uuid4

from openai import APIError
from shop import Shop
from stand_in import OFFER, StandIn
from team import specialists, staff, triage

from agents import (
    AgentsException,
    ApprovalNotPendingError,
    Conversation,
    TreePrinter,
    UserError,
    add_trace_processor,
    trace,
)
from agents.models.default_models import get_default_model
from agents.stores import PendingApproval, SQLiteStore
from agents.toolkit import Retriever
from agents.triage import Embedder, EmbeddingMatcher, KeywordMatcher, LocalTriage, OnnxEmbedder

DATA = Path(__file__).with_name("data")
HELP = Path(__file__).with_name("help")
QUESTION = "Was I charged twice for order A100?"
DECLINED = "A supervisor declined this refund, so nothing was refunded."


def parse_options(
    arguments: Sequence[str] | None, program: Sequence[str], data: Path
) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=shlex.join(program), description=__doc__)
    action = parser.add_mutually_exclusive_group().add_argument
    action("message", nargs="?", help=f'in quotes (default: "{QUESTION}")')
    action("--approve", metavar="CALL", help="allow a refund that is waiting, and carry on")
    action("--reject", metavar="CALL", help="decline it, and carry on")
    action("--resume", action="store_true", help="carry on after a crash or an error")
    action("--list", action="store_true", help="list the latest conversations")
    action("--reset", action="store_true", help="forget all conversations and refunds")
    action(
        "--web", action="store_true", help="serve a page for customers, and the studio for staff"
    )
    option = parser.add_argument
    option("--port", type=int, default=8000, help="for --web, and the studio has the next one")
    option("-c", "--conversation", metavar="ID", help="the one to continue (default: a new one)")
    option("--data", metavar="DIR", type=Path, default=data, help="where to keep the databases")
    option("--keywords", action="store_true", help="route and search by keywords, with no download")
    options = parser.parse_args(arguments, argparse.Namespace(program=program, usual_data=data))
    options.carries_on = options.resume or (options.approve, options.reject) != (None, None)
    if options.carries_on and not options.conversation:
        sys.exit("Say which conversation, with --conversation ID; --list shows them.")
    if options.message is not None and not options.message.strip():
        sys.exit(f'The message is empty: try "{QUESTION}"')
    return options


async def load_embedder() -> Embedder | None:
    try:
        embedder = OnnxEmbedder()
        await embedder.embed(["Hello"])  # Downloads the model, the first time.
        return embedder
    except (ModuleNotFoundError, UserError):
        print("The embedding model needs a network and the triage extra, so routing by keywords.")
        return None


async def open_help_centre(data: Path, embedder: Embedder | None) -> None:
    # An index belongs to one embedder, or to none.
    index = data / ("help.db" if embedder else "help-keywords.db")
    help_centre = Retriever(index, embedder, min_similarity=0.3)
    await help_centre.add_files(HELP, source="help")  # Only what has changed is indexed again.
    search_help = help_centre.as_tool(
        "search_help", "Search the help centre: policies, delivery, warranty and care.", limit=3
    )
    for specialist in specialists:
        specialist.tools.append(search_help)


def choose_models(embedder: Embedder | None) -> None:
    matcher = EmbeddingMatcher(embedder) if embedder else KeywordMatcher()
    if any(os.environ.get(name, "").strip() for name in ("AGENTS_MODEL", "OPENAI_API_KEY")):
        triage.model = LocalTriage(fallback=get_default_model(), matcher=matcher)
        return
    print("No AGENTS_MODEL or OPENAI_API_KEY is set, so a rule-based stand-in answers.")
    # With no language model to fall back on, keywords settle what the matcher is unsure of.
    last_resort = LocalTriage(matcher=KeywordMatcher(), no_match_reply=OFFER)
    triage.model = router = LocalTriage(fallback=last_resort, matcher=matcher)
    for specialist in specialists:
        specialist.model = StandIn(specialist.name, [router, last_resort])


async def set_up_team(options: argparse.Namespace) -> None:
    embedder = None if options.keywords else await load_embedder()
    choose_models(embedder)
    await open_help_centre(options.data, embedder)


async def talk(options: argparse.Namespace, store: SQLiteStore, shop: Shop) -> None:
    chat = Conversation(triage, options.conversation or uuid4().hex[:6], store=store, context=shop)
    await set_up_team(options)
    if options.approve is not None:
        await chat.approve(options.approve, by="supervisor")
    elif options.reject is not None:
        await chat.reject(options.reject, by="supervisor", message=DECLINED)
    elif options.resume and await chat.status() == "idle":
        raise UserError(f"Conversation {chat.id} has nothing to resume.")
    elif not options.resume and await chat.pending():
        print("This message withdraws the refund that was waiting for approval.")
        await chat.cancel()

    add_trace_processor(TreePrinter())
    with trace("Support desk", group_id=chat.id):
        if options.carries_on:
            result = await chat.resume()
        else:
            message = (options.message or QUESTION).strip()
            print(f"\nYou: {message}")
            result = await chat.send(message)
        answer = "A refund needs approval." if result.interruptions else result.final_output
        print(f"{result.last_agent.name}: {answer}\n")

    for call in await chat.pending():
        show_approval(options, call)
    if not result.interruptions:
        print(f"\nTo follow up:\n  {command(options, chat.id)} 'YOUR MESSAGE'")


def command(options: argparse.Namespace, conversation_id: str, *more: str) -> str:
    """The command that carries on a conversation with the same settings."""
    words = list(options.program)
    words += [f"--data={options.data}"] if options.data != options.usual_data else []
    words += ["--keywords"] if options.keywords else []
    return shlex.join([*words, f"--conversation={conversation_id}", *more])


def show_approval(options: argparse.Namespace, call: PendingApproval) -> None:
    print(f"\n{call.tool_name} {call.arguments} is waiting. Run one of these, at any time:")
    for verdict in ("approve", "reject"):
        print(f"  {command(options, call.conversation_id, f'--{verdict}={call.call_id}')}")


async def serve_web(options: argparse.Namespace, store: SQLiteStore, shop: Shop) -> None:
    try:
        from web import serve_desk
    except ModuleNotFoundError:
        raise UserError(
            "--web needs the extra `studio`, which the README says how to install."
        ) from None
    for agent in (triage, *specialists):  # Only here is there anyone to take a conversation.
        agent.handoffs.append(staff)
    await set_up_team(options)
    await serve_desk(store, shop, options.port)


async def show_list(options: argparse.Namespace, store: SQLiteStore) -> None:
    conversations = await store.conversations()
    for info in conversations:
        print(f"{info.id:8} {info.status:8} {info.agent:10} {info.title}")
    for call in await store.approvals():
        show_approval(options, call)
    if not conversations:
        print("There are no conversations yet.")


async def reset(store: SQLiteStore, shop: Shop) -> None:
    while conversations := await store.conversations():
        for info in conversations:
            await store.delete(info.id)
    shop.query("DELETE FROM refunds")
    print("All conversations and refunds are forgotten.")


async def main(options: argparse.Namespace) -> None:
    options.data.mkdir(0o700, parents=True, exist_ok=True)
    shop = Shop(options.data / "shop.db")
    async with SQLiteStore(options.data / "conversations.db") as store:
        if options.list:
            await show_list(options, store)
        elif options.reset:
            await reset(store, shop)
        elif options.web:
            await serve_web(options, store, shop)
        else:
            await talk(options, store, shop)


def cli(
    arguments: Sequence[str] | None = None,
    program: Sequence[str] = ("uv", "run", sys.argv[0]),
    data: Path = DATA,
) -> None:
    """`agents demo` calls this too, so the commands that it prints start with `program`."""
    options = parse_options(arguments, program, data)
    try:
        asyncio.run(main(options))
    except KeyboardInterrupt:
        if not options.web:  # That is how it is stopped.
            raise
    except ApprovalNotPendingError:
        sys.exit("That refund is not waiting for a decision; --list shows any that are.")
    except (AgentsException, APIError) as error:
        sys.exit(str(error))
    except BrokenPipeError:
        raise  # Whoever was reading has gone, and the data is not at fault.
    except (OSError, sqlite3.Error) as error:
        sys.exit(f"Cannot keep data in {options.data} ({error}): choose another place with --data.")


if __name__ == "__main__":
    cli()
