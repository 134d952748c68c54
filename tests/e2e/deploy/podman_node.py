"""Stands in for a node: runs the API server's pods with `podman kube play`, and reports on them.

It starts, probes, restarts and stops pods, and has CoreDNS answer for each Service with its ready pods.
It has no virtual addresses, and enforces no network policy.
"""

import contextlib
import json
import socket
import ssl
import subprocess
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import httpx
import psutil

from tests.e2e.deploy.podman_pod import Missing, drop_scratch, playable

NETWORK, SUBNET = "pods", "10.89.200.0/24"
NAMESPACE = "/api/v1/namespaces/souveraine"
COREFILE = """\
. {
    bind %(address)s
    file zone {
        reload 1s
    }
}
huggingface.co hf.co {
    bind %(address)s
    forward . /etc/resolv.conf
}
"""


def podman(*args, check=True, text=None):
    done = subprocess.run(["podman", *args], input=text, capture_output=True, text=True)
    assert not (check and done.returncode), f"podman {' '.join(args)}: {done.stderr[-3000:]}"
    return done.stdout.strip()


class Pod:
    def __init__(self, manifest):
        self.manifest, self.name = manifest, manifest["metadata"]["name"]
        self.labels = manifest["metadata"]["labels"]
        self.component = self.labels["app.kubernetes.io/component"]
        (self.spec,) = manifest["spec"]["containers"]
        self.container = f"{self.name}-{self.spec['name']}"
        self.address = self.process = self.stop_code = None
        self.ready = False
        self.deleted = threading.Event()
        self.exits = []
        """The code of each end that nobody asked for."""

    def inspect(self, field):
        return podman("inspect", "--format={{" + field + "}}", self.container)

    def runs(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            return self.process.is_running() and self.process.status() != psutil.STATUS_ZOMBIE

    def passes(self, probe, http):
        if "exec" in probe:
            command = ["podman", "exec", self.container, *probe["exec"]["command"]]
            return self.ready or subprocess.run(command, capture_output=True).returncode == 0
        action = probe.get("httpGet") or probe["tcpSocket"]
        port = next(each["containerPort"] for each in self.spec["ports"] if each["name"] == action["port"])
        with contextlib.suppress(OSError, httpx.TransportError):
            if "tcpSocket" in probe:
                socket.create_connection((self.address, port), probe["timeoutSeconds"]).close()
                return True
            url = f"http://{self.address}:{port}{action['path']}"
            return http.get(url, timeout=probe["timeoutSeconds"]).is_success
        return False


class Node:
    def __init__(self, plane, address):
        self._plane, self._folder, self._address = plane, plane.folder, address
        self._api = httpx.Client(
            base_url=plane.url + NAMESPACE,
            headers={"Authorization": f"Bearer {plane.token}"},
            verify=ssl.create_default_context(cafile=plane.certificate),
            timeout=120,
            trust_env=False,
        )
        self._probes = httpx.Client(headers={"Connection": "close"}, trust_env=False)
        self._pods, self._jobs, self._records = {}, [], None
        self._threads, self._over = ThreadPoolExecutor(64), threading.Event()
        self._one_at_a_time = threading.Lock()

    def __enter__(self):
        podman("pod", "rm", "--all", "--force", "--time=0")  # What an interrupted run left.
        podman("network", "create", "--disable-dns", f"--subnet={SUBNET}", NETWORK, check=False)
        # Without a pod there is no bridge, and packets for the pods would take the way out.
        subprocess.run(["ip", "route", "replace", "unreachable", SUBNET, "metric", "9999"], check=True)
        (self._folder / "logs").mkdir()
        (self._folder / "Corefile").write_text(COREFILE % {"address": self._address})
        self._publish([])
        self._plane.start("coredns", "-conf Corefile")
        self._spawn(self._watch)
        return self

    def __exit__(self, *_):
        self._over.set()
        self._threads.shutdown()
        podman("pod", "rm", "--all", "--force", "--time=0")
        podman("network", "rm", NETWORK)
        self.pods()

    def pods(self, component=None):
        """All that it has seen, deleted ones too. Raises what went wrong in the node itself."""
        for job in list(self._jobs):
            if job.done():
                job.result()
        return [pod for pod in list(self._pods.values()) if component in (None, pod.component)]

    def ready(self, component=None):
        return [pod for pod in self.pods(component) if pod.ready and not pod.deleted.is_set()]

    def _spawn(self, work, *args):
        """A failure is printed at once, since `kubectl` would go on waiting for the pod."""
        job = self._threads.submit(work, *args)
        job.add_done_callback(lambda _: job.exception() and traceback.print_exception(job.exception()))
        self._jobs.append(job)

    def _list(self, kind):
        return self._api.get(f"/{kind.lower()}s").raise_for_status().json()["items"]

    def _watch(self):
        while not self._over.wait(1):
            for manifest in self._list("pod"):
                if not (pod := self._pods.get(manifest["metadata"]["uid"])):
                    pod = self._pods[manifest["metadata"]["uid"]] = Pod(manifest)
                    self._spawn(self._run, pod)
                if "deletionTimestamp" in manifest["metadata"]:
                    pod.deleted.set()
            self._publish(self._list("service"))

    def _publish(self, services):
        records = []
        for service in services:
            name, spec = f"{service['metadata']['name']}.souveraine.svc.cluster.local.", service["spec"]
            for pod in list(self._pods.values()):
                serves = spec.get("publishNotReadyAddresses") or (pod.ready and not pod.deleted.is_set())
                if pod.address and serves and pod.labels.items() >= spec["selector"].items():
                    records += [f"{each} 5 IN A {pod.address}" for each in (name, f"{pod.name}.{name}")]
        if records != self._records:
            self._records = records
            start = f". 5 IN SOA node. node. {int(time.time())} 5 5 5 5"
            (self._folder / "zone.next").write_text("\n".join([start, *records, ""]))
            (self._folder / "zone.next").replace(self._folder / "zone")

    def _wanted(self, pod, seconds):
        return not pod.deleted.wait(seconds) and not self._over.is_set()

    def _run(self, pod):
        binding = {"metadata": {"name": pod.name}, "target": {"name": "podman"}}
        if not self._api.post(f"/pods/{pod.name}/binding", json=binding).is_success:
            return pod.deleted.set()  # Before it had a node, so it is gone already.
        while not pod.address and self._wanted(pod, 1):
            with contextlib.suppress(Missing):
                self._start(pod)
        if pod.address:
            self._keep_running(pod)
            self._stop(pod)
        return self._api.delete(f"/pods/{pod.name}", params={"gracePeriodSeconds": 0})

    def _start(self, pod):
        sources = {
            kind: {each["metadata"]["name"]: each for each in self._list(kind)}
            for kind in ("secret", "configMap")
        }
        with self._one_at_a_time:
            text = json.dumps(playable(pod.manifest, sources, self._folder, self._address))
            podman("kube", "play", "--build=false", f"--network={NETWORK}", "-", text=text)
        pod.address = pod.inspect(f".NetworkSettings.Networks.{NETWORK}.IPAddress")

    def _keep_running(self, pod):
        probe = pod.spec.get("readinessProbe")
        while self._wanted(pod, 0):
            failures = 0
            with contextlib.suppress(psutil.NoSuchProcess):
                pod.process = psutil.Process(int(pod.inspect(".State.Pid")))
                while pod.runs() and self._wanted(pod, probe["periodSeconds"] if probe and pod.ready else 1):
                    failures = 0 if not probe or pod.passes(probe, self._probes) else failures + 1
                    if not failures or failures >= probe["failureThreshold"]:
                        self._report(pod, ready=not failures)
            if self._wanted(pod, 0):
                pod.exits.append(int(podman("wait", pod.container)))
                self._report(pod, ready=False)
                if self._wanted(pod, 2):
                    podman("start", pod.container)

    def _report(self, pod, ready):
        if ready != pod.ready:
            pod.ready = ready
            now = datetime.now(UTC).strftime("%FT%TZ")
            condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": now}
            self._api.patch(
                f"/pods/{pod.name}/status",
                json={"status": {"phase": "Running", "conditions": [condition]}},
                headers={"Content-Type": "application/merge-patch+json"},
            ).raise_for_status()

    def _stop(self, pod):
        pause = pod.spec.get("lifecycle", {}).get("preStop", {}).get("sleep", {}).get("seconds", 0)
        if not self._over.wait(pause):
            grace = pod.manifest["spec"]["terminationGracePeriodSeconds"] - pause
            podman("stop", f"--time={grace}", pod.container)
            pod.stop_code = int(pod.inspect(".State.ExitCode"))
        with (self._folder / "logs" / f"{pod.name}.log").open("a") as log:
            subprocess.run(["podman", "logs", pod.container], stdout=log, stderr=log)
        pod.address, pod.ready = None, False
        with self._one_at_a_time:
            podman("pod", "rm", "--force", "--time=0", pod.name)
        drop_scratch(pod.manifest, self._folder)
