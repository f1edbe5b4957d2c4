"""A real control plane for the scenario, and repositories of kubelet packages that start the real program."""

import base64
import hashlib
import io
import json
import shutil
import sys
import tarfile
from contextlib import contextmanager
from types import SimpleNamespace

import trustme
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tests.lab import host, images
from tests.lab.daemons import SERVED, SHARED
from tests.lab.network import SSH_CONFIG
from tests.lab.repository import debs, rpms, signing
from tests.servers.kubernetes import ADMIN_TOKEN, Kubernetes
from tests.servers.programs import installed
from tests.servers.running import eventually, free_ports, process

ADDRESS = "192.0.2.70"
FOLDER = SHARED / "kubernetes"
IMAGE = "localhost/busybox:1"
RBAC = "/apis/rbac.authorization.k8s.io/v1"
JOINERS = "system:bootstrappers:joiners"

_PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet")
_KUBELET = {
    "usr/bin/kubelet": '#!/bin/sh\nexec /srv/shared/kubernetes/kubelet "$@"\n',
    "usr/lib/systemd/system/kubelet.service": "[Service]\nExecStart=/usr/bin/kubelet\nRestart=always\n"
    "StartLimitInterval=0\nRestartSec=10\n[Install]\nWantedBy=multi-user.target\n",
}


def stage():
    host.remove(FOLDER)
    FOLDER.mkdir(parents=True)
    for name in _PROGRAMS:
        shutil.copy(installed("kubernetes") / name, FOLDER)
    for name in ("busybox-static", "containerd"):
        package = next((images.build("bookworm") / "mirror").glob(f"{name}_*.deb"))
        host.run("dpkg-deb", "--extract", package, FOLDER / "unpacked")
    stand_ins = host.REPOSITORY / "tests/molecule/verify/stand_ins"
    shutil.copy(stand_ins / "nvidia-container-runtime", FOLDER)
    _certificates()
    _image()
    _repositories()


@contextmanager
def reached():
    """From the host, which has no route into the lab."""
    (port,) = free_ports(1)
    api = _api(f"https://127.0.0.1:{port}")
    forward = ["-N", f"-L127.0.0.1:{port}:127.0.0.1:6443", "-oControlPath=none", f"admin@{ADDRESS}"]
    with process(["ssh", "-F", SSH_CONFIG, *forward], FOLDER, lambda: api.ask("GET", "/readyz").ok):
        yield api


def open_for_nodes(api):
    eventually(lambda: api.ask("GET", "/api/v1/namespaces/kube-public").ok)
    requests = "system:certificates.k8s.io:certificatesigningrequests"
    for role, group in (
        ("system:node-bootstrapper", JOINERS),
        (f"{requests}:nodeclient", JOINERS),
        (f"{requests}:selfnodeclient", "system:nodes"),
    ):
        bind(api, role, group)
    add_token(api, "abcdef.secret0123456789", JOINERS)
    ca = base64.b64encode((FOLDER / "ca.pem").read_bytes()).decode()
    kubeconfig = f"clusters:\n- cluster:\n    certificate-authority-data: {ca}\n  name: ''\n"
    api.create("/api/v1/namespaces/kube-public/configmaps", "cluster-info", data={"kubeconfig": kubeconfig})
    public, rule = f"{RBAC}/namespaces/kube-public", {"apiGroups": [""], "resources": ["configmaps"]}
    api.create(f"{public}/roles", "info", rules=[{**rule, "verbs": ["get"]}])
    anybody = {"kind": "User", "name": "system:anonymous"}
    api.create(f"{public}/rolebindings", "info", roleRef={"kind": "Role", "name": "info"}, subjects=[anybody])
    api.create("/apis/node.k8s.io/v1/runtimeclasses", "nvidia", handler="nvidia")


def node(api, name):
    return api.ask("GET", f"/api/v1/nodes/{name}").json()


def is_ready(api, name):
    return any(
        each["type"] == "Ready" and each["status"] == "True"
        for each in node(api, name)["status"]["conditions"]
    )


def bind(api, role, group):
    reference, subject = {"kind": "ClusterRole", "name": role}, {"kind": "Group", "name": group}
    api.create(f"{RBAC}/clusterrolebindings", f"{group}:{role}", roleRef=reference, subjects=[subject])


def add_token(api, token, group):
    name, secret = token.split(".")
    data = {"token-id": name, "token-secret": secret, "auth-extra-groups": group}
    api.create(
        "/api/v1/namespaces/kube-system/secrets",
        f"bootstrap-token-{name}",
        type="bootstrap.kubernetes.io/token",
        stringData={**data, "usage-bootstrap-authentication": "true"},
    )


def _api(url):
    return Kubernetes(url, SimpleNamespace(certificate=FOLDER / "ca.pem"))


def _certificates():
    authority = trustme.CA()
    server = authority.issue_cert(ADDRESS, "127.0.0.1", key_type=trustme.KeyType.RSA)
    key = x509.load_pem_x509_certificate(authority.cert_pem.bytes()).public_key()
    digest = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).hexdigest()
    for name, pem in {
        "ca.pem": authority.cert_pem,
        "ca.key": authority.private_key_pem,
        "server.pem": server.private_key_and_cert_chain_pem,
        "server.key": server.private_key_pem,
    }.items():
        pem.write_to_path(str(FOLDER / name))
    host.write(FOLDER / "ca.hash", f"sha256:{digest}")
    host.write(FOLDER / "tokens", f"{ADMIN_TOKEN},admin,1,system:masters\n")
    admin = _api("https://127.0.0.1:6443").kubeconfig({"token": ADMIN_TOKEN})
    host.write(FOLDER / "admin.conf", json.dumps(admin))


def _image():
    """Busybox, in the form that `docker save` writes."""
    layer = _tar({"busybox": next((FOLDER / "unpacked").glob("**/bin/busybox")).read_bytes()})
    config = {
        "architecture": "amd64",
        "os": "linux",
        # As a first process, sleep would ignore SIGTERM and hold up a reboot.
        "config": {"Cmd": ["/busybox", "sh", "-c", "trap exit TERM; /busybox sleep 99999 & wait"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
    documents = {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    (FOLDER / "image.tar").write_bytes(_tar({"layer.tar": layer, **documents}))


def _tar(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def _repositories():
    """Laid out as Kubernetes' own. The newest is there to be passed over."""
    host.remove(SERVED / "kubernetes")
    deb, rpm, key = SERVED / "kubernetes/v1.34/deb", SERVED / "kubernetes/v1.34/rpm", signing.NVIDIA
    releases = ("1.34.2", "1.34.3", "1.34.4")
    host.write(deb / "Release.key", key.public())
    debs.build_repository(
        [debs.Package("kubelet", f"{each}-1.1", ("iptables",), _KUBELET) for each in releases], deb
    )
    key.sign_release(deb)
    content = rpms.Content([debs.Package("kubelet", f"{each}-150500.1.1", (), _KUBELET) for each in releases])
    rpms.build_repository(content, key, rpm)
    host.write(rpm / "repodata/repomd.xml.key", key.public())


if __name__ == "__main__":
    if sys.argv[1:]:
        with reached() as opened:
            open_for_nodes(opened)
    else:
        stage()
