"""Encrypts a store's values with AES-256-GCM, under a key derived for each conversation."""

from __future__ import annotations

import hmac
import os
from functools import lru_cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

_NONCE_BYTES = 12
_KEPT_CONVERSATIONS = 256


class Cipher:
    """One of the user's keys. A value decrypts only in the conversation it was written for."""

    def __init__(self, key: bytes) -> None:
        self._key = key
        self.id = self._derive(b"id")
        self._digest_key = self._derive(b"digest")
        self._aead = lru_cache(_KEPT_CONVERSATIONS)(self._aead_for)

    def encrypt(self, conversation_id: str, data: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._aead(conversation_id).encrypt(nonce, data, None)

    def decrypt(self, conversation_id: str, data: bytes) -> bytes:
        nonce, rest = data[:_NONCE_BYTES], data[_NONCE_BYTES:]
        try:
            return self._aead(conversation_id).decrypt(nonce, rest, None)
        except InvalidTag:
            raise ValueError("an encrypted value is not as it was written") from None

    def digest(self, data: bytes) -> bytes:
        """Without the key, it cannot confirm a guess at the data."""
        return hmac.digest(self._digest_key, data, "sha256")

    def _aead_for(self, conversation_id: str) -> AESGCM:
        # So that no one key comes near the limit of 2**32 random nonces.
        return AESGCM(self._derive(b"conversation " + conversation_id.encode()))

    def _derive(self, purpose: bytes) -> bytes:
        return HKDFExpand(SHA256(), 32, b"handoff-agents store " + purpose).derive(self._key)
