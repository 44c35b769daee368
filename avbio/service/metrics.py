"""What a server counts, for Prometheus. No label holds a name."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from avbio.service.outcomes import Outcome


class Metrics:
    def __init__(self) -> None:
        self.registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        self.requests = Counter(
            "avbio_requests", "HTTP requests", ["route", "status"], registry=own
        )
        self.seconds = Histogram(
            "avbio_request_seconds", "How long they took", ["route"], registry=own
        )
        self.in_flight = Gauge("avbio_in_flight", "Requests under way", ["kind"], registry=own)
        self.restarts = Counter("avbio_worker_restarts", "Workers replaced", registry=own)
        self._outcomes = Counter(
            "avbio_outcomes", "Recordings judged", ["kind", "verdict", "reason"], registry=own
        )

    def count(self, kind: str, outcome: Outcome) -> None:
        self._outcomes.labels(kind, outcome["verdict"], outcome["reason"]).inc()
