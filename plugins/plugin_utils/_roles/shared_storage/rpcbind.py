"""NFS's client brings rpcbind, which its package starts on every address. Only NFS 3's locks need it."""

from __future__ import annotations

from ....module_utils._node.files import HEADER
from ....module_utils._storage.rpcbind import DROP_IN, SOCKET, Rpcbind
from ..._state.items import File, Service
from ..._state.state import State

# rpcbind opens every address of a family for which it is given no socket.
_LOOPBACK = ("127.0.0.1", "::1")


def confined(seen: Rpcbind, *, is_coming: bool) -> State:
    """Disabled, it is still started by rpc-statd and nfs-server. `is_coming`: this run installs it."""
    if not (seen["units"][SOCKET]["exists"] or is_coming):
        return State()
    if seen["serves_others"]:
        # Emptied and not removed, so that its age shows a restart that a killed run has left to do.
        text = seen["text"] and f"{HEADER}\n"
    elif seen["is_unsure"] and (seen["text"] or seen["is_used"]):
        text = seen["text"]
    else:
        text = _drop_in(seen["addresses"])
    state = State(files=[File(DROP_IN, text)] if text else [])
    for name, unit in seen["units"].items():
        enabled = seen["serves_others"] and unit["enabled"]
        if not (seen["serves_others"] or seen["is_used"]):
            state.services.append(Service(name, "stopped", enabled, is_guarded=False))
        elif name == SOCKET and unit["active"] and (text != seen["text"] or unit["stale"]):
            # With rpcbind and statd, which keep their records.
            state.services.append(Service(name, "restarted", enabled, is_guarded=False))
        else:
            state.services.append(Service(name, None, enabled, is_guarded=False))
    return state


def _drop_in(addresses: list[str]) -> str:
    places = (
        f"[{each}]:111" if ":" in each else f"{each}:111" for each in dict.fromkeys((*_LOOPBACK, *addresses))
    )
    lines = [
        HEADER,
        "# An NFS 3 server calls back to grant a lock, and to say that it has restarted.",
        "[Socket]",
        "FreeBind=yes",
        "ListenStream=",
        "ListenStream=/run/rpcbind.sock",
        *(f"Listen{kind}={place}" for place in places for kind in ("Stream", "Datagram")),
    ]
    return "".join(f"{line}\n" for line in lines)
