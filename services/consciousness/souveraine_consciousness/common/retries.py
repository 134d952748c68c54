"""Retrying a write to memory that lost a race."""

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random

from souveraine.errors import Conflict

retry_on_conflict = retry(
    retry=retry_if_exception_type(Conflict),
    stop=stop_after_attempt(8),
    wait=wait_random(0, 0.1),
    reraise=True,
)
"""For a step that reads, decides and writes: a person or another worker may write in between."""
