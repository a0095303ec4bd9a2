"""Puts a failure of the network into words. Imported only once a call has failed."""

from __future__ import annotations

import aiohttp
import httpx2

from agents.models.connection import Connection
from agents.models.failures import causes


def unreachable(error: Exception, connection: Connection) -> str | None:
    for cause in causes(error):
        if isinstance(cause, aiohttp.ClientConnectorError | httpx2.ConnectError):
            why = " ".join(str(list(causes(cause))[-1]).split())
            hosted = connection.address.startswith("https:") and not connection.server.is_local
            remedy = "check the network" if hosted else "start the server"
            return (
                f"Cannot connect to {connection.address} ({why}): "
                f"{remedy}, or set {connection.address_setting}."
            )
    return None


def broken(error: Exception, connection: Connection) -> str | None:
    """The aiohttp transport reports a dropped connection as a timeout."""
    for cause in causes(error):
        if isinstance(cause, aiohttp.ClientConnectionError) and not isinstance(cause, TimeoutError):
            return f"The connection to {connection.address} broke: {cause}"
    return None
