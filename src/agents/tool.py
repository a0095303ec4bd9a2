"""Tools: functions that the model can call."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias, Unpack, overload

from typing_extensions import TypedDict

from agents._core.docstrings import DocstringStyle
from agents._core.hosted_tools import (
    CodeInterpreterTool,
    FileSearchTool,
    HostedMCPTool,
    HostedTool,
    ImageGenerationTool,
    MCPToolApprovalFunction,
    MCPToolApprovalFunctionResult,
    MCPToolApprovalRequest,
    WebSearchTool,
)
from agents._core.iterators import collected, collected_in_thread
from agents._core.names import legal_name
from agents._core.schema import InvalidValue, Reader, loaded, refuse_unknown, strict_schema
from agents._core.tool_output import (
    ToolOutputFileContent,
    ToolOutputFileContentDict,
    ToolOutputImage,
    ToolOutputImageDict,
    ToolOutputText,
    ToolOutputTextDict,
    ValidToolOutputPydanticModels,
)
from agents._core.util import Json, MaybeAwaitable, resolved
from agents.compat import tool_name
from agents.exceptions import ToolError, UserError
from agents.run_context import RunContextWrapper
from agents.tool_context import ToolContext
from agents.tool_guardrails import ToolInputGuardrail, ToolOutputGuardrail

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.items import RunItem

__all__ = [
    "CodeInterpreterTool",
    "DocstringStyle",
    "FileSearchTool",
    "FunctionTool",
    "FunctionToolResult",
    "HostedMCPTool",
    "ImageGenerationTool",
    "MCPToolApprovalFunction",
    "MCPToolApprovalFunctionResult",
    "MCPToolApprovalRequest",
    "MaybeAwaitable",
    "RunContextWrapper",
    "Tool",
    "ToolContext",
    "ToolErrorFunction",
    "ToolFunction",
    "ToolInputGuardrail",
    "ToolOutputFileContent",
    "ToolOutputFileContentDict",
    "ToolOutputGuardrail",
    "ToolOutputImage",
    "ToolOutputImageDict",
    "ToolOutputText",
    "ToolOutputTextDict",
    "ToolTimeoutBehavior",
    "ValidToolOutputPydanticModels",
    "WebSearchTool",
    "default_tool_error_function",
    "function_tool",
]

ToolErrorFunction: TypeAlias = Callable[[RunContextWrapper[Any], Exception], MaybeAwaitable[str]]
ToolFunction: TypeAlias = Callable[..., Any]
ToolTimeoutBehavior: TypeAlias = Literal["error_as_result", "raise_exception"]
Undo: TypeAlias = Callable[[ToolContext[Any], Any], Any]
IsEnabled: TypeAlias = bool | Callable[[RunContextWrapper[Any], Any], MaybeAwaitable[bool]]
NeedsApproval: TypeAlias = (
    bool | Callable[[RunContextWrapper[Any], Json, str], MaybeAwaitable[bool]]
)


def default_tool_error_function(ctx: RunContextWrapper[Any], error: Exception) -> str:
    """What the model is told of a failure. Errors may hold secrets, so most are withheld."""
    if isinstance(error, InvalidValue):
        return f"Invalid arguments. {error}. Correct them and call again."
    if isinstance(error, ToolError):
        return f"The tool failed: {error}"
    return "The tool failed with an internal error."


@dataclass
class FunctionTool:
    """A tool that runs in this program. `@function_tool` makes one from a function."""

    name: str
    description: str
    params_json_schema: Json
    on_invoke_tool: Callable[[ToolContext[Any], str], Awaitable[Any]]
    """Runs the tool, given its context and its arguments as JSON text."""

    strict_json_schema: bool = True
    """Have the provider enforce the schema. Becomes False if the schema cannot be strict."""

    is_enabled: IsEnabled = True
    """Whether the model is offered the tool: a bool, or a function of the context and agent."""

    tool_input_guardrails: list[ToolInputGuardrail[Any]] | None = None
    tool_output_guardrails: list[ToolOutputGuardrail[Any]] | None = None
    needs_approval: NeedsApproval = False
    """Pause before each call: a bool, or a function of the context, arguments and call id."""

    timeout_seconds: float | None = None
    timeout_behavior: ToolTimeoutBehavior = "error_as_result"
    """Whether a timeout is told to the model or ends the run."""

    timeout_error_function: ToolErrorFunction | None = None
    """Words a timeout for the model."""

    _: KW_ONLY
    failure_error_function: ToolErrorFunction | None = default_tool_error_function
    """Words a failure for the model. With None, a failure ends the run."""

    idempotent: bool = False
    """Running a call twice is harmless, so one cut off by a crash may simply be run again."""

    terminal: bool = False
    """When a call succeeds, its result is the run's final output."""

    undo: Undo | None = None
    """Reverses a call, given a context with that call's arguments, and what it returned."""

    visible_to_user: bool = False
    """A conversation's owner may see the call's arguments and result, and not only staff."""

    tags: Sequence[str] = ()
    """Labels by which a team file can pick the tool."""

    _validate: Callable[[str], object] | None = field(default=None, repr=False, compare=False)
    _agent: Agent[Any] | None = field(default=None, repr=False, compare=False)
    _is_inert: bool = field(default=False, repr=False, compare=False)
    """It does nothing outside the run, except through calls that are logged in their turn."""

    _served: tuple[str, str] = field(default=("", ""), repr=False, compare=False)
    """For an MCP tool: the name of its server, and its own name there."""

    _has_effects: ClassVar[bool] = True

    def __post_init__(self) -> None:
        self.name = legal_name(self.name)
        if self.timeout_seconds is not None and not self.timeout_seconds > 0:
            raise UserError(f"Tool {self.name}: a timeout is a positive number of seconds.")
        if isinstance(self.needs_approval, str):
            raise UserError(f"Tool {self.name}: needs_approval is True, False or a function.")
        # As lists, since a generator would guard only the first call.
        before, after = self.tool_input_guardrails, self.tool_output_guardrails
        self.tool_input_guardrails = before and list(before)
        self.tool_output_guardrails = after and list(after)
        for guardrail in (
            *(self.tool_input_guardrails or ()),
            *(self.tool_output_guardrails or ()),
        ):
            if not hasattr(guardrail, "run"):
                raise UserError(
                    f"Tool {self.name}: {guardrail!r:.100} is not a guardrail. Use "
                    "@tool_input_guardrail or @tool_output_guardrail, or a check's on_tool_input() "
                    "or on_tool_output()."
                )
        # A copy checks its own schema, which may not be the original's.
        is_copy = isinstance(getattr(self._validate, "__self__", None), FunctionTool)
        is_as_sent = is_copy or not self._validate
        if self.strict_json_schema:
            tightened = strict_schema(self.params_json_schema, reads_nulls=not is_as_sent)
            self.strict_json_schema = tightened is not None
            self.params_json_schema = tightened or self.params_json_schema
        invoke = self.on_invoke_tool
        if inspect.isasyncgenfunction(invoke) or inspect.isgeneratorfunction(invoke):
            raise UserError(
                f"Tool {self.name}: on_invoke_tool cannot be a generator. Return a list, or use "
                "@function_tool."
            )
        if is_as_sent:
            self._validate = self._check_names

    def _check_names(self, arguments: str) -> Any:
        """All that can be checked with a schema alone. The tool gets the text as it was sent."""
        given, schema = loaded(arguments or "{}"), self.params_json_schema
        if schema.get("properties"):
            refuse_unknown(Reader(schema, closed=False).read(given, schema)[1])
        return given


