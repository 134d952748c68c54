"""Another user, whose turns show whether some long work holds people up."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

QUIET_TURNS = 40
PAUSE_SECONDS = 0.1
PASSES_OFF = {"n1_enabled": False, "reflection_enabled": False, "archivist_enabled": False}


def post(http, path, **options):
    return http.post(path, **options).raise_for_status().json()


def seconds_until_indexed(http, agent_id):
    start = time.perf_counter()
    while http.get(f"/v1/agents/{agent_id}/index").json()["pending"]:
        time.sleep(2 * PAUSE_SECONDS)
    return time.perf_counter() - start


class Bystander:
    def __init__(self, stack):
        self._http = stack.http(stack.create_key("bystander"))
        self._agent_id = post(self._http, "/v1/agents", json={"_souveraine": PASSES_OFF})["id"]
        self._turn()
        seconds_until_indexed(self._http, self._agent_id)  # Loads the embedder.
        _report("before", [self._turn() for _ in range(QUIET_TURNS)])

    def beside(self, what, work, *arguments, **options):
        """Takes turns until the work is done, prints how long all took, and returns its result."""
        start = time.perf_counter()
        with ThreadPoolExecutor(1) as pool:
            job, turns = pool.submit(work, *arguments, **options), [self._turn()]
            while not job.done():
                turns.append(self._turn())
        _report(f"during {what} ({time.perf_counter() - start:.1f} s)", turns)
        return job.result()

    def _turn(self):
        time.sleep(PAUSE_SECONDS)
        start, body = time.perf_counter(), {"input": "What did I say about the garden?"}
        post(self._http, f"/v1/agents/{self._agent_id}/messages", json=body)
        return 1000 * (time.perf_counter() - start)


def _report(when, turns):
    median, longest = statistics.median(turns), max(turns)
    print(f"Another user's turn {when}: median {median:.0f} ms, longest {longest:.0f} ms, of {len(turns)}")
