"""Writes a model's requests and replies to a file."""

from __future__ import annotations

import asyncio
import json
import os
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Self

from agents.exceptions import UserError
from agents.models.interface import (
    Model,
    ModelProvider,
    ModelReply,
    ModelRequest,
    NativeModel,
    StreamPart,
)
from agents.models.provider import inner_model
from agents.testing.replay.format import Answer, Recorded, asked_in, with_texts
from agents.testing.replay.tape import tape_for
from agents.testing.replay.varying import Patterns, compiled, keys_in_environment, redactor

if TYPE_CHECKING:
    from agents.retry import ModelRetryAdvice, ModelRetryAdviceRequest


class RecordingModel(NativeModel):
    """Passes each request to `model`, and records it with its reply for a `ReplayModel`.

    It refuses to touch an older recording, except as a context manager: then it replaces the file
    when the block ends, unless the block or a model call failed. Text that matches a regular
    expression in `redact` is kept out of the file.

    After a failure, what was recorded goes to `NAME.partial`. After a cancelled call, the file is
    replaced and the old one kept as `NAME.old`. Several recorders may share a path, if they are
    made inside the block or before the first call.

    The file is JSON Lines: a header, then each request with its reply. Inline images and files are
    digests. It has no headers, `extra_` settings or `metadata`, and only the names of hosted tools,
    so replay does not notice changes to those. The value of a variable whose name ends in `_KEY`,
    `_TOKEN`, `_SECRET` or `PASSWORD` is redacted if it has 16 characters or more.
    """

    def __init__(
        self, model: str | Model, path: str | os.PathLike[str], *, redact: Patterns = ()
    ) -> None:
        if not isinstance(model, str | Model) or model == "":
            raise UserError(f"RecordingModel wraps a Model or a model's name, not {model!r:.200}.")
        self._model = model
        self._redact = compiled(redact, "redact")
        self._tape = tape_for(Path(path).resolve())

    @property
    def name(self) -> str:
        return self._inner.name

    @property
    def _inner(self) -> NativeModel:
        return inner_model(self._model)

    def destination(self, provider: ModelProvider | None = None) -> object:
        return self._inner.destination(provider)

    def __repr__(self) -> str:
        return f"RecordingModel({self._model!r}, {str(self._tape.path)!r})"

    def __enter__(self) -> Self:
        self._tape.enter()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._tape.leave(error)

    async def reply(self, request: ModelRequest) -> ModelReply:
        with self._recording(request) as keep:
            reply = await self._inner.reply(request)
        keep(reply)
        return reply

    async def stream(self, request: ModelRequest) -> AsyncGenerator[StreamPart, None]:
        with self._recording(request) as keep:
            async with aclosing(self._inner.stream(request)) as parts:
                async for part in parts:
                    if isinstance(part, ModelReply):
                        keep(part)
                    yield part

    def get_retry_advice(self, request: ModelRetryAdviceRequest) -> ModelRetryAdvice | None:
        return self._inner.get_retry_advice(request)

    async def close(self) -> None:
        if isinstance(self._model, Model):
            await self._model.close()

    @contextmanager
    def _recording(self, request: ModelRequest) -> Iterator[Callable[[ModelReply], None]]:
        number = self._tape.before_call()
        hide = redactor([*self._redact, *keys_in_environment()])
        found = asked_in(request)
        with_texts(found, hide)  # A first pass, as a secret may stand bare before it is matched.
        asked = with_texts(found, hide)
        key = json.dumps(asked)

        def keep(reply: ModelReply) -> None:
            self._tape.add(
                key, number, Recorded(self.name, asked, Answer.of(reply).rewritten(hide))
            )

        try:
            yield keep
        except (Exception, asyncio.CancelledError) as error:
            self._tape.note_failure(key, error)
            raise