Tool: TypeAlias = FunctionTool | HostedTool


@dataclass
class FunctionToolResult:
    """A finished call, as given to a `tool_use_behavior` function."""

    tool: FunctionTool
    output: Any
    run_item: RunItem


@dataclass(kw_only=True)
class DecoratedTool(FunctionTool):
    """A tool made from a function, and still callable as that function."""

    function: Callable[..., Any] = field(repr=False)
    _rebuild: Callable[[Callable[..., Any]], DecoratedTool] = field(repr=False, compare=False)
    _attribute: str | None = field(default=None, repr=False, compare=False)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    @property
    def __wrapped__(self) -> Callable[..., Any]:
        return self.function

    def __set_name__(self, owner: type, name: str) -> None:
        if _is_method(self.function):
            self._attribute = name

    def __get__(self, instance: object, owner: type | None = None) -> DecoratedTool:
        """On a method, each instance gets a tool of its own."""
        if instance is None or self._attribute is None:
            return self
        bound = self._rebuild(self.function.__get__(instance))
        tool = replace(self, function=bound.function, on_invoke_tool=bound.on_invoke_tool)
        tool._attribute = None
        getattr(instance, "__dict__", {})[self._attribute] = tool
        return tool


class ToolOptions(TypedDict, total=False):
    """The keywords of `function_tool`. Those not described here are fields of `FunctionTool`."""

    name_override: str | None
    description_override: str | None
    docstring_style: DocstringStyle | None
    """Detected when not given."""
    use_docstring_info: bool
    strict_mode: bool
    """Have the provider enforce the schema, where it can be strict."""
    timeout: float | None
    """Seconds that a call may take."""
    timeout_behavior: ToolTimeoutBehavior
    timeout_error_function: ToolErrorFunction | None
    failure_error_function: ToolErrorFunction | None
    is_enabled: IsEnabled
    needs_approval: NeedsApproval
    tool_input_guardrails: list[ToolInputGuardrail[Any]] | None
    tool_output_guardrails: list[ToolOutputGuardrail[Any]] | None
    idempotent: bool
    terminal: bool
    visible_to_user: bool
    undo: Undo | None
    tags: Sequence[str]


