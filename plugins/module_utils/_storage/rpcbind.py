"""Who needs rpcbind on this node, and at which addresses."""

from __future__ import annotations

import re
import socket
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

from .._node import units
from .._node.commands import Outcome, run
from .._node.files import read

SOCKET, SERVICE = "rpcbind.socket", "rpcbind.service"
DROP_IN = f"/etc/systemd/system/{SOCKET}.d/10-gpufleet.conf"  # before an override.conf, which so wins

_ITSELF, _LOCKING = {"100000"}, {"100021", "100024"}  # RPC's numbers of rpcbind, lockd and statd
_NFS_PORT = 2049


class Rpcbind(TypedDict):
    units: dict[str, units.Unit]
    text: str | None  # of the drop-in
    is_used: bool
    serves_others: bool  # as an NFS server does
    addresses: list[str]  # at which NFS servers see this node
    is_unsure: bool  # of those, since one of the role's servers has no address or route


def observe(sources: Iterable[str], other_sources: Iterable[str]) -> Rpcbind:
    found = {name: units.unit(name, [DROP_IN]) for name in (SOCKET, SERVICE)}
    # The question would start it.
    listing = run("rpcinfo", "-p", "127.0.0.1", timeout=10) if found[SERVICE]["active"] else Outcome(0)
    programs = set(re.findall(r"(?m)^ *(\d+) ", listing.stdout)) - _ITSELF
    own = {_address_towards(source) for source in set(sources)}
    return {
        "units": found,
        "text": read(Path(DROP_IN)),
        "is_used": bool(programs) or not listing.ok,
        "serves_others": bool(programs - _LOCKING) or units.unit("nfs-server.service")["enabled"],
        "addresses": sorted(filter(None, {*own, *map(_address_towards, set(other_sources))})),
        "is_unsure": None in own,
    }


def _address_towards(source: str) -> str | None:
    """Connecting a datagram socket picks a route, and sends nothing."""
    try:
        server = source.partition(":/")[0].strip("[]")
        family, kind, _, _, peer = socket.getaddrinfo(server, _NFS_PORT, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as probe:
            probe.connect(peer)
            return str(probe.getsockname()[0])
    except (OSError, UnicodeError):
        return None
