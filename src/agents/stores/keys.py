"""The keys that a process has, and the ledger of those that a database's values are under.

An encrypted value begins with a byte that UTF-8 never has and then its key's id, so plain values
and those of several keys can lie side by side while they are rotated.

The ledger is a JSON object from each key's id to its state. Each write checks it in the same
transaction, so none can be made under a key that the database does not know of.
"""

from __future__ import annotations

import base64
import hashlib
import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from agents._core.util import needs_extra
from agents.exceptions import StoreError, UserError

if TYPE_CHECKING:
    from agents.stores.cipher import Cipher

PLAIN_LEDGER = "{}"
IN_USE, RETIRED = "in use", "retired"
"""Any other state is a rotation's mark, and says that the key has not written since."""

HEADER_BYTES = 9
_ENCRYPTED = b"\xff"
_KEY = re.compile(r"[A-Za-z0-9+/_-]{43}=")
_HOW = "Make one with `openssl rand -base64 32`."


class Keys:
    """The first key writes and all of them read. With none, values are plain.

    A value is encrypted for a `name`: its conversation's id, or its annotation's collection.
    """

    def __init__(self, keys: Sequence[str | bytes] | None) -> None:
        self._ciphers = {} if keys is None else _ciphers(keys)
        self.header = next(iter(self._ciphers), b"")
        """What every value that is written begins with."""
        self.first = self.header.hex()

    def encrypt(self, name: str, data: bytes) -> bytes:
        if not self.header:
            return data
        return self.header + self._ciphers[self.header].encrypt(name, data)

    def decrypt(self, name: str, data: bytes, of: str = "Conversation") -> bytes:
        """Raises `StoreError` for want of a key, and `ValueError` for damage."""
        if data[:1] != _ENCRYPTED:
            return data
        if not (cipher := self._ciphers.get(data[:HEADER_BYTES])):
            raise self._lacking(f"{of} {name!r}")
        return cipher.decrypt(name, data[HEADER_BYTES:])

    def digest(self, data: bytes) -> bytes:
        if not self.header:
            return hashlib.sha256(data).digest()
        return self._ciphers[self.header].digest(data)

    def admitted(self, ledger: str) -> str:
        """The ledger as it must be before this process writes. Raises if it may not write."""
        states: dict[str, str] = json.loads(ledger)
        needed = {bytes.fromhex(id) for id, state in states.items() if state != RETIRED}
        if not needed <= self._ciphers.keys():
            raise self._lacking("The store")
        if states.get(self.first) == RETIRED:
            raise StoreError(
                "The first of keys= was retired when the store was rotated, and cannot write "
                "again. Put the newer key first."
            )
        return json.dumps(states | {self.first: IN_USE}) if self.first else ledger

    def _lacking(self, what: str) -> StoreError:
        if not self._ciphers:
            return StoreError(f"{what} is encrypted. Open the store with its keys=.")
        return StoreError(
            f"{what} is encrypted with a key that is not among keys=. Check the keys, and keep an "
            "old one in the list until rotate() has finished."
        )


def _ciphers(keys: Sequence[str | bytes]) -> dict[bytes, Cipher]:
    """By the header of the values that each writes."""
    if not isinstance(keys, list | tuple) or not keys:
        raise UserError(f"keys is a list of one or more keys, with the newest first. {_HOW}")
    with needs_extra("encryption"):
        from agents.stores.cipher import Cipher

    ciphers = [Cipher(_decoded(number, key)) for number, key in enumerate(keys, 1)]
    return {(_ENCRYPTED + cipher.id)[:HEADER_BYTES]: cipher for cipher in ciphers}


def _decoded(number: int, key: str | bytes) -> bytes:
    text = key.decode("utf-8", "replace") if isinstance(key, bytes) else key
    # A key that is read from a file may come with a byte order mark and a line's end.
    if not isinstance(text, str) or not (found := _KEY.fullmatch(text.strip("\ufeff \t\r\n"))):
        raise UserError(f"Key {number} of keys= is not 32 random bytes in base64. {_HOW}")
    return base64.urlsafe_b64decode(found[0])
