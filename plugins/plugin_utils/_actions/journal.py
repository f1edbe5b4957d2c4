"""What a run knows of a node from one task to the next."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import cast

from ...module_utils._node.facts import NodeFacts, Query
from .. import _run_folder
from .._state.queries import merged

_CHANGED = "a node has changed"


@dataclass
class Journal:
    python: str | None = None  # once the node is prepared
    planned_driver: tuple[str, str, str] | None = None  # its version, flavor and source, in check mode
    changed: list[str] = field(default_factory=list)  # the roles' titles
    held_back: list[str] = field(default_factory=list)

    def note_a_change(self, title: str) -> None:
        self.changed = list(dict.fromkeys([*self.changed, title]))


def read(host: str) -> Journal:
    path = _run_folder.path_of("journal", host)
    return Journal(**json.loads(path.read_bytes())) if path.exists() else Journal()


@contextmanager
def of(host: str) -> Iterator[Journal]:
    journal = read(host)
    try:
        yield journal
    finally:
        _run_folder.keep(_run_folder.path_of("journal", host), json.dumps(asdict(journal)).encode())


def remember(host: str, query: Query, facts: NodeFacts) -> None:
    _run_folder.keep(_run_folder.path_of("facts", host), json.dumps([query, facts]).encode())


def recall(host: str, query: Query) -> NodeFacts | None:
    """The facts of the run's start, if they answer the query and the run has been only a check so far."""
    path = _run_folder.path_of("facts", host)
    if _run_folder.path_of(_CHANGED).exists() or not path.exists():
        return None
    answered, facts = json.loads(path.read_bytes())
    return cast(NodeFacts, facts) if merged(answered, query) == merged(answered, answered) else None


def forget_facts() -> None:
    """Those of all nodes: while one is changed, the others' grow old."""
    _run_folder.path_of(_CHANGED).touch()
