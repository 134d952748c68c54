"""A real Kubernetes API server on loopback, and the programs that go with it."""

import contextlib
import secrets
import subprocess

import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from souveraine.local.programs import Program, ensure_program
from souveraine_cli.common.addresses import free_port
from souveraine_cli.supervisor.process_group import ProcessGroup
from tests.support.waiting import wait_until

PACKAGES = {
    "kube-apiserver": "kubernetes-server",
    "kubectl": "kubernetes-client",
}


def program(name):
    if name == "kube-controller-manager":
        return program("kube-apiserver").with_name(name)
    return ensure_program(Program(name, conda=PACKAGES.get(name, name)))


class ControlPlane:
    def __init__(self, folder, group):
        self.folder, self._group = folder, group
        self.port, self.token = free_port(), secrets.token_hex(16)
        self.url = f"https://127.0.0.1:{self.port}"
        self.certificate = folder / "apiserver.crt"
        # With a home of its own, kubectl cannot find the developer's clusters.
        self.environment = {"HOME": str(folder), "KUBECONFIG": str(folder / "kubeconfig")}

    def start(self, name, flags):
        with (self.folder / f"{name}.log").open("w") as log:
            command = [program(name), *flags.split()]
            subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log, process_group=self._group.id)

    def kubectl(self, *args, manifests=()):
        command, text = [program("kubectl"), *args], yaml.safe_dump_all(manifests)
        return subprocess.run(command, input=text, env=self.environment, capture_output=True, text=True)

    def write_credentials(self):
        (self.folder / "tokens").write_text(f"{self.token},admin,admin,system:masters\n")
        (self.folder / "key").write_bytes(
            ec.generate_private_key(ec.SECP256R1()).private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.TraditionalOpenSSL,
                serialization.NoEncryption(),
            )
        )
        cluster = {"server": self.url, "certificate-authority": str(self.certificate)}
        config = {
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": self.token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "admin"}}],
            "current-context": "local",
        }
        (self.folder / "kubeconfig").write_text(yaml.safe_dump(config))


@contextlib.contextmanager
def control_plane(folder):
    with contextlib.closing(ProcessGroup()) as group:
        plane = ControlPlane(folder, group)
        plane.write_credentials()
        store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        plane.start(
            "etcd", f"--listen-client-urls={store} --advertise-client-urls={store} --listen-peer-urls={peer}"
        )
        plane.start(
            "kube-apiserver",
            f"--etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 "
            f"--secure-port={plane.port} --cert-dir=. --token-auth-file=tokens "
            "--endpoint-reconciler-type=none "
            "--service-account-key-file=key --service-account-signing-key-file=key "
            "--service-account-issuer=https://127.0.0.1 --service-cluster-ip-range=10.96.0.0/24",
        )
        wait_until(lambda: plane.kubectl("get", "--raw=/readyz").returncode == 0, 300)
        yield plane
