"""The local call that stands for a remote agent's question to the user."""

from __future__ import annotations

import json
from typing import Any

from agents.a2a.briefing import ANSWER, QUESTION_TOOL_NAME
from agents.nesting.questions import ask_user
from agents.tool import FunctionTool
from agents.tool_context import ToolContext


async def _ask(context: ToolContext[Any], arguments: str) -> str:
    """The remote agent's next turn passes the answer on. If there is none, that asks again."""
    asked = json.loads(arguments)
    ended = await ask_user(context, "question", asked["question"], asked["answer_schema"])
    return json.dumps({ANSWER: ended.output} if ended.status == "ok" else {}, ensure_ascii=False)


QUESTION_TOOL = FunctionTool(
    QUESTION_TOOL_NAME,
    "Stands for a question that a remote agent has for the user.",
    {
        "type": "object",
        "properties": {"question": {"type": "string"}, "answer_schema": {"type": "object"}},
        "required": ["question", "answer_schema"],
    },
    _ask,
    False,
    failure_error_function=None,
    idempotent=True,
)
"""No language model is ever offered it."""
