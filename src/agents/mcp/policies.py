"""Which of a server's tools are offered, and which need approval."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from mcp.types import Tool as MCPTool
from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from agents._core.schema import explained
from agents._core.util import MaybeAwaitable, logger, resolved
from agents.exceptions import UserError
from agents.run_context import RunContextWrapper

if TYPE_CHECKING:
    from agents.agent import Agent


@dataclass
class ToolFilterContext:
    """What a filter function is told, beside the tool."""

    run_context: RunContextWrapper[Any]
    agent: Agent[Any]
    server_name: str


@with_config(ConfigDict(extra="forbid"))
class ToolFilterStatic(TypedDict, total=False):
    """Tools to offer and to hide. A tool in both lists is hidden."""

    allowed_tool_names: list[str]
    blocked_tool_names: list[str]


ToolFilterCallable: TypeAlias = Callable[[ToolFilterContext, MCPTool], MaybeAwaitable[bool]]
ToolFilter: TypeAlias = ToolFilterCallable | ToolFilterStatic | None
LocalMCPApprovalCallable: TypeAlias = Callable[
    [RunContextWrapper[Any], "Agent[Any]", MCPTool], MaybeAwaitable[bool]
]
RequireApproval: TypeAlias = (
    bool | Literal["always", "never"] | Mapping[str, Any] | LocalMCPApprovalCallable | None
)
ApprovalRule: TypeAlias = bool | dict[str, bool] | LocalMCPApprovalCallable

_STATIC = TypeAdapter(ToolFilterStatic)


def create_static_tool_filter(
    allowed_tool_names: list[str] | None = None, blocked_tool_names: list[str] | None = None
) -> ToolFilterStatic | None:
    """A `tool_filter` from lists of names. With neither list there is no filter."""
    lists = {"allowed_tool_names": allowed_tool_names, "blocked_tool_names": blocked_tool_names}
    given = {key: names for key, names in lists.items() if names is not None}
    return checked_lists(given) or None


async def filtered(
    tools: Sequence[MCPTool],
    tool_filter: ToolFilterCallable,
    server_name: str,
    run_context: RunContextWrapper[Any] | None,
    agent: Agent[Any] | None,
) -> list[MCPTool]:
    if run_context is None or agent is None:
        raise UserError("With a tool_filter function, call list_tools(run_context, agent).")
    context = ToolFilterContext(run_context, agent, server_name)
    return [tool for tool in tools if await _passes(tool_filter, context, tool)]


async def asks(
    rule: LocalMCPApprovalCallable,
    context: RunContextWrapper[Any],
    agent: Agent[Any],
    tool: MCPTool,
) -> bool:
    """Only False spares a call its approval, so that a forgotten `return` does not."""
    verdict: object = await resolved(rule(context, agent, tool))
    if not isinstance(verdict, bool):
        logger.warning("require_approval gave %.100r for %s, so it asks.", verdict, tool.name)
    return verdict is not False


def approval_rule(setting: RequireApproval) -> ApprovalRule:
    """A misspelt setting would let calls through unasked, so anything unknown is refused."""
    if callable(setting):
        return setting
    if not isinstance(setting, Mapping):
        return setting is not None and _is_always(setting)
    rule: dict[str, bool] = {}
    for key, value in setting.items():
        match value:
            case {"tool_names": [*names], **others} if not others:
                verdicts = dict.fromkeys(names, _is_always(key))
            case _:
                verdicts = {key: _is_always(value)}
        if twice := verdicts.keys() & rule.keys():
            raise UserError(f"require_approval names {min(twice)!r} twice. Choose always or never.")
        rule |= verdicts
    return rule


def _is_always(word: object) -> bool:
    if word not in (True, False, "always", "never"):
        raise UserError(
            'require_approval is "always", "never", {TOOL: "always"}, '
            f'{{"always": {{"tool_names": [TOOL]}}}} or a function. It cannot use {word!r:.100}.'
        )
    return word in (True, "always")


def checked_lists(lists: object) -> ToolFilterStatic:
    try:
        return _STATIC.validate_python(lists)
    except ValidationError as error:
        raise UserError(
            "A tool_filter is a function, or lists of allowed_tool_names and blocked_tool_names. "
            f"{explained(error)}."
        ) from None


async def _passes(check: ToolFilterCallable, context: ToolFilterContext, tool: MCPTool) -> bool:
    try:
        verdict: object = await resolved(check(context, tool))
    except Exception:
        logger.exception("The tool_filter failed on %s, so that tool is hidden.", tool.name)
        return False
    if not isinstance(verdict, bool):
        logger.warning("The tool_filter gave %.100r for %s, so it is hidden.", verdict, tool.name)
    return verdict is True
