"""Splits a docstring into a tool's description and what it says of each parameter."""

from __future__ import annotations

import re
import textwrap
from typing import Literal, TypeAlias

DocstringStyle: TypeAlias = Literal["google", "numpy", "sphinx"]

_PARAMETERS = "(?:keyword |other )?(?:args|arguments|params|parameters)"
_FOR_CALLERS = "returns|yields|raises|exceptions"
_INDENTED = r"(?:\n+[ \t]+\S.*)"

# Whole sections are cut out, and all the rest is the description. To build that from a parser's
# reading would lose whatever the parser does not understand.
_SECTIONS: dict[DocstringStyle, str] = {
    "google": rf"^(?:(?P<parameters>{_PARAMETERS})|{_FOR_CALLERS}):{_INDENTED}+",
    "numpy": rf"^(?:(?P<parameters>{_PARAMETERS})|{_FOR_CALLERS})\n-{{3,}}(?:\n(?!.+\n-{{3,}}).*)*",
    "sphinx": (
        r"^:(?:(?P<parameters>param|parameter|arg|argument|key|keyword)"
        rf"|type|rtype|returns?|raises?|yields?)\b[^:\n]*:.*(?:\n(?!\.\. )[^:\s].*|{_INDENTED})*"
    ),
}


def read_docstring(text: str, style: DocstringStyle | None) -> tuple[str, dict[str, str]]:
    """The description, with its warnings, notes and examples, and each parameter's own."""
    text = "\n".join(line.rstrip() for line in text.splitlines())
    if re.match(rf"{_PARAMETERS}:\n\S", text, re.IGNORECASE):  # Dedenting made its items flush.
        heading, _, items = text.partition("\n")
        text = f"{heading}\n{textwrap.indent(items, '    ')}"
    notes: dict[str, str] = {}
    for each in [style] if style else _SECTIONS:
        text = _without_sections(text, each, notes)
    return re.sub(r"\n{3,}", "\n\n", text).strip(), notes


def _without_sections(text: str, style: DocstringStyle, notes: dict[str, str]) -> str:
    def left_of(section: re.Match[str]) -> str:
        if not section["parameters"]:
            return ""
        if not (found := _parameters(section[0], style)):
            return section[0]
        notes.update(found)
        said = "\n".join(found.values())
        lines = [line.strip() for line in section[0].splitlines()[1:] if style == "google"]
        return "\n".join(line for line in lines if ":" not in line and line not in said)

    return re.sub(_SECTIONS[style], left_of, text, flags=re.IGNORECASE | re.MULTILINE)


def _parameters(section: str, style: DocstringStyle) -> dict[str, str]:
    import griffe

    if style == "google":
        section = re.sub(r"\n+", "\n", section, count=1)  # It allows no gap under a heading.
    kinds = griffe.DocstringSectionParameters | griffe.DocstringSectionOtherParameters
    return {
        parameter.name.lstrip("\\*"): parameter.description
        for found in griffe.parse(griffe.Docstring(f"Summary.\n\n{section}"), style, warnings=False)
        if isinstance(found, kinds)
        for parameter in found.value
    }
