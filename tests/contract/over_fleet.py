from contextlib import asynccontextmanager

from agents.temporal import TemporalFleet
from tests.contract import over_http
from tests.contract.over_temporal import working


class Fleet(over_http.Http):
    async def recover(self, id):
        """Temporal tries again only what was sent through it."""
        await self._post(f"{id}/resume")


@asynccontextmanager
async def opened(store):
    async with (
        working(store) as (client, task_queue),
        over_http.opened(store, fleet=TemporalFleet(client, task_queue=task_queue)) as edge,
    ):
        yield Fleet(edge._http)
