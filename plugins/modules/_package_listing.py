# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _package_listing
short_description: Read what repositories offer, without adding them
description: Private to this collection's roles. It may change in any release.
author: The gpufleet.cluster maintainers
options:
  repository:
    description: Its C(url), C(key_url), C(fingerprint) and C(proxy). Unset, the node's own are read.
    type: dict
  packages:
    description: Patterns for the packages to list.
    type: list
    elements: str
    required: true
"""

from dataclasses import asdict

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._node import package_manager
from ..module_utils._node.commands import NodeError
from ..module_utils._node.listing import Repository


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "repository": {"type": "dict"},
            "packages": {"type": "list", "elements": "str", "required": True},
        },
        supports_check_mode=True,
    )
    repository, patterns = module.params["repository"], module.params["packages"]
    manager = package_manager.of_this_node()
    try:
        if repository:
            listed = manager.read_repository(Repository(**repository), patterns)
        else:
            listed = manager.read_own(patterns)
    except NodeError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=False, listed=asdict(listed))


if __name__ == "__main__":
    main()
