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
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._node.commands import NodeError
from ..module_utils._node.kernel_modules import load


def main() -> None:
    module = AnsibleModule(argument_spec={"name": {"type": "str", "required": True}})
    try:
        complaint = load(module.params["name"])
    except NodeError as error:
        module.fail_json(msg=str(error))
    if complaint:
        module.fail_json(msg=f"{complaint.rstrip('.')}. `dmesg` gives the cause.", stderr=complaint)
    module.exit_json(changed=True)


if __name__ == "__main__":
    main()
