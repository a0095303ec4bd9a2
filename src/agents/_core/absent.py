"""Says where to look when a program asks for a part of the OpenAI Agents SDK that is not here."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import NoReturn

_MODULES = (
    r"agents\.(voice|realtime|sandbox|computer|editor|prompts|repl|apply_diff"
    r"|responses_websocket_session|memory\.openai_\w+"
    r"|extensions\.(experimental|memory\.\w+|models\.any_llm_\w+|sandbox|tool_output_trimmer))"
)
_NAMES = (
    r"agents\.(memory\.|tracing\.)?("
    r"Button|Environment|Prompt|CompactionItem|ToolCaller|tool_namespace"
    r"|run_demo_loop|set_default_openai_\w+|OpenAI\w+"
    r"|\w*(Computer|computers?|Shell|ApplyPatch|MCP|WebSocket|websocket|compaction)\w*"
    r"|\w*(CustomTool|CustomData|ToolSearch|ToolOrigin|DynamicPrompt)\w*"
    r"|\w*(handoff_history|history_wrappers|BlockedMessage|Programmatic|ImageSettings)\w*"
    r"|Tool(ExecutionConfig|NameCollisionPolicy|NotFoundBehavior)|ReasoningItemIdPolicy"
    r"|ResponsesWebSocketSession|[a-z_]+_span)"
)

if os.path.exists(os.path.join(os.path.dirname(__file__), os.pardir, "version.py")):
    raise ImportError(
        "The files of openai-agents and handoff-agents are mixed. "
        "Run the `agents` command to see how to mend that."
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
    """A module's `__getattr__`."""
    if re.fullmatch(f"{_MODULES}|{_NAMES}", f"agents.{name}"):
        raise AttributeError(absent(name))
    raise AttributeError(f"handoff-agents has no {name!r} there")


class AbsentModules:
    """The last finder on the path, and so asked only about modules that nothing else has.

    `from agents import x` hides an AttributeError's text, but then looks for a module `agents.x`.
    """

    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name.startswith("agents.") and re.fullmatch(f"{_MODULES}|{_NAMES}", name):
            # With the missing module's own name, `from` would hide this error's text too.
            raise ModuleNotFoundError(absent(name), name="agents")
