"""Tools, handoffs and typed output for a model that has no tool calling."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Collection, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import replace
from typing import Any

from agents.exceptions import IncompleteReplyError, UserError
from agents.messages import Item, Message, Reasoning, ToolCall
from agents.models.events import Channel, EventWriter
from agents.models.interface import Model, ModelReply, ModelRequest, Restart, StreamPart
from agents.wrappers.base import Wrapper
from agents.wrappers.call_blocks import CallSplitter
from agents.wrappers.text_prompt import as_text, offered
from agents.wrappers.tool_format import ToolFormat, WholeReplySplitter

_THINKING = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
_BLANKS: dict[Channel, Item] = {
    "output_text": Message("assistant", ""),
    "reasoning_summary_text": Reasoning(),
}


class TextToolsModel(Wrapper):
    """Describes the tools in the instructions, and reads calls from the reply.

    Calls are JSON blocks, unless you give a `format` of your own.

    The model is asked for a fenced `tool_call` block with `name` and `arguments`. `<tool_call>`
    tags also count, as do an `action` block with `tool` and `args`, and a `json` block that holds
    only a call. Text after the first call is dropped, since it was written without the result.
    `tool_choice` becomes an instruction, which a model may ignore.
    """

    def __init__(self, model: str | Model, *, format: ToolFormat | None = None) -> None:
        super().__init__(model)
        if format is not None and not isinstance(format, ToolFormat):
            raise UserError(
                f"format is an instance of a subclass of ToolFormat, not {format!r:.200}."
            )
        self._format = format

    async def reply(self, request: ModelRequest) -> ModelReply:
        tools = offered(request)
        names = [tool.name for tool in tools]
        with _without_calls_in_errors(names, self._format):
            reply = await self._inner.reply(as_text(request, tools, self._format))
        return _Retelling(names, self._format, self.name).finish(reply) if tools else reply

    async def stream(self, request: ModelRequest) -> AsyncGenerator[StreamPart, None]:
        tools = offered(request)
        names = [tool.name for tool in tools]
        retelling = _Retelling(names, self._format, self.name)
        with _without_calls_in_errors(names, self._format):
            async with aclosing(self._inner.stream(as_text(request, tools, self._format))) as parts:
                async for part in parts:
                    for told in retelling.retold(part) if tools else [part]:
                        yield told


class _Retelling:
    """One reply's events, with the calls in its text turned into real ones."""

    def __init__(self, tools: Collection[str], format: ToolFormat | None, model: str) -> None:
        self._tools = tools
        self._format = format
        self._model = model
        self._begin()

    def retold(self, part: StreamPart) -> list[StreamPart]:
        if isinstance(part, Restart):
            self._begin()
            return [part]
        if isinstance(part, ModelReply):
            reply = self.finish(part)
            return [*self._writer.take(), reply]
        self._feed(part)
        return [*self._writer.take()]

    def _begin(self) -> None:
        self._splitter = (
            WholeReplySplitter(self._format) if self._format else CallSplitter(self._tools)
        )
        self._heard: list[str] = []
        self._open: dict[Channel, int] = {}
        self._writer = EventWriter()
        self._writer.start(None, self._model)

    def _feed(self, event: Any) -> None:
        fields = event if isinstance(event, dict) else vars(event)
        if fields.get("type") == "response.output_text.delta":
            self._heard.append(fields["delta"])
            self._write("output_text", self._splitter.feed(fields["delta"]))
        elif fields.get("type") in _THINKING:
            self._write("reasoning_summary_text", fields["delta"])

    def finish(self, reply: ModelReply) -> ModelReply:
        splitter, heard = self._splitter, "".join(self._heard)
        said = "".join(item.text for item in reply.items if isinstance(item, Message))
        unheard = said[len(heard) :] if said.startswith(heard) else ""
        self._write("output_text", splitter.feed(unheard) + splitter.finish())
        if splitter.calls or (self._format and splitter.text != said):
            words = [Message("assistant", splitter.text)] if splitter.text else []
            others = [item for item in reply.items if not isinstance(item, Message)]
            reply = replace(reply, items=[*others, *words, *splitter.calls])
        for item in reply.items:
            self._close(item)
        self._writer.finish(reply)
        return reply

    def _write(self, channel: Channel, piece: str) -> None:
        if piece:
            if channel not in self._open:
                self._open[channel] = self._writer.open(_BLANKS[channel])
            self._writer.write(self._open[channel], channel, piece)

    def _close(self, item: Item) -> None:
        channel = next((c for c in self._open if type(_BLANKS[c]) is type(item)), None)
        index = self._open.pop(channel) if channel else self._writer.open(item)
        if isinstance(item, ToolCall):
            self._writer.write(index, "function_call_arguments", item.arguments)
        self._writer.close(index, item)


@contextmanager
def _without_calls_in_errors(tools: Collection[str], format: ToolFormat | None) -> Iterator[None]:
    """Programs show an error's `partial_text` to their users."""
    try:
        yield
    except IncompleteReplyError as error:
        if tools and format:  # It could take half a call for text.
            error.partial_text = ""
        elif tools:
            splitter = CallSplitter(tools)
            error.partial_text = splitter.feed(error.partial_text) + splitter.finish()
        raise
