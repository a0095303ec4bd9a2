"""The cards on which a person decides: a call that needs approval, and one left in doubt."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from nicegui import ui

from agents._core.resolution import Resolution
from agents._core.tool_output import CallResult
from agents._core.unicode import encodable
from agents.stores import PendingApproval
from agents.studio import widgets as w
from agents.studio.actions import Actions, Doubt, explained
from agents.studio.wording import indented, joined

# The next card moves up under the pointer, and the second half of a double click would decide it.
_FIRST_CLICK_ONLY = "(e) => e.detail > 1 && e.stopPropagation()"


class _Card:
    def __init__(
        self, icon: str, title: str, facts: str, arguments: str, conversation_id: str | None
    ) -> None:
        with w.box("card", "article"):
            with w.box("line"):
                ui.icon(icon)
                with w.box("grow"):
                    w.text(title, "strong wrap")
                    w.text(joined(facts, conversation_id or ""), "muted small wrap")
                if conversation_id is not None:
                    with w.link(w.chat_url(conversation_id), "button quiet"):
                        w.text("Open")
            with w.box("contents") as self._arguments:
                w.long_text(indented(arguments), "code")
            self._form = w.box("stack").on("click.capture", js_handler=_FIRST_CLICK_ONLY)
            self._problem = w.notice()

    def _new_form(self, *, shows_arguments: bool = True) -> ui.element:
        self._problem.text, self._arguments.visible = "", shows_arguments
        return self._form.clear()

    async def _attempt(self, act: Callable[[], Awaitable[None]]) -> None:
        if "inert" in self._form.props:  # A decision is on its way.
            return
        self._form.props("inert")
        try:
            await act()
        except Exception as error:
            if not self._form.is_deleted:
                self._problem.text = encodable(explained(error))
            self._reopen()

    def _reopen(self) -> None:
        if not self._form.is_deleted:
            self._form.props(remove="inert")


class ApprovalCard(_Card):
    def __init__(self, actions: Actions, call: PendingApproval, *, links: bool = False) -> None:
        self._actions, self._call = actions, call
        asked = f"{call.requested_at.astimezone():%d %b %H:%M}"
        ends = f"expires {call.expires_at.astimezone():%d %b %H:%M}" if call.expires_at else ""
        facts = joined(f"Asked by {call.agent}", asked, ends, call.call_id)
        title = f"{call.tool_name} needs approval"
        super().__init__(
            "front_hand", title, facts, call.arguments, call.conversation_id if links else None
        )
        self._choose()

    def _choose(self) -> None:
        with self._new_form(), w.box("actions"):
            w.button("Approve", lambda: self._approve(None), "primary")
            w.button("Edit", self._edit)
            w.button("Reject", self._refuse, "danger")

    def _edit(self) -> None:
        with self._new_form(shows_arguments=False):
            edited = w.field("Arguments", indented(self._call.arguments), lines=True)
            edited.classes("mono").props("autofocus spellcheck=false")
            with w.box("actions"):
                w.button("Approve with these", lambda: self._approve(edited.value), "primary")
                w.button("Back", self._choose)

    def _refuse(self) -> None:
        with self._new_form():
            reason = w.field("What to tell the agent (optional)").props("autofocus")
            with w.box("actions"):
                w.button("Reject the call", lambda: self._reject(reason.value or ""), "danger")
                w.button("Back", self._choose)

    async def _approve(self, edited: str | None) -> None:
        arguments = None if edited == indented(self._call.arguments) else edited
        await self._attempt(
            lambda: self._actions.decide(self._call, is_approved=True, arguments=arguments)
        )

    async def _reject(self, reason: str) -> None:
        told = reason.strip() or None
        await self._attempt(
            lambda: self._actions.decide(self._call, is_approved=False, message=told)
        )


class DoubtCard(_Card):
    def __init__(self, actions: Actions, doubt: Doubt, *, links: bool = False) -> None:
        self._actions, self._doubt, call = actions, doubt, doubt.call
        facts = joined(f"Called by {call.agent}", f"idempotency key {call.idempotency_key}")
        title = f"{call.name} was cut off, and may have taken effect"
        super().__init__(
            "help_outline", title, facts, call.arguments, doubt.conversation_id if links else None
        )
        self._choose()

    def _choose(self) -> None:
        with self._new_form(), w.box("actions"):
            w.button("It happened", self._give_result)
            w.button("It did not: run it again", lambda: self._resolve("retry"))
            w.button("Skip it", lambda: self._resolve("skip"))

    def _give_result(self) -> None:
        with self._new_form():
            result = w.field("What it returned", lines=True).props("autofocus")
            with w.box("actions"):
                w.button("Record", lambda: self._resolve(CallResult(result.value)), "primary")
                w.button("Back", self._choose)

    async def _resolve(self, answer: Resolution) -> None:
        if "inert" not in self._form.props:
            await self._attempt(lambda: self._actions.resolve(self._doubt, answer))
            self._reopen()  # If it was refused, the card is still here.
