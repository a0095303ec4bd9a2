"""Reads `data:` URLs."""

from __future__ import annotations

import re
from typing import NamedTuple

# Browsers leave commas in a header, as in `video/webm;codecs=vp8,opus;base64,`.
_DATA_URL = re.compile(r"data:([^:]*?;base64(?=,)|[^,]*),?(.*)", re.DOTALL)


class DataUrl(NamedTuple):
    media_type: str
    parameters: list[str]
    """Such as `charset=utf-8`."""

    is_base64: bool
    data: str
    """As it was written: base64, or else percent-encoded."""


def data_url(text: str) -> DataUrl | None:
    """None for any other URL, and for bare base64."""
    if not (found := _DATA_URL.fullmatch(text)):
        return None
    media_type, *options = found[1].split(";")
    parameters = [option for option in options if option.lower() != "base64"]
    return DataUrl(media_type, parameters, parameters != options, found[2])
