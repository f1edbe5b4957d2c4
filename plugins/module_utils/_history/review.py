"""What the audit takes from the history."""

from __future__ import annotations

from pathlib import Path
from typing import TypedDict

from .._node.commands import NodeError
from .._node.text import first_few
from . import faults, recorder, store, timelines

_STALE_SECONDS = 300


class Lemon(TypedDict):
    node: str
    gpu: str | None  # its address. None: the machine
    message: str


class Review(TypedDict):
    problem: str | None
    lemons: list[Lemon]


def review(folder: Path, now: float) -> Review:
    try:
        last, since = recorder.latest(folder), now - faults.LEMON_DAYS * store.DAY
        spans = timelines.read(folder, since, now).spans if last else {}
    except NodeError as error:
        return {"problem": str(error), "lemons": []}
    present = {key: own[-1].machine for key, own in spans.items() if last and key in last["machines"]}
    places = {
        each["uuid"] or each["serial"]: (machine["name"], each["address"])
        for machine in present.values()
        for each in machine["boards"]
    }
    lemons: list[Lemon] = []
    for own in faults.repeats(each for each in faults.of_cluster(spans) if each.at >= since):
        causes = first_few(list(dict.fromkeys(each.first.standing.cause for each in own)), 4)
        record = f"{len(own)} faults in {faults.LEMON_DAYS} days: {causes}."
        if len(own) < faults.LEMON_FAULTS:
            break
        if faults.is_of_one_gpu(own) and own[0].gpu in places:
            node, address = places[own[0].gpu]
            lemons.append({"node": node, "gpu": address, "message": f"{own[0].gpu} has had {record}"})
        elif not faults.is_of_one_gpu(own) and own[0].id in present:
            lemons.append(
                {"node": present[own[0].id]["name"], "gpu": None, "message": f"It has had {record}"}
            )
    return {"problem": _staleness(folder, last, now), "lemons": lemons}


def _staleness(folder: Path, last: recorder.Latest | None, now: float) -> str | None:
    if (age := now - (last["at"] if last else folder.stat().st_mtime)) > _STALE_SECONDS:
        return f"Nothing has been recorded for {age / 60:.0f} minutes."
    if last and (age := now - last["accounted_at"]) > _STALE_SECONDS:
        return f"slurmdbd has not told of the last {age / 60:.0f} minutes."
    return None
