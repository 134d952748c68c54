import httpx
from prometheus_client.parser import text_string_to_metric_families

from souveraine_cli.addresses import free_port
from souveraine_cli.services import MODULES
from tests.support.waiting import wait_until


def test_one_listener_speaks_for_all_that_up_runs(new_stack):
    address = f"127.0.0.1:{free_port()}"
    new_stack(SOUVERAINE_TELEMETRY__LISTEN=address)
    wait_until(lambda: httpx.get(f"http://{address}/ready").status_code == 200)
    assert httpx.get(f"http://{address}/live").status_code == 200
    families = list(text_string_to_metric_families(httpx.get(f"http://{address}/metrics").text))
    assert len({family.name for family in families}) == len(families)
    assert {sample.labels["service"] for family in families for sample in family.samples} == set(MODULES)
