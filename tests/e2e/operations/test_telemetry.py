import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from letta_client import APIStatusError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from souveraine_cli.common.addresses import free_port
from souveraine_cli.supervisor.services import MODULES
from tests.support.model import Call, Fail, Say
from tests.support.paths import ROOT
from tests.support.waiting import wait_until

MONITORING = ROOT / "deploy/monitoring"


@pytest.fixture
def watched(new_stack):
    address = f"127.0.0.1:{free_port()}"
    stack = new_stack(SOUVERAINE_TELEMETRY__LISTEN=address)

    def value(name, **labels):
        families = text_string_to_metric_families(httpx.get(f"http://{address}/metrics").text)
        samples = [s for family in families for s in family.samples if s.name == name]
        return sum(s.value for s in samples if labels.items() <= s.labels.items())

    stack.value, stack.telemetry = value, f"http://{address}"
    return stack


def test_metrics_follow_turns_tokens_errors_and_lag(watched, script):
    letta, value = watched.letta(), watched.value
    script.then(Call("no_such_tool"), Say("Done."), Fail(401, {"error": {"message": "no"}}))
    script.on_schema("n1", Fail(400, {"error": {"message": "not now"}}))
    agent = letta.agents.create(model=script.handle)
    answer = letta.agents.messages.create(agent.id, input="Hi")
    with pytest.raises(APIStatusError):
        letta.agents.messages.create(agent.id, input="Again")

    route = "POST /v1/agents/{agent_id}/messages"
    assert value("souveraine_http_responses_total", route=route, status="200") == 1
    assert value("souveraine_http_responses_total", route=route, status="502") == 1
    wait_until(lambda: value("souveraine_turn_seconds_count") == 2)
    assert value("souveraine_turn_seconds_count", stop_reason="llm_api_error") == 1
    assert value("souveraine_tokens_total", kind="prompt", purpose="turn") == answer.usage.prompt_tokens
    assert value("souveraine_tool_calls_total", outcome="failed") == 1
    assert value("souveraine_rpc_seconds_count", service="memfs", method="Memfs/Read") >= 2
    wait_until(lambda: value("souveraine_pass_seconds_count", queue="n1", outcome="failed"))
    assert value("souveraine_queued", queue="n1") and value("souveraine_queue_lag_seconds", queue="n1")

    assert [httpx.get(f"{watched.telemetry}/{probe}").status_code for probe in ("live", "ready")] == [
        200,
        200,
    ]
    page = httpx.get(f"{watched.telemetry}/metrics").text
    families = list(text_string_to_metric_families(page))
    assert len({family.name for family in families}) == len(families)
    assert {sample.labels["service"] for family in families for sample in family.samples} == set(MODULES)
    shipped = "".join(path.read_text() for path in MONITORING.iterdir())
    assert [name for name in re.findall(r"(?:souveraine|process)_\w+", shipped) if name not in page] == []

    run_id = answer.messages[0].run_id
    failed = next(run.id for run in letta.runs.list(agent_id=agent.id) if run.id != run_id)
    lines = [json.loads(line) for line in watched.log_text().splitlines() if line.startswith("{")]
    assert {"service": "bifrost", "run_id": failed}.items() <= next(
        line for line in lines if line.get("reason", "").endswith(" no")
    ).items()


@pytest.fixture
def collector():
    """`spans` holds, for each that was exported, its service and the span."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            export = ExportTraceServiceRequest.FromString(
                self.rfile.read(int(self.headers["Content-Length"]))
            )
            for group in export.resource_spans:
                service = next(
                    a.value.string_value for a in group.resource.attributes if a.key == "service.name"
                )
                server.spans += [(service, span) for scope in group.scope_spans for span in scope.spans]
            self.send_response(200 if self.path == "/v1/traces" else 404)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.spans = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_one_trace_follows_a_turn_through_every_service(collector, new_stack, script):
    stack = new_stack(
        SOUVERAINE_TELEMETRY__OTLP_ENDPOINT=f"http://127.0.0.1:{collector.server_port}",
        OTEL_BSP_SCHEDULE_DELAY=50,
    )
    letta = stack.letta()
    agent = letta.agents.create(model=script.handle)
    wanted = {
        ("souveraine-gateway", "POST /v1/agents/{agent_id}/messages"),
        ("souveraine-turn", "turn"),
        ("souveraine-turn", "tool"),
        ("souveraine-memfs", "Memfs/Read"),
        ("souveraine-bifrost", "Bifrost/Chat"),
        ("souveraine-n1", "journal"),
        ("souveraine-memfs", "Memfs/AppendJournal"),
    }

    def spans_of(trace):
        return [(service, span) for service, span in collector.spans if span.trace_id.hex() == trace]

    def send():
        trace = uuid.uuid4().hex
        script.then(Call("conversation_search", {"query": "walnuts"}), Say("None."))
        parent = {"traceparent": f"00-{trace}-{'1' * 16}-01"}
        letta.agents.messages.create(agent.id, input="Any walnuts?", extra_headers=parent)
        return trace

    traces = [send(), send()]  # Twice, since a sweep may get to one run ahead of the bus.
    wait_until(lambda: any(wanted <= {(s, span.name) for s, span in spans_of(trace)} for trace in traces))
    assert "walnuts" not in str(collector.spans)
