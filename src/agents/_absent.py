"""Says where to look when a program asks for a part of the OpenAI Agents SDK that is not here."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from typing import NoReturn

_MODULES = (
    r"agents\.(voice|realtime|sandbox|computer|editor|prompts|repl|apply_diff"
    r"|responses_websocket_session|memory\.openai_\w+"
    r"|extensions\.(experimental|memory|models\.any_llm_\w+|sandbox|visualization|tool_output_trimmer))"
)
_NAMES = (
    r"voice|realtime|sandbox|Button|Environment|Prompt|CompactionItem|ToolCaller|tool_namespace"
    r"|apply_diff|run_demo_loop|set_trace_provider|set_default_openai_\w+|OpenAI\w+"
    r"|\w*(Computer|computers?|Shell|ApplyPatch|MCP|mcp|WebSocket|websocket|compaction)\w*"
    r"|\w*(ImageGeneration|CustomTool|CustomData|ToolSearch|ToolOrigin|DynamicPrompt)\w*"
    r"|\w*(handoff_history|history_wrappers|BlockedMessage|Programmatic|ImageSettings)\w*"
    r"|Tool(ExecutionConfig|NameCollisionPolicy|NotFoundBehavior)|ReasoningItemIdPolicy"
    r"|AgentToolInvocation|ResponsesWebSocketSession|[a-z_]+_span|\w+SpanData"
)


def absent(what: str) -> str:
    return (
        f"{what} belongs to the OpenAI Agents SDK and is not in handoff-agents. "
        "docs/migrating.md lists what is absent, and what to use instead."
    )


def refuse_keywords(owner: str, given: Iterable[str], known_absent: frozenset[str]) -> None:
    for keyword in known_absent.intersection(given):
        raise TypeError(absent(f"{owner}({keyword}=)"))


def explain_name(name: str) -> NoReturn:
    """A module's `__getattr__`. `from agents import x` would hide an AttributeError's text."""
    if re.fullmatch(_NAMES, name):
        raise ImportError(absent(name), name="agents")
    raise AttributeError(f"handoff-agents has no {name!r} there")


class _AbsentModules:
    """The last finder on the path, and so asked only about modules that nothing else has."""

    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name.startswith("agents.") and re.fullmatch(_MODULES, name):
            raise ModuleNotFoundError(absent(name), name=name)


def explain_modules() -> None:
    sys.meta_path.append(_AbsentModules)
