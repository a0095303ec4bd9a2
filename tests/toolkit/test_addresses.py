"""The rule as a pure function. Nothing here connects."""

import pytest

from agents import UserError
from agents.toolkit.addresses import is_allowed, networks

NOT_PUBLIC = """0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.100.100.200 127.0.0.1 127.255.255.254
168.63.129.16 169.254.169.254 172.16.0.1 172.31.255.255 192.0.0.192 192.0.2.1 192.168.1.1
198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:a00:1
64:ff9b::a00:1 64:ff9b:1::1 2001::1 2001:db8::1 2002:7f00:1:: fc00::1 fd00:ec2::254 fe80::1
fe80::1%eth0 fec0::1 ff02::1 ff0e::1 localhost 2130706433 0x7f.1 0177.0.0.1 127.1"""
PUBLIC = "1.1.1.1 172.32.0.1 100.128.0.1 2606:4700::1111 ::ffff:1.1.1.1 64:ff9b::101:101"


def test_only_public_addresses_pass():
    assert [address for address in [*NOT_PUBLIC.split(), ""] if is_allowed(address)] == []
    assert [address for address in PUBLIC.split() if not is_allowed(address)] == []


def test_allowing_a_network_allows_nothing_else():
    allowed = networks(["10.1.0.0/16", "::1"])
    assert all(is_allowed(a, allowed) for a in ("10.1.2.3", "::ffff:10.1.2.3", "::1", "1.1.1.1"))
    assert not any(is_allowed(a, allowed) for a in ("10.2.0.1", "127.0.0.1", "169.254.169.254"))


@pytest.mark.parametrize("allowed", ["10.0.0.0/8", ["intranet"], ["10.0.0.1/8"], True])
def test_a_bad_allowance_is_explained(allowed):
    with pytest.raises(UserError, match="list of IP addresses or networks"):
        networks(allowed)
