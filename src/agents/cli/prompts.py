"""Questions at the keyboard."""

from __future__ import annotations

import select
import sys
from collections.abc import Callable
from contextlib import redirect_stdout, suppress

import typer

from agents.cli import terminal
from agents.exceptions import UserError

_NEWS_SECONDS = 0.5


def enable_line_editing() -> None:
    if sys.stdin.isatty():
        with suppress(ImportError):  # Windows has its own.
            import readline

            # Or each line of a paste would be a message.
            readline.parse_and_bind("set enable-bracketed-paste on")


def confirm_deleting(what: str, is_confirmed: bool) -> None:
    if not (is_confirmed or sys.stdin.isatty()):
        raise UserError("Deleting cannot be undone, and there is nobody to ask. Add --yes.")
    if not is_confirmed and choose(f"Delete {terminal.safe(what)}?", "yes", "no") == "no":
        raise typer.Abort


def ask_meanwhile(prompt: str, find_news: Callable[[], list[list[terminal.Part]]]) -> str:
    """As `ask`, but lines of news are shown as they come, where the keyboard can be watched."""
    if sys.platform == "win32" or not sys.stdin.isatty():
        return ask(prompt)
    terminal.note((prompt, "bold"), end=" ")
    while not select.select([sys.stdin], [], [], _NEWS_SECONDS)[0]:
        if news := find_news():
            for line in [[], *news]:
                terminal.note(*line)
            terminal.note((prompt, "bold"), end=" ")
    if not (typed := sys.stdin.readline()):
        raise EOFError
    return typed.strip()


def ask(prompt: str, *, editing: str = "") -> str:
    """A line, which begins as `editing`. Raises EOFError at the end of the input."""
    if not (sys.stdin.isatty() and terminal.out.is_terminal):
        terminal.note(prompt, end=" ")
        line = sys.stdin.readline().removeprefix("\ufeff")
        if not line:
            raise EOFError
        if not sys.stdin.isatty():
            terminal.note(line.strip())
        return line.strip()
    if readline := sys.modules.get("readline"):
        readline.set_startup_hook(lambda: readline.insert_text(editing))
        if terminal.out.color_system:  # It must be told which characters take no room.
            prompt = f"\1\x1b[1m\2{prompt}\1\x1b[0m\2"
    with redirect_stdout(terminal.out.file):  # input() edits lines only on the real one.
        return input(prompt + " ").strip()


def choose(question: str, *choices: str) -> str:
    """One of the choices, by its name or first letter. An empty line chooses nothing."""
    _drop_typed_ahead()
    menu = ", ".join(f"[{choice[0]}]{choice[1:]}" for choice in choices)
    while True:
        answer = ask(f"{question} {menu}:").lower()
        if chosen := next((choice for choice in choices if answer in (choice, choice[0])), None):
            return chosen


def _drop_typed_ahead() -> None:
    """A "yes" that was typed before the question appeared is not an answer to it."""
    if sys.platform != "win32" and sys.stdin.isatty():
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)
