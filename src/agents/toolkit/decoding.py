"""Turns a document's bytes into text, in the encoding that it declares."""

from __future__ import annotations

import codecs
import re

_META_CHARSET = re.compile(rb"""<meta[^>]+charset\s*=\s*["']?([\w-]+)""", re.I)


def decoded(data: bytes, *, html: bool, charset: str | None = None, errors: str = "strict") -> str:
    """A byte order mark counts first, then `charset`, then HTML's own tag. Else it is UTF-8."""
    if data.startswith(codecs.BOM_UTF8):
        charset = "utf-8-sig"
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        charset = "utf-16"
    elif html and not charset and (meta := _META_CHARSET.search(data[:4096])):
        charset = meta[1].decode()
    try:
        # As in browsers, Latin-1 means Windows' superset of it.
        is_latin = codecs.lookup(charset or "utf-8").name == "iso8859-1"
        return data.decode("cp1252" if is_latin else charset or "utf-8", errors)
    except LookupError:
        return data.decode(errors=errors)
