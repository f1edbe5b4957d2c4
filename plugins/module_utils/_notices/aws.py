"""EC2's notices. Its metadata service tells a machine only of its own."""

from __future__ import annotations

import json
import time
from email.utils import parsedate_to_datetime

from .._node.text import from_iso
from .metadata import ask
from .notice import Interruption, Maintenance

# Where EC2 fails to take the machine, the notice may stay, with its time in the past.
_VOID_AFTER = 600


def interruption(url: str) -> Interruption | None:
    headers = _session(url)
    if text := _item(url, "spot/instance-action", headers):
        notice = json.loads(text)
        if (at := from_iso(notice["time"])) > time.time() - _VOID_AFTER:
            return Interruption(f"spot interruption ({notice['action']})", at)
    if _item(url, "autoscaling/target-lifecycle-state", headers) == "Terminated":
        return Interruption("its scaling group is terminating it")
    return None


def maintenance(url: str) -> list[Maintenance]:
    return [
        Maintenance(
            event["Code"],
            parsedate_to_datetime(event["NotBefore"]).timestamp(),
            parsedate_to_datetime(event["NotAfter"]).timestamp() if event.get("NotAfter") else None,
        )
        for event in json.loads(_item(url, "events/maintenance/scheduled", _session(url)) or "[]")
        if event.get("State") not in ("completed", "canceled")
    ]


def _session(url: str) -> dict[str, str]:
    lifetime = {"X-aws-ec2-metadata-token-ttl-seconds": "60"}
    return {"X-aws-ec2-metadata-token": ask(url, "/latest/api/token", lifetime, method="PUT")}


def _item(url: str, name: str, headers: dict[str, str]) -> str:
    return ask(url, f"/latest/meta-data/{name}", headers, absent={404: ""})
