"""The promises of docs/stability.md: nothing public breaks, and each format has its fixture."""

import ast
import json
import re
from importlib.metadata import version

import pytest

import agents
from tests.support.doc_runner import blocks_of
from tests.support.public_api import (
    BASELINE,
    ROOT,
    breaks,
    describe_everything,
    describe_source,
    refresh,
)
from tests.test_docs import PAGES

STORED = json.loads(BASELINE.read_text())["api"]


@pytest.fixture(scope="module")
def api():
    return describe_everything()


def test_nothing_public_breaks(api):
    assert breaks(STORED, api) == []


def test_the_baseline_holds_all_that_is_public(api):
    assert api == STORED, "To keep these for ever: uv run python -m tests.support.public_api"


def test_the_manual_and_examples_import_only_public_names(api):
    programs = [block.source for page in PAGES for block in blocks_of(page)]
    programs += [file.read_text() for file in ROOT.glob("examples/**/*.py")]
    imported = {
        f"{node.module}.{name.name}"
        for program in programs
        for node in ast.walk(ast.parse(program))
        if isinstance(node, ast.ImportFrom) and re.match(r"agents\b", node.module or "")
        for name in node.names
    }
    modules = {name.rpartition(".")[0] for name in api}
    assert "agents.Agent" in imported
    assert imported - api.keys() - modules == set()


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

__all__ = ["Order", "ShopError", "buy"]
_LIMIT = 5

class Options(TypedDict, total=False):
    gift: bool

class ShopError(ValueError): ...

class _Priced:
    def total(self, tax=0, **others): ...

@dataclass
class Order(_Priced):
    item: str
    count: int = 1

async def buy(order, limit=_LIMIT, **options: Unpack[Options]): ...
def helper(): ...
"""


@pytest.fixture
def shop(tmp_path):
    def describe(old="", new=""):
        assert old in SHOP
        (tmp_path / "shop").mkdir(exist_ok=True)
        (tmp_path / "shop" / "__init__.py").write_text(
            'from shop.parts import buy\n__all__ = ["buy"]'
        )
        (tmp_path / "shop" / "parts.py").write_text(SHOP.replace(old, new))
        return describe_source(tmp_path, ["shop", "shop.parts"])

    return describe


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (', "buy"]', "]", "shop.parts.buy is gone"),
        ("def total", "def sum", "shop.parts.Order.total is gone"),
        ("async def", "def", "shop.parts.buy: was async def, and is def"),
        ("(order, ", "(what, ", "shop.buy: order: parameter was removed"),
        ("(order, ", "(order, who, ", "shop.buy: who: parameter was added as required"),
        ("(order, ", "(order, *, ", "shop.buy: limit: parameter kind was changed"),
        ("_LIMIT = 5", "_LIMIT = 6", "shop.buy: limit: parameter default was changed"),
        ("gift: bool", "wrap: bool", "shop.buy: gift: parameter was removed"),
        ("tax=0, ", "", "shop.parts.Order.total: tax: parameter was removed"),
        ("int = 1", "int", "shop.parts.Order.__init__: count: parameter is now required"),
        (
            "item: str",
            "item: str\n    note: str = ''",
            "shop.parts.Order.__init__: count: positional parameter was moved",
        ),
        ("(ValueError)", "(Exception)", "shop.parts.ShopError: is no longer a ValueError"),
    ],
)
def test_a_break_is_found(shop, old, new, complaint):
    assert complaint in breaks(shop(), shop(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("_LIMIT", "_MOST"),
        ("_Priced", "_Costed"),
        ("def helper(): ...", ""),
        ("gift: bool", "card: str\n    gift: bool"),
        ("int = 1", "int = 1\n    note: str = ''"),
        ('"buy"]', '"buy", "helper"]'),
    ],
)
def test_additions_and_private_changes_are_no_break(shop, old, new):
    assert breaks(shop(), shop(old, new)) == []


def test_after_a_release_the_baseline_only_grows(shop, tmp_path):
    baseline = tmp_path / "baseline.json"
    larger = shop('"buy"]', '"buy", "helper"]')
    baseline.write_text(json.dumps({"released": None, "api": larger}))
    refresh(baseline, shop(), release="1.0")
    refresh(baseline, larger)
    with pytest.raises(SystemExit, match=r"written for 1\.0:\nshop\.parts\.helper is gone"):
        refresh(baseline, shop())
    assert json.loads(baseline.read_text()) == {"released": "1.0", "api": larger}
