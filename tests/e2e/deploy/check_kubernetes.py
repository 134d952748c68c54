"""A real API server judges the manifests. It has no nodes, so no pod runs. See scripts/check-kubernetes."""

import contextlib
import json
import secrets
import subprocess

import pytest
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from souveraine.local.programs import Program, ensure_program
from souveraine.settings.cluster import HOLDERS, setting_of
from souveraine_cli.common.addresses import free_port
from souveraine_cli.supervisor.process_group import ProcessGroup
from tests.support.paths import ROOT
from tests.support.waiting import wait_until

K8S = ROOT / "deploy/k8s"
INSTALLATIONS = [K8S, *sorted((K8S / "overlays").iterdir())]
PACKAGES = {"kube-apiserver": "kubernetes-server", "kubectl": "kubernetes-client"}
DRY_RUN = ("apply", "--dry-run=server", "--warnings-as-errors", "--filename=-")
WARN_ONLY = {"pod-security.kubernetes.io/warn": "restricted"}

each_installation = pytest.mark.parametrize("folder", INSTALLATIONS, ids=lambda folder: folder.name)


def program(name):
    return ensure_program(Program(name, conda=PACKAGES.get(name, name)))


def build(folder):
    return list(yaml.safe_load_all(subprocess.check_output([program("kustomize"), "build", folder])))


def of_kind(manifests, *kinds):
    return {each["metadata"]["name"]: each for each in manifests if each["kind"] in kinds}


def pods(manifests):
    workloads = of_kind(manifests, "Deployment", "StatefulSet")
    return {name: each["spec"]["template"] for name, each in workloads.items()}


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    token, port = secrets.token_hex(16), free_port()
    store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    (folder / "key").write_bytes(
        ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
    )
    servers = {
        "etcd": f"--listen-client-urls={store} --advertise-client-urls={store} --listen-peer-urls={peer}",
        "kube-apiserver": f"--etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 "
        f"--secure-port={port} --cert-dir=. --token-auth-file=tokens --endpoint-reconciler-type=none "
        "--service-account-key-file=key --service-account-signing-key-file=key "
        "--service-account-issuer=https://127.0.0.1 --service-cluster-ip-range=10.96.0.0/24",
    }
    client = [program("kubectl"), f"--server=https://127.0.0.1:{port}", f"--token={token}"]
    client += ["--certificate-authority=apiserver.crt"]

    def run(*args, manifests=()):
        text = yaml.safe_dump_all(manifests)
        # With a home of its own, it cannot find the developer's clusters.
        home = {"HOME": str(folder)}
        return subprocess.run(
            [*client, *args], input=text, cwd=folder, env=home, capture_output=True, text=True
        )

    with contextlib.closing(ProcessGroup()) as group:
        for name, flags in servers.items():
            subprocess.Popen([program(name), *flags.split()], cwd=folder, process_group=group.id)
        wait_until(lambda: run("get", "--raw=/readyz").returncode == 0, 180)
        namespace = of_kind(build(K8S), "Namespace")["souveraine"]
        assert namespace["metadata"]["labels"].items() >= WARN_ONLY.items()
        run("apply", "--filename=-", manifests=[namespace]).check_returncode()
        yield run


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
