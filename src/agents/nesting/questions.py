"""Puts another server's question to the user, from inside a tool that then goes on."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated, Any, ClassVar

from pydantic import WithJsonSchema

from agents._core.people import Deferred
from agents._core.util import Json
from agents.items import FinishedCall
from agents.messages import ToolCall
from agents.nesting.nested_run import NestedRunOptions, run_nested
from agents.nesting.programs import OneCall
from agents.run_config import as_run_config
from agents.tool import FunctionTool
from agents.tool_context import ToolContext

_MAX_NODES, _MAX_DEPTH = 500, 12
_PLAIN_KEYWORDS = {
    *("type", "title", "description", "enum", "enumNames", "const", "default", "format"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "required"),
    *("minLength", "maxLength", "minItems", "maxItems"),
}


class _Question(FunctionTool):
    _has_effects: ClassVar[bool] = False


async def ask_user(call: ToolContext[Any], key: str, question: str, schema: Json) -> FinishedCall:
    """Pause the run. On the tool's next entry, this gives a call whose output is the answer.

    Its status is not `"ok"` if a guardrail blocked the answer.
    """

    async def ask(context: ToolContext[Any], arguments: str) -> Deferred:
        answer_type = Annotated[Any, WithJsonSchema(harmless_schema(schema))]
        return Deferred(question=question or "More is needed to go on.", answer_type=answer_type)

    assert call.agent
    tool = _Question("ask_user", "", {}, ask, idempotent=True)
    asker = OneCall(call.agent.name, tools=[tool], call=ToolCall("", tool.name, "{}"))
    # The run's checks see the answer as it comes in, and the outer call's result as it goes out.
    config = replace(
        as_run_config(call.run_config),
        input_guardrails=None,
        output_guardrails=None,
        capabilities=[],
    )
    options = NestedRunOptions(run_config=config)
    return (await run_nested(call, asker, tool.name, key, options, inherits=False)).calls[-1]


def harmless_schema(schema: Json) -> Json:
    """Less what would have us fetch a URL or run a stranger's pattern. Its server checks those."""
    from jsonschema import Draft202012Validator, SchemaError

    definitions, budget = schema.get("$defs"), iter(range(_MAX_NODES))

    def cleaned(node: Any, depth: int) -> Json:
        if not isinstance(node, dict) or depth > _MAX_DEPTH or next(budget, None) is None:
            return {}
        kept = {k: v for k, v in node.items() if k in _PLAIN_KEYWORDS and _is_flat(v)}
        if isinstance(definitions, dict) and isinstance(reference := node.get("$ref"), str):
            kept = cleaned(definitions.get(reference.removeprefix("#/$defs/")), depth + 1) | kept
        if isinstance(fields := node.get("properties"), dict):
            kept["properties"] = {name: cleaned(each, depth + 1) for name, each in fields.items()}
        if "items" in node:
            kept["items"] = cleaned(node["items"], depth + 1)
        if isinstance(choices := node.get("anyOf") or node.get("oneOf"), list):
            kept["anyOf"] = [cleaned(each, depth + 1) for each in choices]
        return kept

    try:
        Draft202012Validator.check_schema(result := cleaned(schema, 0))
    except SchemaError:
        return {}
    return result


def _is_flat(value: Any) -> bool:
    values = value if isinstance(value, list) else [value]
    return not any(isinstance(each, dict | list) for each in values)
