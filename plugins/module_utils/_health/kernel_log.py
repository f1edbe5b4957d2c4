"""The driver's errors in this boot's kernel log, and the note of which ones a reset has dealt with."""

from __future__ import annotations

import json
import math
import re
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from .._node import documents
from .._node.commands import NodeError, run

NOTE = Path("/run/gpufleet/gpu-resets.json")
EVERYTHING = "all"  # in place of an address: every GPU and every switch
BY_HAND = "gpufleet GPU reset"  # what a person writes to /dev/kmsg

# Each is matched from a message's start, since users can put text of their own further on.
_XID = re.compile(r"NVRM: Xid \((?:PCI:)?(\w+:\w\w:\w\w)[^)]*\): (\d+),? *(.*)")
_SXID = re.compile(r"nvidia-nvswitch\d+: SXid \(PCI:([\w:.]+)\): (\d+), *(.*)")
_FALLEN = re.compile(r"NVRM: (?:GPU (?:at )?|The NVIDIA GPU )(\w+:\w\w:\w\w)\.\d.*fallen off the bus.*")
_BY_HAND = re.compile(rf"{BY_HAND}(?: (\w+:\w\w:\w\w\.\d))? *")
_DMESG_LINE = re.compile(r"(?:\[ *(\d+\.\d+)\] ?)?(?:\[[^\]]*\] )?(.*)")
_JOURNAL_TIME = "_SOURCE_MONOTONIC_TIMESTAMP"  # the kernel's own stamp, as dmesg prints it


class Event(NamedTuple):
    time: float  # by the log's clock, which drifts from every other
    kind: str  # xid, sxid or reset
    address: str
    code: int = 0
    text: str = ""


class Log(NamedTuple):
    events: tuple[Event, ...] = ()  # the oldest first
    error: str | None = None  # why some may be missing


def observe(timeout: float) -> Log:
    """The kernel's buffer is complete until it wraps. The journal, where there is one, remembers longer."""
    deadline = time.monotonic() + timeout
    buffer = run("dmesg", timeout=timeout)
    journal = run(
        "journalctl",
        *("--dmesg", "--boot", "--quiet", "--no-pager", "--output=json"),
        f"--output-fields=MESSAGE,{_JOURNAL_TIME}",
        f"--grep=Xid|fallen off the bus|{BY_HAND}",
        timeout=max(deadline - time.monotonic(), 0) / 2,
    )
    events = dict.fromkeys((*from_journal(journal.stdout), *from_dmesg(buffer.stdout)))
    error = None if buffer.ok else f"the kernel log cannot be read ({buffer.complaint})"
    return Log(tuple(sorted(events, key=lambda event: event.time)), error)


def from_dmesg(output: str) -> Iterator[Event]:
    # One of the driver's messages goes on over several lines.
    for line in re.sub(r"\n +NVRM:", "", output).split("\n"):
        parts = _DMESG_LINE.match(line)
        # A line without a time cannot be shown to precede a reset.
        if parts and (event := _event(float(parts[1] or math.inf), parts[2])):
            yield event


def from_journal(output: str) -> Iterator[Event]:
    for line in output.split("\n"):
        try:
            entry = json.loads(line)
            event = _event(int(entry[_JOURNAL_TIME]) / 1e6, entry["MESSAGE"].replace("\nNVRM:", ""))
        except (ValueError, KeyError, TypeError, AttributeError):  # such as a message that is not text
            continue
        if event:
            yield event


def _event(stamp: float, message: str) -> Event | None:
    if found := _XID.match(message):
        return Event(stamp, "xid", f"{found[1].lower()}.0", int(found[2]), found[3])
    if found := _SXID.match(message):
        return Event(stamp, "sxid", found[1].lower(), int(found[2]), found[3])
    if found := _FALLEN.match(message):  # It can come without its Xid.
        return Event(stamp, "xid", f"{found[1].lower()}.0", 79)
    if found := _BY_HAND.fullmatch(message):
        return Event(stamp, "reset", (found[1] or EVERYTHING).lower())
    return None


def since_resets(events: Collection[Event], noted: Mapping[str, float]) -> list[Event]:
    """`noted` has, by address, the time up to which a reset has dealt with errors."""
    until = dict(noted)
    for event in filter(_shows_a_reset, events):
        until[event.address] = max(event.time, until.get(event.address, -1))
    return [
        event
        for event in events
        if not _shows_a_reset(event)
        and event.time > max(until.get(event.address, -1), until.get(EVERYTHING, -1))
    ]


def _shows_a_reset(event: Event) -> bool:
    withdrawn = event.code == 154 and re.search(r"Reset[^()]*\) to 0x0 \(None\)\s*$", event.text)
    return math.isfinite(event.time) and (event.kind == "reset" or bool(withdrawn))


def noted_resets(path: Path = NOTE) -> dict[str, float]:
    try:
        stored = documents.load(path, "until") or {"until": {}}
        return {address: float(stamp) for address, stamp in stored["until"].items()}
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise NodeError(f"{path} cannot be read ({error})") from error


def note_reset(addresses: Iterable[str], before: Log, path: Path = NOTE) -> None:
    """`before` is the log as it was when the reset began."""
    try:
        until = noted_resets(path)
    except NodeError:
        until = {}
    stamps = [event.time for event in before.events if math.isfinite(event.time)]
    latest = time.monotonic() if before.error else max(stamps, default=0)
    until.update({address: max(latest, until.get(address, 0)) for address in addresses})
    documents.save(path, {"until": until})
