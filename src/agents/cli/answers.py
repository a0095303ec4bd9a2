"""Turns what someone types into the value that a tool's question asks for."""

from __future__ import annotations

import json
from typing import Any

from agents._core.util import Json
from agents.cli import terminal
from agents.cli.prompts import ask

_YES_OR_NO = {"y": True, "yes": True, "true": True, "n": False, "no": False, "false": False}
_KINDS = {
    "boolean": "yes or no",
    "integer": "a whole number",
    "number": "a number",
    "array": "a JSON list",
    "object": "a JSON object",
}
_MAX_DEPTH = 4


def ask_for(schema: Json) -> list[Any]:
    """The answer in a list, which is empty if it is left for later. A form is asked by field."""
    forms = _forms(schema, schema)
    fields = forms[0].get("properties") if len(forms) == 1 else None
    if not fields:
        text = ask(_prompt("Answer", forms, "nothing for later"))
        return [_value(text, forms)] if text else []
    answer = {}
    for name, field in fields.items():
        is_required, kinds = name in forms[0].get("required", ()), _forms(field, schema)
        if text := ask(_prompt(name, kinds, "nothing for later" if is_required else "optional")):
            answer[name] = _value(text, kinds)
        elif is_required:
            return []
    return [answer]


def value_of(text: str, schema: Json) -> Any:
    """Text that does not fit is left as it is, for the conversation to refuse."""
    return _value(text, _forms(schema, schema))


def hint_for(schema: Json) -> str:
    return _hint(_forms(schema, schema))


def _forms(schema: Any, root: Json, depth: int = 0) -> list[Json]:
    """The members of a union, with references into `root` followed."""
    if not isinstance(schema, dict) or depth > _MAX_DEPTH:
        return [{}]
    if reference := schema.get("$ref"):
        members = [root.get("$defs", {}).get(reference.removeprefix("#/$defs/"))]
    elif isinstance(kinds := schema.get("type"), list):
        members = [schema | {"type": kind} for kind in kinds]
    elif not (members := schema.get("anyOf") or schema.get("oneOf") or []):
        return [schema]
    return [form for member in members for form in _forms(member, root, depth + 1)]


def _choices(form: Json) -> list[Any]:
    return [form["const"]] if "const" in form else form.get("enum", [])


def _value(text: str, forms: list[Json]) -> Any:
    choices = [choice for form in forms for choice in _choices(form)]
    for fold in (str, str.casefold):
        if chosen := [choice for choice in choices if fold(str(choice)) == fold(text)]:
            return chosen[0]
    kinds = [form.get("type", "string") for form in forms if not _choices(form)]
    if "string" in kinds:
        return text
    if "boolean" in kinds and text.lower() in _YES_OR_NO:
        return _YES_OR_NO[text.lower()]
    try:  # NaN and Infinity stay text: as numbers, they would pass a check of their range.
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text


def _hint(forms: list[Json]) -> str:
    hints = (
        ", ".join(map(str, _choices(form)))
        or form.get("format")
        or _KINDS.get(form.get("type", ""))
        for form in forms
    )
    return terminal.brief(", ".join(filter(None, hints)))


def _prompt(name: str, forms: list[Json], if_empty: str) -> str:
    hints = "; ".join(filter(None, [_hint(forms), if_empty]))
    return terminal.safe(f"{terminal.brief(name)} ({hints}):")
