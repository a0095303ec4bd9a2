import json
from contextlib import asynccontextmanager

import httpx2

from agents.server import create_app, running
from tests.contract.edge import Edge, Reply
from tests.contract.team import agent


class Http(Edge):
    def __init__(self, http):
        self._http = http

    async def send(self, id, text, stream=False):
        return await self._post(f"{id}/messages", message=text, stream=stream)

    async def approve(self, id, call_id):
        return await self._post(f"{id}/approvals/{call_id}/approve")

    async def cancel(self, id):
        assert (await self._http.post(f"/conversations/{id}/cancel")).json() == {"cancelled": True}

    async def _post(self, path, **body):
        shown = (await self._http.post(f"/conversations/{path}", json=body)).text
        lines = [line[6:] for line in shown.splitlines() if line.startswith("data: ")]
        *events, last = map(json.loads, lines or [shown])
        return Reply(
            last.get("output"),
            last.get("error", {}).get("code"),
            [call["call_id"] for call in last.get("approvals", ())],
            "".join(event.get("delta", "") for event in events),
            shown,
        )


@asynccontextmanager
async def opened(store, **options):
    async with (
        running(create_app(agent, store=store, **options)) as url,
        httpx2.AsyncClient(base_url=url, timeout=60) as http,
    ):
        yield Http(http)
