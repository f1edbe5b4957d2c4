"""Mounts come, change and go without harm to a job. After any step, the node shows what is left to do."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ....module_utils._node import documents
from ....module_utils._node.facts import Query
from ....module_utils._node.files import HEADER
from ....module_utils._storage import disks
from ....module_utils._storage.mounts import UNIT_FOLDER, Mount, Place
from ....module_utils._storage.names import RECORD, unit_name
from ..._refusal import Refusal
from ..._state.items import Absent, Command, Event, File, Folder, Service
from ..._state.node import Node
from ..._state.options import Variables
from ..._state.role import Role
from ..._state.state import State
from ..._state.workload import why_busy
from . import rpcbind, units
from .options import Options
from .units import PROGRAM, SERVICE_FILE, is_scratch

_NFS_CLIENT = {"apt": "nfs-common", "dnf": "nfs-utils"}
_LUSTRE_CLIENT = "mount.lustre"


def desired(node: Node, options: Options) -> Iterator[State]:
    found, wanted, clients = node.facts["storage"], options.mounts, State()
    if options.scratch and not found["disks"]:
        clients.notices.append("It has no instance-store NVMe disk, so it gets no scratch space.")
        del wanted[options.scratch]
    recorded, places = found["recorded"], found["places"]
    for path, mount in wanted.items():
        _check_place(path, mount, places[path], is_recorded=path in recorded)
    members = disks.choose(found["disks"], noise_is_blank=options.noise_is_blank)
    clients.packages = _packages(node, wanted, len(members), options)

    outdated = [path for path in recorded if recorded[path] != wanted.get(path)]
    waiting = {path: why for path in outdated if (why := _why_wait(node, places[path]))}
    for path, why in waiting.items():
        change = "change" if path in wanted else "removal"
        clients.held_back.append(f"{path} stays as it is, and its {change} waits: {why}.")
    kept = {**wanted, **{path: recorded[path] for path in waiting}}
    leaving = [path for path in outdated if path not in waiting]

    yield clients
    if found["rpcbind"]:
        yield rpcbind.confined(
            found["rpcbind"], is_coming=_NFS_CLIENT[node.distribution.manager] in clients.packages
        )
    yield _preparation(wanted, outdated, leaving, places)
    yield _mount_points(kept, leaving, places)
    yield _mounts(node, kept, leaving, places, noise_is_blank=options.noise_is_blank)


def _observes(options: Options) -> Query:
    lustre = (each.partition("=")[0].replace("KERNEL", "*") for each in options.lustre_packages)
    return {
        "storage": {
            "paths": list(options.mounts),
            "nfs_sources": [mount["source"] for _, mount in options.remote if mount["type"] == "nfs"],
            "with_disks": bool(options.scratch),
        },
        "packages": ["e2fsprogs", "mdadm", *_NFS_CLIENT.values(), *lustre],
        "programs": [_LUSTRE_CLIENT],
        "changed_at": [str(RECORD), SERVICE_FILE, PROGRAM.path],
        "workload": True,
    }


def _is_in_site(variables: Variables) -> bool:
    return any(variables.is_set(f"shared_storage_{name}") for name in ("enabled", "mounts", "scratch"))


ROLE = Role("shared_storage", "storage", Options, desired, _observes, _is_in_site)


def _check_place(path: str, mount: Mount, place: Place, *, is_recorded: bool) -> None:
    foreign = [name for name, text in place["texts"].items() if text and not text.startswith(HEADER)]
    # If the record is lost, the unit still shows whose mount it is.
    is_own = is_recorded or place["texts"][unit_name(path)] == units.of(path, mount)[unit_name(path)]
    if place["obstacle"]:
        why = f"{place['obstacle']}. Choose another path"
    elif place["in_fstab"]:
        why = "/etc/fstab has an entry for it. Remove that entry and unmount it, or choose another path"
    elif foreign and not is_own:
        why = f"{UNIT_FOLDER}/{foreign[0]} is not this role's. Remove that unit, or choose another path"
    elif place["is_covered"] and not is_own:
        why = f"{place['mounted'] or 'an automount'} is there already. Unmount it, or choose another path"
    elif place["folder"] and place["folder"]["entries"]:
        entries = ", ".join(place["folder"]["entries"])
        why = f"that would hide what is in it ({entries}). Move that away, or choose another path"
    else:
        return
    raise Refusal(f"shared_storage cannot mount {path}: {why}.")


def _packages(node: Node, wanted: Mapping[str, Mount], members: int, options: Options) -> list[str]:
    types = {mount["type"] for mount in wanted.values()}
    needed = ["e2fsprogs"] if wanted else []  # for chattr too
    needed += [_NFS_CLIENT[node.distribution.manager]] if "nfs" in types else []
    needed += ["mdadm"] if members > 1 else []
    if "lustre" in types:
        kernel = node.facts["system"]["kernel"]
        client = [each.replace("KERNEL", kernel) for each in options.lustre_packages]
        if not client and _LUSTRE_CLIENT not in node.facts["programs"]:
            raise Refusal(
                "A Lustre mount needs Lustre's client, and this node has no mount.lustre. Use an image that "
                "has it, or add a repository and name its packages in shared_storage_lustre_packages."
            )
        needed += client
    return [package for package in needed if package.partition("=")[0] not in node.facts["packages"]]


def _why_wait(node: Node, place: Place) -> str | None:
    # Also where only the automount is up: a job may bring the mount at any moment.
    if not place["is_covered"]:
        return None
    if hindrance := why_busy(node):
        return hindrance
    if place["users"]:
        return f"it is used by {', '.join(place['users'][:3])}. Run again when they have ended"
    if "unmount" in node.done and not node.check_mode:
        return "it was in use a moment ago. Run again"
    return None


def _preparation(
    wanted: Mapping[str, Mount], outdated: list[str], leaving: list[str], places: Mapping[str, Place]
) -> State:
    """The role's tasks try each server, and only then take down what changes or goes."""
    remote = {path: mount for path, mount in wanted.items() if not is_scratch(mount)}
    mounted = {
        path: mount for path, mount in remote.items() if places[path]["mounted"] and path not in outdated
    }
    return State(
        event=Event("unmount", f"unmount {', '.join(leaving)}" if leaving else "")
        if remote or leaving
        else None,
        details={
            "mounted": mounted,
            "new": {path: mount for path, mount in remote.items() if path not in mounted},
            "unmount": [unit_name(path) for path in leaving if places[path]["is_covered"]],
            "stop": [name for path in leaving for name in _own_units(path, places[path])],
        },
    )


