"""A request is cancelled when its client leaves, so that the work that it queued is never run."""

import asyncio

from starlette.types import ASGIApp, Message, Receive, Scope, Send


class CancelAbandoned:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        deadline, watchers = asyncio.timeout(None), list[asyncio.Task[None]]()

        async def watch() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            deadline.reschedule(0)

        async def receive_then_watch() -> Message:
            message = await receive()
            if message["type"] == "http.request" and not message.get("more_body") and not watchers:
                watchers.append(asyncio.create_task(watch()))
            return message

        def stop_watching() -> None:
            for watcher in watchers:
                watcher.cancel()

        async def send_unwatched(message: Message) -> None:
            stop_watching()  # A server also reports a disconnect once the reply is complete.
            await send(message)

        try:
            async with deadline:
                if scope["method"] == "GET":  # No route reads a GET's body.
                    watchers.append(asyncio.create_task(watch()))
                await self._app(scope, receive_then_watch, send_unwatched)
        except TimeoutError:
            if not deadline.expired():
                raise
        finally:
            stop_watching()
