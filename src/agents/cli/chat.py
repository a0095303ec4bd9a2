"""`agents chat`: a conversation at the keyboard."""

from __future__ import annotations

import asyncio
import re
import sys
from collections.abc import Container
from contextlib import AsyncExitStack, suppress

import typer

from agents._core.resolution import Resolution
from agents._core.tool_output import CallResult
from agents.cli import options, terminal
from agents.cli.answers import ask_for
from agents.cli.calls import may_retry, show_approval, show_deferred, show_doubt
from agents.cli.deciding import user_name
from agents.cli.exit_codes import FAILED, INTERRUPTED
from agents.cli.failures import may_be_the_messages_fault, report
from agents.cli.live import LiveView
from agents.cli.prompts import ask, ask_meanwhile, choose, enable_line_editing
from agents.cli.target import json_object, load
from agents.cli.terminal import brief
from agents.cli.trace import show_trace
from agents.cli.transcript import line_for
from agents.cli.unattended import awaits_resume, with_whom
from agents.cli.workspace import Whose, Workspace, open_workspace
from agents.conversation.inbox import IfBusy
from agents.exceptions import (
    ApprovalNotPendingError,
    InvalidEditError,
    MessageQueuedError,
    StoreError,
    UnresolvedToolCallError,
    UserError,
)
from agents.messages import text_of
from agents.run_config import DEFAULT_MAX_TURNS
from agents.stores import DeferredCall, PendingApproval

_RECAP_ENTRIES = 8
_OTHERS = ("staff", "assistant")
_UNFINISHED = {"running": "did not finish", "failed": "failed", "cancelled": "was cancelled"}
_HELP = """\
/resume  Carry on after Ctrl-C, a cancel, an error, or an approval or question left for later
/drop    Send a message in place of those that got no answer
/trace   Show the last turn's steps, with their time and cost
/new     Start another conversation
/quit    Leave, as Ctrl-D does"""


def chat(
    target: options.Target,
    conversation: options.Continued = None,
    if_busy: options.IfBusy = "queue",
    store: options.StoreLocation = options.DEFAULT_STORE,
    owner: options.Owner = None,
    tenant: options.Tenant = None,
    metadata: options.Metadata = None,
    model: options.Model = None,
    context: options.Context = None,
    config: options.Config = None,
    max_turns: options.MaxTurns = DEFAULT_MAX_TURNS,
) -> None:
    """Talk to a team, and decide its approvals and answer its questions at the prompt.

    An empty line leaves a question for later. Keys pressed before a request for
    approval appeared do not answer it. On Windows, or with piped input, staff's
    messages appear at the next Enter.
    """
    setup, held = load(target, model, context, config, max_turns), AsyncExitStack()
    enable_line_editing()
    # The loop runs only between prompts, so that Ctrl-C reaches whichever has the terminal.
    with asyncio.Runner() as runner:
        try:
            opening = open_workspace(setup, store, Whose(owner, tenant, metadata))
            workspace = runner.run(held.enter_async_context(opening))
            _Chat(runner, workspace, conversation, if_busy).until_it_ends()
        finally:
            runner.run(held.aclose())


