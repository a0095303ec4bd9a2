"""The span and the metrics of one model call."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from types import TracebackType
from typing import TYPE_CHECKING, Any

from agents._core.openai_types import in_output_form
from agents._core.util import Json
from agents.items import as_input_items
from agents.tool import FunctionTool
from agents.tracing import metrics
from agents.tracing.config import logged_failure
from agents.tracing.span_data import GenerationSpanData, ResponseSpanData, SpanData
from agents.tracing.spans import Span

if TYPE_CHECKING:
    from openai.types.responses import Response

    from agents.models.interface import ModelReply, ModelRequest
    from agents.usage import Usage

_INCOMPLETE = {"length": "max_output_tokens", "filtered": "content_filter"}


class ModelCallData(GenerationSpanData, ResponseSpanData):
    """Both kinds at once, as processors read messages and tokens from one or from the other."""

    export = SpanData.export

    @property
    def response(self) -> Response | None:  # type: ignore[override]
        """The reply in the Responses format, once there is one. Its output is content."""
        return self._response if self.usage else None

    @cached_property
    def _response(self) -> Response:
        from openai.types.responses import Response

        settings, reason = self.model_config or {}, _INCOMPLETE.get(self.finish_reason or "")
        fields: Json = {
            "id": self.response_id or "",
            "object": "response",
            "created_at": time.time(),
            "model": self.response_model or self.model or "",
            "status": "incomplete" if reason else "completed",
            "incomplete_details": {"reason": reason} if reason else None,
            "output": [in_output_form(dict(item)) for item in self.output or ()],
            "usage": self.usage,
            "tools": list(self.tools or ()),
            "tool_choice": "auto",
            "parallel_tool_calls": settings.get("parallel_tool_calls") is not False,
            "temperature": settings.get("temperature"),
            "top_p": settings.get("top_p"),
            "max_output_tokens": settings.get("max_tokens"),
        }
        return Response.model_construct(**fields)


class ModelCallSpan(Span[ModelCallData]):
    """Make the call inside this, and give `replied` its reply."""

    def __init__(self, model: str, agent: str, request: ModelRequest) -> None:
        super().__init__(ModelCallData(model=model))
        self._model, self._agent = model, agent
        self._began = time.perf_counter()
        if self.recording:
            with logged_failure("A model's request could not be traced"):
                self._describe_request(request)

    def replied(self, reply: ModelReply, usage: Usage) -> None:
        metrics.record_model_call(usage, self._model, time.perf_counter() - self._began)
        if self.recording:
            self._usage = usage
            with logged_failure("A model's reply could not be traced"):
                self._describe_reply(reply)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if isinstance(error, Exception):
            seconds = time.perf_counter() - self._began
            metrics.record_failed_call(error, self._model, self._agent, seconds)
        super().__exit__(kind, error, traceback)

    def _describe_request(self, request: ModelRequest) -> None:
        data = self.span_data
        data.model_config = request.settings.to_traceable_dict()
        if self.captures_content:
            data.instructions = request.instructions
            system = [{"role": "system", "content": data.instructions}] if data.instructions else []
            data.input = [*system, *map(dict, as_input_items(request.history))]
            data.tools = list(_definitions(request)) or None

    def _describe_reply(self, reply: ModelReply) -> None:
        data, usage = self.span_data, reply.usage
        data.provider, data.finish_reason = reply.provider, reply.finish
        data.response_id, data.response_model = reply.response_id, reply.model
        inputs, outputs = asdict(usage.input_tokens_details), asdict(usage.output_tokens_details)
        data.usage = {
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "total_tokens": usage.input_tokens + usage.output_tokens,
            "input_tokens_details": inputs,
            "output_tokens_details": outputs,
            **inputs,
            **outputs,
        }
        if self.captures_content:
            data.output = list(map(dict, as_input_items(reply.items)))


def _definitions(request: ModelRequest) -> Iterator[Json]:
    for tool in request.tools:
        if isinstance(tool, FunctionTool):
            yield _function(tool.name, tool.description, tool.params_json_schema)
        else:
            yield tool.public_definition()
    for route in request.handoffs:
        yield _function(route.tool_name, route.tool_description, route.input_json_schema)


def _function(name: str, description: str, parameters: Any) -> Json:
    return {"type": "function", "name": name, "description": description, "parameters": parameters}
