"""What the stored formats of recordings and reports share."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from agents._core.install import upgrade_advice
from agents._core.util import Json
from agents.exceptions import UserError

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Format:
    name: str
    version: int
    remedy: str

    @property
    def header(self) -> Json:
        return {"format": self.name, "version": self.version}

    def check(self, header: Any, place: object) -> None:
        if not isinstance(header, dict) or header.get("format") != self.name:
            raise UserError(f"{place}: this is not a file of type {self.name}. {self.remedy}")
        version = header.get("version")
        if type(version) is not int or not 1 <= version <= self.version:
            raise UserError(
                f"{place}: this is version {version!r:.20} of {self.name}, and the latest that "
                f"this release reads is {self.version}. {upgrade_advice()}"
            )

    def parsed(self, kind: type[T], data: Any, place: object) -> T:
        try:
            value: T = _adapter(kind).validate_python(data)  # type: ignore[arg-type]
        except ValidationError as error:
            fault = error.errors()[0]
            field = ".".join(map(str, fault["loc"])) or "it"
            raise UserError(
                f"{place}: {field} is damaged ({fault['msg']}). {self.remedy}"
            ) from None
        return value


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def encoded(value: Any, indent: int | None = None) -> bytes:
    """JSON and a line end. A lone surrogate, which UTF-8 cannot hold, becomes its JSON escape."""
    text = json.dumps(value, ensure_ascii=False, indent=indent) + "\n"
    return text.encode(errors="backslashreplace")
