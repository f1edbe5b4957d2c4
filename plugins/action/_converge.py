"""Take a node through a role's states, up to the next event that a task of the role has to handle."""

from __future__ import annotations

import time
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import cast

from ..plugin_utils import _run_folder
from ..plugin_utils._actions import journal
from ..plugin_utils._actions.node import ModuleFailed, NodeAction, Result
from ..plugin_utils._refusal import Refusal
from ..plugin_utils._registry import ROLES
from ..plugin_utils._resolver.driver import Driver
from ..plugin_utils._state import baseline
from ..plugin_utils._state.calls import calls
from ..plugin_utils._state.difference import Difference, difference
from ..plugin_utils._state.items import Wait
from ..plugin_utils._state.node import Node
from ..plugin_utils._state.outlook import outlook
from ..plugin_utils._state.state import State

_POLL_SECONDS, _SILENT_SECONDS = 2, 15


class ActionModule(NodeAction):
    """Returns the name of the `event` at which it has stopped, if any, and the states' `details`."""

    def _act(self, role: str, done: Mapping[str, object] | None = None) -> None:
        """`done` has the result of each event so far. The role starts over, and passes by those."""
        self._result["event"], self._diffs = "", list[object]()
        if not ROLES[role].is_enabled(self._variables):
            self._result["skipped"] = True
            return
        # An upgrade's versions come before any of the user's variables, or it could not roll back.
        pinned = cast(Mapping[str, object], self._variables.get("_pinned", {}))
        self._role = ROLES[role].configured(self._variables.overridden(pinned))
        self._prepare(may_install=True)
        with journal.of(self._name) as self._journal:
            if any(isinstance(each, Mapping) and each.get("changed") for each in (done or {}).values()):
                self._note_a_change()
            try:
                self._converge(self._starting_point(done or {}))
            finally:
                self._show(self._diffs)

    def _starting_point(self, done: Mapping[str, object]) -> Node:
        planned = self._journal.planned_driver
        blank = replace(
            self._node({}),
            upgrading=self._variables.is_set("_pinned"),
            planned_driver=Driver(*planned) if planned and self._task.check_mode else None,
            done=done,
        )
        # Only in `site`, where no other task has run since. Facts of that age never change a node.
        if self._variables.is_set("_site_roles") and (facts := journal.recall(self._name, self._role.query)):
            node = replace(blank, facts=facts)
            if outlook(node, self._role).is_up_to_date:
                return node
        return replace(blank, facts=self._gather(self._role.query))

    def _converge(self, node: Node) -> None:
        states = []
        for state in self._role.desired(node):
            states.append(state)
            self._take_in(state)
            # Which services need a start shows only once their files and packages are there.
            self._apply(node, replace(difference(node, state), units=[]))
            self._apply(node, Difference(units=difference(node, state).units))
            if state.wait:
                self._wait(node, state.wait)
            if state.event and state.event.name not in node.done:
                self._result["event"] = state.event.name
                if not state.event.is_routine:
                    self._result["summary"] = state.event.summary
                    journal.forget_facts()
                return
        if states and not (node.check_mode or baseline.is_recorded(node, self._role.name, states)):
            arguments = {"role": self._role.name, "scope": baseline.scope_of(states)}
            self._count(self._call("gpufleet.cluster._baseline", arguments))

    def _take_in(self, state: State) -> None:
        self._result |= state.details
        self._warn(state.notices + state.held_back)
        self._journal.held_back += [each for each in state.held_back if each not in self._journal.held_back]
        if driver := state.driver:
            self._journal.planned_driver = (driver.version, driver.flavor, driver.source)

    def _apply(self, node: Node, lacking: Difference) -> None:
        if not lacking:
            return
        journal.forget_facts()
        for call in calls(lacking):
            try:
                with _run_folder.in_turn(call.module) if call.takes_turns else nullcontext():
                    self._count(self._call(call.module, call.arguments))
            except ModuleFailed as failure:
                if call.explanation:
                    failure.result["msg"] += (
                        f" The journal ends: {self._shell(call.explanation)['stdout'].strip()}"
                    )
                if not (call.complains_as and "stderr" in failure.result):
                    raise
                node.complaints[call.complains_as] = failure.result["stderr"] or failure.result["msg"]
        if not node.check_mode:
            node.facts.update(self._gather(self._role.query))

    def _wait(self, node: Node, wait: Wait) -> None:
        started, shown = time.monotonic(), None
        while fault := wait.fault(node):
            waited = time.monotonic() - started
            if waited >= wait.seconds:
                raise Refusal(fault)
            if waited >= _SILENT_SECONDS and fault != shown:
                self._display.display(f"{self._name} waits up to {wait.seconds} seconds: {(shown := fault)}")
            time.sleep(max(_POLL_SECONDS, min(waited / 10, 10)))
            with suppress(ModuleFailed):  # The fault then stands, until the next try.
                node.facts.update(self._gather(self._role.query))

    def _count(self, result: Result) -> None:
        if result.get("changed"):
            self._result["changed"] = True
            self._note_a_change()
            diff = result.get("diff") or []
            self._diffs += diff if isinstance(diff, list) else [diff]

    def _note_a_change(self) -> None:
        journal.forget_facts()
        self._journal.note_a_change(self._role.title)

    def _show(self, diffs: list[object]) -> None:
        """Each diff for the first node that has it."""
        if not self._task.diff:
            return
        shown, others = [], set()
        for diff in diffs:
            mark = f"{self._name} {self._task._uuid}"
            first = _run_folder.once(mark.encode, "diff", diff).decode()
            if first == mark:
                shown.append(diff)
            elif (host := first.partition(" ")[0]) != self._name:
                others.add(host)
        alike = (
            [{"prepared": f"{self._name}: changes as shown for {', '.join(sorted(others))}\n"}]
            if others
            else []
        )
        self._result["diff"] = shown + alike
