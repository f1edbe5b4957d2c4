# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _history
short_description: Bring a Slurm controller's history up to date, and hand out the files for a period
description: Private to this collection's playbooks. It may change in any release.
author: The gpufleet.cluster maintainers
options:
  members:
    description: Those that the inventory declares. Without them, nothing is recorded.
    type: json
  period:
    description: Its start and end, in seconds since 1970.
    type: list
    elements: float
    required: true
  after:
    description: The last file that an earlier call has given.
    type: str
    default: ""
  machine:
    description: The id of a member, to get back how its machine identified itself when it joined.
    type: str
    default: ""
"""

import base64
import gzip
import json
from operator import itemgetter
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._history import inventory, recorder, store
from ..module_utils._node.commands import NodeError
from ..module_utils._reconcile.cluster import check_that_it_is_declared, running
from ..module_utils._slurm import record

_BYTES_AT_ONCE = 16 * 2**20


def _record(members: dict[str, Any]) -> list[str]:
    """Returns the problems, none of which spoils what is recorded."""
    if stored := record.load():
        check_that_it_is_declared(stored, members)
    problems = [inventory.try_to_note(running(members))]
    try:
        problems.append(recorder.look(store.FOLDER))
    except (NodeError, OSError) as error:
        problems.append(f"The history ends at its last look: {error}")
    return list(filter(None, problems))


def _files(period: list[float], after: str) -> dict[str, Any]:
    """The last look comes first, so that the logs have all that it has."""
    paths = [*store.machines_logs(store.FOLDER, period[0]), *store.runs_logs(store.FOLDER, *period)]
    waiting = sorted(path for path in paths if path.name.removesuffix(".gz") > after.removesuffix(".gz"))
    files = {} if after else {store.LATEST: (store.FOLDER / store.LATEST).read_bytes()}
    while waiting and (len(files) < 2 or sum(map(len, files.values())) < _BYTES_AT_ONCE):
        path = waiting.pop(0)
        is_packed = path.suffix == ".gz"
        files[path.name + ".gz" * (not is_packed)] = (
            path.read_bytes() if is_packed else gzip.compress(path.read_bytes(), 1)
        )
    encoded = {name: base64.b64encode(content).decode() for name, content in files.items()}
    return {"files": encoded, "last": list(files)[-1] if waiting else None}


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "members": {"type": "json"},
            "period": {"type": "list", "elements": "float", "required": True},
            "after": {"type": "str", "default": ""},
            "machine": {"type": "str", "default": ""},
        },
        supports_check_mode=True,
    )
    members, period, after, machine = itemgetter("members", "period", "after", "machine")(module.params)
    try:
        if not store.FOLDER.is_dir():
            raise NodeError("It keeps no history yet. Run site, which starts one.")
        problems = _record(json.loads(members)) if members and not module.check_mode else []
        with store.locked(store.FOLDER):
            if not (store.FOLDER / store.LATEST).exists():
                raise NodeError(
                    " ".join(["Its history is empty. See `journalctl -u gpufleet-history`.", *problems])
                )
            answer = _files(period, after)
        answer["identity"] = record.identities(record.load()).get(machine) if machine else None
    except NodeError as error:
        module.fail_json(msg=str(error))
    module.exit_json(problems=problems, **answer)


if __name__ == "__main__":
    main()
