"""Prometheus metrics. Those of the run are worked out from its state on each scrape, so they survive a restart."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from bernstein.api.types import TaskStatus
from bernstein.extras.server.documents import counts_of
from bernstein.extras.server.service import Service

TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BUCKETS = (1, 5, 15, 60, 300, 900, 1800, 3600, 7200, float("inf"))


def _labelled(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    about: str,
    label: str,
    values: Mapping[str, float],
) -> Metric:
    family = kind(f"bernstein_{name}", about, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


@dataclass
class _Collector:
    service: Service

    def collect(self) -> Iterator[Metric]:
        service = self.service
        run, history = service.run, service.history
        counts = counts_of(run)
        del counts["total"]
        yield _labelled(GaugeMetricFamily, "tasks", "Tasks in the run.", "status", counts)
        for name, about, value in (
            ("run_live", "1 while a run is live.", service.orchestrator.is_live),
            ("agents", "Agents at work.", len(run.live)),
            ("agent_limit", "The most agents allowed now.", run.limit),
            ("claims", "Tasks that outside workers hold.", len(run.claims)),
            ("merge_queue_depth", "Changes that await the gates.", counts[TaskStatus.DONE]),
            (
                "approvals_pending",
                "Cards that await an answer.",
                len(service.orchestrator.approvals.pending()),
            ),
            (
                "providers_paused",
                "Providers that are paused.",
                sum(bool(it.paused) for it in run.providers.values()),
            ),
            ("event_subscribers", "Open event streams.", service.hub.subscribers),
        ):
            yield GaugeMetricFamily(f"bernstein_{name}", about, value)
        if run.settings.budget:
            yield GaugeMetricFamily("bernstein_budget_usd", "The run's budget.", run.settings.budget)
        yield CounterMetricFamily(
            "bernstein_cost_usd", "Spent by the run's finished agents.", run.usage.cost_usd or 0
        )
        tokens = {
            kind: getattr(run.usage, f"{kind}_tokens")
            for kind in ("input", "output", "cache_read", "cache_write")
        }
        yield _labelled(CounterMetricFamily, "tokens", "Used by the run's finished agents.", "kind", tokens)
        yield _labelled(CounterMetricFamily, "events", "The run's journal records.", "type", history.counts)
        responses = Counter({str(code): count for code, count in service.responses.items()})
        yield _labelled(CounterMetricFamily, "http_responses", "Sent by this server.", "code", responses)
        times = [
            past.reached[TaskStatus.CLOSED] - past.added.at
            for past in history.tasks.values()
            if TaskStatus.DONE in past.reached and TaskStatus.CLOSED in past.reached
        ]
        buckets = [(str(edge).replace("inf", "+Inf"), sum(it <= edge for it in times)) for edge in _BUCKETS]
        yield HistogramMetricFamily(
            "bernstein_task_seconds", "From acceptance to landing.", buckets, sum(times)
        )


async def render(service: Service) -> bytes:
    return generate_latest(_Collector(service))
