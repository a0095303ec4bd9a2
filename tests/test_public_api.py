"""The promises of docs/stability.md: the manual's names stay, and formats have fixtures."""

import json
import re
from importlib.metadata import version

import pytest

import agents
from tests.support import public_api as api
from tests.support.public_api import PINNED, ROOT, Page, Source


@pytest.mark.slow
def test_what_the_released_manual_shows_is_there_or_in_the_changelog():
    pinned = json.loads(PINNED.read_text())
    assert {"agents.handoff(returns=)", "agents run --json", "GET /health"} < set(pinned)
    gone = api.missing(pinned, Source(ROOT / "src"), api.commands(), api.routes())
    broken = gone and api.unannounced(gone, (ROOT / "CHANGELOG.md").read_text())
    assert not broken, "Put these back, or name each in backticks in CHANGELOG.md's upgrade steps."


def test_the_version_is_the_distributions():
    assert agents.__version__ == version("handoff-agents")


def test_each_stored_format_has_a_fixture_and_a_test():
    section = (ROOT / "docs" / "stability.md").read_text().split("## Stored formats")[1]
    rows = re.findall(r"^\|.*", section, re.M)[2:]
    assert rows
    for row in rows:
        *fixtures, test = (ROOT / path for path in re.findall(r"`(tests/.*?)`", row))
        assert fixtures and all(fixture.is_file() for fixture in fixtures), row
        assert "def test_" in test.read_text(), row


# The check must be able to fail.

SHOP = """
from dataclasses import dataclass
from typing import TypedDict, Unpack

__all__ = ["Order", "Receipt", "buy", "unshown"]

class Options(TypedDict, total=False):
    gift: bool
    rush: bool

class _Priced:
    def total(self, tax=0, **others): ...

@dataclass
class Order(_Priced):
    item: str
    count: int = 1

class Receipt:
    def __init__(self, number):
        self.number, self.printer = number, None
        self.paid = True

async def buy(order, limit=5, **options: Unpack[Options]) -> Receipt: ...
def unshown(): ...
"""
MANUAL = """
```python
from shop.parts import Order, buy

receipt = await buy(Order(item="lamp"), gift=True)
print(receipt.paid)
```

`limit` caps the price, which is `order.total(tax=)`. See `shop sell --all`, and `GET /orders/ID`.
"""
COMMANDS = {"shop": set(), "shop sell": {"--all", "--quiet"}, "shop dust": set()}
ROUTES = {"GET /orders/{}", "DELETE /orders/{}"}


@pytest.fixture
def gone(tmp_path):
    """What the manual shows of the shop, and a changed shop lacks."""

    def source(text):
        (tmp_path / "shop").mkdir(exist_ok=True)
        (tmp_path / "shop" / "__init__.py").touch()
        (tmp_path / "shop" / "parts.py").write_text(text)
        return Source(tmp_path, "shop")

    (tmp_path / "manual.md").write_text(MANUAL)
    pages = [Page(tmp_path / "manual.md")]
    pinned = api.names_shown(source(SHOP), pages)
    pinned |= api.commands_shown(COMMANDS, pages) | api.routes_shown(ROUTES, pages)

    def gone(old="", new="", commands=COMMANDS, routes=ROUTES):
        assert old in SHOP
        return api.missing(pinned, source(SHOP.replace(old, new)), commands, routes)

    return gone


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("def buy", "def purchase", "buy"),
        ("def total", "def sum", "Order.total"),
        ("tax=0, ", "", "Order.total(tax=)"),
        ("item: str", "thing: str", "Order(item=)"),
        ("limit=5", "most=5", "buy(limit=)"),
        ("gift: bool", "wrap: bool", "buy(gift=)"),
        ("self.paid", "self.settled", "Receipt.paid"),
    ],
)
def test_a_break_is_found(gone, old, new, name):
    assert gone(old, new) == [f"shop.parts.{name}"]


def test_so_is_a_lost_command_flag_or_route(gone):
    assert gone(commands={"shop": set()}) == ["shop sell"]
    assert gone(commands=COMMANDS | {"shop sell": {"--quiet"}}) == ["shop sell --all"]
    assert gone(routes={"DELETE /orders/{}"}) == ["GET /orders/{}"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("unshown", "other"),
        ("_Priced", "_Costed"),
        ("rush: bool", "card: str"),
        ("count: int = 1", "note: str = ''"),
        ("number", "serial"),
        ("def unshown", "def added(): ...\ndef unshown"),
    ],
)
def test_all_else_changes_freely(gone, old, new):
    shown_commands = {"shop": set(), "shop sell": {"--all"}}
    assert gone(old, new, shown_commands, {"GET /orders/{}"}) == []


def test_the_changelog_lets_through_only_what_it_names():
    gone = ["shop.buy(gift=)", "shop.buy(limit=)", "shop sell", "GET /orders/{}"]
    changelog = "`shop.buy(gift=)` and `GET /orders/ID` are gone. `shop.buy` stays, as shop sell."
    assert api.unannounced(gone, changelog) == ["shop.buy(limit=)", "shop sell"]
