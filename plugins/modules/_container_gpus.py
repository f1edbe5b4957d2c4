# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _container_gpus
short_description: Let Docker's running containers keep their GPUs when systemd reloads
description: Private to this collection's roles. It may change in any release.
author: The gpufleet.cluster maintainers
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._containers.scopes import keep_gpus
from ..module_utils._node.commands import NodeError


def main() -> None:
    module = AnsibleModule(argument_spec={})
    try:
        scopes = keep_gpus()
    except NodeError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=bool(scopes), scopes=scopes)


if __name__ == "__main__":
    main()
