"""The kubelet's and containerd's packages."""

from __future__ import annotations

from ....module_utils._containers import containerd
from ....module_utils._kubernetes.joining import Seen
from ....module_utils._node import apt_listing
from ....module_utils._node.facts import Query
from ....module_utils._node.files import HEADER
from ....module_utils._node.listing import Repository
from ..._refusal import Refusal
from ..._resolver.versions import Listing, available, nearest, newest, numbers, upstream
from ..._state.node import Node
from ..._state.packages import LOCK_PLUGIN
from ..._state.state import State
from ..._state.templates import render
from ..._state.workload import why_busy, why_no_restart
from .options import Options

HELD = "kubelet"

_RUNTIMES = ["containerd", "containerd.io"]
_SKEW = 3  # minor versions that a kubelet may be behind its API server
# From this minor version on, a kubelet exits unless CRI has RuntimeConfig, which came with containerd 2.0.
_NEEDS_CONTAINERD_2 = 38
_SOURCE = {
    "apt": "/etc/apt/sources.list.d/gpufleet-kubernetes.sources",
    "dnf": "/etc/yum.repos.d/gpufleet-kubernetes.repo",
}
_KEY = {
    "apt": "/etc/apt/keyrings/gpufleet-kubernetes.asc",
    "dnf": "/etc/pki/rpm-gpg/RPM-GPG-KEY-gpufleet-kubernetes",
}
QUERY: Query = {
    "packages": [HELD, LOCK_PLUGIN],
    "programs": ["containerd", "nvidia-ctk"],
    "texts": [*_SOURCE.values(), *_KEY.values()],
    "changed_at": [str(containerd.CONFIG)],
    "units": {"containerd": []},
    "workload": True,
}


def installation(node: Node, options: Options, seen: Seen) -> State:
    state, manager, cri = State(held=HELD), node.distribution.manager, seen["containerd"]
    installed = upstream(node.facts["packages"].get(HELD, "")) or None
    version = _version(state, node, options.version, installed, seen)

    if not node.facts["changed_at"][str(containerd.CONFIG)]:
        if node.facts["units"]["containerd"]["active"] and (hindrance := why_no_restart(node)):
            raise Refusal(f"containerd needs a {containerd.CONFIG} and a restart, but {hindrance}.")
        # Before the package, whose own file turns CRI off (Docker's) or moves the CNI plugins (Debian's).
        config = render("kubernetes_agent/containerd.toml", cni_folder=containerd.CNI_FOLDER)
        state.write({str(containerd.CONFIG): config}, is_guarded=False)
    elif not cri["is_on"]:
        raise Refusal(
            f"{containerd.CONFIG} turns the plugin cri off, which a kubelet needs. Take it out of "
            "disabled_plugins, or remove the file to have one written."
        )
    has_runtime = "containerd" in node.facts["programs"]
    if not has_runtime:
        state.packages.append(
            _runtime(node, node.read_repository(None, _RUNTIMES).listing, version, seen["version"])
        )

    # The key's expiry date is moved from time to time. Removing the file has it fetched again.
    lacks_key = node.facts["texts"][_SOURCE[manager]] and not node.facts["texts"][_KEY[manager]]
    if version != installed or lacks_key:
        repository = _repository(options, version, manager)
        index = node.read_repository(
            repository, [HELD], "kubernetes_agent_version and kubernetes_agent_repository"
        )
        state.write(_source(node, repository, index.key), is_guarded=False)
        if version != installed:
            state.packages.append(_kubelet(version, index.listing))
            state.replaced = [HELD] if installed else []
    # In `site` that role has had its turn, but perhaps before there was a containerd.
    is_prepared = cri["has_nvidia"] and has_runtime and "nvidia-ctk" in node.facts["programs"]
    state.details["needs_toolkit"] = bool(node.gpus) and not is_prepared
    return state


