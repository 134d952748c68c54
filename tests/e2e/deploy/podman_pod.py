"""Turns a pod from the API server into one that `podman kube play` runs as a kubelet would."""

import base64
import copy
import os
import re
import shutil


class Missing(Exception):
    """A Secret or a ConfigMap, for which the pod has to wait."""


def playable(pod, sources, folder, resolver):
    """`sources` holds the Secrets and ConfigMaps by kind and name. The volumes are made in `folder`."""
    spec, name = pod["spec"], pod["metadata"]["name"]
    (container,) = copy.deepcopy(spec["containers"])
    variables = _variables(container, sources)
    for field in {"command", "args"} & container.keys():
        container[field] = [_expand(word, variables) for word in container[field]]
    container["env"] = [{"name": name, "value": value} for name, value in variables.items()]
    container["securityContext"] |= {key: spec["securityContext"][key] for key in ("runAsUser", "runAsGroup")}
    container["imagePullPolicy"] = "Never"
    for field in ("envFrom", "ports", "startupProbe", "livenessProbe", "readinessProbe", "lifecycle"):
        container.pop(field, None)
    volumes = [
        {"name": volume["name"], "hostPath": {"path": str(_volume(pod, volume, sources, folder))}}
        for volume in spec.get("volumes", ())
    ]
    dns = {
        "nameservers": [resolver],
        "searches": [
            f"{pod['metadata']['namespace']}.svc.cluster.local",
            "svc.cluster.local",
            "cluster.local",
        ],
        "options": [{"name": "ndots", "value": "5"}],
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name},
        "spec": {"containers": [container], "volumes": volumes, "dnsConfig": dns, "restartPolicy": "Never"},
    }


def _data(sources, kind, reference):
    if not (source := sources[kind].get(reference["name"])):
        if reference.get("optional"):
            return {}
        raise Missing(reference["name"])
    data = source.get("data", {})
    return {key: base64.b64decode(data[key]).decode() for key in data} if kind == "secret" else data


def _expand(text, variables):
    return re.sub(r"\$\((\w+)\)", lambda match: variables.get(match[1], match[0]), text)


def _variables(container, sources):
    variables = {}
    for source in container.get("envFrom", ()):
        ((kind, reference),) = source.items()
        variables |= _data(sources, kind.removesuffix("Ref"), reference)
    for each in container.get("env", ()):
        if reference := each.get("valueFrom", {}).get("secretKeyRef"):
            variables[each["name"]] = _data(sources, "secret", reference)[reference["key"]]
        else:
            variables[each["name"]] = _expand(each["value"], variables)
    return variables


def _volume(pod, volume, sources, folder):
    """Owned by root and open to the pod's `fsGroup`."""
    claim = volume.get("persistentVolumeClaim")
    path = folder / "claims" / claim["claimName"] if claim else _scratch(pod, folder) / volume["name"]
    if not path.exists():
        path.mkdir(parents=True)
        os.chown(path, 0, pod["spec"]["securityContext"]["fsGroup"])
        path.chmod(0o2777 if "emptyDir" in volume else 0o2775)
    if "configMap" in volume:
        for name, text in _data(sources, "configMap", volume["configMap"]).items():
            (path / name).write_text(text)
    return path


def _scratch(pod, folder):
    return folder / "scratch" / pod["metadata"]["uid"]


def drop_scratch(pod, folder):
    shutil.rmtree(_scratch(pod, folder), ignore_errors=True)
