"""Picking one public key out of a key file. Unlike apt, dnf trusts every key that such a file holds.

Not with gpg: from EL 10 on dnf does not bring it, and a plan may install nothing.
"""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Iterator

_BEGIN, _END = (f"-----{word} PGP PUBLIC KEY BLOCK-----" for word in ("BEGIN", "END"))
_PRIMARY_KEY = 6
_SHORT_LENGTHS = (1, 2, 4)  # by the last two bits of an old packet header


def keys_in(text: str) -> dict[tuple[str, ...], str]:
    """Each readable block of ASCII armour, by the fingerprints of its primary keys (RFC 9580)."""
    blocks = {}
    for block in re.findall(f"(?s){_BEGIN}(.*?){_END}", text):
        lines = [line.strip() for line in block.splitlines() if line.strip() and ":" not in line]
        try:
            data = base64.b64decode("".join(line for line in lines if not _is_checksum(line)), validate=True)
            fingerprints = tuple(_fingerprint(body) for tag, body in _packets(data) if tag == _PRIMARY_KEY)
        except (ValueError, IndexError, OverflowError):
            continue
        # Only the lines that were examined are passed on.
        blocks[fingerprints] = "\n".join((_BEGIN, "", *lines, _END, ""))
    return blocks


def _is_checksum(line: str) -> bool:
    return len(line) == 5 and line.startswith("=")


def _fingerprint(key: bytes) -> str:
    """That of a version 4 key, the kind that every rpm reads."""
    return (
        hashlib.sha1(b"\x99" + len(key).to_bytes(2, "big") + key, usedforsecurity=False).hexdigest().upper()
    )


def _packets(data: bytes) -> Iterator[tuple[int, bytes]]:
    while data:
        tag, start, length = _header(data)
        if start + length > len(data):
            raise ValueError("a packet is cut short")
        yield tag, data[start : start + length]
        data = data[start + length :]


def _header(data: bytes) -> tuple[int, int, int]:
    """The first packet's tag, and the start and the length of its body."""
    if data[0] >> 6 == 0b10:
        start = 1 + _SHORT_LENGTHS[data[0] & 3]
        return data[0] >> 2 & 15, start, int.from_bytes(data[1:start], "big")
    if data[0] >> 6 == 0b11:
        tag = data[0] & 63
        if data[1] < 192:
            return tag, 2, data[1]
        if data[1] < 224:
            return tag, 3, (data[1] - 192 << 8) + data[2] + 192
        if data[1] == 255:
            return tag, 6, int.from_bytes(data[2:6], "big")
    raise ValueError("not a packet of a key")
