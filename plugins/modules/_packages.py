# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _packages
short_description: Install, replace and hold the packages that a plan names
description:
  - Private to this collection's roles. It may change in any release.
  - The stock modules cannot swap a driver in one transaction, and on EL 8 C(dnf) needs a Python that
    ansible-core no longer supports.
author: The gpufleet.cluster maintainers
options:
  prerequisites:
    description: What the packages need and do not depend on.
    type: list
    elements: str
    default: []
  packages:
    description: Each as C(name) or C(name=version).
    type: list
    elements: str
    default: []
  replaced:
    description: Installed packages that go to their version in O(packages), or else are removed.
    type: list
    elements: str
    default: []
  uninstall_runfile:
    description: Remove the driver that a runfile installed, once the packages are downloaded.
    type: bool
    default: false
  hold:
    description: A regular expression for the packages that no upgrade may move afterwards.
    type: str
"""

import re
import time

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._node import package_manager
from ..module_utils._node.boot import build_error
from ..module_utils._node.commands import NodeError, run


def main() -> None:
    lists = ("prerequisites", "packages", "replaced")
    module = AnsibleModule(
        argument_spec={
            **{name: {"type": "list", "elements": "str", "default": []} for name in lists},
            "uninstall_runfile": {"type": "bool", "default": False},
            "hold": {"type": "str"},
        },
        supports_check_mode=True,
    )
    prerequisites, packages, replaced = (module.params[name] for name in lists)
    manager, started = package_manager.of_this_node(), time.time()
    make_way = _uninstall_runfile if module.params["uninstall_runfile"] else lambda: None
    try:
        if (prerequisites or packages or replaced) and not module.check_mode:
            manager.change(prerequisites, packages, replaced, make_way)
        loose = _not_held(manager, module.params["hold"])
        if loose and not module.check_mode:
            manager.hold(loose)
    except NodeError as error:
        if cause := build_error(since=started):
            module.fail_json(
                msg=f"The driver's kernel module did not build: {cause}. Do not reboot into that kernel. "
                "Change the kernel, or the driver with nvidia_driver_replace=true, and run again."
            )
        module.fail_json(msg=str(error))

    steps = {"replace": replaced, "install": prerequisites + packages, "hold": loose}
    done = "".join(f"{verb} {name}\n" for verb, names in steps.items() for name in names)
    module.exit_json(changed=bool(done), diff={"prepared": done})


def _uninstall_runfile() -> None:
    if not (outcome := run("nvidia-uninstall", "--silent", timeout=1800)).ok:
        raise NodeError(
            f"The runfile's driver was not removed: {outcome.complaint[-600:]} "
            "/var/log/nvidia-uninstall.log gives the cause."
        )


def _not_held(manager: package_manager.PackageManager, pattern: str | None) -> list[str]:
    if not pattern:
        return []
    installed, _ = manager.installed(["*"])
    return sorted({name for name in installed if re.fullmatch(pattern, name)} - set(manager.held()))


if __name__ == "__main__":
    main()
