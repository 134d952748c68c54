"""Retrying a write to memory that lost a race."""

from tenacity import (
    retry,
    retry_if_exception_type,
    retry_if_not_exception_type,
    stop_after_attempt,
    wait_random,
)

from souveraine.errors import Conflict, LastingConflict

retry_on_conflict = retry(
    retry=retry_if_exception_type(Conflict) & retry_if_not_exception_type(LastingConflict),
    stop=stop_after_attempt(8),
    wait=wait_random(0, 0.1),
    reraise=True,
)
"""Decorates a function that reads, decides and writes, since someone else may write in between."""
