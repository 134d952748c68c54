import pytest

from souveraine.settings import Settings
from souveraine.settings.bifrost import BifrostSettings
from souveraine.v1.bifrost_pb2 import TIER_FAST, TIER_REASONING, ModelChoice
from souveraine_bifrost.routing.models import open_models
from souveraine_bifrost.routing.proof import prove
from tests.support.bifrost import MEMORY, running_bifrost
from tests.support.model import Fail, Gate, ModelServer, Raw, Say, chunk


def test_the_advertised_window_is_used_unless_overridden(bifrost, provider):
    model = provider.script(window=262_144)
    assert bifrost.describe(model.handle).context_window == 262_144
    assert bifrost.describe(f"slash/{model.name}").context_window == 50_000


@pytest.mark.parametrize("prefix", ["", "default/", "bare/", "slash/", "both/"])
def test_every_spelling_of_the_address_and_the_handle_reaches_the_model(bifrost, provider, prefix):
    model = provider.script(name="fireworks/accounts/fireworks/routers/kimi").then(Say("Here."))
    described = bifrost.describe(prefix + model.name)
    assert (described.handle, described.name) == (prefix + model.name, model.name)
    assert bifrost.chat(described.handle).text == "Here."


def test_listed_handles_resolve_to_the_same_model(bifrost, provider):
    provider.script(name="bare/named-like-a-provider")
    provider.script(name="nomic-embed-text")
    listed = bifrost.models()
    assert "default/bare/named-like-a-provider" in [model.handle for model in listed]
    assert "nomic-embed-text" not in [model.name for model in listed]
    assert [bifrost.describe(model.handle) for model in listed] == list(listed)


def test_the_default_model_and_tiers(bifrost, model):
    assert bifrost.describe().handle == "default/scripted"
    assert bifrost.describe(model.handle, TIER_REASONING).handle == model.handle
    assert bifrost.chat(model.handle, tier=TIER_FAST).reply.model == "bare/scripted"


def test_describing_again_asks_the_provider_nothing(bifrost, provider, model):
    for _ in range(2):
        before = len(provider.paths)
        bifrost.describe(model.handle)
        bifrost.describe("unlisted")
    assert len(provider.paths) == before


@pytest.fixture
def local():
    """A server whose model list gives no window, as local ones do."""
    with ModelServer() as server:
        server.default.listing = {}
        yield server


async def proof_of(**settings):
    async with open_models(Settings(bifrost=BifrostSettings(**settings))) as models:
        return await prove(models, ModelChoice())


async def faults(**settings):
    return {
        step.name: (step.status, step.detail) for step in (await proof_of(**settings)).steps if step.detail
    }


NATIVE_PAGES = {
    "/api/ps": {"models": [{"name": "scripted:latest", "context_length": 8192}]},
    "/props": {"default_generation_settings": {"n_ctx": 8192}, "total_slots": 1},
    "/api/v1/models": {
        "models": [{"key": "scripted", "loaded_instances": [{"id": "a", "config": {"context_length": 8192}}]}]
    },
}


@pytest.mark.parametrize("path", NATIVE_PAGES)
async def test_the_true_window_comes_from_the_servers_own_api(local, path):
    local.pages[path] = NATIVE_PAGES[path]
    model = (await proof_of(base_url=local.url)).model
    assert (model.name, model.context_window, model.window_assumed) == ("scripted", 8192, False)


async def test_a_window_shows_once_the_model_is_loaded(local):
    local.pages["/api/ps"] = {"models": []}
    local.default.then(lambda _: local.pages.update({"/api/ps": NATIVE_PAGES["/api/ps"]}) or Say("OK."))
    assert (await proof_of(base_url=local.url)).model.context_window == 8192


def test_a_local_server_has_one_slot_even_if_another_probe_hangs(local, tmp_path):
    local.pages["/props"] = NATIVE_PAGES["/props"] | {"chat_template_caps": {"supports_tools": False}}
    local.pages["/api/ps"] = Gate()
    local.default.then(Say("Held.", hold=(gate := Gate())))
    with running_bifrost(tmp_path, f'base_url = "{local.url}"') as bifrost:
        background = bifrost.start("", background=True)
        gate.wait_reached()
        assert bifrost.chat("", tools=[MEMORY]).text == "OK."
        assert gate.wait_abandoned()
        assert local.default.requests[1].tools_as_json
        background.cancel()


async def test_the_proof_names_what_is_wrong(local):
    assert await faults(base_url=local.url) == {}
    assert (
        "'typo' not found (it lists scripted)"
        in (await faults(base_url=local.url, default_model="typo"))["tool call"][1]
    )
    local.pages["/v1/models"] = Fail(401, {"error": {"message": "bad key sk-1234"}})
    assert "/v1/models answered 401: bad key [key]" in str(
        await faults(base_url=local.url, api_key="sk-1234")
    )
    assert "no provider is configured" in str(await faults())


async def test_the_proof_tries_each_ability(local):
    local.default.fallback = lambda r: Fail(400, "no results here") if r.texts("tool") else Say("I cannot.")
    local.default.on_schema("colours", Say("Red and green."))
    found = await faults(base_url=local.url)
    assert {name: status for name, (status, _) in found.items()} == {
        "tool call": "warning",
        "tool result": "failed",
        "structured answer": "failed",
    }
    assert "no results here" in found["tool result"][1] and "JSON" in found["structured answer"][1]


async def test_the_proof_gives_a_model_time_to_think(local):
    local.default.then(Raw([chunk(reasoning="Hm"), chunk("length")]))
    assert await faults(base_url=local.url) == {}
    assert [request["max_tokens"] for request in local.default.requests[:2]] == [200, 8392]
