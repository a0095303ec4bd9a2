"""The `${...}` variables that editors allow in their MCP files."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents.exceptions import UserError

_VARIABLE = re.compile(r"\$\{(?:(env|input):(?!-))?([^{}]*?)(?::-([^{}]*))?\}")
_EDITOR_FOLDERS = (".vscode", ".cursor", ".claude", ".gemini", ".roo")


def project_of(file: Path) -> Path | None:
    """The folder of the project that an editor keeps this file for. A user's own file has none."""
    folder = file.absolute().parent
    if folder.name in _EDITOR_FOLDERS:
        return None if folder.parent == Path.home() else folder.parent
    return folder if file.name == ".mcp.json" else None


@dataclass(frozen=True)
class Variables:
    project: Path | None
    inputs: Mapping[str, str]

    def expand(self, value: Any) -> Any:
        match value:
            case str():
                return _VARIABLE.sub(self._value_of, value)
            case bool():
                return json.dumps(value)
            case list():
                return [self.expand(entry) for entry in value]
            case Mapping():
                return {key: self.expand(entry) for key, entry in value.items()}
        return value

    def _value_of(self, reference: re.Match[str]) -> str:
        kind, name, default = reference.groups()
        if kind == "input":
            value, remedy = self.inputs.get(name), f"Pass inputs={{{name!r}: ...}}."
        else:
            value = (not kind and self._predefined(name)) or os.environ.get(name)
            remedy = f"Set it in the environment, or give a default: ${{{name}:-VALUE}}."
        if default is not None:
            return value or default
        if value is None:
            what = "input" if kind == "input" else "variable"
            raise UserError(f"The {what} {name} is not set. {remedy}")
        return value

    def _predefined(self, name: str) -> str | None:
        workspace = self.project or Path.cwd()
        match name:
            case "workspaceFolder" | "workspaceRoot" | "cwd" | "CLAUDE_PROJECT_DIR":
                return str(workspace)
            case "workspaceFolderBasename":
                return workspace.name
            case "userHome":
                return str(Path.home())
            case "pathSeparator" | "/":
                return os.sep
        return None
