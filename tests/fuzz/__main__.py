"""`scripts/fuzz`."""

import argparse
import itertools
import logging
import signal
import sys
import time
import traceback

from tests.fuzz.targets import TARGETS

_SLOW_SECONDS = 2
"""Of processor time, for an input of at most a few hundred kilobytes."""


class TooSlow(BaseException):
    pass


def main():
    parser = argparse.ArgumentParser("scripts/fuzz", description="Give the parsers damaged input.")
    parser.add_argument("names", nargs="*", metavar="PARSER", help=f"default: all of {', '.join(TARGETS)}")
    parser.add_argument("--seconds", type=float, default=300, help="of processor time in all (default: 300)")
    parser.add_argument("--seed", type=int, default=1, help="decides the inputs (default: 1)")
    parser.add_argument("--case", type=int, help="show and try only the input with this number")
    options = parser.parse_args()
    if unknown := set(options.names) - TARGETS.keys():
        parser.error(f"there is no parser {unknown.pop()}")
    chosen = [TARGETS[name] for name in options.names or TARGETS]
    logging.disable()
    signal.signal(signal.SIGVTALRM, _interrupt)
    if options.case is not None:
        for target in chosen:
            print(ascii(given := target.case(options.seed, options.case)))
            print("accepted" if _accepts_in_time(target, given) else "refused")
        return 0
    failures = sum(_fuzz(target, options.seed, options.seconds / len(chosen)) for target in chosen)
    print(f"{failures} kinds of failure" if failures else "passed")
    return int(bool(failures))


def _fuzz(target, seed, seconds):
    """Returns how many kinds of failure it found."""
    target.read(target.samples[0])  # Its imports are not timed.
    deadline, accepted, failures = time.process_time() + seconds, 0, {}
    for number in itertools.count():
        if time.process_time() > deadline:
            break
        given = target.case(seed, number)
        try:
            accepted += _accepts_in_time(target, given)
        except (Exception, TooSlow) as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [
                one for one in frames if "site-packages" not in one.filename and "souveraine" in one.filename
            ]
            place = f"{(own or frames)[-1].filename}:{(own or frames)[-1].lineno}"
            failures.setdefault((type(error).__name__, place), (number, str(error), given))
    print(f"{target.name:22}{number:8} inputs, {accepted:7} accepted", flush=True)
    for (kind, place), (number, said, given) in failures.items():
        print(f"  FAILED {target.name} --seed {seed} --case {number}: {kind} at {place}: {said[:100]!a}")
        print(f"    {ascii(given)[:200]}")
    return len(failures)


def _accepts_in_time(target, given):
    signal.setitimer(signal.ITIMER_VIRTUAL, _SLOW_SECONDS)
    try:
        return target.accepts(given)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _interrupt(*_):
    raise TooSlow


sys.exit(main())
