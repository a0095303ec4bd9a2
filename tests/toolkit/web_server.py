import asyncio

from aiohttp import web


class Site:
    """A web server of the test's own. A page is HTML, a `Response`'s options, or a handler."""

    def __init__(self):
        self.pages, self.requests, self.connections = {}, [], 0

    async def start(self, host, opened):
        server = web.Server(self.answer, handler_cancellation=True)

        def connected():
            self.connections += 1
            return server()

        listener = await asyncio.get_running_loop().create_server(connected, host, 0)
        opened.push_async_callback(server.shutdown, 0.1)
        opened.callback(listener.close)
        self.port = listener.sockets[0].getsockname()[1]
        self.url = f"http://{host}:{self.port}"
        return self

    def serve(self, page, path="/"):
        self.pages[path] = page
        return self.url + path

    def redirect(self, to, path="/moved", status=302):
        return self.serve({"status": status, "headers": {"Location": to}}, path)

    async def answer(self, request):
        self.requests.append((request.path, request.headers, await request.read()))
        page = self.pages.get(request.path, {"status": 404})
        if callable(page):
            return await page(request)
        if isinstance(page, str):
            return web.Response(text=page, content_type="text/html")
        return web.Response(**page)
