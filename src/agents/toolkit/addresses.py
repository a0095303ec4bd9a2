"""The rule for which IP addresses a fetch may connect to."""

from __future__ import annotations

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from agents.exceptions import UserError

Networks = tuple[IPv4Network | IPv6Network, ...]

_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Some versions of Python call these global, though they are not on the open internet.
_SPECIAL = tuple(
    ip_network(network)
    for network in (
        "168.63.129.16/32",  # Azure's host agent.
        "192.0.0.0/24",  # Protocol assignments.
        "192.88.99.0/24",  # 6to4 relays.
        "2001::/23",  # Protocol assignments, with Teredo's tunnels to IPv4.
        "2002::/16",  # 6to4's tunnels to IPv4.
        "3fff::/20",  # Documentation.
    )
)


def networks(allowed: Iterable[str]) -> Networks:
    remedy = 'allow= is a list of IP addresses or networks, such as ["10.1.0.0/16"]'
    if isinstance(allowed, str) or not isinstance(allowed, Iterable):
        raise UserError(f"{remedy}.")
    try:
        return tuple(ip_network(network) for network in allowed)
    except ValueError as error:
        raise UserError(f"{remedy}: {error}.") from None


def is_allowed(address: str, allowed: Networks = ()) -> bool:
    """Whether this is a public address or an allowed one. What is no address at all is not."""
    try:
        ip = _destination(ip_address(address))
    except ValueError:
        return False
    if any(ip in network for network in allowed):
        return True
    if ip.version == 6 and ip not in _GLOBAL_UNICAST:
        return False
    return ip.is_global and not ip.is_multicast and not any(ip in network for network in _SPECIAL)


def _destination(ip: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """The IPv4 address that an IPv6 one stands for, if it does."""
    if isinstance(ip, IPv4Address):
        return ip
    return IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip
