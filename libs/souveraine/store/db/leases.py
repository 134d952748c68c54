"""The error that stops a worker which has lost its lease on a run or a pass."""


class LeaseLost(Exception):
    """The work was cancelled or given to another worker, so this one may not write."""
