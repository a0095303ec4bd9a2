"""Puts stand-ins in the place of pieces of text, in messages and in data."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from agents.messages import Content, Item, Message, ToolCall, ToolResult, arguments_value

Masks: TypeAlias = Mapping[str, str]
"""For each piece of text, what takes its place."""


def masked_text(text: str, masks: Masks) -> str:
    """In one pass and the longest first, so that no stand-in is masked in its turn."""
    found = sorted((each for each in masks if each and each in text), key=len, reverse=True)
    return re.sub("|".join(map(re.escape, found)), lambda m: masks[m[0]], text) if found else text


def masked_data(data: Any, masks: Masks) -> Any:
    """Of plain data. A number that is masked becomes text."""
    if isinstance(data, dict):
        return {masked_text(key, masks): masked_data(each, masks) for key, each in data.items()}
    if isinstance(data, list):
        return [masked_data(each, masks) for each in data]
    if isinstance(data, str):
        return masked_text(data, masks)
    masked = masked_text(text := json.dumps(data), masks)
    return data if masked == text else masked


def masked_json(text: str, masks: Masks) -> str:
    """JSON stays valid, and its escapes hide nothing."""
    if not isinstance(data := arguments_value(text), dict | list):
        return masked_text(text, masks)
    masked = masked_data(data, masks)
    return masked_text(text, masks) if masked == data else json.dumps(masked, ensure_ascii=False)


def masked_content(content: Content, masks: Masks) -> Content:
    if isinstance(content, str):
        return masked_json(content, masks)
    return [p | {"text": masked_json(p["text"], masks)} if "text" in p else p for p in content]


def masked_item(item: Item, masks: Masks) -> Item:
    match item:
        case Message():
            return replace(item, content=masked_content(item.content, masks))
        case ToolCall():
            return replace(item, arguments=masked_json(item.arguments, masks))
        case ToolResult():
            return replace(item, output=masked_content(item.output, masks))
    return item


def masked_input(input: str | Sequence[Item], masks: Masks) -> str | tuple[Item, ...]:
    if isinstance(input, str):
        return masked_json(input, masks)
    return tuple(masked_item(item, masks) for item in input)
