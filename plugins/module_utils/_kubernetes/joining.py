"""Joining a cluster. The kubelet does the TLS bootstrap; here it is tried beforehand, and watched."""

from __future__ import annotations

import json
import re
import ssl
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from .._containers import containerd
from .._node.commands import NodeError, run
from .._node.files import read, replace
from . import kubelet, objects, trust
from .api import Api, Unanswered

CA_FILE = Path("/etc/kubernetes/pki/ca.crt")
BOOTSTRAP_FILE = Path("/etc/kubernetes/bootstrap-kubelet.conf")

_TOKEN = r"[a-z0-9]{6}\.[a-z0-9]{16}"
_NEW_TOKEN = "`kubeadm token create` makes one."
_SIGNING_REQUESTS = {"group": "certificates.k8s.io", "resource": "certificatesigningrequests"}
_SETTLED_SECONDS = 10  # A kubelet that cannot run reports Ready, and only then exits.
_DEATHS = 2


@dataclass(frozen=True)
class Access:
    """A way into the cluster that was seen to work."""

    server: str
    ca: str
    version: str  # the server's
    token: str | None = field(default=None, repr=False)  # None: the node has joined

    def files(self) -> dict[Path, str]:
        if self.token is None:
            return {CA_FILE: self.ca}
        cluster = {"server": self.server, "certificate-authority": str(CA_FILE)}
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "cluster", "cluster": cluster}],
            "users": [{"name": "bootstrap", "user": {"token": self.token}}],
            "contexts": [{"name": "bootstrap", "context": {"cluster": "cluster", "user": "bootstrap"}}],
            "current-context": "bootstrap",
        }
        return {CA_FILE: self.ca, BOOTSTRAP_FILE: json.dumps(kubeconfig, indent=1) + "\n"}


class Seen(TypedDict):
    """What only a task that has the token can find out."""

    has_joined: bool
    version: str  # the API server's
    containerd: containerd.Cri
    containerd_version: str | None
    keeps_exiting: bool


def find_access(server: str, certificate: str, hashes: Sequence[str], token: str) -> Access:
    """Changes nothing, on the node or in the cluster."""
    if token and not re.fullmatch(_TOKEN, token):
        raise NodeError(
            f"kubernetes_agent_token is not 6 and 16 small letters or digits, with a dot. {_NEW_TOKEN}"
        )
    own = kubelet.own_api(kubelet.KUBECONFIG, certificate or None)
    if own and server not in ("", own.url):
        raise NodeError(
            f"This node has joined {own.url}, and kubernetes_agent_server is {server}. To move it, drain it, "
            f"stop kubelet, and remove {kubelet.KUBECONFIG} and /var/lib/kubelet/pki."
        )
    if not own:
        given = {"server": server, "token": token, "ca_certificate or _ca_hash": certificate or hashes}
        if missing := [f"kubernetes_agent_{name}" for name, value in given.items() if not value]:
            raise NodeError(
                f"This node has not joined a cluster, and needs {' and '.join(missing)}. "
                "`kubeadm token create --print-join-command` shows the server, a token and the hash."
            )
    server = own.url if own else server
    ca = _authority(server, certificate, hashes)
    if own := own and kubelet.own_api(kubelet.KUBECONFIG, ca):
        if (answer := own.ask("GET", "/version")).status != 401:
            return Access(server, ca, _version(own.accepted(answer, "tell its version")))
        if not token:
            raise NodeError(
                f"{server} no longer accepts this node's certificate, which may have expired. "
                f"Give kubernetes_agent_token again. {_NEW_TOKEN}"
            )
    api = Api(server, ssl.create_default_context(cadata=ca), {"Authorization": f"Bearer {token}"})
    _try_token(api)
    return Access(server, ca, _version(api.get("/version")), token)


def admit(access: Access, *, check_mode: bool) -> list[str]:
    """Leave the kubelet what it joins with. Returns the files that differed."""
    differing = {path: text for path, text in access.files().items() if read(path) != text}
    for path, text in () if check_mode else differing.items():
        if path == BOOTSTRAP_FILE:
            path.touch(mode=0o600)
            path.chmod(0o600)
        replace(path, text)
    return list(map(str, differing))


def keeps_exiting() -> bool:
    """As opposed to a kubelet that runs, or that somebody has stopped."""
    shown = run("systemctl", "show", "--property=SubState", "kubelet").stdout
    return shown.startswith(("SubState=auto-restart", "SubState=failed"))


