"""Where a TCP port is open, by the kernel's tables."""

from __future__ import annotations

import re
from collections.abc import Mapping
from ipaddress import ip_address

TABLES = ["/proc/net/tcp", "/proc/net/tcp6"]

_LISTENING = "0A"


def listeners(texts: Mapping[str, str | None], port: int) -> set[str]:
    """The addresses at which something listens on the port. `texts` has each of TABLES."""
    rows = "".join(texts[table] or "" for table in TABLES)
    return set(map(_address, re.findall(rf"(?m)^ *\d+: ([0-9A-F]+):{port:04X} \S+ {_LISTENING} ", rows)))


def _address(digits: str) -> str:
    """The kernel prints each four bytes as a number, and both x86_64 and aarch64 are little-endian."""
    address = ip_address(b"".join(bytes.fromhex(word)[::-1] for word in re.findall(".{8}", digits)))
    return str(getattr(address, "ipv4_mapped", None) or address)
