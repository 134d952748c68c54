import json

import psutil

from tests.support.commands import done
from tests.support.model import Fail

PARTS = {"disk", "store", "nats", "redis", "gateway", "turn", "n1", "n25", "n100", "memfs 0", "bifrost"}


def examined(stack):
    """The exit code, and the findings that are not `ok`."""
    result = stack.cli("doctor", "--json")
    assert result.stderr == ""
    troubles = {each["name"]: each for each in json.loads(result.stdout) if each["status"] != "ok"}
    assert all(each["remedy"] for each in troubles.values())
    for name in ("disk", "memfs 0"):  # The machine's own may be low.
        troubles.pop(name, None)
    return result.returncode, troubles


def test_a_sound_server_passes_every_check(stack):
    findings = {each["name"]: each for each in json.loads(done(stack.cli("doctor", "--json")).stdout)}
    assert findings.keys() == PARTS | {"memory", "passes", "deliveries", "model", "window", "sandbox"}
    assert findings["window"]["detail"] == "32,768 tokens"
    assert findings["sandbox"]["detail"] == "starts on a turn worker"


def test_each_trouble_is_named_with_its_remedy(new_stack, model_server):
    script = model_server.script(window=4096)
    stack = new_stack(start=False, SOUVERAINE_BIFROST__DEFAULT_MODEL=script.handle, SOUVERAINE_STORE__URL="")
    code, troubles = examined(stack)
    assert (code, troubles.keys()) == (1, {"server", "window"})
    assert not stack.data_dir.exists()

    stack.start()
    script.fallback = Fail(401, {"error": {"message": "no such key"}})
    frozen = [psutil.Process(stack.pids()[name]) for name in ("n25", "redis")]
    for process in frozen:
        process.suspend()
    try:
        code, troubles = examined(stack)
    finally:
        for process in frozen:
            process.resume()
    assert (code, troubles.keys()) == (1, {"n25", "redis", "model"})
    assert "no such key" in troubles["model"]["detail"]
    assert "souveraine serve n25" in troubles["n25"]["remedy"]