def await_ready(name: str, seconds: int, *, was_started: bool) -> tuple[Api, objects.Object]:
    started, (pid, deaths) = time.monotonic(), _process()
    alive_since = started if was_started else started - _SETTLED_SECONDS
    while True:
        now, (present, restarts) = time.monotonic(), _process()
        if present != pid or not present:
            pid, alive_since = present, now
        try:
            api, node = _ready_node(name)
            if now - alive_since >= _SETTLED_SECONDS:
                return api, node
            hindrance = "Its kubelet has only just started."
        except Unanswered as error:
            hindrance = str(error)
        if restarts - deaths >= _DEATHS or (now - started > seconds and not present):
            raise NodeError(f"The kubelet exits: {_last_words()} `journalctl -u kubelet` has more.")
        if now - started > seconds:
            raise NodeError(f"After {seconds} seconds the node is not Ready. {hindrance}")
        time.sleep(1)


def label(api: Api, node: objects.Object, labels: Mapping[str, str], *, check_mode: bool) -> list[str]:
    """A kubelet sets its labels only as it first registers. Returns those that differed."""
    present = node["metadata"].get("labels", {})
    differing = {key: value for key, value in labels.items() if present.get(key) != value}
    if differing and not check_mode:
        path = f"/api/v1/nodes/{node['metadata']['name']}"
        api.accepted(api.ask("PATCH", path, {"metadata": {"labels": differing}}), "label the node")
    return [f"{key}={value}" for key, value in differing.items()]


def cautions(
    api: Api, node: objects.Object, taints: Sequence[Mapping[str, str]], dns: Sequence[str]
) -> list[str]:
    def written(taint: Mapping[str, str]) -> str:
        return f"{taint['key']}={taint.get('value', '')}:{taint['effect']}"

    found, present = [], set(map(written, node.get("spec", {}).get("taints", ())))
    if lacking := [each for each in map(written, taints) if each not in present]:
        found.append(
            "A node that has joined may not taint itself. Run `kubectl taint --overwrite node "
            f"{node['metadata']['name']} {' '.join(lacking)}`, or change kubernetes_agent_taints."
        )
    service = api.ask("GET", "/api/v1/namespaces/kube-system/services/kube-dns").body
    if dns and (address := service.get("spec", {}).get("clusterIP")) not in (None, *dns):
        found.append(
            f"The cluster's DNS is at {address}, and pods here will ask {', '.join(dns)}. "
            "Set clusterDNS in kubernetes_agent_config."
        )
    return found


def _authority(server: str, certificate: str, hashes: Sequence[str]) -> str:
    known = read(CA_FILE) or ""
    if certificate or not hashes:
        return certificate or known
    return trust.pinned(known, hashes) or trust.discover(server, hashes)


def _try_token(api: Api) -> None:
    review = {"spec": {"resourceAttributes": {**_SIGNING_REQUESTS, "verb": "create"}}}
    answer = api.ask("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)
    if answer.status == 401:
        raise NodeError(f"{api.url} refuses kubernetes_agent_token: it is wrong or has expired. {_NEW_TOKEN}")
    if not api.accepted(answer, "review the token").get("status", {}).get("allowed"):
        raise NodeError(
            "kubernetes_agent_token may not ask for a certificate. "
            "Bind its group to the ClusterRole system:node-bootstrapper."
        )


def _version(document: Mapping[str, Any]) -> str:
    if not (match := re.match(r"v(\d+\.\d+\.\d+)", str(document.get("gitVersion")))):
        raise NodeError("The server tells no version of Kubernetes. Check kubernetes_agent_server.")
    return match[1]


def _ready_node(name: str) -> tuple[Api, objects.Object]:
    api = kubelet.own_api(kubelet.KUBECONFIG)
    if api is None:
        raise Unanswered(
            "Its request for a certificate has not been granted. Approve it (`kubectl get csr`), or bind "
            "the token's group to the ClusterRole "
            "system:certificates.k8s.io:certificatesigningrequests:nodeclient."
        )
    answer = api.ask("GET", f"/api/v1/nodes/{name}")
    if answer.status == 404:
        raise Unanswered("It has not registered. Restart kubelet, or see `journalctl -u kubelet`.")
    node = api.accepted(answer, "show the node")
    if cause := objects.why_not_ready(node, kubelet.boot_id()):
        remedy = "Install the cluster's network plugin." if "NetworkPluginNotReady" in cause else ""
        raise Unanswered(f"Kubernetes says: {cause}. {remedy or 'See `journalctl -u kubelet`.'}")
    return api, node


def _process() -> tuple[int, int]:
    """The kubelet's process id, and how often systemd has restarted it."""
    text = run("systemctl", "show", "--property=MainPID,NRestarts", "kubelet").stdout
    shown = dict(re.findall(r"(\w+)=(\d+)", text))
    return int(shown.get("MainPID", 0)), int(shown.get("NRestarts", 0))


def _last_words() -> str:
    lines = run("journalctl", "--unit=kubelet", "--lines=400", "--output=cat").stdout.splitlines()
    fatal = [each for each in lines if re.search(r'"(command failed|Failed to start \w+)"|^Error: ', each)]
    return (fatal or lines or ["it says nothing"])[-1].rpartition('] "')[2][:500].replace(
        '" err=', ": "
    ) + "."
