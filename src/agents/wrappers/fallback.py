"""Asks the next model when one is down."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing

from agents._numbers import check_seconds
from agents._util import logger
from agents.exceptions import ModelBehaviorError, UserError
from agents.model_settings import ModelSettings
from agents.models.failures import is_transient, normalized
from agents.models.interface import (
    Model,
    ModelReply,
    ModelRequest,
    NativeModel,
    Restart,
    StreamPart,
)
from agents.models.provider import inner_model
from agents.models.retrying import with_retries
from agents.wrappers.base import Wrapper

_OUT_OF_CREDIT = 402


class FallbackModel(Wrapper):
    """Tries each model in turn, until one answers.

    It moves on from a failure of the provider or the network, and from any error for which
    `also_on` is true. `timeout` is the most seconds that each model gets.
    """

    def __init__(
        self,
        *models: str | Model,
        timeout: float | None = None,
        also_on: Callable[[Exception], bool] | None = None,
    ) -> None:
        super().__init__(*models)
        if len(models) < 2:
            raise UserError(
                'FallbackModel needs two models or more, as in FallbackModel("a", "b").'
            )
        if timeout is not None:
            check_seconds("timeout", timeout)
        self._timing = ModelSettings(timeout=timeout)
        self._also_on = also_on

    async def reply(self, request: ModelRequest) -> ModelReply:
        failures: list[str] = []
        models = self._in_turn()
        while True:
            model = next(models)
            try:
                return await model.reply(request)
            except Exception as error:
                if not self._moves_on(model, error, request, failures):
                    raise

    async def stream(self, request: ModelRequest) -> AsyncGenerator[StreamPart, None]:
        failures: list[str] = []
        for model in self._in_turn():
            started = False
            try:
                async with aclosing(model.stream(request)) as parts:
                    async for part in parts:
                        started = True
                        yield part
                return
            except Exception as error:
                if not self._moves_on(model, error, request, failures):
                    raise
                if started:
                    yield Restart(error)

    def _in_turn(self) -> Iterator[NativeModel]:
        return (with_retries(inner_model(model), self._timing) for model in self.models)

    def _moves_on(
        self, model: NativeModel, error: Exception, request: ModelRequest, failures: list[str]
    ) -> bool:
        """Notes the failure: in `failures` if another model is to be tried, else on the error."""
        status = normalized(error).status_code
        is_outage = (
            is_transient(error) or status == _OUT_OF_CREDIT or isinstance(error, ModelBehaviorError)
        )
        # A request that got no answer may yet have been added to the server's conversation.
        may_repeat = status or not request.conversation_id
        has_next = len(failures) + 1 < len(self.models)
        if has_next and may_repeat and (is_outage or (self._also_on and self._also_on(error))):
            kind = type(error).__name__
            logger.warning("%s failed with %s; trying the next model", model.name, kind)
            failures.append(f"Before that, {model.name} failed with {kind}: {error!s:.300}")
            return True
        for failure in reversed(failures):
            error.add_note(failure)
        return False
