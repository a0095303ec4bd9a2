"""The shop's SQLite tables, and the tools that work on them. All the orders are one customer's."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from agents import RunContextWrapper, function_tool
from agents.tool_context import ToolContext

SCHEMA = """
CREATE TABLE IF NOT EXISTS products (name TEXT PRIMARY KEY, cents INT, stock INT, advice TEXT);
CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, product TEXT, cents INT, status TEXT);
CREATE TABLE IF NOT EXISTS refunds (order_id TEXT PRIMARY KEY, cents INT, idempotency_key TEXT);
"""
PRODUCTS = [
    ("lamp", 3900, 12, "Unplug it, screw the bulb in firmly, and try another socket."),
    ("headphones", 12900, 4, "Hold the power button for ten seconds, then pair them again."),
    ("keyboard", 7900, 0, "Plug it straight into the computer, with no hub in between."),
]
ORDERS = [
    ("A100", "lamp", 3900, "delivered"),
    ("A101", "headphones", 12900, "delivered"),
    ("A102", "keyboard", 7900, "on its way"),
]


class Shop:
    """The runs' context: it reaches the tools, and never the model."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self.transaction() as db:
            db.executescript(SCHEMA)
            db.executemany("INSERT OR IGNORE INTO products VALUES (?, ?, ?, ?)", PRODUCTS)
            db.executemany("INSERT OR IGNORE INTO orders VALUES (?, ?, ?, ?)", ORDERS)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        # A connection for each, because sync tools run on several threads.
        with closing(sqlite3.connect(self.path)) as db, db:
            db.row_factory = sqlite3.Row
            yield db

    def query(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with self.transaction() as db:
            return db.execute(sql, values).fetchall()

    def find(self, order: str) -> sqlite3.Row | None:
        """The order with this number or for this product, and its refund's key if it has one."""
        rows = self.query(
            "SELECT orders.*, advice, idempotency_key AS refund_key FROM orders"
            " JOIN products ON name = product LEFT JOIN refunds ON order_id = id"
            " WHERE id = upper(?) OR product = lower(?)",
            order,
            order,
        )
        return rows[0] if rows else None


def dollars(cents: int) -> str:
    return f"${cents / 100:.2f}"


def no_such_order(ctx: RunContextWrapper[Shop], order: str) -> str:
    return f"There is no order {order}. {list_orders(ctx)}"


@function_tool(idempotent=True)
def list_orders(ctx: RunContextWrapper[Shop]) -> str:
    """List the customer's orders."""
    orders = [
        f"{row['id']} ({row['product']})" for row in ctx.context.query("SELECT * FROM orders")
    ]
    return f"Your orders are {', '.join(orders)}."


@function_tool(idempotent=True)
def look_up_order(ctx: RunContextWrapper[Shop], order: str) -> str:
    """Get an order's status and payments.

    Args:
        order: An order number, or the name of the product that was ordered.
    """
    if not (row := ctx.context.find(order)):
        return no_such_order(ctx, order)
    refunded = ", and it has been refunded" if row["refund_key"] else ""
    return (
        f"Order {row['id']} ({row['product']}) is {row['status']}. "
        f"We took one payment of {dollars(row['cents'])}{refunded}."
    )


def would_pay_out(ctx: RunContextWrapper[Shop], arguments: dict[str, str], call_id: str) -> bool:
    """Nobody is asked to approve a refund that will be refused anyway."""
    row = ctx.context.find(arguments["order"])
    return row is not None and not row["refund_key"]


@function_tool(needs_approval=would_pay_out, idempotent=True)
def refund_order(ctx: ToolContext[Shop], order: str) -> str:
    """Refund an order in full.

    Args:
        order: An order number, or the name of the product that was ordered.
    """
    if not (row := ctx.context.find(order)):
        return no_such_order(ctx, order)
    # The key is the same on every attempt at this call, so a retry after a crash knows the refund
    # as its own, and any other call finds the order taken.
    with ctx.context.transaction() as db:
        refund = (row["id"], row["cents"], ctx.idempotency_key)
        db.execute("INSERT OR IGNORE INTO refunds VALUES (?, ?, ?)", refund)
        kept = db.execute("SELECT * FROM refunds WHERE order_id = ?", [row["id"]]).fetchone()
    if kept["idempotency_key"] != ctx.idempotency_key:
        return f"Order {row['id']} has been refunded already, and cannot be refunded again."
    return f"Refunded {dollars(row['cents'])} for order {row['id']} ({row['product']})."


@function_tool(idempotent=True)
def troubleshoot(ctx: RunContextWrapper[Shop], order: str) -> str:
    """Get the maker's advice for a product that is not working.

    Args:
        order: An order number, or the name of the product that was ordered.
    """
    if not (row := ctx.context.find(order)):
        return no_such_order(ctx, order)
    return f"The maker's advice for your {row['product']} (order {row['id']}): {row['advice']}"


@function_tool(idempotent=True)
def list_products(ctx: RunContextWrapper[Shop]) -> str:
    """List everything that the shop sells, with prices and stock."""
    products = [
        f"{row['name']} at {dollars(row['cents'])} ({row['stock'] or 'none'} in stock)"
        for row in ctx.context.query("SELECT * FROM products")
    ]
    return f"This is all that we sell: {', '.join(products)}."
