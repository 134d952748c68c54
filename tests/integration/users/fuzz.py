"""Sends generated requests to a stack of its own, and prints each that got a server error.

They hold URLs, so this runs only where loopback is the whole network:

    unshare -n python -m tests.integration.users.fuzz [EXAMPLES_PER_ROUTE [SEED]]
"""

import contextlib
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import httpx
import hypothesis
import psutil
import schemathesis
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.core import NotSet
from schemathesis.core.control import SkipTest

from tests.support.keys import keyed_stack
from tests.support.model import ModelServer
from tests.support.no_network import raise_loopback
from tests.support.route_samples import RouteSamples, answer, operations


def enter_empty_network():
    """A new namespace is known by having no interface that is up, not even loopback."""
    if any(interface.isup for interface in psutil.net_if_stats().values()):
        sys.exit("This is not a new network namespace. Run it under `unshare -n`.")
    raise_loopback()


def with_real_ids(fields, samples):
    if not isinstance(fields, dict):
        return fields
    return fields | {name: samples.ids[name] for name in samples.ids if isinstance(fields.get(name), str)}


def send(client, operation, samples, case, invented):
    """Mostly with real ids, since invented ones get no further than the lookup."""
    real = samples.path_values(operation)
    if invented < len(real):
        del real[list(real)[invented]]
    case.path_parameters = {**(case.path_parameters or {}), **real}
    request = case.as_transport_kwargs(base_url=str(client.base_url))
    options = {"params": with_real_ids(request.get("params") or {}, samples)}
    if not isinstance(case.body, NotSet):
        body = case.body if isinstance(case.body, bytes) else json.dumps(with_real_ids(case.body, samples))
        options |= {"content": body, "headers": {"Content-Type": "application/json"}}
    status, text = answer(client, operation.method, request["url"], **options)
    return status, f"{status} {operation.method} {request['url']} {str(options)[:1500]}\n    {text[:300]}"


def generate(route, examples, seed):
    cases = []
    # Any text is a good path parameter, so looking for a bad one only takes time.
    for mode in GenerationMode if route.body else [GenerationMode.POSITIVE]:

        @hypothesis.seed(seed)
        @hypothesis.settings(
            # The first is always the emptiest.
            max_examples=examples + 1,
            database=None,
            deadline=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(route.as_strategy(generation_mode=mode), st.integers(0, 9))
        def collect(case, draw):
            cases.append((case, 9 - draw))

        # Some routes take nothing that could be wrong.
        with contextlib.suppress(hypothesis.errors.Unsatisfiable, SkipTest):
            collect()
    return cases


def main(examples=2, seed=1):
    enter_empty_network()
    statuses, faults = Counter(), []
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelServer() as models,
        keyed_stack(Path(folder, "data"), models, SOUVERAINE_SERVER__LOG_LEVEL="error") as stack,
    ):
        samples = RouteSamples(stack, "word", models.script().handle)
        client = stack.http(samples.operator_key)
        document = client.get("/openapi.json").json()
        schema = schemathesis.openapi.from_dict(document)
        for number, operation in enumerate(operations(document)):
            route = schema[operation.path][operation.method]
            for case, invented in generate(route, examples, seed * 1000 + number):
                try:
                    status, report = send(client, operation, samples, case, invented)
                except httpx.TransportError as error:
                    status, report = 599, f"{operation} {str(case.body)[:1500]}\n    {error!r}"
                statuses[f"{status // 100}xx"] += 1
                if status >= 500:
                    faults.append(report)
                    print(report, flush=True)
        if faults:
            print(stack.log_text()[-20_000:])
    print(json.dumps(statuses))
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
