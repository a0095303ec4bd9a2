"""Asks the next model when one is down."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace

from agents._core.numbers import check_seconds
from agents._core.util import logger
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
from agents.models.provider import inner_model, same_server, settings_for
from agents.models.retrying import with_retries
from agents.retry import coerced
from agents.wrappers.base import Wrapper

_OUT_OF_CREDIT = 402


class FallbackModel(Wrapper):
    """Tries each model in turn, until one answers.

    It moves on from a failure of the provider or the network, and from any error for which
    `also_on` is true. `timeout` is the most seconds that each model gets.

    The agent's `extra_` settings go only to the first model's server. A model given as
    `(model, settings)` has those settings laid over the agent's.

    A provider's failure is a timeout, status 402, 408, 409, 429 or 5xx, a broken stream, or a body
    that is no reply. A refusal or a cut reply is an answer. Each move is logged, and a stream that
    had begun sends a `ReplyRestartedStreamEvent`. If all fail, the last error is raised.

    With `previous_response_id` or `conversation_id`, only models on the first one's server are
    tried. With `conversation_id`, a failure that has no status is raised at once.

    Names go to the run's `model_provider`, and one with a prefix only if that is a `MultiProvider`.
    For a prefix of your own, pass `provider.get_model(name)`.
    """

    def __init__(
        self,
        *models: str | Model | tuple[str | Model, ModelSettings],
        timeout: float | None = None,
        also_on: Callable[[Exception], bool] | None = None,
    ) -> None:
        pairs = [m if isinstance(m, tuple) and len(m) == 2 else (m, None) for m in models]
        super().__init__(*(model for model, _ in pairs))
        self._own_settings = [own and coerced(ModelSettings, own) for _, own in pairs]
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
        attempts = self._attempts(request)
        while True:
            model, asked = attempts.pop(0)
            try:
                return await model.reply(asked)
            except Exception as error:
                if not self._moves_on(model, error, asked, failures, bool(attempts)):
                    raise

    async def stream(self, request: ModelRequest) -> AsyncGenerator[StreamPart, None]:
        failures: list[str] = []
        attempts = self._attempts(request)
        while True:
            model, asked = attempts.pop(0)
            started = False
            try:
                async with aclosing(model.stream(asked)) as parts:
                    async for part in parts:
                        started = True
                        yield part
                return
            except Exception as error:
                if not self._moves_on(model, error, asked, failures, bool(attempts)):
                    raise
                if started:
                    yield Restart(error)

    def _attempts(self, request: ModelRequest) -> list[tuple[NativeModel, ModelRequest]]:
        """Each model that can answer, with the request as it may see it."""
        models, provider = [inner_model(model) for model in self.models], request.model_provider
        is_on_server = request.previous_response_id or request.conversation_id
        attempts = []
        for model, own in zip(models, self._own_settings, strict=True):
            # Any other server would answer without the history.
            if is_on_server and not same_server(model, models[0], provider):
                continue
            settings = settings_for(model, request.settings, models[0], provider).resolve(own)
            asked = request if settings is request.settings else replace(request, settings=settings)
            limits = self._timing.resolve(own)
            attempts.append((with_retries(model, limits), asked))
        return attempts

    def _moves_on(
        self,
        model: NativeModel,
        error: Exception,
        request: ModelRequest,
        failures: list[str],
        has_next: bool,
    ) -> bool:
        """Notes the failure: in `failures` if another model is to be tried, else on the error."""
        status = normalized(error).status_code
        is_outage = (
            is_transient(error) or status == _OUT_OF_CREDIT or isinstance(error, ModelBehaviorError)
        )
        # A request that got no answer may yet have been added to the server's conversation.
        may_repeat = status or not request.conversation_id
        if has_next and may_repeat and (is_outage or (self._also_on and self._also_on(error))):
            kind = type(error).__name__
            logger.warning("%s failed with %s; trying the next model", model.name, kind)
            failures.append(f"Before that, {model.name} failed with {kind}: {error!s:.300}")
            return True
        for failure in reversed(failures):
            error.add_note(failure)
        return False
