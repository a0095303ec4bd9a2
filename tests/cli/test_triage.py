import asyncio
import json

from agents.stores import SQLiteStore
from tests.triage.test_learning import Desk


def test_it_shows_what_triage_has_saved(agents):
    async def serve():
        async with SQLiteStore("agents.db") as store:
            await (desk := Desk(store)).hears("where is my parcel", 3)
            await desk.hears("hello", 1)
            await desk.model.close()

    asyncio.run(serve())
    total = agents("triage", "--every", "hour").stdout.splitlines()[-1]
    assert total.split() == ["In", "all", "4", "75%", "0", "-", "-", "3", "$0.0017"]
    assert json.loads(agents("triage", "--json").stdout)[0]["total"]["calls_saved"] == 3
