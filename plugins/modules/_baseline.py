# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _baseline
short_description: Record what a role has left on a node
description: Private to this collection's roles. It may change in any release.
author: The gpufleet.cluster maintainers
options:
  role:
    description: The role that has just run.
    type: str
    required: true
  scope:
    description: What the role is in charge of.
    type: dict
    required: true
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._node import baseline
from ..module_utils._node.commands import NodeError


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "role": {"type": "str", "required": True},
            "scope": {"type": "dict", "required": True},
        }
    )
    try:
        module.exit_json(changed=baseline.record(**module.params))
    except NodeError as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()
