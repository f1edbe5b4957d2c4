"""One stack a cluster: what its members, its record and its lock file say together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._node.text import first_few
from .._resolver.versions import numbers
from .._state.cluster_versions import COMPONENTS, LOCK_FILE, Choice, ClusterVersion
from .stack_record import Versions

NAMING_VARIABLES = ("fleet_cluster", "fleet_source", "fleet_workspace")
_NAMES_SHOWN = 6

Choices = Mapping[str, Choice]  # one node's, by component


def name_of(variables: Mapping[str, object]) -> str:
    """Machines outside any cluster share their versions with those of the same source and workspace."""
    cluster, *place = (variables.get(name) for name in NAMING_VARIABLES)
    return str(cluster or "#".join(map(str, filter(None, place))) or "default")


def preview_in(variables: Mapping[str, Any]) -> Mapping[str, Any]:
    """A host's last preview, as its playbook has registered it."""
    second: Mapping[str, Any] = variables.get("_site_final_preview", {})
    return second if "choices" in second else variables["_site_preview"]


def some(names: Iterable[str]) -> str:
    return first_few(sorted(names), _NAMES_SHOWN)


@dataclass
class Cluster:
    name: str
    members: dict[str, Choices] = field(default_factory=dict)  # in this run
    outsiders: dict[str, Choices] = field(default_factory=dict)  # members that were only asked
    lock: Versions = field(default_factory=dict)
    record: Versions = field(default_factory=dict)
    controller: str | None = None

    def cluster_versions(self, component: str) -> list[ClusterVersion]:
        """For the members that lack the component. The lock file comes before these."""
        found = []
        if component in self.record:
            found.append(ClusterVersion(f"the record on {self.controller}", [self.record[component]]))
        having = {name: each for name, each in self._choices(component).items() if each.is_installed}
        if having:
            found.append(
                ClusterVersion(some(having), sorted({each.version for each in having.values()}, key=numbers))
            )
        elif common := self._common_default(component):
            found.append(ClusterVersion("its other new nodes", [common]))
        return found

    def lacks_a_version(self) -> bool:
        """Whether a member is about to choose what others outside the run may have chosen."""
        for choices in (self._choices(component).values() for component in COMPONENTS):
            if any(each.possible is not None for each in choices) and not any(
                each.is_installed for each in choices
            ):
                return True
        return False

    def to_record(self, before: Versions, *, is_whole: bool) -> Versions:
        """What to write down. A part of the cluster may add to it, and only all of it may change it."""
        unanimous = {}
        for component in COMPONENTS:
            if len(versions := {each.version for each in self._choices(component).values()}) == 1:
                unanimous[component] = versions.pop()
        return {**before, **unanimous} if is_whole else {**unanimous, **before}

    def disagreements(self) -> list[str]:
        notices = []
        for component, described in COMPONENTS.items():
            holders = defaultdict(list)
            for name, choice in self._choices(component).items():
                holders[choice.version].append(name)
            said = {version: [some(names)] for version, names in holders.items()}
            for origin, versions in (
                (LOCK_FILE, self.lock),
                (f"the record on {self.controller}", self.record),
            ):
                if holders and component in versions:
                    said.setdefault(versions[component], []).insert(0, origin)
            if len(said) > 1:
                sides = "; ".join(
                    f"{version} ({', '.join(said[version])})" for version in sorted(said, key=numbers)
                )
                notices.append(f"Cluster {self.name} differs in {described.title}: {sides}.")
        return notices

    def _choices(self, component: str) -> dict[str, Choice]:
        nodes = {**self.outsiders, **self.members}
        return {name: choices[component] for name, choices in nodes.items() if component in choices}

    def _common_default(self, component: str) -> str | None:
        """Of the versions that new nodes would each take, one that all can have."""
        free = [choice for choice in self._choices(component).values() if choice.possible is not None]
        # A branch that is set for one node is no reason for the others to leave their default.
        free = [choice for choice in free if not choice.is_narrowed] or free
        defaults = sorted({choice.version for choice in free}, key=numbers)
        return next((one for one in defaults if all(one in (each.possible or ()) for each in free)), None)


def describe(plans: Mapping[str, tuple[str, Sequence[str]]]) -> dict[str, list[str]]:
    """What is to be done to each group of nodes that are alike. A plan is a machine and actions."""
    groups = defaultdict(list)
    for name, (machine, actions) in sorted(plans.items()):
        groups[machine, tuple(actions)].append(name)
    return {f"{some(names)} ({machine})": list(actions) for (machine, actions), names in groups.items()}
