"""What audit and heal are to guard of a role's states, and whether the node's record says so."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...module_utils._node.baseline import Scope
from ...module_utils._node.files import fingerprint_of
from .items import Absent, File
from .node import Node
from .state import State


def scope_of(states: Sequence[State]) -> Scope:
    guards = [guard for state in states for guard in state.guards]
    services = (service for state in states for service in state.services)
    return {
        "files": [file.path for file in _guarded_files(states)]
        + [guard.path for guard in guards if not (guard.packages or guard.is_kept)],
        "kept": [guard.path for guard in guards if guard.is_kept],
        "watched": {guard.path: guard.packages for guard in guards if guard.packages},
        "accepts_edits": any(guard.accepts_edits for guard in guards),
        "units": list(
            dict.fromkeys(each.name for each in services if each.is_guarded and each.enabled is not False)
        ),
        "held": next((state.held for state in states if state.held), None),
    }


def is_recorded(node: Node, role: str, states: Sequence[State]) -> bool:
    scope, present = scope_of(states), node.facts["fingerprints"]
    recorded = node.facts["baseline"].get(role, {"files": {}, "units": [], "held": None})
    watched = (path for path in scope["watched"] if present.get(path))
    return (
        not scope["accepts_edits"]
        and {*scope["files"], *watched} == set(recorded["files"]) - set(scope["kept"])
        and all(recorded["files"][path] == present.get(path) for path in scope["files"])
        and recorded["units"] == [name for name in scope["units"] if node.facts["units"][name]["enabled"]]
        and recorded["held"] == scope["held"]
    )


def changes_since(node: Node, role: str, states: Sequence[State]) -> Iterator[str]:
    """How the states' files differ from what the role's last run left. An edit by hand does not count."""
    recorded = node.facts["baseline"][role]["files"] if role in node.facts["baseline"] else {}
    of_events = (File(each.path, each.text) for state in states for each in state.guards if each.text)
    for file in (*_guarded_files(states), *of_events):
        left = recorded.get(file.path, node.facts["fingerprints"].get(file.path))
        if left != fingerprint_of(file.content, file.mode):
            yield f"write {file.path}"
    for item in (each for state in states for each in state.files):
        if isinstance(item, Absent) and item.path in recorded:
            yield f"remove {item.path}"


def _guarded_files(states: Sequence[State]) -> Iterator[File]:
    return (each for state in states for each in state.files if isinstance(each, File) and each.is_guarded)