class _Chat:
    def __init__(
        self, runner: asyncio.Runner, workspace: Workspace, id: str | None, if_busy: IfBusy
    ) -> None:
        self._run, self._workspace, self._if_busy = runner.run, workspace, if_busy
        self._has_failed = self._was_stopped = False
        self._open(id)

    def _open(self, id: str | None) -> None:
        self._chat = self._run(self._workspace.conversation(id))
        self._cursor = self._run(self._chat.cursor())
        self._put_off: set[str] = set()
        """The calls that have been shown, and are not brought up again until /resume."""

        self._whereabouts = ""

    def until_it_ends(self) -> None:
        try:
            self._greet()
            while (line := self._ask()).lower() not in ("/quit", "/exit"):
                if line:
                    self._catch_up()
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

    def _ask(self) -> str:
        self._catch_up()
        if self._whereabouts or self._run(self._chat.deferred()):
            return ask_meanwhile("You:", lambda: self._run(self._news()))
        return ask("You:")

    def _catch_up(self, roles: Container[str] = _OTHERS) -> None:
        for line in self._run(self._news(roles)):
            terminal.note(*line)

    async def _news(self, roles: Container[str] = _OTHERS) -> list[list[terminal.Part]]:
        """What has been written from elsewhere since the last look, and who has it now."""
        news, info = [], await self._chat.info()
        async for event in self._chat.events(self._cursor, follow=False):
            self._cursor = event.id
            if event.type == "message" and event.data["role"] in roles:
                news.append(line_for(event))
        whereabouts = with_whom(info) if info and info.status == "with_human" else ""
        if whereabouts != self._whereabouts:
            self._whereabouts = whereabouts
            news.append([(whereabouts or "This is with the agents again.", "yellow")])
        return news

    def _greet(self) -> None:
        info = self._run(self._chat.info())
        recap = self._run(self._chat.transcript(_RECAP_ENTRIES, for_staff=False))
        about = f", conversation {self._chat.id}. /help lists commands, and Ctrl-D leaves.\n"
        terminal.note(
            ((info.agent if info else self._workspace.setup.agent.name), "bold"), (about, "dim")
        )
        for event in (each for each in recap if each.type == "message"):
            if event.data["role"] == "staff":  # It may be news, so none of it is left out.
                terminal.note(*line_for(event))
            else:
                who, text = brief(event.author or "You"), brief(text_of(event.data["content"]))
                terminal.row(terminal.err, (f"{who}: ", "bold dim"), (text, "dim"))
        if info is None:
            return
        if info.status == "paused":
            self._obey("/resume")
        elif info.has_writer:
            terminal.note(("Another process is working on the last turn.", "yellow"))
        elif info.status in _UNFINISHED:
            why = f" {brief(info.reason)}\n" if info.reason else " "
            unfinished = f"The last turn {_UNFINISHED[info.status]}.{why}/resume carries it on."
            terminal.note((unfinished, "yellow"))
        terminal.note()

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
                self._open(None)
                terminal.note((f"This is now conversation {self._chat.id}.", "dim"))
            else:
                terminal.note(_HELP)
        except KeyboardInterrupt:
            self._was_stopped = True
            terminal.note(("\nStopped. /resume carries on, or send another message.", "yellow"))
        except MessageQueuedError as queued:
            terminal.note((f"{queued.public_message} /resume waits for that.", "yellow"))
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
            self._turn(message, drops=drops)
            if awaits_resume(self._run(self._chat.info())):
                self._turn(None)
        elif (status := self._run(self._chat.status())) == "idle":
            terminal.note(("There is nothing to resume.", "dim"))
        else:
            self._put_off.clear()
            if status == "with_human":
                terminal.note((self._whereabouts, "yellow"))
            elif status != "paused" or not self._waiting():
                self._turn(None)
        while self._settle_all():
            self._turn(None)

    def _turn(self, message: str | None, *, drops: bool = False) -> None:
        try:
            self._run(self._stream(message, None, drops=drops))
        except UnresolvedToolCallError as doubt:
            if self._was_stopped:
                terminal.note(("Ctrl-C cannot stop a sync tool, so it may have run on.", "yellow"))
            answers = _resolutions(doubt, may_retry(self._run(self._chat.info())))
            if message is not None and "retry" in answers.values():
                self._run(self._stream(None, answers))
                answers = {}
            self._run(self._stream(message, answers, drops=drops))
            if self._run(self._chat.status()) == "cancelled":
                terminal.note(("The turn stays cancelled. /resume carries it on.", "dim"))
        finally:
            with suppress(StoreError):
                self._catch_up(["staff"])  # The agents' own words have just been shown.

    async def _stream(
        self, message: str | None, resolve: dict[str, Resolution] | None, *, drops: bool = False
    ) -> None:
        if message is None:
            result = self._chat.resume_streamed(resolve=resolve)
        else:
            result = self._chat.send_streamed(
                message, resolve=resolve, if_busy=self._if_busy, drop_unanswered=drops
            )
        await LiveView().follow(self._chat, result)

    def _waiting(self) -> list[PendingApproval | DeferredCall]:
        calls: list[PendingApproval | DeferredCall]
        calls = [*self._run(self._chat.pending()), *self._run(self._chat.deferred())]
        return [call for call in calls if call.call_id not in self._put_off]

    def _settle_all(self) -> bool:
        """True if the run is to go on. One decision can settle several calls, so look anew."""
        has_settled = False
        while waiting := self._waiting():
            call = waiting[0]
            try:
                if isinstance(call, PendingApproval):
                    show_approval(call)
                    is_settled = self._decide(call)
                else:
                    show_deferred(call)
                    if not call.question:
                        self._put_off.add(call.call_id)
                        continue
                    is_settled = self._answer(call)
            except ApprovalNotPendingError as error:
                terminal.note((str(error), "yellow"))
                is_settled = True
            if not is_settled:
                self._put_off.update(each.call_id for each in waiting)
                terminal.note(("It waits. /resume asks again.", "dim"))
            has_settled |= is_settled
        return has_settled

    def _answer(self, call: DeferredCall) -> bool:
        by = self._workspace.whose.owner or user_name()
        while answer := ask_for(call.answer_schema or {}):
            try:
                self._run(self._chat.answer(call.call_id, answer[0], by=by))
            except InvalidEditError as error:
                terminal.note((str(error), "yellow"))
            else:
                return True
        return False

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


def _resolutions(doubt: UnresolvedToolCallError, can_retry: bool) -> dict[str, Resolution]:
    answers: dict[str, Resolution] = {}
    for call in doubt.calls:
        show_doubt(call)
        choice = choose("What now?", *["retry"] * can_retry, "skip", "it happened")
        if choice == "it happened":
            answers[call.call_id] = CallResult(ask("What did it return?"))
        else:
            answers[call.call_id] = "retry" if choice == "retry" else "skip"
    return answers