@overload
def function_tool(func: Callable[..., Any], **options: Unpack[ToolOptions]) -> DecoratedTool: ...
@overload
def function_tool(
    func: None = None, **options: Unpack[ToolOptions]
) -> Callable[[Callable[..., Any]], DecoratedTool]: ...
def function_tool(
    func: Callable[..., Any] | None = None, **options: Unpack[ToolOptions]
) -> DecoratedTool | Callable[[Callable[..., Any]], DecoratedTool]:
    """Make a tool of a sync or async function or method, with or without options.

    The schema comes from the type hints and the descriptions from the docstring. A parameter
    annotated as `RunContextWrapper` or `ToolContext` is filled in and hidden from the model.

    The description is the whole docstring, less its sections on parameters, results and errors. A
    schema that cannot be strict, as for a `dict`, is sent as it is. An argument that the schema
    lacks goes back to the model, unless its type has `extra="allow"`. Null means the default,
    unless the type allows None. `**kwargs` is one object, which cannot set any other parameter. A
    call that is sent twice in one reply runs once.

    A result that is an iterator or an open file is read as part of the call. Bytes are shown as an
    image, a PDF, text or base64. An object shown by its attributes has names such as `password`
    masked. Agents, tools, models, run results, contexts, functions and connections inside a result
    are left out, and an error is logged.
    """
    if unknown := options.keys() - ToolOptions.__optional_keys__:
        raise TypeError(
            f"function_tool() has no option {', '.join(sorted(unknown))}. See docs/tools.md, "
            "and docs/migrating.md for what the OpenAI Agents SDK has that is absent here."
        )
    caller = sys._getframe(1)
    scope = None if caller.f_locals is caller.f_globals else dict(caller.f_locals)
    build = partial(_tool_from, options=dict(options), scope=scope)
    return build if func is None else build(func)


def _tool_from(function: Callable[..., Any], options: Json, scope: Json | None) -> DecoratedTool:
    from agents.function_schema import annotated_callable, name_of, tool_schema  # Loads pydantic.

    if not callable(function):
        raise UserError(f"function_tool takes a function, not {function!r}. Use name_override=.")
    given = dict(options)
    name = given.pop("name_override", None) or name_of(function)
    unbound = _is_method(function)
    signature = tool_schema(
        partial(function, None) if unbound else function,
        name,
        given.pop("docstring_style", None),
        given.pop("use_docstring_info", True),
        given.pop("strict_mode", True),
        scope,
    )
    is_async = inspect.iscoroutinefunction(annotated_callable(function))

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        try:
            return await call(context, arguments)
        except Exception as error:
            # In a run the engine words a failure. A test that invokes the tool expects the words.
            explain = options.get("failure_error_function", default_tool_error_function)
            if not explain or getattr(context, "_nest", None):
                raise
            return await resolved(explain(context, error))

    async def call(context: ToolContext[Any], arguments: str) -> Any:
        if unbound:
            raise UserError(f"Tool {name} is a method: take it from an instance, not the class.")
        positional, keywords = signature.bind(context, arguments or "{}")
        if is_async:
            return await collected(await function(*positional, **keywords))
        return await collected_in_thread(partial(function, *positional, **keywords), function)

    return DecoratedTool(
        name=name,
        description=given.pop("description_override", None) or signature.description or "",
        params_json_schema=signature.schema.json_schema,
        on_invoke_tool=invoke,
        strict_json_schema=signature.schema.strict,
        timeout_seconds=given.pop("timeout", None),
        function=function,
        _validate=signature.schema.parse,
        _rebuild=partial(_tool_from, options=options, scope=scope if unbound else None),
        **given,
    )


def _is_method(function: Callable[..., Any]) -> bool:
    if not inspect.isfunction(function):
        return False
    return next(iter(inspect.signature(function).parameters), None) == "self"


if not TYPE_CHECKING:
    __getattr__ = tool_name
