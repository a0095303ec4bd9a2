"""Multi-agent systems built around handoffs."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

from agents import compat
from agents._core import absent as _absent
from agents._core.budget import Budget
from agents._core.hosted_tools import (
    CodeInterpreterTool,
    FileSearchTool,
    HostedMCPTool,
    ImageGenerationTool,
    MCPToolApprovalFunction,
    MCPToolApprovalFunctionResult,
    MCPToolApprovalRequest,
    WebSearchTool,
)
from agents._core.logging import enable_verbose_stdout_logging
from agents._core.people import Deferred, HandoffTo, Human
from agents._core.pricing import Price, set_price
from agents._core.tool_output import (
    CallResult,
    ToolOutputFileContent,
    ToolOutputFileContentDict,
    ToolOutputImage,
    ToolOutputImageDict,
    ToolOutputText,
    ToolOutputTextDict,
)
from agents.agent import (
    Agent,
    AgentBase,
    StopAtTools,
    ToolsToFinalOutputFunction,
    ToolsToFinalOutputResult,
)
from agents.agent_output import AgentOutputSchema, AgentOutputSchemaBase
from agents.capability import Capability, StopRun, TurnContext
from agents.engine.audit import HandoffRecord, SelectionRates, selection_rates
from agents.exceptions import (
    AgentsException,
    ApprovalNotPendingError,
    BudgetExceededError,
    CallCannotRunError,
    CannotUndoError,
    ClaimLostError,
    ConversationBusyError,
    HandoffLoopError,
    HostClosedError,
    IncompleteReplyError,
    InputGuardrailTripwireTriggered,
    InvalidEditError,
    MaxTurnsExceeded,
    MessageIdReusedError,
    MessageQueuedError,
    ModelBehaviorError,
    ModelRefusalError,
    ModelTimeoutError,
    NestingTooDeepError,
    NotInDoubtError,
    NotWaitingError,
    NotWithHumanError,
    OutputGuardrailTripwireTriggered,
    RequirementNotMetError,
    RunCancelledError,
    StoreError,
    TakenError,
    ToolError,
    ToolInputGuardrailTripwireTriggered,
    ToolOutputGuardrailTripwireTriggered,
    ToolTimeoutError,
    UnresolvedCall,
    UnresolvedToolCallError,
    UserError,
    WrongOwnerError,
)
from agents.guardrail import (
    GuardrailFunctionOutput,
    InputGuardrail,
    InputGuardrailResult,
    OutputGuardrail,
    OutputGuardrailResult,
    input_guardrail,
    output_guardrail,
)
from agents.handoffs import Handoff, HandoffInputData, HandoffInputFilter, handoff
from agents.history_policy import HistoryPolicy, RollingSummary, Window
from agents.items import (
    FinishedCall,
    HandoffCallItem,
    HandoffOutputItem,
    InputItem,
    ItemHelpers,
    MCPApprovalRequestItem,
    MCPApprovalResponseItem,
    MCPListToolsItem,
    MessageOutputItem,
    ModelResponse,
    ReasoningItem,
    RunItem,
    ToolApprovalItem,
    ToolCallItem,
    ToolCallOutputItem,
    TResponseInputItem,
)
from agents.lifecycle import AgentHooks, RunHooks
from agents.memory import Session, SessionABC, SessionSettings, SQLiteSession
from agents.model_settings import ModelSettings
from agents.models.interface import Model, ModelProvider, ModelTracing
from agents.models.multi_provider import MultiProvider
from agents.models.openai_chatcompletions import OpenAIChatCompletionsModel
from agents.models.openai_provider import (
    OpenAIProvider,
    set_default_openai_api,
    set_default_openai_client,
    set_default_openai_key,
)
from agents.models.openai_responses import OpenAIResponsesModel
from agents.result import AgentToolInvocation, RunErrorDetails, RunResult, RunResultStreaming
from agents.retry import (
    ModelRetryAdvice,
    ModelRetryAdviceRequest,
    ModelRetryBackoffSettings,
    ModelRetryNormalizedError,
    ModelRetrySettings,
    RetryDecision,
    RetryPolicy,
    RetryPolicyContext,
    retry_policies,
)
from agents.run import Runner
from agents.run_config import RunConfig, ToolErrorFormatter, ToolErrorFormatterArgs
from agents.run_context import AgentHookContext, FromContext, RunContextWrapper, TContext
from agents.run_error_handlers import (
    RunErrorData,
    RunErrorHandler,
    RunErrorHandlerInput,
    RunErrorHandlerResult,
    RunErrorHandlers,
)
from agents.run_state import RunState
from agents.stream_events import (
    AgentToolStreamEvent,
    AgentUpdatedStreamEvent,
    NestedStreamEvent,
    RawResponsesStreamEvent,
    ReplyRestartedStreamEvent,
    RunItemStreamEvent,
    StreamEvent,
    ToolProgressStreamEvent,
)
from agents.tool import (
    FunctionTool,
    FunctionToolResult,
    Tool,
    default_tool_error_function,
    function_tool,
)
from agents.tool_context import ToolContext
from agents.tool_guardrails import (
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    ToolInputGuardrailResult,
    ToolOutputGuardrail,
    ToolOutputGuardrailData,
    ToolOutputGuardrailResult,
    tool_input_guardrail,
    tool_output_guardrail,
)
from agents.tracing import (
    AgentSpanData,
    CustomSpanData,
    FunctionSpanData,
    GenerationSpanData,
    GuardrailSpanData,
    HandoffSpanData,
    ResponseSpanData,
    Span,
    SpanData,
    SpanError,
    Trace,
    TracingProcessor,
    TreePrinter,
    add_trace_processor,
    agent_span,
    custom_span,
    flush_traces,
    function_span,
    gen_span_id,
    gen_trace_id,
    generation_span,
    get_current_span,
    get_current_trace,
    get_trace_processors,
    guardrail_span,
    handoff_span,
    remove_trace_processor,
    set_trace_processors,
    set_tracing_disabled,
    set_tracing_export_api_key,
    trace,
)
from agents.usage import Usage

if TYPE_CHECKING:
    from agents.compat.spans import *  # noqa: F403
    from agents.compat.trace_provider import *  # noqa: F403
    from agents.conversation import Conversation, Host

__version__ = "0.1.0"

__all__ = [
    "Agent",
    "AgentBase",
    "AgentHookContext",
    "AgentHooks",
    "AgentOutputSchema",
    "AgentOutputSchemaBase",
    "AgentSpanData",
    "AgentToolInvocation",
    "AgentToolStreamEvent",
    "AgentUpdatedStreamEvent",
    "AgentsException",
    "ApprovalNotPendingError",
    "Budget",
    "BudgetExceededError",
    "CallCannotRunError",
    "CallResult",
    "CannotUndoError",
    "Capability",
    "ClaimLostError",
    "CodeInterpreterTool",
    "Conversation",
    "ConversationBusyError",
    "CustomSpanData",
    "Deferred",
    "FileSearchTool",
    "FinishedCall",
    "FromContext",
    "FunctionSpanData",
    "FunctionTool",
    "FunctionToolResult",
    "GenerationSpanData",
    "GuardrailFunctionOutput",
    "GuardrailSpanData",
    "Handoff",
    "HandoffCallItem",
    "HandoffInputData",
    "HandoffInputFilter",
    "HandoffLoopError",
    "HandoffOutputItem",
    "HandoffRecord",
    "HandoffSpanData",
    "HandoffTo",
    "HistoryPolicy",
    "Host",
    "HostClosedError",
    "HostedMCPTool",
    "Human",
    "ImageGenerationTool",
    "IncompleteReplyError",
    "InputGuardrail",
    "InputGuardrailResult",
    "InputGuardrailTripwireTriggered",
    "InputItem",
    "InvalidEditError",
    "ItemHelpers",
    "MCPApprovalRequestItem",
    "MCPApprovalResponseItem",
    "MCPListToolsItem",
    "MCPToolApprovalFunction",
    "MCPToolApprovalFunctionResult",
    "MCPToolApprovalRequest",
    "MaxTurnsExceeded",
    "MessageIdReusedError",
    "MessageOutputItem",
    "MessageQueuedError",
    "Model",
    "ModelBehaviorError",
    "ModelProvider",
    "ModelRefusalError",
    "ModelResponse",
    "ModelRetryAdvice",
    "ModelRetryAdviceRequest",
    "ModelRetryBackoffSettings",
    "ModelRetryNormalizedError",
    "ModelRetrySettings",
    "ModelSettings",
    "ModelTimeoutError",
    "ModelTracing",
    "MultiProvider",
    "NestedStreamEvent",
    "NestingTooDeepError",
    "NotInDoubtError",
    "NotWaitingError",
    "NotWithHumanError",
    "OpenAIChatCompletionsModel",
    "OpenAIProvider",
    "OpenAIResponsesModel",
    "OutputGuardrail",
    "OutputGuardrailResult",
    "OutputGuardrailTripwireTriggered",
    "Price",
    "RawResponsesStreamEvent",
    "ReasoningItem",
    "ReplyRestartedStreamEvent",
    "RequirementNotMetError",
    "ResponseSpanData",
    "RetryDecision",
    "RetryPolicy",
    "RetryPolicyContext",
    "RollingSummary",
    "RunCancelledError",
    "RunConfig",
    "RunContextWrapper",
    "RunErrorData",
    "RunErrorDetails",
    "RunErrorHandler",
    "RunErrorHandlerInput",
    "RunErrorHandlerResult",
    "RunErrorHandlers",
    "RunHooks",
    "RunItem",
    "RunItemStreamEvent",
    "RunResult",
    "RunResultStreaming",
    "RunState",
    "Runner",
    "SQLiteSession",
    "SelectionRates",
    "Session",
    "SessionABC",
    "SessionSettings",
    "Span",
    "SpanData",
    "SpanError",
    "StopAtTools",
    "StopRun",
    "StoreError",
    "StreamEvent",
    "TContext",
    "TResponseInputItem",
    "TakenError",
    "Tool",
    "ToolApprovalItem",
    "ToolCallItem",
    "ToolCallOutputItem",
    "ToolContext",
    "ToolError",
    "ToolErrorFormatter",
    "ToolErrorFormatterArgs",
    "ToolGuardrailFunctionOutput",
    "ToolInputGuardrail",
    "ToolInputGuardrailData",
    "ToolInputGuardrailResult",
    "ToolInputGuardrailTripwireTriggered",
    "ToolOutputFileContent",
    "ToolOutputFileContentDict",
    "ToolOutputGuardrail",
    "ToolOutputGuardrailData",
    "ToolOutputGuardrailResult",
    "ToolOutputGuardrailTripwireTriggered",
    "ToolOutputImage",
    "ToolOutputImageDict",
    "ToolOutputText",
    "ToolOutputTextDict",
    "ToolProgressStreamEvent",
    "ToolTimeoutError",
    "ToolsToFinalOutputFunction",
    "ToolsToFinalOutputResult",
    "Trace",
    "TracingProcessor",
    "TreePrinter",
    "TurnContext",
    "UnresolvedCall",
    "UnresolvedToolCallError",
    "Usage",
    "UserError",
    "WebSearchTool",
    "Window",
    "WrongOwnerError",
    "add_trace_processor",
    "agent_span",
    "custom_span",
    "default_tool_error_function",
    "enable_verbose_stdout_logging",
    "flush_traces",
    "function_span",
    "function_tool",
    "gen_span_id",
    "gen_trace_id",
    "generation_span",
    "get_current_span",
    "get_current_trace",
    "get_trace_processors",
    "guardrail_span",
    "handoff",
    "handoff_span",
    "input_guardrail",
    "output_guardrail",
    "remove_trace_processor",
    "retry_policies",
    "selection_rates",
    "set_default_openai_api",
    "set_default_openai_client",
    "set_default_openai_key",
    "set_price",
    "set_trace_processors",
    "set_tracing_disabled",
    "set_tracing_export_api_key",
    "tool_input_guardrail",
    "tool_output_guardrail",
    "trace",
]

# The OpenAI Agents SDK's docs import `AsyncOpenAI` from here.
_LOADED_WHEN_ASKED_FOR = dict.fromkeys(("Conversation", "Host"), "agents.conversation") | {
    "AsyncOpenAI": "openai"
}

sys.meta_path += compat.ModuleAliases, _absent.AbsentModules
if not TYPE_CHECKING:

    def __getattr__(name):
        if name == "stores":
            return import_module("agents.stores")
        if name in compat.TRACING_NAMES:
            return compat.tracing_name(name)
        if name not in _LOADED_WHEN_ASKED_FOR:
            _absent.explain_name(name)
        return getattr(import_module(_LOADED_WHEN_ASKED_FOR[name]), name)

    def __dir__():
        return [*globals(), "Conversation", "Host"]