def _version(state: State, node: Node, request: str | None, installed: str | None, seen: Seen) -> str:
    """That of the kubelet which the node is to run."""
    version = request or installed or seen["version"]
    if skew := _skew(version, seen["version"]):
        if version != installed or not seen["has_joined"]:
            raise Refusal(skew)
        state.notices.append(skew)
    if installed and version != installed and (hindrance := why_busy(node)):
        state.held_back.append(f"Kubelet {installed} stays in place of {version}, because {hindrance}.")
        version = installed
    if (runtime := seen["containerd_version"]) and not _fits(runtime, version):
        cause = f"Kubelet {version} needs containerd 2, and this node has {runtime}. Upgrade containerd"
        if version != installed or not seen["has_joined"]:
            raise Refusal(cause + _or_older_kubelet(seen["version"]))
        state.notices.append(cause + _or_older_kubelet(seen["version"]))
    return version


def _skew(version: str, server: str) -> str | None:
    minor, servers = numbers(version)[1], numbers(server)[1]
    if 0 <= servers - minor <= _SKEW:
        return None
    return (
        f"Kubelet {version} does not go with an API server of {server}. "
        f"Set kubernetes_agent_version to a release of 1.{servers - _SKEW} to 1.{servers}."
    )


def _repository(options: Options, version: str, manager: str) -> Repository:
    folder, key = ("deb", "Release.key") if manager == "apt" else ("rpm", "repodata/repomd.xml.key")
    base, fingerprint = options.repository
    url = f"{base.rstrip('/')}/v{version.rpartition('.')[0]}/{folder}/"
    return Repository(url, url + key, fingerprint)


def _source(node: Node, repository: Repository, key: str) -> dict[str, str]:
    manager = node.distribution.manager
    path, key_path = _SOURCE[manager], _KEY[manager]
    others = (url for file, urls in node.facts["package_sources"].items() if file != path for url in urls)
    if repository.url.rstrip("/") in (url.rstrip("/") for url in others):
        # A second entry would break apt.
        return {path: f"{HEADER}\n"} if node.facts["texts"][path] else {}
    if manager == "apt":
        entry = apt_listing.source_entry(repository.url, key_path, repository.fingerprint)
    else:
        entry = (
            f"[gpufleet-kubernetes]\nname=Kubernetes\nbaseurl={repository.url}\nenabled=1\n"
            f"gpgcheck=1\ngpgkey=file://{key_path}\n"
        )
    return {key_path: key, path: f"{HEADER}\n{entry}"}


def _kubelet(version: str, listing: Listing) -> str:
    if full := available(listing, HELD, version):
        return f"{HELD}={full}"
    releases = [upstream(each) for each in listing.get(HELD, ())]
    remedy = f"Set kubernetes_agent_version to {nearest(version, releases)}." if releases else "Check it."
    raise Refusal(f"Kubernetes' repository has no kubelet {version}. {remedy}")


def _fits(runtime: str, kubelet: str) -> bool:
    return numbers(runtime)[0] >= 2 or numbers(kubelet)[1] < _NEEDS_CONTAINERD_2


def _or_older_kubelet(server: str) -> str:
    last = _NEEDS_CONTAINERD_2 - 1
    is_in_skew = numbers(server)[1] - last <= _SKEW
    return f", or set kubernetes_agent_version to a release of 1.{last}." if is_in_skew else "."


def _runtime(node: Node, listing: Listing, kubelet: str, server: str) -> str:
    for name in _RUNTIMES:
        if version := newest(each for each in listing.get(name, ()) if _fits(upstream(each), kubelet)):
            return f"{name}={version}"
    if too_old := newest(upstream(each) for name in _RUNTIMES for each in listing.get(name, ())):
        raise Refusal(
            f"Kubelet {kubelet} needs containerd 2, and this node's repositories have only {too_old}. "
            f"Add one that has it, as Docker's has containerd.io{_or_older_kubelet(server)}"
        )
    raise Refusal(
        f"This node's repositories have no containerd, as those of {node.distribution} may not. "
        "Add one that has containerd or containerd.io, or install it first."
    )
