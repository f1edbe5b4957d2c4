"""What a role would do on a node, as far as its present facts tell."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._refusal import Refusal
from . import baseline
from .difference import Difference, difference
from .items import Event
from .node import Node
from .role import ConfiguredRole
from .state import State


@dataclass
class Outlook:
    states: list[State] = field(default_factory=list)  # up to the first that the node does not have
    difference: Difference = field(default_factory=Difference)  # from that one
    refusal: Refusal | None = None
    is_up_to_date: bool = False  # but for routine events
    events: list[Event] = field(default_factory=list)  # that are due

    @property
    def needs_a_run(self) -> bool:
        return not self.is_up_to_date or bool(self.events) or any(each.has_routine for each in self.states)


def outlook(node: Node, role: ConfiguredRole) -> Outlook:
    found = Outlook()
    try:
        for state in role.desired(node):
            found.states.append(state)
            found.difference = difference(node, state)
            event = state.event if state.event and state.event.name not in node.done else None
            found.events += [event] if event else []
            if (
                found.difference
                or (event and not event.is_routine)
                or (state.wait and state.wait.fault(node))
            ):
                return found
    except Refusal as refusal:
        found.refusal = refusal
        return found
    # Where an event is due, the role's run sees to the baseline.
    found.is_up_to_date = (
        not found.states or bool(found.events) or baseline.is_recorded(node, role.name, found.states)
    )
    return found
