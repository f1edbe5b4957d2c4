# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _modprobe
short_description: Load a kernel module, and give up if that hangs
description:
  - Private to this collection's roles. It may change in any release.
  - The stock module C(command) would wait for a process that is stuck in the kernel, even under C(timeout).
author: The gpufleet.cluster maintainers
options:
  name:
    description: The kernel module.
    type: str
    required: true
  may_fail:
    description: Return a refusal as C(complaint), for the caller to explain. A hang fails all the same.
    type: bool
    default: false
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._node.commands import NodeError
from ..module_utils._node.kernel_modules import load


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "name": {"type": "str", "required": True},
            "may_fail": {"type": "bool", "default": False},
        }
    )
    try:
        complaint = load(module.params["name"])
    except NodeError as error:
        module.fail_json(msg=str(error))
    if complaint and not module.params["may_fail"]:
        module.fail_json(msg=f"{complaint.rstrip('.')}. `dmesg` gives the cause.")
    module.exit_json(changed=not complaint, complaint=complaint)


if __name__ == "__main__":
    main()
