"""Reads the `mcpServers` JSON that desktop clients and editors keep."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agents._util import Json, logger
from agents.exceptions import UserError
from agents.mcp.base import MCPServer
from agents.mcp.policies import create_static_tool_filter
from agents.mcp.server import MCPServerSse, MCPServerStdio, MCPServerStreamableHttp
from agents.names import did_you_mean

_TRANSPORTS: dict[str, Any] = {
    "stdio": MCPServerStdio,
    "sse": MCPServerSse,
    "http": MCPServerStreamableHttp,
    "streamablehttp": MCPServerStreamableHttp,
}
# Other clients' words for the same things.
_SYNONYMS = {
    "serverUrl": "url",
    "httpUrl": "url",
    "transport": "type",
    "transportType": "type",
    "excludeTools": "disabledTools",
}
_STDIO_KEYS, _HTTP_KEYS = ("command", "args", "env", "cwd"), ("url", "headers")
_COMMON_KEYS = ("type", "disabled", "enabled", "includeTools", "disabledTools")
_VARIABLE = re.compile(r"\$\{(?:env:)?([^{}]*?)(?::-([^{}]*))?\}")


def load_mcp_servers(
    source: str | os.PathLike[str] | Mapping[str, Any], **options: Any
) -> list[MCPServer]:
    """The servers of a JSON file, or of its contents as a dict. They are not yet connected.

    Connecting runs the commands that the file names, so load only a file that you trust.

    Args:
        options: Keywords for every server, such as `require_approval` or `cache_tools_list`.
    """
    label = "The MCP configuration" if isinstance(source, Mapping) else os.fspath(source)
    data = source if isinstance(source, Mapping) else _read(label)
    entries = data.get("mcpServers", data.get("servers")) if isinstance(data, Mapping) else None
    if not isinstance(entries, Mapping):
        raise UserError(f'{label} should have the form {{"mcpServers": {{"NAME": {{...}}}}}}.')
    servers = []
    for name, entry in entries.items():
        try:
            if _is_enabled(settings := _settings(entry)):
                servers.append(_server(name, settings, options))
        except UserError as error:
            raise UserError(f"{label}, server {name!r}: {error}") from None
    return servers


def _read(path: str) -> Any:
    if path.lstrip().startswith("{"):  # Not quoted back, as it may hold keys.
        raise UserError("load_mcp_servers takes a path or a dict. For text, use json.loads first.")
    try:
        return json.loads(Path(path).expanduser().read_bytes(), object_pairs_hook=_each_key_once)
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(
            f"{path} cannot be read: {error}. "
            "It must be JSON in UTF-8, with no comments or trailing commas."
        ) from None
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def _each_key_once(pairs: list[tuple[str, Any]]) -> Json:
    found: Json = {}
    for key, value in pairs:
        if key in found:
            raise UserError(f"{key!r} is given twice. Keep one.")
        found[key] = value
    return found


def _settings(entry: object) -> Json:
    if not isinstance(entry, Mapping):
        raise UserError('It should be an object with a "command" or a "url".')
    given: Json = {key: value for key, value in entry.items() if value is not None}
    return _each_key_once([(_SYNONYMS.get(key, key), value) for key, value in given.items()])


def _is_enabled(settings: Json) -> bool:
    enabled, disabled = settings.get("enabled", True), settings.get("disabled", False)
    if not (isinstance(enabled, bool) and isinstance(disabled, bool)):
        raise UserError('"disabled" and "enabled" are true or false, with no quotes.')
    return enabled and not disabled


def _server(name: str, settings: Json, options: Json) -> MCPServer:
    if ("command" in settings) == ("url" in settings):
        raise UserError('It needs either a "command" or a "url".')
    keys = _STDIO_KEYS if "command" in settings else _HTTP_KEYS
    params = {key: _expanded(settings[key]) for key in keys if key in settings}
    known = [*keys, *_COMMON_KEYS]
    for key in settings:
        if key not in known:
            logger.warning("MCP server %r: %r is ignored.%s", name, key, did_you_mean(key, known))
    lists = create_static_tool_filter(settings.get("includeTools"), settings.get("disabledTools"))
    if lists and options.get("tool_filter") is not None:
        raise UserError("It has lists of tools, which tool_filter= would replace. Keep one.")
    options = options | {"tool_filter": lists} if lists else options
    server: MCPServer = _transport(settings.get("type"), params)(params, name=name, **options)
    return server


def _transport(given: object, params: Json) -> Any:
    is_sse = re.search(r"/sse/?(\?|$)", str(params.get("url")))
    implied = "stdio" if "command" in params else "sse" if is_sse else "http"
    kind = re.sub(r"[-_ ]", "", str(given or implied)).lower()
    if kind not in _TRANSPORTS or (kind == "stdio") != (implied == "stdio"):
        raise UserError(
            f'Its type cannot be {given!r:.50}. A "command" is "stdio", '
            'and a "url" is "http" or "sse".'
        )
    return _TRANSPORTS[kind]


def _expanded(value: Any) -> Any:
    match value:
        case str():
            return _VARIABLE.sub(_value_of, value)
        case bool():
            return json.dumps(value)
        case list():
            return [_expanded(entry) for entry in value]
        case Mapping():
            return {key: _expanded(entry) for key, entry in value.items()}
    return value


def _value_of(reference: re.Match[str]) -> str:
    variable, default = reference.groups()
    value = os.environ.get(variable)
    if default is not None:
        return value or default
    if value is None:
        raise UserError(
            f"The environment variable {variable} is not set. "
            f"Set it, or give a default: ${{{variable}:-VALUE}}."
        )
    return value
