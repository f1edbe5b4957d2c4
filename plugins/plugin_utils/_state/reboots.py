"""Whether a node waits for a reboot, and whether it would come back from one with its modules."""

from __future__ import annotations

from .kernels import needing_module
from .node import Node

REQUIRED = "/run/reboot-required"  # by a package of Debian or Ubuntu, or by `upgrade`


def for_the_system(node: Node) -> str | None:
    if kernel := _next_kernel(node):
        return f"kernel {kernel} is installed and {node.facts['system']['kernel']} runs"
    return "an updated package asks for one" if node.facts["changed_at"][REQUIRED] else None


def danger(node: Node) -> str | None:
    newest = node.facts["boot"]["newest"]
    has_driver = node.facts["driver"]["loaded_version"]
    if _next_kernel(node) and newest and has_driver and not newest["module_version"]:
        return f"kernel {newest['release']} has no driver module"
    return for_lustre(node)


def for_lustre(node: Node) -> str | None:
    if (kernel := _next_kernel(node)) and node.facts["boot"]["loses_lustre"]:
        return f"kernel {kernel} has no Lustre client. Name its packages in shared_storage_lustre_packages"
    return None


def _next_kernel(node: Node) -> str | None:
    newer = needing_module(node)[1:]
    return newer[0]["release"] if newer else None
