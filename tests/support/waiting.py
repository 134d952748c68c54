import time


def wait_until(condition, timeout=30, longest_pause=0.2):
    """Calls `condition` until it gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (value := condition()):
        if time.monotonic() > deadline:
            name = getattr(condition, "__qualname__", condition)
            raise TimeoutError(f"{name} was still {value!r} after {timeout} s")
        time.sleep(pause)
        pause = min(pause * 1.5, longest_pause)
    return value
