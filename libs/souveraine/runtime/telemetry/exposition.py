"""Renders metrics in Prometheus's text format, and merges several processes' pages."""

import re
from collections.abc import Iterable

from prometheus_client import REGISTRY, Metric, generate_latest


class _ServiceCollector:
    def __init__(self, service: str) -> None:
        self._label = {"service": service}

    def collect(self) -> Iterable[Metric]:
        for family in REGISTRY.collect():
            kept = [sample for sample in family.samples if not sample.name.endswith("_created")]
            if kept and not family.name.startswith("python_"):
                family.samples = [s._replace(labels=self._label | s.labels) for s in kept]
                yield family


def metrics_page(service: str) -> str:
    return generate_latest(_ServiceCollector(service)).decode()


def merge_pages(pages: Iterable[str]) -> str:
    """Joins pages so that all of a metric's samples are under one heading, as the format requires."""
    families: dict[str, list[str]] = {}
    for page in pages:
        for heading, samples in re.findall(r"^(# HELP .*\n# TYPE .*\n)((?:[^#].*\n)*)", page, re.MULTILINE):
            families.setdefault(heading, []).append(samples)
    return "".join(heading + "".join(samples) for heading, samples in families.items())
