"""Slurm's packages, and what they are called in each source."""

from __future__ import annotations

import re
from collections.abc import Collection

from ....module_utils._node.facts import Query
from ....module_utils._slurm import releases
from ..._refusal import Refusal
from ..._state.node import Node
from ..._state.state import State
from .repository import FILES, Repository

CONF = "/etc/slurm/slurm.conf"

_SAMPLES = [CONF, f"{CONF}.example"]
_PARTS = ("client", "slurmctld", "slurmd", "slurmdbd", "pam")
_DEBIAN = ("slurm-client", "slurmctld", "slurmd", "slurmdbd", "libpam-slurm-adopt")
_NAMES = {
    "debian": _DEBIAN,
    "schedmd": tuple("slurm-smd-" + name.removeprefix("slurm-") for name in _DEBIAN),
    "rpm": ("slurm", "slurm-slurmctld", "slurm-slurmd", "slurm-slurmdbd", "slurm-pam_slurm"),
}
QUERY: Query = {
    "packages": [
        *("dbus", "munge", "slurm*", "libpam-slurm*", "logrotate", "mariadb*", "libpmix*", "pmix"),
        *("rsync", "openssh-client*"),
    ],
    "texts": FILES,
    "fingerprints": _SAMPLES,
}


def installation(node: Node, parts: Collection[str], repository: Repository | None) -> State:
    is_apt, installed = node.distribution.manager == "apt", node.facts["packages"]
    naming = _naming(node, repository)
    others = [name for each, names in _NAMES.items() if each != naming for name in names[1:3]]
    has_ours = any(name in installed for name in _NAMES[naming][1:3])
    if not has_ours and (clash := [name for name in others if name in installed]):
        raise Refusal(
            f"This node has {clash[0]}, and the packages of another source would replace it. Drain it and "
            "remove Slurm, or put slurm_repository back."
        )
    mariadb = _mariadb(node)
    names = {
        **dict(zip(_PARTS, _NAMES[naming], strict=True)),
        "database": f"{mariadb}-server",
        "database client": "mariadb-client" if is_apt else mariadb,
    }
    wanted = [
        "munge",
        "logrotate",
        "rsync",
        *(name for part, name in names.items() if part in ("client", *parts)),
    ]
    if "slurmd" in parts:
        # On cgroup v2 slurmd asks systemd for a scope over D-Bus, which its package does not depend on.
        wanted.append("dbus")
    if "backup" in parts:
        wanted.append("openssh-client" if is_apt else "openssh-clients")
    state = State(packages=wanted + _pmix(node))
    state.write(repository.files(node.distribution.manager) if repository else {}, is_guarded=False)
    return state


def check_version(node: Node, version: str, parts: Collection[str]) -> None:
    release, is_v2 = releases.parse(version), node.facts["slurm_hardware"]["cgroups"]["version"] == 2
    if release < releases.OLDEST:
        raise Refusal(
            f"Slurm {version} is too old for this role. Name a repository with "
            f"{releases.show(releases.CGROUP_V2)} or later in slurm_repository."
        )
    if "slurmd" in parts and is_v2 and release < releases.CGROUP_V2:
        raise Refusal(
            f"Slurm {version} of {node.distribution} cannot use cgroup v2, which this node runs. Use a newer "
            "release, name a newer Slurm in slurm_repository, or boot with "
            "systemd.unified_cgroup_hierarchy=0."
        )


def has_sample_conf(node: Node) -> bool:
    """EPEL's package installs its example as slurm.conf too."""
    conf, example = (node.facts["fingerprints"][path] for path in _SAMPLES)
    return conf is not None and conf == example


def _mariadb(node: Node) -> str:
    """Amazon Linux has the release in the name, and its releases conflict. 10.5 is in all its snapshots."""
    if node.distribution.family != "amzn":
        return "mariadb"
    return next((name for name in node.facts["packages"] if re.fullmatch(r"mariadb\d+", name)), "mariadb105")


def _naming(node: Node, repository: Repository | None) -> str:
    if node.distribution.manager == "dnf":
        if not repository and "slurm" not in node.facts["packages"]:
            raise Refusal(
                f"{node.distribution} ships no Slurm. Name a repository that has it in slurm_repository, "
                "or set slurm_enabled to false."
            )
        return "rpm"
    return repository.names if repository else "debian"


def _pmix(node: Node) -> list[str]:
    """srun and slurmd open the library by name, so their packages need not depend on it."""
    if node.distribution.manager == "dnf":
        return ["pmix"]
    release = releases.parse(node.distribution.slurm or "")
    if release >= (23, 11):
        return ["libpmix2t64"]
    return ["libpmix-dev"]  # Only this has the name that 22.05 opens, which has no version.
