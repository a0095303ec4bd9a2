"""Reads the `mcpServers` JSON that desktop clients and editors keep."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import jsonc  # type: ignore[import-untyped]
from dotenv import dotenv_values

from agents._core.names import did_you_mean
from agents._core.util import Json, logger
from agents.exceptions import UserError
from agents.mcp.base import MCPServer
from agents.mcp.policies import approval_rule, checked_lists, create_static_tool_filter
from agents.mcp.server import MCPServerSse, MCPServerStdio, MCPServerStreamableHttp
from agents.mcp.variables import Variables, project_of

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
    "blockedTools": "disabledTools",
    "allowedTools": "includeTools",
    "enabledTools": "includeTools",
    "tools": "includeTools",
}
_STDIO_KEYS, _HTTP_KEYS = ("command", "args", "env", "cwd"), ("url", "headers")
_RESTRICTIONS = ("disabled", "enabled", "includeTools", "disabledTools")
# To ignore one of these, or a slip for a restriction, would let more run than the file allows.
_RESTRICTS = re.compile(r"tool|sandbox|(?<!auto)approv", re.IGNORECASE)


def load_mcp_servers(
    source: str | os.PathLike[str] | Mapping[str, Any],
    *,
    inputs: Mapping[str, str] | None = None,
    **options: Any,
) -> list[MCPServer]:
    """The servers of a JSON file, or of its contents as a dict. They are not yet connected.

    Connecting runs the commands that the file names, so load only a file that you trust.

    The file may have comments and trailing commas. Servers are read from `mcpServers` or `servers`:
    at the top, under `mcp`, and under the current directory in `projects`. An entry takes:

    - `command`, `args`, `env`, `envFile` and `cwd`, which by default is the workspace folder.
    - `url` (or `serverUrl`, `httpUrl`) and `headers`.
    - `type` (or `transport`): `stdio`, `http` or `sse`. A URL that ends in `/sse` implies `sse`.
    - `disabled` or `enabled`.
    - `includeTools` (or `tools`, `allowedTools`, `enabledTools`), and `disabledTools` (or
      `excludeTools`, `blockedTools`).

    Another key is ignored with a warning, or is an error if it may be meant as a restriction.

    Values may use `${NAME}`, `${env:NAME}`, `${NAME:-default}`, `${input:ID}`, `${userHome}`,
    `${pathSeparator}`, `${/}`, `${workspaceFolder}`, `${workspaceFolderBasename}` and
    `${CLAUDE_PROJECT_DIR}`. The workspace is the project of a `.mcp.json`, or of a file in its
    `.vscode`, `.cursor`, `.claude`, `.gemini` or `.roo`, and otherwise the current directory.

    A tool that `options` name must be on one of the servers. While that cannot be checked, because
    a server has not answered, every tool needs approval.

    Args:
        inputs: By id, the values of `${input:ID}`, for which an editor would prompt.
        options: Keywords for every server, such as `require_approval` or `cache_tools_list`.
    """
    if isinstance(source, Mapping):
        label, data, project = "The MCP configuration", source, None
    else:
        label = os.fspath(source)
        data, project = _read(label), project_of(Path(label).expanduser())
    sections = _sections(data)
    found = [each[key] for each in sections for key in ("servers", "mcpServers") if key in each]
    if not found or not all(isinstance(entries, Mapping) for entries in found):
        raise UserError(f'{label} should have the form {{"mcpServers": {{"NAME": {{...}}}}}}.')
    variables = Variables(project, _default_inputs(sections) | dict(inputs or {}))
    servers = []
    for name, entry in {name: each[name] for each in found for name in each}.items():
        try:
            if _is_enabled(settings := _settings(entry)):
                servers.append(_server(name, settings, variables, options))
        except UserError as error:
            raise UserError(f"{label}, server {name!r}: {error}") from None
    for server in servers:
        server._loaded_with, server._shared_names = tuple(servers), _names_in(options)
    return servers


def _read(path: str) -> Any:
    if path.lstrip().startswith("{"):  # Not quoted back, as it may hold keys.
        raise UserError("load_mcp_servers takes a path or a dict. For text, use json.loads first.")
    try:
        data = Path(path).expanduser().read_bytes()
        text = data.decode(json.detect_encoding(data))
        return jsonc.loads(text, object_pairs_hook=_each_key_once)
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None
    except json.JSONDecodeError as error:
        raise UserError(f"{path} is not JSON: {error.msg}, {_place(error, text)}.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} cannot be read: {error}. It must be JSON in UTF-8.") from None
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def _place(error: json.JSONDecodeError, text: str) -> str:
    """The error counts lines without the comments. Values are not quoted, as they may be secret."""
    before = error.doc[: error.pos]
    if text.startswith(before.rstrip()):
        line = text.count("\n", 0, error.pos) + 1
        return f"at line {line}"
    keys = re.findall(r'"([^"\n]{1,100})"\s*:', before)[-3:]
    return f"after the keys {', '.join(keys)}" if keys else "before the first key"


def _sections(data: Any) -> list[Mapping[str, Any]]:
    """Where servers may be: the top, VS Code's settings, and Claude Code's part for this folder."""
    if not isinstance(data, Mapping):
        return []
    projects = data.get("projects")
    local = projects.get(Path.cwd().as_posix()) if isinstance(projects, Mapping) else None
    return [each for each in (data, data.get("mcp"), local) if isinstance(each, Mapping)]


def _default_inputs(sections: list[Mapping[str, Any]]) -> dict[str, str]:
    return {
        str(each.get("id")): str(each["default"])
        for section in sections
        if isinstance(declared := section.get("inputs"), list)
        for each in declared
        if isinstance(each, Mapping) and "default" in each
    }


def _names_in(options: Json) -> frozenset[str]:
    rule, lists = approval_rule(options.get("require_approval")), options.get("tool_filter")
    blocked = checked_lists(lists).get("blocked_tool_names") if isinstance(lists, Mapping) else ()
    return frozenset([*(rule if isinstance(rule, dict) else ()), *(blocked or ())])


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


def _server(name: str, settings: Json, variables: Variables, options: Json) -> MCPServer:
    if ("command" in settings) == ("url" in settings):
        raise UserError('It needs either a "command" or a "url".')
    keys = _STDIO_KEYS if "command" in settings else _HTTP_KEYS
    params = {key: variables.expand(settings[key]) for key in keys if key in settings}
    _check_keys(name, settings, [*keys, "type", "envFile", *_RESTRICTIONS])
    if "command" in params:
        params = _in_project(params, variables.expand(settings.get("envFile")), variables.project)
    included = settings.get("includeTools")
    lists = create_static_tool_filter(
        None if included == ["*"] else included, settings.get("disabledTools")
    )
    if lists and options.get("tool_filter") is not None:
        raise UserError("It has lists of tools, which tool_filter= would replace. Keep one.")
    options = options | {"tool_filter": lists} if lists else options
    server: MCPServer = _transport(settings.get("type"), params)(params, name=name, **options)
    return server


def _check_keys(name: str, settings: Json, known: list[str]) -> None:
    for key in (str(key) for key in settings if key not in known):
        hint = did_you_mean(key, known)
        is_slip = get_close_matches(key.lower(), _RESTRICTIONS, cutoff=0.75)
        if is_slip or (_RESTRICTS.search(key) and settings[key]):
            raise UserError(
                f"{key!r} is not known, and may be meant to restrict the server.{hint} "
                "Correct or remove it."
            )
        logger.warning("MCP server %r: %r is ignored.%s", name, key, hint)


def _in_project(params: Json, env_file: object, project: Path | None) -> Json:
    """An editor starts a project's servers in the project's folder."""
    if project and isinstance(cwd := params.get("cwd", ""), str):
        params = params | {"cwd": str(project / cwd)}
    if env_file is None or not isinstance(env := params.get("env", {}), dict):
        return params
    path = (project or Path()) / str(env_file)
    try:
        with path.open(encoding="utf-8-sig") as stream:
            found = dotenv_values(stream=stream)
    except (OSError, ValueError) as error:
        problem = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise UserError(f"Its envFile, {path}, cannot be read: {problem}.") from None
    return params | {"env": {k: v for k, v in found.items() if v is not None} | env}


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
