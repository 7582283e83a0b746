"""What a serving hub tells about itself: Prometheus metrics, and a log line for each request."""

import logging
import time
from collections import Counter as Tally
from collections.abc import Iterator, Sequence
from datetime import datetime

from fastapi import FastAPI, Response
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from adaptms.domain.events import Event, ResultIssued
from adaptms_services.hub import Hub

log = logging.getLogger(__name__)

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 300)
_REDIS = {
    "connected": "1 if Redis answers.",
    "workers": "Scoring workers.",
    "unread": "Events that the hub has yet to store.",
    "dead": "Refused events.",
}


class Metrics(Collector):
    """Labels hold routes, kinds and task names: never a sample, a subject or an actor."""

    def __init__(self, app: FastAPI) -> None:
        self._state = app.state
        self._hub: Hub = app.state.hub
        self._registry = registry = CollectorRegistry()
        self.requests = Histogram(
            "adaptms_http_request_seconds", "Time until a response starts.",
            ["method", "route", "status"], registry=registry, buckets=_BUCKETS,
        )  # fmt: skip
        self._entries = Counter(
            "adaptms_entries", "Ledger entries since start-up.", ["kind"], registry=registry
        )
        self._latency = Histogram(
            "adaptms_result_seconds", "From storing a new sample to recording its result.",
            registry=registry, buckets=_BUCKETS,
        )  # fmt: skip
        ProcessCollector(registry=registry)
        registry.register(self)
        self._hub.on_close.enter_context(self._hub.listening(self._notice))

    def response(self) -> Response:
        """The text that Prometheus scrapes."""
        return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_LATEST)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """The gauges, as they stand."""
        hub = self._hub
        yield GaugeMetricFamily("adaptms_samples", "Measured samples.", hub.samples.count())
        yield GaugeMetricFamily("adaptms_ledger_head", "Ledger entries.", hub.audit.head().seq)
        yield GaugeMetricFamily("adaptms_feeds", "Open result feeds.", len(self._state.feeds.open))
        backlog = GaugeMetricFamily("adaptms_backlog", "Samples to be scored.", labels=["queue"])
        for queue, count in hub.dispatcher.backlog():
            backlog.add_metric([queue], count)
        versions = GaugeMetricFamily("adaptms_model_version", "0 without one.", labels=["task"])
        results = GaugeMetricFamily("adaptms_results", "Latest results.", labels=["task", "status"])
        for record in hub.tasks.records():
            versions.add_metric([record.name], record.model.version if record.model else 0)
            for status, count in hub.results.counts(record.name).items():
                results.add_metric([record.name, status], count)
        yield from (backlog, versions, results)
        link = dict(self._state.redis.status()) if self._state.redis else {}
        for name, text in _REDIS.items():
            if (value := link.get(name)) is not None:
                number = len(value) if isinstance(value, list | tuple) else value
                yield GaugeMetricFamily(f"adaptms_redis_{name}", text, number)

    def _notice(self, events: Sequence[Event]) -> None:
        for kind, count in Tally(event.kind for event in events).items():
            self._entries.labels(kind).inc(count)
        recorded = datetime.fromisoformat(events[0].at)
        new = (e for e in events if isinstance(e, ResultIssued) and e.why == "new_sample")
        for sample in filter(None, (self._hub.samples.get(result.sample_id) for result in new)):
            stored = datetime.fromisoformat(sample.measurement.at)
            self._latency.observe((recorded - stored).total_seconds())


class Observer:
    """ASGI middleware. It names a request by its route: a path or query may name a patient."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def send_observed(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._observe(scope, message["status"], time.perf_counter() - started)
            await send(message)

        try:
            await self._app(scope, receive, send_observed)
        except Exception:
            self._observe(scope, 500, time.perf_counter() - started)
            raise

    def _observe(self, scope: Scope, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "other"
        route = getattr(scope.get("route"), "path", "other")
        self._metrics.requests.labels(method, route, status).observe(seconds)
        fields = {
            "method": method,
            "route": route,
            "status": status,
            "ms": round(seconds * 1000, 1),
        }
        fields["actor"] = scope.get("state", {}).get("actor")
        log.log(
            logging.INFO if status >= 400 else logging.DEBUG, "request", extra={"fields": fields}
        )
