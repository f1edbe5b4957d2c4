"""Compute Engine's notices. Its metadata server tells a machine only of its own."""

from __future__ import annotations

import json

from .._node.text import from_iso
from .metadata import ask
from .notice import Interruption, Maintenance

_ABSENT = {404: "", 503: "no notifications"}


def interruption(url: str) -> Interruption | None:
    """The shutdown follows at once or after two minutes, as the machine was ordered."""
    return Interruption("preempted") if _item(url, "preempted") == "TRUE" else None


def maintenance(url: str) -> list[Maintenance]:
    if _item(url, "scheduling/on-host-maintenance") == "MIGRATE":
        return []  # It runs on through it.
    found = []
    # This comes at most an hour ahead, and has no time.
    if _item(url, "maintenance-event").startswith("TERMINATE"):
        found.append(Maintenance("host maintenance"))
    text = _item(url, "upcoming-maintenance?alt=json")
    upcoming = json.loads(text) if text.startswith("{") else {}
    # Google documents both windowStartTime and window_start_time.
    fields = {key.replace("_", "").lower(): value for key, value in upcoming.items()}
    if fields.get("maintenancestatus") == "ONGOING":
        found.append(Maintenance("host maintenance"))
    elif start := fields.get("windowstarttime"):
        end = fields.get("windowendtime")
        found.append(Maintenance("host maintenance", from_iso(start), from_iso(end) if end else None))
    return found


def _item(url: str, name: str) -> str:
    return ask(url, f"/computeMetadata/v1/instance/{name}", {"Metadata-Flavor": "Google"}, absent=_ABSENT)
