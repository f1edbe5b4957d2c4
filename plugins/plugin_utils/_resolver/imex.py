"""The list of nodes that share GPU memory through IMEX."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address

from .._refusal import Refusal

SETTINGS_FILE = "/etc/nvidia-imex/config.cfg"
PEERS_FILE = "/etc/nvidia-imex/nodes_config.cfg"

_VARIABLE = "fabric_manager_imex_peers"


def read_peers(request: object, variable: str) -> list[str] | None:
    """The addresses in one order, however they were written: the daemons reject a peer whose list differs."""
    if request is None or request == "":
        return None
    if isinstance(request, str) or not isinstance(request, Sequence):
        raise Refusal(f"{variable} must be a list of IP addresses, as in [192.0.2.10, 192.0.2.11].")
    addresses = sorted(set(map(_address, request)), key=lambda address: (address.version, int(address)))
    return list(map(str, addresses))


def check_is_among(peers: Sequence[str], own_addresses: Collection[str]) -> None:
    if peers and not set(peers) & set(own_addresses):
        usable = [each for each in own_addresses if _is_reachable(ip_address(each))]
        raise Refusal(
            f"{_VARIABLE} lacks this node, which has {', '.join(usable)}. "
            "List every node of its NVLink domain, by an address that is on one of its interfaces."
        )


def listed_peers(text: str | None) -> list[str]:
    return (text or "").split()


def peers_file_in(settings: str | None) -> str:
    paths = re.findall(r"(?m)^\s*IMEX_NODE_CONFIG_FILE\s*=\s*(\S+)", settings or "")
    return str(paths[-1]) if paths else PEERS_FILE


def _address(entry: object) -> IPv4Address | IPv6Address:
    # A number would pass as an address, and any text as an IPv6 address's scope.
    if isinstance(entry, str) and "%" not in entry:
        with suppress(ValueError):
            address = ip_address(entry.strip())
            if _is_reachable(address):
                return address
    raise Refusal(
        f"{_VARIABLE} holds {entry!r}. Give each node by an IP address at which the others reach it."
    )


def _is_reachable(address: IPv4Address | IPv6Address) -> bool:
    is_local = address.is_loopback or (address.version == 6 and address.is_link_local)
    return not (is_local or address.is_unspecified or address.is_multicast)
