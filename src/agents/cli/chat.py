"""`agents chat`: a conversation at the keyboard."""

from __future__ import annotations

import asyncio
import re
import sys
from contextlib import AsyncExitStack, aclosing

import typer

from agents._core.resolution import Resolution
from agents._core.tool_output import CallResult
from agents.cli import options, terminal
from agents.cli.approvals import user_name
from agents.cli.calls import show_approval, show_doubt, warn_of_withdrawing
from agents.cli.exit_codes import FAILED, INTERRUPTED
from agents.cli.failures import may_be_the_messages_fault, report
from agents.cli.live import LiveView
from agents.cli.prompts import ask, choose, enable_line_editing
from agents.cli.target import json_object, load
from agents.cli.terminal import brief
from agents.cli.trace import show_trace
from agents.cli.workspace import Workspace, open_workspace
from agents.exceptions import ApprovalNotPendingError, UnresolvedToolCallError, UserError
from agents.messages import text_of
from agents.run_config import DEFAULT_MAX_TURNS
from agents.stores import PendingApproval

_RECAP_TURNS = 3
_UNFINISHED = {"running": "did not finish", "failed": "failed", "cancelled": "was cancelled"}
_HELP = """\
/resume  Carry on after Ctrl-C, a cancel, an error, or an approval left for later
/drop    Send a message in place of those that got no answer
/trace   Show the last turn's steps, with their time and cost
/new     Start another conversation
/quit    Leave, as Ctrl-D does"""


def chat(
    target: options.Target,
    conversation: options.Continued = None,
    store: options.StoreLocation = options.DEFAULT_STORE,
    model: options.Model = None,
    context: options.Context = None,
    config: options.Config = None,
    max_turns: options.MaxTurns = DEFAULT_MAX_TURNS,
) -> None:
    """Talk to a team, and decide its approvals at the prompt."""
    setup, held = load(target, model, context, config, max_turns), AsyncExitStack()
    enable_line_editing()
    # The loop runs only between prompts, so that Ctrl-C reaches whichever has the terminal.
    with asyncio.Runner() as runner:
        try:
            workspace = runner.run(held.enter_async_context(open_workspace(setup, store)))
            _Chat(runner, workspace, conversation).until_it_ends()
        finally:
            runner.run(held.aclose())


