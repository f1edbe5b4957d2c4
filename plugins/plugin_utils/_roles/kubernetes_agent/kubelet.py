"""The kubelet's settings."""

from __future__ import annotations

from collections.abc import Mapping

import yaml

from ....module_utils._containers.containerd import Cri
from ....module_utils._kubernetes import kubelet
from ....module_utils._kubernetes.joining import BOOTSTRAP_FILE, CA_FILE
from ....module_utils._node.files import HEADER
from ..._state.node import Node
from ..._state.templates import render
from ..._state.unit_quoting import in_quotes
from .options import Config, Options, Setting

DROP_IN = str(kubelet.DROP_IN)
CONFIG = "/etc/kubernetes/gpufleet-kubelet.yaml"
LABELS = "/etc/kubernetes/gpufleet-labels"  # apart from the others, since a change needs no restart
PROGRAM = "/usr/bin/kubelet"
STATIC_PODS = "/etc/kubernetes/manifests"
UPSTREAM_DNS = "/run/systemd/resolve/resolv.conf"

_GPU_TAINT = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}


def texts(node: Node, options: Options, cri: Cri) -> dict[str, str]:
    """By path."""
    listed = ",".join(f"{key}={value}" for key, value in sorted(labels(node, options).items()))
    return {
        LABELS: f"{HEADER}\nGPUFLEET_LABELS={listed}\n",
        CONFIG: f"{HEADER}\n" + yaml.safe_dump(config(node, options, cri)),
        DROP_IN: render("kubernetes_agent/kubelet.conf", labels=LABELS, command=_command(node, options)),
    }


def labels(node: Node, options: Options) -> dict[str, str]:
    if not node.gpus:
        return options.labels
    models = {gpu["model"] or gpu["device_id"] for gpu in node.gpus}
    return {
        "nvidia.com/gpu.present": "true",  # what the device plugin's chart selects
        "gpufleet.cluster/gpu-model": models.pop() if len(models) == 1 else "mixed",
        "gpufleet.cluster/gpu-count": str(len(node.gpus)),
        **options.labels,
    }


def taints(node: Node, options: Options) -> list[dict[str, str]]:
    return ([_GPU_TAINT] if node.gpus else []) if options.taints is None else options.taints


def config(node: Node, options: Options, cri: Cri) -> Config:
    own: Config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {
            "anonymous": {"enabled": False},
            "webhook": {"enabled": True},
            "x509": {"clientCAFile": str(CA_FILE)},
        },
        "authorization": {"mode": "Webhook"},
        "cgroupDriver": "systemd" if cri["uses_systemd"] else "cgroupfs",
        "clusterDNS": ["10.96.0.10"],  # kubeadm's default
        "clusterDomain": "cluster.local",
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        "registerWithTaints": taints(node, options),
        "rotateCertificates": True,
        "staticPodPath": STATIC_PODS,
        # systemd-resolved's address is on loopback, where a pod finds nothing.
        **({"resolvConf": UPSTREAM_DNS} if node.facts["changed_at"].get(UPSTREAM_DNS) else {}),
    }
    return _merged(own, options.config)


def _merged(base: Mapping[str, Setting], over: Mapping[str, Setting]) -> Config:
    merged = dict(base)
    for key, value in over.items():
        under = base.get(key)
        merged[key] = _merged(under, value) if isinstance(under, dict) and isinstance(value, dict) else value
    return merged


def _command(node: Node, options: Options) -> str:
    address = options.address or node.facts["system"]["address"]
    own = [
        f"--config={CONFIG}",
        f"--kubeconfig={kubelet.KUBECONFIG}",
        f"--bootstrap-kubeconfig={BOOTSTRAP_FILE}",
        f"--hostname-override={options.name}",
        "--node-labels=${GPUFLEET_LABELS}",
    ]
    more = [*([f"--node-ip={address}"] if address else []), *options.arguments]
    return " \\\n  ".join([PROGRAM, *own, *map(in_quotes, more)])
