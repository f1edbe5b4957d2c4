"""Where the role shared_storage lists its mounts, and what their units are called."""

from __future__ import annotations

import re
from pathlib import Path

RECORD = Path("/etc/gpufleet/storage.json")


def unit_name(path: str, kind: str = "mount") -> str:
    """As `systemd-escape --path` gives it."""
    escaped = re.sub(r"^\.|[^\w./]", lambda found: f"\\x{ord(found[0]):02x}", path[1:])
    return f"{escaped.replace('/', '-')}.{kind}"
