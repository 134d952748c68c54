"""An installation on a control plane and a stand-in node, worked with the commands that the docs give."""

import contextlib
import os
import random
import re
import subprocess
import textwrap

import httpx
import yaml
from letta_client import Letta

from tests.e2e.deploy.control_plane import control_plane, program
from tests.e2e.deploy.podman_node import Node
from tests.support.docs import examples
from tests.support.waiting import wait_until

CONTROLLERS = "deployment,replicaset,statefulset,horizontalpodautoscaling,serviceaccount,garbagecollector"
WAIT_SECONDS = 900
# `kubectl exec` goes through a kubelet, so podman takes its place.
PRELUDE = """\
set -euo pipefail
kubectl() {
    if [ "$1" != exec ]; then "$KUBECTL" "$@"; return; fi
    shift; [ "$1" != -i ] || shift
    local pod=$("$KUBECTL" get pod --selector app.kubernetes.io/component=${1#deploy/} --output name \\
        --sort-by .metadata.creationTimestamp | tail -1)
    podman exec --interactive ${pod#pod/}-souveraine "${@:3}"
}
"""


def documented(page, words, language="sh"):
    """The page's one example that has these words."""
    (example,) = (each for each in examples(page, language) if words in each)
    return textwrap.dedent(example)


class Cluster:
    def __init__(self, plane, node):
        self.plane, self.node, self.folder = plane, node, plane.folder
        self.key = None

    def sh(self, commands):
        environment = os.environ | self.plane.environment | {"KUBECTL": str(program("kubectl"))}
        done = subprocess.run(
            ["bash", "-c", PRELUDE + commands],
            cwd=self.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=WAIT_SECONDS,
        )
        assert done.returncode == 0, f"{commands}\n{done.stdout[-2000:]}\n{done.stderr[-3000:]}"
        return done.stdout.strip()

    def choose(self, checkout, page, tag, model_url):
        """Writes the page's `mine/kustomization.yaml` for this checkout, with local images and this model."""
        (self.folder / "deploy").unlink(missing_ok=True)
        (self.folder / "deploy").symlink_to(checkout / "deploy")
        text = documented(checkout / page, "resources:", "yaml")
        text = text.replace("https://models.example/v1", model_url).replace("large-model", "scripted")
        mine = yaml.safe_load(text)
        mine["images"] = [{"name": "souveraine", "newName": "localhost/souveraine", "newTag": tag}]
        mine["images"] += [
            {"name": f"docker.io/library/{name}", "newName": f"localhost/stand-in/{name}", "newTag": "latest"}
            for name in ("nats", "redis", "postgres")
        ]
        (self.folder / "mine").mkdir(exist_ok=True)
        (self.folder / "mine/kustomization.yaml").write_text(yaml.safe_dump(mine))

    def install(self, checkout, page, tag, model_url):
        self.choose(checkout, page, tag, model_url)
        commands = re.sub(r"docker .*\n", "", documented(checkout / page, "kubectl apply"))
        self.key = self.sh(commands).splitlines()[-1]
        self.settle()

    def settle(self):
        """Waits until every rollout is over, and every pod that is left is ready."""
        self.sh(
            "for each in $(kubectl get deploy,statefulset -o name); do kubectl rollout status $each; done"
        )

        def settled():
            running = [pod for pod in self.node.pods() if pod.address]
            return running == self.node.ready() and len(self.node.ready("turn")) > 1

        wait_until(settled, WAIT_SECONDS)

    def crashes(self):
        return {pod.name: pod.exits for pod in self.node.pods() if pod.exits}

    @property
    def url(self):
        """Of any gateway that is ready, as an ingress controller would choose."""
        pods = wait_until(lambda: self.node.ready("gateway"), WAIT_SECONDS)
        return f"http://{random.choice(pods).address}:8283"

    def http(self):
        def route(request):
            request.url = request.url.copy_with(host=httpx.URL(self.url).host)

        return httpx.Client(
            base_url="http://agents.example:8283",
            headers={"Authorization": f"Bearer {self.key}"},
            event_hooks={"request": [route]},
            timeout=httpx.Timeout(300, connect=10),
            trust_env=False,
        )

    def letta(self):
        http = self.http()
        return Letta(base_url=str(http.base_url), api_key=self.key, http_client=http, max_retries=0)

    def sql(self, query, agent_id):
        (pod,) = self.node.ready("postgres")
        command = ["podman", "exec", pod.container, "psql", "--username=souveraine", "-Atc"]
        return subprocess.check_output([*command, query.replace("?1", f"'{agent_id}'")]).splitlines()


@contextlib.contextmanager
def new_cluster(folder):
    with control_plane(folder) as plane, Node(plane, os.environ["HOST_GATEWAY"]) as node:
        flags = f"--kubeconfig=kubeconfig --leader-elect=false --secure-port=0 --controllers={CONTROLLERS}"
        plane.start("kube-controller-manager", flags)
        yield Cluster(plane, node)