def _mount_points(kept: Mapping[str, Mount], leaving: list[str], places: Mapping[str, Place]) -> State:
    """A bare one is locked against writing, so that nothing lands on the node's own disk."""
    state = State()
    for path in dict.fromkeys((*leaving, *kept)):
        folder = places[path]["folder"]
        if not places[path]["is_covered"] and bool(folder and folder["is_locked"]) != (path in kept):
            state.files += [] if folder else [Folder(path)]
            state.commands.append(Command(f"chattr {'+i' if path in kept else '-i'} {path}"))
    return state


def _mounts(
    node: Node,
    kept: Mapping[str, Mount],
    leaving: list[str],
    places: Mapping[str, Place],
    *,
    noise_is_blank: bool,
) -> State:
    texts = {path: units.of(path, mount) for path, mount in kept.items()}
    state = State()
    for path in leaving:
        gone = (name for name in _own_units(path, places[path]) if name not in texts.get(path, ()))
        state.files += [Absent(f"{UNIT_FOLDER}/{name}") for name in gone]
    # The record goes first, so that no unit is ever there without it.
    state.files.append(File(str(RECORD), documents.dumps({"mounts": kept})) if kept else Absent(str(RECORD)))
    if any(map(is_scratch, kept.values())):
        service = units.service(node.facts["system"]["python"], noise_is_blank=noise_is_blank)
        state.files += [PROGRAM, File(SERVICE_FILE, service)]
    else:
        state.files += [Absent(PROGRAM.path), Absent(SERVICE_FILE)]
    for path, by_name in texts.items():
        for name, text in by_name.items():
            state.files.append(File(f"{UNIT_FOLDER}/{name}", text))
            # An automount cannot start over its mount, so `heal` is not to try. The next boot brings it back.
            is_automount = name != unit_name(path)
            starts = not (is_automount and places[path]["mounted"])
            state.services.append(Service(name, "started" if starts else None, is_guarded=not is_automount))
    return state


def _own_units(path: str, place: Place) -> list[str]:
    return [name for name in (unit_name(path), unit_name(path, "automount")) if place["texts"][name]]
