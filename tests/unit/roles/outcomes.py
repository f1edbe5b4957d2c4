"""What a role's work comes to, and the facts of a node on which it has been done."""

from ansible_collections.gpufleet.cluster.plugins.module_utils._node.files import fingerprint_of
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._state.baseline import scope_of
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._state.items import (
    Absent,
    File,
    Folder,
    Program,
)


def fingerprints_after(work):
    stated = (each for state in work.states for each in state.files if isinstance(each, File | Program))
    return {each.path: fingerprint_of(each.content, each.mode) for each in stated}


def removed(work):
    return [each.path for each in work.of("files") if isinstance(each, Absent)]


def folders(work):
    """The owner of each that is to be made."""
    return {each.path: each.owner for each in work.of("files") if isinstance(each, Folder)}


def commands(work):
    return [each.line for each in work.of("commands")]


def of_packages(work, kind):
    """Their `prerequisites`, or those that are `replaced`."""
    return [name for each in work.differences for name in getattr(each.packages, kind)]


def is_idle(work):
    return not any(work.differences)


def guarded(work):
    """By audit and heal."""
    return scope_of(work.states)
