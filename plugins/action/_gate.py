"""Read a Terraform plan, and judge it by what the nodes answered. Contacts no node."""

from __future__ import annotations

import json
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..module_utils._node.text import printable_line
from ..plugin_utils._actions.fleet import FleetAction
from ..plugin_utils._cluster.inventory_checks import check_groups, check_whole
from ..plugin_utils._cluster.slurm_controllers import GROUPS
from ..plugin_utils._inventory.errors import FleetError
from ..plugin_utils._inventory.marking import plain
from ..plugin_utils._operations.gate import plan, report
from ..plugin_utils._operations.gate.effects import Effects, effects_of
from ..plugin_utils._operations.gate.findings import Answers
from ..plugin_utils._operations.gate.hosts import Host, Hosts, host_of
from ..plugin_utils._operations.gate.judging import judge
from ..plugin_utils._refusal import Refusal
from ..plugin_utils._state import variables

_SERVED = ("gpu", *GROUPS, "kubernetes_node", "model_server")
_LONGEST_PATH = 255


class ActionModule(FleetAction):
    """`step` is `read` or `judge`. Each reads the plan itself, so that no result has any of its values."""

    def read(self) -> dict[str, Any]:
        if self._variables.get("ansible_limit"):
            raise Refusal("Any host may be in the plan, or use what is. Run gate without --limit.")
        check_whole(self._hosts, self._inventory.members(*GROUPS))
        self._switch("gate_drain")
        timeout = variables.whole_number(self._setting("gate_timeout", 3600), "gate_timeout")
        hosts, effects = self._effects()
        for warning in effects.warnings:
            self._display.warning(warning)
        if not (effects.machines or effects.services):
            return {"is_harmless": not effects.unchecked, "asked": {}, "timeout": timeout}
        check_groups(self._groups, (*_SERVED, "fleet_managed"), serves_offline=True)
        asked = self._inventory.members(*_SERVED) - self._inventory.members("fleet_offline")
        return {
            "is_harmless": False,
            "asked": {host.name: host.name == host.controller for host in hosts.all if host.name in asked},
            "timeout": timeout,
        }

    def judge(self, has_drained: bool) -> dict[str, Any]:
        hosts, effects = self._effects()
        accepted = [str(each) for each in variables.listed(self._setting("gate_accept_loss"))]
        verdict = judge(effects, hosts, self._answers(), accepted)
        steps = verdict.steps
        takes_copy = any(each.get("take_copy") for each in steps.finish.values())
        may_drain = self._switch("gate_drain") and not (
            has_drained or self._task.check_mode or verdict.is_blocked
        )
        return {
            "is_safe": verdict.is_safe,
            "report": report.sections(verdict),
            "conclusion": report.conclusion(verdict, has_drained=has_drained),
            "drains": may_drain and (takes_copy or not verdict.is_safe),
            "drain": _clusters(steps.drain),
            "close": _clusters(steps.close),
            "cordon": steps.cordon,
            "pause": steps.pause,
            "finish": dict(steps.finish),
        }

    def _effects(self) -> tuple[Hosts, Effects]:
        hosts = Hosts(map(self._host, self._groups["all"]))
        content = self._content()
        with _reported():
            return hosts, effects_of(plan.read(content), hosts)

    def _host(self, name: str) -> Host:
        own, controller = self._hosts[name], None
        if not set(GROUPS).isdisjoint(own["group_names"]):
            with suppress(Refusal):  # Then the node's own slurmd tells that it is not accounted for.
                controller = self._inventory.controllers_of(own).primary
        return host_of(name, own, controller)

    def _content(self) -> bytes:
        """A plan's own text is no template, and is never quoted."""
        given = self._variables.get("gate_plan")
        if isinstance(given, Mapping):
            return json.dumps(plain(given)).encode()
        if str(given).lstrip().startswith("{") and not str(given).lstrip().startswith(("{{", "{%")):
            return str(given).encode()
        if not (path := str(self._setting("gate_plan", ""))):
            raise Refusal(f"Name the plan, as in -e gate_plan=plan.json. {plan.EXPORT}")
        try:
            return Path(path).expanduser().read_bytes()
        except (OSError, ValueError) as error:
            shown = f" {path}" if len(path) <= _LONGEST_PATH and path.isprintable() else ""
            cause = error.strerror if isinstance(error, OSError) else "it is no path"
            raise Refusal(
                f"gate_plan{shown} cannot be read: {cause}. A relative path starts at {Path.cwd()}."
            ) from None

    def _answers(self) -> Answers:
        answers = Answers()
        for name in self._variables["_gate_plan"]["asked"]:
            own = self._hosts[name]
            seen = own.get("_gate_node", {})
            if "facts" in seen:
                answers.facts[name] = plain(seen["facts"])
            else:
                cause = own.get("_gate_identity", {}).get("msg") or seen.get("msg", "It gave no answer.")
                answers.silent[name] = printable_line(str(cause), 200)
            if "kubernetes_node" in own["group_names"]:
                node = plain(own.get("_gate_kubernetes", {}))
                error = None if node.get("is_unknown") else node.get("error", "Kubernetes gave no answer.")
                answers.kubernetes[name] = node.get("node", error)
        return answers


def _clusters(nodes: Mapping[str, set[str]]) -> dict[str, Any]:
    """As tasks/drain.yml takes them."""
    return {"clusters": [{"controller": name, "nodes": sorted(each)} for name, each in nodes.items() if each]}


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except FleetError as error:
        raise Refusal(f"gate_plan: {error}") from None
    except Exception as error:  # Its text may quote the plan, so only its place is told.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise Refusal(
            f"gate_plan: unexpected {type(error).__name__} in {Path(frame.filename).name}, "
            f"line {frame.lineno}. If the file is as Terraform wrote it, report this as a bug."
        ) from None
