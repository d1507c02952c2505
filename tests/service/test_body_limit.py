import asyncio

import httpx
from fastapi import FastAPI, Request

from scenewise.api.errors import handle_errors
from scenewise.api.middleware.body_limit import BodyLimit


def test_uploads_past_the_total_get_429_until_others_finish_while_small_bodies_pass():
    app, held, released = FastAPI(), asyncio.Queue(), asyncio.Event()
    handle_errors(app)
    app.add_middleware(BodyLimit, max_body_mb=1, client_timeout=20)

    @app.post("/")
    async def measure(request: Request, hold: bool = False):
        size = len(await request.body())
        if hold:
            await held.put(size)
            await released.wait()
        return size

    async def scenario():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://test") as client:
            large = bytes(1_000_000)
            holding = asyncio.gather(*(client.post("/?hold=1", content=large) for _ in range(3)))
            for _ in range(3):
                await held.get()
            assert (await client.post("/", content=large)).status_code == 429
            assert (await client.post("/", content=b"small")).json() == 5
            released.set()
            assert [reply.json() for reply in await holding] == [len(large)] * 3
            assert (await client.post("/", content=large)).json() == len(large)

    asyncio.run(asyncio.wait_for(scenario(), 30))
