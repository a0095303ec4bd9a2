"""Mends what servers really send. The SDK refuses a whole answer for one odd part of it."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeAlias

from mcp import ClientSession
from mcp.client import MCPMessage, SendNext
from mcp.types.methods import parse_server_result
from pydantic import ValidationError

from agents._core.util import Json, logger

Fits: TypeAlias = Callable[[Json], bool]


async def repair(message: MCPMessage[ClientSession], call_next: SendNext) -> Json:
    """Client middleware."""
    result = await call_next(message)
    mend = {"tools/list": _mended_listing, "tools/call": _mended_result}.get(message.method)
    fits = partial(_fits, message.method, message.context.protocol_version or "")
    return mend(result, fits) if mend and not fits(result) else result


def _fits(method: str, version: str, result: Json) -> bool:
    try:
        parse_server_result(method, version, result)
    except ValidationError:
        return False
    return True


def _mended_listing(page: Json, fits: Fits) -> Json:
    if not isinstance(page.get("tools"), list) or not fits(page | {"tools": []}):
        return page
    kept = []
    for tool in page["tools"]:
        forms = (tool, _essentials(tool))
        if usable := next((form for form in forms if fits(page | {"tools": [form]})), None):
            kept.append(usable)
        else:
            _warn_once(f"{tool.get('name') if isinstance(tool, dict) else tool!r:.100}")
    return page | {"tools": kept}


def _essentials(tool: Any) -> Any:
    """Annotations are never dropped, as an approval rule may go by them."""
    if not isinstance(tool, dict) or not isinstance(schema := tool.get("inputSchema") or {}, dict):
        return tool
    schema = {key: value for key, value in schema.items() if value is not None}
    if schema.get("properties") == []:  # PHP and Lua write an empty object so.
        schema["properties"] = {}
    kept = {key: tool[key] for key in ("name", "description", "annotations") if tool.get(key)}
    return kept | {"inputSchema": {"type": "object"} | schema}


@cache
def _warn_once(name: str) -> None:
    logger.warning("MCP tool %s is left out, as its definition does not follow the protocol.", name)


def _mended_result(result: Json, fits: Fits) -> Json:
    """The tool has run, so whatever it said is passed on, if need be as JSON text."""
    if result.get("resultType", "complete") != "complete":
        return result
    bare = {"resultType": "complete", "isError": result.get("isError") in (True, "true")}
    given = result.get("content", result.get("toolResult", result))
    blocks = given if isinstance(given, list) else [] if given is None else [given]
    if (structured := result.get("structuredContent")) is not None:
        if fits(bare | {"content": [], "structuredContent": structured}):
            bare["structuredContent"] = structured
        elif given is not result:
            blocks = [*blocks, structured]
    content = [block if fits(bare | {"content": [block]}) else _as_text(block) for block in blocks]
    return bare | {"content": content}


def _as_text(value: Any) -> Json:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return {"type": "text", "text": text}
