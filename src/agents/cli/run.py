"""`agents run`: one message, for people and for scripts."""

from __future__ import annotations

import asyncio
import re
import sys
from itertools import groupby
from typing import Annotated

import typer

from agents._core.resolution import Resolution, Resolve
from agents._core.tool_output import CallResult
from agents.cli import options
from agents.cli.storage import existing
from agents.cli.target import load
from agents.cli.unattended import show_run
from agents.cli.workspace import Whose, open_workspace
from agents.exceptions import UserError
from agents.run_config import DEFAULT_MAX_TURNS

_MAX_INPUT_BYTES = 10_000_000
_ANSWER = re.compile(r"(?:(?P<call>[^=]+)=)??(?P<answer>retry|skip|result:.*)", re.DOTALL)


def run(
    target: options.Target,
    message: Annotated[
        list[str] | None,
        typer.Argument(metavar="MESSAGE", help="Standard input is read for -, or if left out."),
    ] = None,
    conversation: options.Continued = None,
    resume: Annotated[
        bool, options.flag("--resume", help="Send nothing, and carry on where it stopped.")
    ] = False,
    resolve: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ANSWER",
            help="For a call in doubt: retry, skip or result:TEXT. Put CALL= first to pick one.",
        ),
    ] = None,
    drop_unanswered: Annotated[
        bool,
        options.flag("--drop-unanswered", help="Hide the messages since the last answer."),
    ] = False,
    if_busy: options.IfBusy = "queue",
    as_json: options.AsJson = False,
    quiet: Annotated[bool, options.flag("--quiet", "-q", help="Show no progress.")] = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
    owner: options.Owner = None,
    tenant: options.Tenant = None,
    metadata: options.Metadata = None,
    model: options.Model = None,
    context: options.Context = None,
    config: options.Config = None,
    max_turns: options.MaxTurns = DEFAULT_MAX_TURNS,
) -> None:
    """Send one message and print the answer.

    A terminal gets the words as they are written, unless an output guardrail
    must pass first. A pipe gets only the final answer, and a typed one as JSON.

    A message that is still queued after 15 seconds exits with 3. A server on the
    store answers it, and so does the next message or --resume. A new message
    leaves earlier calls waiting. A run that was cancelled stays so when its
    calls are resolved.
    """
    if (resume or resolve or drop_unanswered) and conversation is None:
        raise UserError("Say which conversation to carry on, with -c ID.")
    if resume and message:
        raise UserError("--resume sends no message. Leave out one or the other.")
    for_message = {"--drop-unanswered": drop_unanswered, "--if-busy": if_busy != "queue"}
    for option, is_given in for_message.items():
        if resume and is_given:
            raise UserError(f"{option} goes with a new message, and not with --resume.")
    whose = Whose(owner, tenant, metadata)
    answers = _resolutions(resolve) if resolve else None
    setup = load(target, model, context, config, max_turns)
    text = None if resume else _message(message or [])

    async def talk() -> None:
        async with open_workspace(setup, store, whose, must_exist=resume) as workspace:
            chat = await workspace.conversation(conversation)
            if text is None:
                await existing(workspace.store, chat.id)
                result = chat.resume_streamed(resolve=answers)
            else:
                result = chat.send_streamed(
                    text,
                    resolve=answers,
                    if_busy=if_busy,
                    drop_unanswered=drop_unanswered,
                )
            await show_run(workspace, chat, result, as_json, quiet)

    asyncio.run(talk())


def _message(words: list[str]) -> str:
    if not words and sys.stdin.isatty():
        raise UserError("Give a message in quotes, or on standard input. Or use `agents chat`.")
    runs = groupby(words or ["-"], key=lambda word: word == "-")
    text = "\n\n".join(_piped() if is_dash else " ".join(each) for is_dash, each in runs)
    if not text.strip():
        raise UserError("The message is empty.")
    return text


def _piped() -> str:
    data = sys.stdin.buffer.read(_MAX_INPUT_BYTES + 1)
    if len(data) > _MAX_INPUT_BYTES:
        raise UserError(f"Standard input may hold {_MAX_INPUT_BYTES // 1_000_000} MB at most.")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").strip("\n")
    except UnicodeDecodeError:
        raise UserError("Standard input is not UTF-8 text.") from None


def _resolutions(given: list[str]) -> Resolve:
    answers: dict[str, Resolution] = {}
    for each in given:
        if not (match := _ANSWER.fullmatch(each)):
            raise UserError(f"--resolve takes retry, skip or result:TEXT, not {each!r:.100}.")
        answer: Resolution = "retry" if match["answer"] == "retry" else "skip"
        if match["answer"].startswith("result:"):
            answer = CallResult(match["answer"].removeprefix("result:"))
        if not match["call"]:
            if len(given) > 1:
                raise UserError("With several --resolve, begin each with its call's id and =.")
            return answer
        answers[match["call"]] = answer
    return answers
