"""Cordon, empty or give back this host in Kubernetes. It asks the API server, and contacts no node."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import Any

from ..module_utils._kubernetes.api import Api, Unanswered
from ..module_utils._kubernetes.drains import Drain, Unknown
from ..module_utils._node.commands import NodeError
from ..module_utils._slurm.drains import one_line
from ..plugin_utils._actions.fleet import FleetAction
from ..plugin_utils._inventory.credentials import kubernetes
from ..plugin_utils._inventory.errors import FleetError
from ..plugin_utils._refusal import Refusal
from ..plugin_utils._roles.kubernetes_agent.options import node_name
from ..plugin_utils._state import variables

_POLL_SECONDS = 2
_PODS_SHOWN = 5


class ActionModule(FleetAction):
    """`step` is `cordon`, `drain` or `resume`, each for an `owner`, or `inspect`."""

    def inspect(self) -> dict[str, Any]:
        """It never fails, since only the caller knows whether this node matters."""
        try:
            return {"node": self._drain("").inspect()}
        except (NodeError, Refusal) as error:
            return {"error": str(error), "is_unknown": isinstance(error, Unknown)}

    def cordon(self, owner: str, reason: str) -> dict[str, Any]:
        drain = self._drain(owner)
        drain.cordon(one_line(str(reason)))
        return self._result(drain)

    def drain(
        self, owner: str, reason: str, timeout: object, wait: object = True, ignore_missing: bool = False
    ) -> dict[str, Any]:
        seconds = variables.whole_number(timeout, "The drain's timeout")
        waits = variables.switch(wait, "drain_wait") and not self._task.check_mode
        evicts = self._switch("kubernetes_agent_evict_jobs")
        drain, deadline, left = self._drain(owner), time.monotonic() + seconds, None
        while True:
            try:
                drain.cordon(one_line(str(reason)))  # in every round, since another owner may lift its own
                left = drain.evict(jobs_too=evicts)
            except Unknown:
                if not ignore_missing:
                    raise
                left = {}
            except Unanswered:
                # A long wait outlasts a restart of the server, and a credential plugin's token.
                if left is None or time.monotonic() > deadline:
                    raise
                drain.api = self._api()
            if not (left and waits):
                return self._result(drain)
            if time.monotonic() > deadline:
                pods = "; ".join(f"{pod} {why}" for pod, why in sorted(left.items())[:_PODS_SHOWN])
                message = (
                    f"After {seconds} seconds {drain.name} still has {len(left)} pod(s): {pods}. "
                    "Run again, or raise the timeout."
                )
                return {**self._result(drain), "failed": True, "msg": message}
            time.sleep(_POLL_SECONDS)

    def resume(self, owner: str) -> dict[str, Any]:
        drain = self._drain(owner)
        try:
            drain.uncordon()
        except Unknown as error:
            self._display.warning(str(error))
        return self._result(drain)

    def _drain(self, owner: str) -> Drain:
        listed = self._setting("fleet_kubernetes", {}).get("name", self._variables["inventory_hostname"])
        name = node_name(self._setting("kubernetes_agent_node_name", listed))
        return Drain(self._api(), name, owner, self._setting("fleet_private_ip"), self._task.check_mode)

    def _api(self) -> Api:
        """Never kubectl's own file unasked: its context may be another cluster, with the same names."""
        path = self._setting("kubernetes_agent_kubeconfig")
        if not (path or os.environ.get("K8S_AUTH_HOST")):
            raise Refusal(
                "A node of Kubernetes is cordoned through its API server. Set kubernetes_agent_kubeconfig "
                "to a kubeconfig on the Ansible controller, or in AWX attach a Kubernetes credential."
            )
        folder = Path(self._variables.get("inventory_dir") or ".")
        if path and not (folder / os.path.expanduser(str(path))).is_file():  # noqa: PTH111
            raise Refusal(
                "kubernetes_agent_kubeconfig names no file. A relative path starts at the inventory."
            )
        settings = {"config_path": path, "config_context": self._setting("kubernetes_agent_context")}
        try:
            server = kubernetes.server(
                {key: str(each) for key, each in settings.items() if each}, folder, as_terraform=False
            )
        except FleetError as error:
            raise Refusal(
                f"The kubeconfig cannot be used: {error.cause}. "
                "Check kubernetes_agent_kubeconfig and kubernetes_agent_context."
            ) from None
        return Api(server.url, server.tls, server.headers, follows_proxy=True)

    def _result(self, drain: Drain) -> dict[str, Any]:
        if drain.held_by_another:
            self._display.warning(
                f"{drain.name} is held by somebody else, whose cordon stays: {drain.held_by_another}"
            )
        return {
            "changed": bool(drain.done),
            "diff": {"prepared": "".join(f"{each}\n" for each in drain.done)},
        }
