"""The answers that people give about calls: to approve one, or to settle one in doubt."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias

from agents._core.tool_output import CallResult, to_plain
from agents._core.util import MaybeAwaitable
from agents.exceptions import UnresolvedCall, UserError

Resolution: TypeAlias = Literal["retry", "skip"] | CallResult
Resolve: TypeAlias = Resolution | Mapping[str, Resolution]
Resolver: TypeAlias = Callable[[UnresolvedCall], MaybeAwaitable[Resolution | None]]


def arguments_json(arguments: Mapping[str, Any] | str | None) -> str | None:
    if arguments is None or isinstance(arguments, str):
        return arguments
    try:
        by_name = dict(arguments)
    except (TypeError, ValueError):
        raise UserError(f"arguments is a dict by name, not {arguments!r:.100}.") from None
    return json.dumps(to_plain(by_name), ensure_ascii=False)
