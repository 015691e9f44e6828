"""Compares two builds of waypost on the same calls. Started by bench/against. Arguments: BASELINE BINARY"""

import sys
from statistics import median

from gateways import waypost_endpoints
from subjects import Bench, Endpoint
from timing import latency, load, table
from workloads import AGENTS_TURN, SHORT_CHAT, nginx

ROUNDS = 11
SECONDS = 1
HEADS = ["Call", "Baseline: calls a second", "This build", "Ratio", "Baseline: CPU µs a call", "This build", "Ratio"]


def compare(baseline: Endpoint, current: Endpoint) -> list[float]:
    """A ratio is the median of those of single rounds, as the machine's speed changes less within a round."""
    for endpoint in (baseline, current):
        latency(endpoint, 50)
    rates, processor_times = [], []
    for _ in range(ROUNDS):
        rate_before, time_before = load(baseline, SECONDS)
        rate_after, time_after = load(current, SECONDS)
        rates.append((rate_before, rate_after))
        processor_times.append((time_before * 1000, time_after * 1000))
    return [*summary(rates), *summary(processor_times)]


def summary(pairs: list[tuple[float, float]]) -> list[float]:
    return [
        round(median(before for before, _ in pairs)),
        round(median(after for _, after in pairs)),
        median(after / before for before, after in pairs),
    ]


def main(baseline: str, binary: str) -> None:
    rows = []
    with nginx() as port:
        for workload in (SHORT_CHAT, AGENTS_TURN):
            with (
                waypost_endpoints(Bench(baseline, port), workload) as before,
                waypost_endpoints(Bench(binary, port), workload) as after,
            ):
                for name in before:
                    rows.append([f"{workload.name}, {name}", *compare(before[name], after[name])])
    table(HEADS, rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
