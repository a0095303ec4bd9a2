"""Shows a run as it happens."""

from __future__ import annotations

import asyncio
import json
import signal
from contextlib import aclosing
from typing import Any

from rich.cells import cell_len

from agents._core.tool_output import to_plain
from agents._core.util import cancel_and_wait
from agents.cli import terminal
from agents.cli.calls import inline
from agents.cli.terminal import Part, brief, symbol
from agents.cli.wrapping import Wrapper
from agents.conversation import Conversation
from agents.items import (
    HandoffOutputItem,
    ItemHelpers,
    MessageOutputItem,
    RunItem,
    ToolCallItem,
    ToolCallOutputItem,
)
from agents.messages import ProviderItem, ToolCall, ToolResult, text_of
from agents.result import RunResultStreaming
from agents.stream_events import StreamEvent


class LiveView:
    """Steps go to standard error, and the answer to standard output.

    Words cannot be known for the answer until the run ends, so only a terminal gets them as they
    come. A pipe gets the answer alone, and nothing that was retried or said on the way.
    """

    def __init__(self, *, prints_answer: bool = True, prints_steps: bool = True) -> None:
        self._prints_answer, self._prints_steps = prints_answer, prints_steps
        self._streams = prints_answer and terminal.out.is_terminal
        self._spinner = terminal.err.status("", spinner_style="dim")
        self._agent, self._is_typed = "", False
        self._tool_names: dict[str, str] = {}
        self._streamed: list[str] = []
        """The message that is being streamed, or was the last thing shown."""

        self._wrapper: Wrapper | None = None
        """Set while a message is being streamed."""

        self._unshown: list[tuple[str, str]] = []
        """Who said what, in messages that were not streamed and may yet be the answer."""

    async def follow(self, chat: Conversation[Any], result: RunResultStreaming) -> bool:
        """Show the run to its end, and say whether it has an answer.

        Ctrl-C stops it, but lets a tool that has begun finish.
        """
        showing = asyncio.create_task(self._show_all(chat, result))
        try:
            await asyncio.wait([showing])
        except asyncio.CancelledError:
            if self._agent:  # Until then, any run is another writer's.
                await self._let_tools_finish(chat, showing)
            raise
        finally:
            await cancel_and_wait(showing)
        return showing.result()

    async def _let_tools_finish(self, chat: Conversation[Any], showing: asyncio.Task[bool]) -> None:
        async def cancel() -> None:
            if (run := await chat.run()) and run.open_calls and not showing.done():
                names = ", ".join(dict.fromkeys(call.name for call in run.open_calls))
                terminal.note((f"\nWaiting for {names}. Ctrl-C again cuts it off.", "yellow"))
                await chat.cancel(run_id=run.id)

        loop, cancelling = asyncio.get_running_loop(), asyncio.create_task(cancel())
        before = signal.signal(
            signal.SIGINT, lambda *_: loop.call_soon_threadsafe(cancelling.cancel)
        )
        try:
            await asyncio.wait([cancelling])
        finally:
            signal.signal(signal.SIGINT, before)
            await cancel_and_wait(cancelling)

    async def _show_all(self, chat: Conversation[Any], result: RunResultStreaming) -> bool:
        try:
            self._spin()
            async with aclosing(result.stream_events()) as events:
                async for event in events:
                    self._show(event, result)
        finally:
            self._spinner.stop()
            self._end_message()
        if result.final_output is None and (
            result.interruptions or result.deferred or await chat.status() != "idle"
        ):
            self._show_unshown()
            return False
        if self._prints_answer:
            self._show_answer(result)
        return True

    def _show(self, event: StreamEvent, result: RunResultStreaming) -> None:
        if event.type == "raw_response_event":
            if event.text:
                self._stream(event.text)
            return
        if event.type == "agent_updated_stream_event":
            self._agent = event.new_agent.name
            self._is_typed = event.new_agent.output_type not in (None, str)
        elif event.type == "reply_restarted_stream_event":
            self._step(("The reply broke off, and starts again.", "yellow"))
        elif event.type == "tool_progress_stream_event":
            self._step((f"  {brief(event.message)}", "dim"))
        elif event.type == "run_item_stream_event":
            self._show_item(event.item, result)
        self._spin()

    def _show_item(self, item: RunItem, result: RunResultStreaming) -> None:
        match item, item._item():
            case MessageOutputItem() as message, _:
                self._end_message()
                if not self._streams or self._is_typed:
                    said = ItemHelpers.text_message_output(message)
                    self._unshown.append((item.agent.name, said))
            case HandoffOutputItem(source_agent=source, target_agent=target), _:
                self._step((f"{source.name} {symbol('→')} {target.name}", "magenta"))
            case ToolCallItem(), ToolCall(call_id, name, arguments):
                self._tool_names[call_id] = name
                self._step((f"{symbol('•')} {name} ", "cyan"), (brief(inline(arguments)), "dim"))
            case ToolCallItem(), ProviderItem(kind):
                self._step((f"{symbol('•')} {kind}", "cyan"))
            case ToolCallOutputItem(), ToolResult(call_id, output):
                call = next((c for c in reversed(result.calls) if c.call_id == call_id), None)
                name = call.name if call else self._tool_names.get(call_id, "")
                went_well = call is None or call.status in ("ok", "answered")
                mark, colour = ("✓", "green") if went_well else ("✗", "red")
                self._step((f"{symbol(mark)} {name}: ", colour), (brief(text_of(output)), "dim"))

    def _stream(self, delta: str) -> None:
        if not self._streams or self._is_typed:
            return
        if not self._wrapper:
            if not (delta := delta.lstrip()):
                return
            self._spinner.stop()
            self._show_unshown()
            self._streamed = []
            self._wrapper = Wrapper(terminal.out.width, self._name_speaker(self._agent))
        self._streamed.append(delta)
        terminal.write(self._wrapper.feed(terminal.safe(delta)))

    def _end_message(self) -> None:
        if wrapper := self._wrapper:
            self._wrapper = None
            terminal.write(wrapper.end())

    def _show_answer(self, result: RunResultStreaming) -> None:
        answer, streamed = _answer_text(result.final_output), "".join(self._streamed).strip()
        if not (streamed and answer.strip().endswith(streamed)):
            if self._streams:
                self._name_speaker(result.last_agent.name)
            terminal.result(answer)

    def _name_speaker(self, name: str) -> int:
        """Gives the width of the name."""
        label = f"{brief(name)}: " if self._prints_steps else ""
        terminal.note((label, "bold green"), end="")
        return cell_len(label)

    def _step(self, *parts: Part) -> None:
        self._end_message()
        self._show_unshown()
        self._streamed = []
        if self._prints_steps:
            terminal.row(terminal.err, "  ", *parts)

    def _show_unshown(self) -> None:
        for agent, said in self._unshown:
            if self._prints_steps and said.strip():
                terminal.note((f"{brief(agent)}: ", "bold green"), said.strip())
        self._unshown.clear()

    def _spin(self) -> None:
        if self._prints_steps and terminal.err.is_interactive and not self._wrapper:
            self._spinner.update(terminal.styled((brief(self._agent, 40), "dim")))
            self._spinner.start()


def _answer_text(output: object) -> str:
    if isinstance(output, str):
        return output
    return json.dumps(to_plain(output), ensure_ascii=False, indent=2, default=str)
