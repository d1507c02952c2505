"""Each request gets an id, a log line and a Prometheus sample. These name its route, never its query."""

import re
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, SummaryMetricFamily
from prometheus_client.registry import Collector
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from scenewise import logs
from scenewise.api.dependencies import Services

_ABANDONED = 499
"""This is nginx's status for a client that left before the reply."""


def create_registry(services: Future[Services]) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_InferenceCounts(services))
    ProcessCollector(registry=registry)
    return registry


@dataclass(eq=False)
class _InferenceCounts(Collector):
    services: Future[Services]

    def collect(self) -> Iterator[Metric]:
        if not self.services.done() or self.services.exception():
            return
        inference = self.services.result().library.inference
        depth = GaugeMetricFamily("scenewise_queue_depth", "Inputs that are waiting.", labels=["queue"])
        sizes = SummaryMetricFamily("scenewise_batch_size", "Inputs in a batch.", labels=["queue"])
        for name, counts in inference.queue_counts().items():
            depth.add_metric([name], counts.waiting)
            sizes.add_metric([name], counts.batches, counts.inputs)
        yield from (depth, sizes)
        yield CounterMetricFamily("scenewise_cache_hits", "Results found in the cache.", inference.cache_hits)
        yield CounterMetricFamily("scenewise_cache_misses", "Results computed.", inference.cache_misses)


class Monitor:
    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._seconds = Histogram(
            "scenewise_request_seconds", "Time to answer.", ["route", "status"], registry=registry
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if re.fullmatch(r"[A-Za-z0-9_.:;=+/@|-]{1,128}", given) else uuid.uuid4().hex
        logs.request_id.set(request_id)
        start, status = time.perf_counter(), _ABANDONED

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message)["X-Request-ID"] = request_id
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except Exception:
            status = 500
            raise
        finally:
            seconds, route = time.perf_counter() - start, getattr(scope.get("route"), "name", "none")
            self._seconds.labels(route, status).observe(seconds)
            fields = {"route": route, "status": status, "seconds": round(seconds, 4)}
            logs.requests.info("request", extra=fields)
