"""A real API server judges the manifests. No pod runs here. See scripts/check-kubernetes."""

import json
import subprocess

import pytest
import yaml

from souveraine.settings.cluster import HOLDERS, PASSWORDS, setting_of
from tests.e2e.deploy.control_plane import control_plane, program
from tests.support.paths import ROOT

K8S = ROOT / "deploy/k8s"
INSTALLATIONS = [K8S, *sorted((K8S / "overlays").iterdir())]
DRY_RUN = ("apply", "--dry-run=server", "--warnings-as-errors", "--filename=-")
WARN_ONLY = {"pod-security.kubernetes.io/warn": "restricted"}

each_installation = pytest.mark.parametrize("folder", INSTALLATIONS, ids=lambda folder: folder.name)


def build(folder):
    return list(yaml.safe_load_all(subprocess.check_output([program("kustomize"), "build", folder])))


def of_kind(manifests, *kinds):
    return {each["metadata"]["name"]: each for each in manifests if each["kind"] in kinds}


def pods(manifests):
    workloads = of_kind(manifests, "Deployment", "StatefulSet")
    return {name: each["spec"]["template"] for name, each in workloads.items()}


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster")) as plane:
        namespace = of_kind(build(K8S), "Namespace")["souveraine"]
        assert namespace["metadata"]["labels"].items() >= WARN_ONLY.items()
        plane.kubectl("apply", "--filename=-", manifests=[namespace]).check_returncode()
        yield plane.kubectl


@each_installation
def test_every_manifest_is_accepted_without_a_warning(kubectl, folder):
    manifests = build(folder)
    result = kubectl(*DRY_RUN, manifests=manifests)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count("(server dry run)") == len(manifests)


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        ({"securityContext": {"allowPrivilegeEscalation": True}}, 'violate PodSecurity "restricted'),
        ({"readynessProbe": {}}, "unknown field"),
        ({"volumeMounts": [{"name": "missing", "mountPath": "/data"}]}, 'Not found: "missing"'),
    ],
)
def test_a_manifest_broken_on_purpose_is_refused(kubectl, damage, complaint):
    turn = of_kind(build(K8S), "Deployment")["turn"]
    turn["spec"]["template"]["spec"]["containers"][0] |= damage
    result = kubectl(*DRY_RUN, manifests=[turn])
    assert result.returncode == 1
    assert complaint in result.stderr


@each_installation
def test_every_reference_leads_somewhere(folder):
    """The API server checks none of these."""
    manifests = build(folder)
    templates = pods(manifests)

    def ports_behind(labels):
        (pod,) = (pod for pod in templates.values() if pod["metadata"]["labels"].items() >= labels.items())
        return {port["name"]: port["containerPort"] for port in pod["spec"]["containers"][0]["ports"]}

    for service in of_kind(manifests, "Service").values():
        (port,) = service["spec"]["ports"]
        assert ports_behind(service["spec"]["selector"])[port["targetPort"]] == port["port"]
    for name, policy in of_kind(manifests, "NetworkPolicy").items():
        if name != "telemetry":
            opened = policy["spec"]["ingress"][0]["ports"][0]["port"]
            assert opened in ports_behind(policy["spec"]["podSelector"]["matchLabels"]).values()
    for budget in of_kind(manifests, "PodDisruptionBudget").values():
        assert ports_behind(budget["spec"]["selector"]["matchLabels"])
    for scaler in of_kind(manifests, "HorizontalPodAutoscaler").values():
        assert scaler["spec"]["scaleTargetRef"]["name"] in of_kind(manifests, "Deployment")
    sources = [each for pod in templates.values() for each in pod["spec"]["containers"][0].get("envFrom", ())]
    named = {source["configMapRef"]["name"] for source in sources if "configMapRef" in source}
    assert named <= of_kind(manifests, "ConfigMap").keys()
    assert not of_kind(manifests, "Secret")


@each_installation
def test_every_shard_has_its_address(folder):
    manifests = build(folder)
    (shards,) = (each for name, each in of_kind(manifests, "ConfigMap").items() if name.startswith("shards"))
    count = of_kind(manifests, "StatefulSet")["memfs"]["spec"]["replicas"]
    assert json.loads(shards["data"]["SOUVERAINE_CLUSTER__MEMFS_ADDRESSES"]) == [
        f"dns:///memfs-{number}.memfs:8285" for number in range(count)
    ]


@each_installation
def test_each_pod_gets_the_secrets_that_it_needs_and_no_others(folder):
    for name, pod in pods(build(folder)).items():
        variables = pod["spec"]["containers"][0].get("env", ())
        sources = {
            each["name"]: each["valueFrom"]["secretKeyRef"] for each in variables if "valueFrom" in each
        }
        got = {
            source["key"]: variable for variable, source in sources.items() if source["name"] == "purposes"
        }
        if name in ("nats", "redis"):
            assert got.keys() == {name}
        else:
            needed = [purpose for purpose, holders in HOLDERS.items() if name in (*holders, "cli")]
            assert got == {
                purpose: f"SOUVERAINE_CLUSTER__{setting_of(purpose).upper()}" for purpose in needed
            }


def test_each_service_is_open_to_those_that_hold_its_secret():
    """No run enforces the network policies."""
    manifests = build(K8S)
    holders = {name: {*HOLDERS[name], "cli"} - {name} for name in PASSWORDS}
    holders["postgres"] = {
        name
        for name, pod in pods(manifests).items()
        if {"secretRef": {"name": "postgres"}} in pod["spec"]["containers"][0].get("envFrom", ())
    }
    for name, callers in holders.items():
        (source,) = of_kind(manifests, "NetworkPolicy")[name]["spec"]["ingress"][0]["from"]
        assert set(source["podSelector"]["matchExpressions"][0]["values"]) == callers
