"""Errors as sentences, with the line of the user's own file where there is one."""

from __future__ import annotations

import logging
import os
import site
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import ParamSpec

import typer

from agents._core.failure import Failure
from agents._core.util import ExtraNotFoundError, Json
from agents.cli import terminal
from agents.cli.exit_codes import FAILED, MISTAKE, PIPE_CLOSED
from agents.cli.storage import KEYS_VARIABLE
from agents.exceptions import (
    AgentsException,
    StoreError,
    TakenError,
    UnresolvedToolCallError,
    UserError,
)
from agents.models.failures import causes, normalized

P = ParamSpec("P")


def explaining(command: Callable[P, None]) -> Callable[P, None]:
    """The command, ending in a sentence and an exit code where it would have raised."""

    @wraps(command)
    def explained(*args: P.args, **keywords: P.kwargs) -> None:
        try:
            with terminal.attached(), _logging_as_notes():
                try:
                    command(*args, **keywords)
                except (typer.Exit, typer.Abort, BrokenPipeError):
                    raise
                except Exception as error:
                    if keywords.get("as_json"):
                        terminal.result_json({"error": error_json(error)})
                    raise report(error) from None
        except BrokenPipeError:
            # Python flushes both on its way out, and would complain.
            for stream in (sys.stdout, sys.stderr):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            raise typer.Exit(PIPE_CLOSED) from None

    return explained


def report(error: Exception) -> typer.Exit:
    """Say what went wrong. Gives the exit to raise."""
    terminal.note(("Error: ", "bold red"), sentence(error))
    _show_origin(error)
    return typer.Exit(MISTAKE if isinstance(error, UserError | ModuleNotFoundError) else FAILED)


def error_json(error: Exception) -> Json:
    code = Failure.of(error).code
    return {"code": code, "type": type(error).__name__, "message": sentence(error)}


def sentence(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return sentence(error.exceptions[0])
    if isinstance(error, UnresolvedToolCallError):
        return "The conversation cannot go on while a call is in doubt."
    if isinstance(error, TakenError):
        return f"{error.taken_by} has this conversation. See `agents staff take --force`."
    if isinstance(error, StoreError):  # The command's keys come from a variable.
        return str(error).replace("keys=", KEYS_VARIABLE)
    if isinstance(error, AgentsException | ExtraNotFoundError):
        return str(error)
    if isinstance(error, Exception) and (refusal := _from_a_server(error)):
        return refusal
    said = error.msg if isinstance(error, SyntaxError) else str(error)
    return f"{type(error).__name__}: {said:.2000}".removesuffix(": ")


def may_be_the_messages_fault(error: Exception) -> bool:
    """The server refused the request for what is in it, so trying again would not help."""
    return normalized(error).status_code in (400, 413, 422)


def _from_a_server(error: Exception) -> str | None:
    if not type(error).__module__.startswith(("openai", "anthropic", "litellm")):
        return None
    facts, body = normalized(error), getattr(error, "body", None)
    url = getattr(getattr(error, "request", None), "url", None)
    server = f"The model's server at {url.netloc.decode()}" if url else "The model's server"
    if facts.status_code:
        body = body.get("error", body) if isinstance(body, dict) else None
        said = body.get("message") if isinstance(body, dict) else None
        return f"{server} answered {facts.status_code}: {said or error!s:.2000}"
    if facts.is_network_error or facts.is_timeout:
        return f"{server} did not answer. Check the address and the network, and that it is up."
    return None


def _show_origin(error: BaseException) -> None:
    if terminal.shows_tracebacks:
        terminal.note(("".join(traceback.format_exception(error)).rstrip(), "dim"))
    elif frame := _users_line(error):
        name = Path(frame.filename)
        with suppress(ValueError):
            name = name.relative_to(Path.cwd())
        terminal.note((f"  {name}, line {frame.lineno}: ", "dim"), (frame.line or "").strip())


def _users_line(error: BaseException) -> traceback.FrameSummary | None:
    """The innermost line that is neither Python's, a library's nor ours."""
    if isinstance(error, BaseExceptionGroup):
        return _users_line(error.exceptions[0])
    libraries = [str(Path(__file__).parents[1]), sysconfig.get_path("stdlib")]
    libraries += [*site.getsitepackages(), site.getusersitepackages()]
    for cause in reversed(list(causes(error))):
        frames = list(traceback.extract_tb(cause.__traceback__))
        if isinstance(cause, SyntaxError) and cause.filename:
            frames.append(traceback.FrameSummary(cause.filename, cause.lineno, "", line=cause.text))
        for frame in reversed(frames):
            file = Path(frame.filename)
            if file.is_file() and not any(map(file.is_relative_to, libraries)):
                return frame
    return None


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        with suppress(BrokenPipeError):
            said = f"{record.getMessage()} {sentence(error) if error else ''}".rstrip()
            terminal.note((said, "yellow"))
            if error:
                _show_origin(error)


@contextmanager
def _logging_as_notes() -> Iterator[None]:
    """Warnings quote models and tools too. A program that sets up logging keeps its own."""
    before, logging.lastResort = logging.lastResort, _Notes(logging.WARNING)
    try:
        yield
    finally:
        logging.lastResort = before
