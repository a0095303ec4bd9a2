"""What exists only to look like the OpenAI Agents SDK, for its programs and add-ons.

Nothing here is imported by its own path, and nothing is loaded until a program asks for it.
"""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from agents._core.absent import explain_name

_PROVIDER = "agents.compat.trace_provider"
_SPANS = "agents.compat.spans"

# Name: the module that has it.
TRACING_NAMES = {
    "DefaultTraceProvider": _PROVIDER,
    "NoOpSpan": _PROVIDER,
    "NoOpTrace": _PROVIDER,
    "Scope": _PROVIDER,
    "TraceProvider": _PROVIDER,
    "get_trace_provider": _PROVIDER,
    "set_trace_provider": _PROVIDER,
    "MCPListToolsSpanData": _SPANS,
    "SpeechGroupSpanData": _SPANS,
    "SpeechSpanData": _SPANS,
    "TaskSpanData": _SPANS,
    "TranscriptionSpanData": _SPANS,
    "TurnSpanData": _SPANS,
    "mcp_tools_span": _SPANS,
    "response_span": _SPANS,
}

# That SDK's path: the module that answers to it.
_MODULES = {
    "agents.logger": "agents._core.logging",
    "agents.tracing.provider": _PROVIDER,
    "agents.tracing.setup": _PROVIDER,
}


def tracing_name(name: str) -> Any:
    """The `__getattr__` of the modules that add-ons import tracing's names from."""
    if name not in TRACING_NAMES:
        raise AttributeError(f"handoff-agents has no {name!r} there")
    return getattr(import_module(TRACING_NAMES[name]), name)


def tool_name(name: str) -> Any:
    """The `__getattr__` of `agents.tool`."""
    if name != "invoke_function_tool":
        explain_name(name)
    return getattr(import_module("agents.compat.tools"), name)


class ModuleAliases:
    """A finder and loader for `sys.meta_path`."""

    @classmethod
    def find_spec(cls, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, cls) if name in _MODULES else None  # type: ignore[arg-type]

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        return None

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(_MODULES[module.__name__])
