"""Lists, searches, imports and exports at a usual size and at ten times that, in CPU time. Linux only.

Run from the checkout: python -m benchmarks.scaling [AREA ...]
"""

import argparse

from benchmarks.growth import running
from benchmarks.scaling import in_memory, in_store, transfers
from benchmarks.scaling.site import Site
from benchmarks.support.instant_model import instant_model

AREAS = in_store.AREAS | in_memory.AREAS | transfers.AREAS


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"any of {', '.join(AREAS)}; by default all")
    names = parser.parse_args().areas or AREAS
    if unknown := set(names) - set(AREAS):
        parser.error(f"no area is named {', '.join(sorted(unknown))}")
    print("| Size | Job | CPU, ms | At ten times the size | Ratio |\n|---|---|---|---|---|")
    with instant_model() as model, running(model) as stack:
        for name in names:
            area, size = AREAS[name]
            usual, large = (measure(stack, area, f"{name}-{each}", each) for each in (size, 10 * size))
            for job, cost in usual.items():
                figures = f"{cost:,.0f} | {large[job]:,.0f} | {large[job] / cost:.1f}"
                print(f"| {size:,} {name} | {job} | {figures} |", flush=True)


def measure(stack, area, user, size):
    with Site.of_new_user(stack, user) as site:
        return dict(area(site, size))


if __name__ == "__main__":
    main()
