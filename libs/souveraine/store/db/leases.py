class LeaseLost(Exception):
    """The work was cancelled or given to another worker, so this one may not write."""
