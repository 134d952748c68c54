import contextlib
import json

from tests.support.stack import Stack, scripted_settings

ALLOWED_ORIGIN = "https://app.example"
PROVIDER_KEY = "canary-provider-key"


@contextlib.contextmanager
def keyed_stack(data_dir, model_server, **env):
    """Its provider's key is in a config file that was saved readable by all."""
    data_dir.mkdir()
    config = data_dir / "config.toml"
    config.write_text(f"[bifrost]\napi_key = {json.dumps(PROVIDER_KEY)}\n")
    config.chmod(0o644)
    defaults = scripted_settings(model_server) | {
        "SOUVERAINE_CONSCIOUSNESS__N1_ENABLED": "false",
        "SOUVERAINE_SERVER__LOG_LEVEL": "debug",
    }
    with Stack(data_dir, defaults | env) as stack:
        new_key(stack, "owner")
        yield stack


def new_key(stack, user, operator=False):
    made = stack.operator().post("/v1/keys", json={"user": user, "operator": operator})
    return made.raise_for_status().json()["key"]
