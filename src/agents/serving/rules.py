"""Which requests a server accepts. Nothing here does any I/O."""

from __future__ import annotations

import hmac
import ipaddress
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from agents.exceptions import UserError
from agents.serving.refusal import Refusal

MAX_BODY_BYTES = 4 * 1024 * 1024
MAX_BODY_VALUES = 20_000
"""Parsing costs little for each byte of a string, and a thousand times more for each value."""

_BOMS_AND_SPACE = b"\xef\xbb\xbf\xfe\xff\0 \t\r\n"
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_HOST_HEADER = re.compile(r"(\[[0-9a-f:.]+\]|[a-z0-9._-]+)(?::\d+)?")
_HOST_PATTERN = re.compile(r"\*|(\*\.)?[a-z0-9._-]+")
_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://[^/*\s]+")


@dataclass(frozen=True)
class Rules:
    """The checked form of `GuardOptions`."""

    token: str | None = field(default=None, repr=False)
    allowed_hosts: Sequence[str] = ()
    allowed_origins: Sequence[str] = ()
    max_body_bytes: int = MAX_BODY_BYTES
    own_auth: bool = False
    public_paths: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.token is not None:
            # One read from a file may come with a byte-order mark and a line end.
            token = self.token.removeprefix("\ufeff").strip()
            if not re.fullmatch(r"[!-~]+", token):
                raise UserError(
                    "A token is printable ASCII with no spaces, and is not empty. "
                    "secrets.token_urlsafe() makes a good one."
                )
            object.__setattr__(self, "token", token)
        self._keep_list("allowed_hosts", _HOST_PATTERN, "example.com or *.example.com")
        self._keep_list("allowed_origins", _ORIGIN, "https://chat.example.com")
        if self.max_body_bytes < 1:
            raise UserError(f"max_body_bytes must be positive, not {self.max_body_bytes}.")

    def _keep_list(self, name: str, shape: re.Pattern[str], example: str) -> None:
        given = getattr(self, name)
        if isinstance(given, str):
            raise UserError(f"{name} takes a list, as in [{given!r}].")
        tidied = tuple(each.lower().removesuffix("/") for each in given)
        for each in tidied:
            if not shape.fullmatch(each):  # This is also said of the command's flags.
                raise UserError(f"Write each of {name} as {example}, not {each!r}.")
        object.__setattr__(self, name, tidied)

    def check_address(self, host: str) -> None:
        """Raise unless a server with these rules may listen on `host`."""
        if not (self.token or self.own_auth or is_loopback(host)):
            raise UserError(
                f"Other machines can reach {host!r}, so pass token=. "
                "If you authenticate callers yourself, pass own_auth=True."
            )

    def site_refusal(self, scope: Mapping[str, Any]) -> Refusal | None:
        """Keeps out other sites' pages, which a user's browser would let call a local server."""
        host, origin = header(scope, b"host").lower(), header(scope, b"origin").lower()
        if not self._answers_to(host):
            remedy = "This server does not answer to that Host. Add it to allowed_hosts."
            return Refusal(421, "host_not_allowed", remedy)
        if origin and origin not in (f"http://{host}", f"https://{host}", *self.allowed_origins):
            remedy = "Pages from that Origin may not call this server. Add it to allowed_origins."
            return Refusal(403, "origin_not_allowed", remedy)
        return None

    def caller_refusal(self, scope: Mapping[str, Any]) -> Refusal | None:
        """Keeps out callers without the token or, if there is none, those on other machines."""
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        if scope.get("method") in ("GET", "HEAD") and path in self.public_paths:
            return None
        if self.token:
            scheme, _, given = header(scope, b"authorization").partition(" ")
            matches = hmac.compare_digest(given.strip().encode(), self.token.encode())
            if not matches or scheme.lower() != "bearer":
                return Refusal(401, "unauthorized", "Send the header Authorization: Bearer TOKEN.")
        elif not (self.own_auth or _is_local(scope)):
            remedy = "This server has no token, so it answers on loopback only. Give it token=."
            return Refusal(403, "token_not_set", remedy)
        return None

    def _answers_to(self, host: str) -> bool:
        if not (match := _HOST_HEADER.fullmatch(host)):
            return False
        name = match[1].strip("[]").removesuffix(".")
        # DNS rebinding needs a name, so an address is always safe.
        if name == "localhost" or _address(name):
            return True
        return any(
            name.endswith(allowed[1:]) if allowed.startswith("*") else name == allowed
            for allowed in self.allowed_hosts
        )


def shape_refusal(body: bytes, content_type: str) -> Refusal | None:
    """Keeps out JSON that would cost far more to parse and check than its size suggests."""
    is_json = "json" in content_type.lower() or body.lstrip(_BOMS_AND_SPACE)[:1] in b"[{"
    if not is_json or _count_values(body) <= MAX_BODY_VALUES:
        return None
    rest, strings = _STRING.subn(b"", body, count=2 * MAX_BODY_VALUES + 1)
    is_wide = b"\0" in body[:4]  # Python reads UTF-16 and 32, where any byte may look like a quote.
    if not is_wide and strings <= 2 * MAX_BODY_VALUES and _count_values(rest) <= MAX_BODY_VALUES:
        return None
    return Refusal(413, "body_too_large", f"A request body may have {MAX_BODY_VALUES} JSON values.")


def _count_values(text: bytes) -> int:
    return sum(map(text.count, (b",", b"[", b"{")))


def header(scope: Mapping[str, Any], name: bytes) -> str:
    """A request header, or "". Repeats are joined, so that they match nothing."""
    return ", ".join(value.decode("latin-1") for key, value in scope["headers"] if key == name)


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach the address. No name is looked up."""
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _is_local(scope: Mapping[str, Any]) -> bool:
    # Behind a proxy on this machine the connection is local, but the caller it names is not.
    server, client = scope.get("server"), scope.get("client")
    from_afar = client and _address(client[0]) and not is_loopback(client[0])
    return bool(server and is_loopback(server[0]) and not from_afar)