class _Chat:
    def __init__(self, runner: asyncio.Runner, workspace: Workspace, id: str | None) -> None:
        self._run, self._workspace = runner.run, workspace
        self._chat = self._run(workspace.conversation(id))
        self._has_failed = self._was_stopped = False

    def until_it_ends(self) -> None:
        try:
            self._greet()
            while (line := ask("You:")).lower() not in ("/quit", "/exit"):
                if line:
                    self._obey(line)
                    terminal.note()
        except EOFError:
            terminal.note()
        except KeyboardInterrupt:
            terminal.note()
            raise typer.Exit(INTERRUPTED) from None
        finally:
            self._say_how_to_return()
        if self._has_failed and not sys.stdin.isatty():  # A script has no other way to know.
            raise typer.Exit(FAILED)

    def _greet(self) -> None:
        info, said = self._run(self._chat.info()), self._run(self._recap())
        about = f", conversation {self._chat.id}. /help lists commands, and Ctrl-D leaves.\n"
        terminal.note(
            ((info.agent if info else self._workspace.setup.agent.name), "bold"), (about, "dim")
        )
        for who, text in said:
            terminal.row(terminal.err, (f"{brief(who)}: ", "bold dim"), (brief(text), "dim"))
        if info is None:
            return
        if info.status == "paused":
            self._obey("/resume")
        elif info.has_writer:
            terminal.note(("Another process is working on the last turn.", "yellow"))
        elif info.status != "idle":
            why = f" {brief(info.reason)}\n" if info.reason else " "
            unfinished = f"The last turn {_UNFINISHED[info.status]}.{why}/resume carries it on."
            terminal.note((unfinished, "yellow"))
        terminal.note()

    async def _recap(self) -> list[tuple[str, str]]:
        """Who said what in the last few turns."""
        turns: list[list[tuple[str, str | None]]] = []
        async with aclosing(self._chat.runs()) as runs:
            async for run in runs:
                if run.status != "blocked":
                    asked = [text_of(m["content"]) for m in run.messages if m["role"] == "user"]
                    turns.append([("You", "".join(asked[-1:])), (run.agent, run.answer)])
                if len(turns) == _RECAP_TURNS:
                    break
        return [(who, text) for turn in reversed(turns) for who, text in turn if text]

    def _say_how_to_return(self) -> None:
        if self._run(self._chat.info()):
            self._workspace.advise(
                "To come back to it:", self._workspace.command("chat", self._chat.id)
            )

    def _obey(self, line: str) -> None:
        command = line.lower()
        try:
            if not re.fullmatch(r"/[a-z?]*", command):
                self._converse(line)
            elif command == "/resume":
                self._converse(None)
            elif command == "/drop":
                if message := ask("New message (or nothing, to drop nothing):"):
                    self._converse(message, drops=True)
            elif command == "/trace":
                self._run(show_trace(self._workspace.store, self._chat.id, last=1))
            elif command == "/new":
                self._say_how_to_return()
                self._chat = self._run(self._workspace.conversation(None))
                terminal.note((f"This is now conversation {self._chat.id}.", "dim"))
            else:
                terminal.note(_HELP)
        except KeyboardInterrupt:
            self._was_stopped = True
            terminal.note(("\nStopped. /resume carries on, or send another message.", "yellow"))
        except (EOFError, BrokenPipeError):
            raise
        except Exception as error:
            self._has_failed = True
            report(error)
            if self._run(self._chat.status()) in _UNFINISHED:
                terminal.note(("/resume tries again from here.", "dim"))
            if may_be_the_messages_fault(error):
                terminal.note(("If your message is the cause, /drop sends another instead.", "dim"))

    def _converse(self, message: str | None, *, drops: bool = False) -> None:
        if message is not None:
            self._run(warn_of_withdrawing(self._chat))
            self._turn(message, drops=drops)
        elif self._run(self._chat.status()) == "idle":
            terminal.note(("There is nothing to resume.", "dim"))
        elif not self._run(self._chat.pending()):
            self._turn(None)
        while self._run(self._chat.pending()):
            if not self._decide_all():
                terminal.note(("It waits. /resume asks again.", "dim"))
                return
            self._turn(None)

    def _turn(self, message: str | None, *, drops: bool = False) -> None:
        try:
            self._run(self._stream(message, None, drops=drops))
        except UnresolvedToolCallError as doubt:
            if self._was_stopped:
                terminal.note(("Ctrl-C cannot stop a sync tool, so it may have run on.", "yellow"))
            answers = _resolutions(doubt)
            if message is not None and "retry" in answers.values():
                self._run(self._stream(None, answers))
                answers = {}
            self._run(self._stream(message, answers, drops=drops))

    async def _stream(
        self, message: str | None, resolve: dict[str, Resolution] | None, *, drops: bool = False
    ) -> None:
        if message is None:
            await LiveView().follow(self._chat, self._chat.resume_streamed(resolve=resolve))
        else:
            result = self._chat.send_streamed(message, resolve=resolve, drop_unanswered=drops)
            await LiveView().follow(self._chat, result)

    def _decide_all(self) -> bool:
        """False if a call is left for later. One decision can settle several, so ask anew."""
        while waiting := self._run(self._chat.pending()):
            show_approval(call := waiting[0])
            try:
                if not self._decide(call):
                    return False
            except ApprovalNotPendingError as error:
                terminal.note((str(error), "yellow"))
        return True

    def _decide(self, call: PendingApproval) -> bool:
        chat, by = self._chat, user_name()
        while True:
            choice = choose("Approve?", "yes", "no", "edit", "always", "later")
            if choice == "no":
                reason = ask("Why not? The model is told (optional):")
                self._run(chat.reject(call.call_id, by=by, message=reason or None))
            elif choice == "edit":
                if not self._approve_edited(call):
                    continue
            elif choice != "later":
                self._run(chat.approve(call.call_id, by=by, always=choice == "always"))
            return choice != "later"

    def _approve_edited(self, call: PendingApproval) -> bool:
        typed = ask("Arguments:", editing=terminal.safe(call.arguments).replace("\n", " "))
        try:
            arguments = json_object(typed, "The tool")
            self._run(self._chat.approve(call.call_id, by=user_name(), arguments=arguments))
        except ApprovalNotPendingError:
            raise
        except UserError as error:
            terminal.note((str(error), "yellow"))
            return False
        return True


def _resolutions(doubt: UnresolvedToolCallError) -> dict[str, Resolution]:
    answers: dict[str, Resolution] = {}
    for call in doubt.calls:
        show_doubt(call)
        choice = choose("What now?", "retry", "skip", "it happened")
        if choice == "it happened":
            answers[call.call_id] = CallResult(ask("What did it return?"))
        else:
            answers[call.call_id] = "retry" if choice == "retry" else "skip"
    return answers
