"""Lists, searches, imports and exports at a usual size and at ten times that, in CPU time. Linux only.

Run from the checkout: python -m benchmarks.scaling [--all] [AREA ...]
"""

import argparse

from benchmarks.growth import running
from benchmarks.scaling import holdings, in_memory, in_store, transfers
from benchmarks.scaling.site import Site
from benchmarks.support.instant_model import instant_model

AREAS = in_store.AREAS | holdings.AREAS | in_memory.AREAS | transfers.AREAS
"""By name: a function that fills a site and yields its jobs' costs, the usual size, and its unit."""
FLAT_RATIO = 2


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"any of {', '.join(AREAS)}; by default all")
    parser.add_argument("--all", action="store_true", help="give each flat job a row of its own")
    arguments = parser.parse_args()
    if unknown := set(arguments.areas) - set(AREAS):
        parser.error(f"no area is named {', '.join(sorted(unknown))}")
    print("| Usual size | Job | CPU, ms | At ten times the size | Ratio |\n|---|---|--:|--:|--:|")
    with instant_model() as model, running(model) as stack:
        for name in arguments.areas or AREAS:
            area, size, unit = AREAS[name]
            usual, large = (measure(stack, area, f"{name}-{each}", each) for each in (size, 10 * size))
            rows = [(job, cost, large[job]) for job, cost in usual.items()]
            print_rows(f"{size:,} {unit}", rows if arguments.all else folded(rows))


def measure(stack, area, user, size):
    with Site.of_new_user(stack, user) as site:
        return dict(area(site, size))


def folded(rows):
    """Of the jobs that hardly grow, only the costliest keeps its row."""
    flat = [(job, usual, large) for job, usual, large in rows if large < FLAT_RATIO * usual]
    if len(flat) < 2:
        return rows
    job, usual, large = max(flat, key=lambda row: row[2])
    growing = [row for row in rows if row not in flat]
    return [*growing, (f"{job} (the costliest of {len(flat)} flat jobs)", usual, large)]


def print_rows(size, rows):
    for job, usual, large in rows:
        print(f"| {size} | {job} | {usual:,.0f} | {large:,.0f} | {large / usual:.1f} |", flush=True)
        size = ""


if __name__ == "__main__":
    main()
