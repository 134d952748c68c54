"""What can be told of the deployment's files without an engine or a cluster."""

import re

import pytest
import yaml
from pydantic import BaseModel

from souveraine.settings import Settings, load_settings
from souveraine_cli.supervisor.services import MODULES
from tests.support.containers import IMAGES
from tests.support.paths import ROOT

K8S = ROOT / "deploy/k8s"
COMPOSE = [ROOT / "docker-compose.yml", *(ROOT / "deploy/compose").iterdir()]
MANIFESTS = list(K8S.rglob("*.yaml"))
PAGES = [ROOT / "docs/guide/deploying.md", ROOT / "docs/guide/kubernetes.md"]


def text_of(paths):
    return "".join(path.read_text() for path in paths)


def variables(model, prefix="SOUVERAINE_"):
    for name, field in model.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from variables(field.annotation, f"{prefix}{name.upper()}__")
        else:
            yield prefix + name.upper()


def test_every_variable_is_a_setting():
    text = text_of([ROOT / "Dockerfile", *COMPOSE, *MANIFESTS, *PAGES])
    used = set(re.findall(r"SOUVERAINE_\w+", text))
    for_compose = {"IMAGE", "PUBLISH"}
    assert used - set(variables(Settings)) == {f"SOUVERAINE_{name}" for name in for_compose}


@pytest.mark.parametrize("path", list(K8S.rglob("kustomization.yaml")), ids=lambda path: path.parent.name)
def test_the_settings_of_each_kustomization_load(path, monkeypatch, tmp_path):
    for generator in yaml.safe_load(path.read_text()).get("configMapGenerator", ()):
        for literal in generator.get("literals", ()):
            monkeypatch.setenv(*literal.split("=", 1))
    store = load_settings(tmp_path).store.url
    assert not store or not re.search(r"//[^/@]*:[^/@]*@", store.get_secret_value()), "it holds a password"


@pytest.mark.parametrize("paths", [COMPOSE, MANIFESTS], ids=["compose", "kubernetes"])
def test_every_service_is_run_beside_the_images_that_tests_use(paths):
    text = text_of(paths)
    assert sorted(re.findall(r"\[serve, (\w+)\]", text)) == sorted(MODULES)
    assert set(re.findall(r"docker\.io/library/[\w:.-]+", text)) == set(IMAGES.values())


def test_compose_restarts_and_checks_every_lasting_service_and_publishes_only_the_gateway():
    services = yaml.safe_load(COMPOSE[0].read_text())["services"]
    lasting = {name for name, service in services.items() if service["restart"] == "unless-stopped"}
    assert lasting == {*MODULES, "nats", "redis"}
    assert all("healthcheck" in services[name] for name in lasting)
    assert [name for name, service in services.items() if "ports" in service] == ["gateway"]


def test_compose_covers_the_folder_of_secrets_with_each_services_own():
    services = yaml.safe_load(COMPOSE[0].read_text())["services"]
    for name in (*MODULES, "nats", "redis"):
        place = "/data/secrets" if name in MODULES else "/secrets"
        assert [each for each in services[name]["volumes"] if "secrets" in each] == [
            f"secrets-{name}:{place}:ro"
        ]
        assert f"secrets-{name}:/secrets/{name}" in services["secrets"]["volumes"]
    with_key = [
        name for name in MODULES if services[name]["environment"]["SOUVERAINE_BIFROST__API_KEY"] != ""
    ]
    assert with_key == ["bifrost"]


def test_the_turn_workers_memory_limit_holds_the_processes_that_it_starts(tmp_path):
    """Past the limit, the kernel ends the worker with them."""
    settings = load_settings(tmp_path)
    deployment = next(yaml.safe_load_all((K8S / "services/turn.yaml").read_text()))
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    limit_mb = int(container["resources"]["limits"]["memory"].removesuffix("Gi")) * 1024
    assert limit_mb > 2 * settings.documents.reading_memory_mb + settings.tools.memory_mb


@pytest.mark.parametrize("service", ["turn", "bifrost"])
def test_a_pod_that_downloads_can_write_to_the_cache(service):
    """The root file system is read-only."""
    deployment = next(yaml.safe_load_all((K8S / f"services/{service}.yaml").read_text()))
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    assert "/cache" in [mount["mountPath"] for mount in container["volumeMounts"]]
