"""What a playbook checks before it touches a node."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ..module_utils._node.commands import NodeError
from ..module_utils._slurm import record, renames
from ..plugin_utils._actions.locking import LockingAction, digest
from ..plugin_utils._cluster import identity, slurm_controllers
from ..plugin_utils._cluster.inventory_checks import is_sliced
from ..plugin_utils._refusal import Refusal
from ..plugin_utils._state.variables import is_on

_READ = f'{identity.PROBE}echo "record $(cat {record.PATH} 2>/dev/null)"'
_STATES = "sinfo --all --noheader --Node --format='%N %T' 2>/dev/null"


class ActionModule(LockingAction):
    """`step` is `clusters`, then `ask` on each one's controller, then `conclude`.

    A playbook that does not prepare its nodes has each `identify` itself.
    """

    def clusters(self) -> dict[str, Any]:
        """The members of the play by controller, each with its id."""
        clusters: dict[str, dict[str, Any]] = {}
        members, offline = (
            self._inventory.members(*each) for each in (slurm_controllers.GROUPS, ["fleet_offline"])
        )
        for host in filter(members.__contains__, self._variables["ansible_play_batch"]):
            variables = self._hosts[host]
            with suppress(Refusal):  # The role slurm says why.
                chosen = self._inventory.controllers_of(variables)
                if is_on(variables.get("slurm_enabled", True)) and chosen.primary not in offline:
                    cluster = {"controller": chosen.delegates[chosen.primary], "ids": {}}
                    clusters.setdefault(chosen.primary, cluster)["ids"][host] = str(
                        variables.get("fleet_id") or ""
                    )
        return {"clusters": list(clusters.values())}

    def ask(
        self, controller: str, ids: Mapping[str, str], locks_for: str, follows_renames: str
    ) -> dict[str, Any]:
        """`follows_renames` is `always`, `when drained` or `never`. A silent controller refuses nobody."""
        try:
            answer, _, text = self._output_of(_READ).rpartition("\nrecord ")
            cluster = self._record(text)
            identities = record.identities(cluster)
            if controller in self._hosts:
                own = self._hosts[controller]
                identity.check(
                    controller, own, identity.Answer.of(answer), identities.get(own.get("fleet_id"))
                )
            old_names = self._old_names(cluster, ids) if cluster else {}
            refused = self._refuse(old_names, follows_renames)
            if locks_for and not self._task.check_mode:
                self._lock(locks_for, next(iter(ids)))
        except AnsibleConnectionFailure:
            return {}
        except Refusal as refusal:
            return {"refused": dict.fromkeys(ids, str(refusal))}
        return {
            "refused": refused,
            "slurm_names": old_names,
            "remembered": {host: identities[each] for host, each in ids.items() if each in identities},
            "nodes": [*cluster["nodes"], *cluster["retired"]] if cluster else [],
        }

    def conclude(self, answers: list[Mapping[str, Any]]) -> dict[str, Any]:
        return {
            key: {host: each for answer in answers for host, each in answer.get(key, {}).items()}
            for key in ("refused", "slurm_names", "remembered")
        }

    def identify(self) -> dict[str, Any]:
        self._check_identity()
        return {}

    def _record(self, text: str) -> record.Record | None:
        try:
            return record.loads(text) if text.strip() else None
        except NodeError:  # The role slurm says why.
            return None

    def _old_names(self, cluster: record.Record, ids: Mapping[str, str]) -> dict[str, str]:
        """Slurm's, of the machines that the inventory has renamed. Two providers may give out one id."""
        nodes = cluster["nodes"]
        name_of = {node["machine"]: name for name, node in nodes.items()}
        return {
            host: name_of[each]
            for host, each in ids.items()
            if each in name_of
            and not (host in nodes and nodes[host]["machine"] == each)
            and not (name_of[each] in self._hosts and str(self._hosts[name_of[each]].get("fleet_id")) == each)
        }

    def _refuse(self, old_names: Mapping[str, str], follows_renames: str) -> dict[str, str]:
        if follows_renames == "always" or not old_names:
            return {}
        if follows_renames == "never":
            host, old = next(iter(old_names.items()))
            raise Refusal(
                f"The inventory now calls Slurm's node {old} {host}. Run site first, to follow that."
            )
        in_service = {
            name
            for name, state in re.findall(r"(?m)^(\S+) (\w+)", self._output_of(_STATES))
            if state != "drained"
        }
        return {host: renames.why_not_yet(host, old) for host, old in old_names.items() if old in in_service}

    def _lock(self, playbook: str, member: str) -> None:
        workflow = self._setting("awx_workflow_job_id")
        # AWX runs the slices of a job as a workflow.
        is_slice = workflow and self._setting("awx_job_template_id")
        own = playbook if is_sliced(self._hosts, member) else self._run_name
        lock = self._run_lock(playbook, digest(f"{workflow} {is_slice}" if is_slice else own))
        lock.take(lambda who: self._display.display(f"Waiting until this has ended: {who}."))
        self._hold(lock)
