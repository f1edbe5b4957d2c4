# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _kubelet
short_description: Try the way into a Kubernetes cluster, and see a node join it
description: Private to this collection's roles. It may change in any release.
author: The gpufleet.cluster maintainers
options:
  step:
    description:
      - V(probe) tries the server, the CA and the token.
      - V(admit) also writes the CA and the token for the kubelet.
      - V(await) waits until the node is Ready, removes the token and sets the labels.
    type: str
    choices: [probe, admit, await]
    required: true
  given:
    description: What a plan has made of the role's variables for this step.
    type: dict
    required: true
  token:
    description: The bootstrap token.
    type: str
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._containers import containerd
from ..module_utils._kubernetes import joining
from ..module_utils._node.commands import NodeError


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "step": {"type": "str", "choices": list(_STEPS), "required": True},
            "given": {"type": "dict", "required": True},
            "token": {"type": "str", "no_log": True},
        },
        supports_check_mode=True,
    )
    try:
        result = _STEPS[module.params["step"]](module, **module.params["given"])
    except NodeError as error:
        module.fail_json(msg=str(error))
    done = "".join(f"{each}\n" for each in result.pop("done", ()))
    module.exit_json(changed=bool(done), diff={"prepared": done}, **result)


def _enter(module: AnsibleModule, server: str, certificate: str, hashes: list[str]) -> dict[str, Any]:
    access = joining.find_access(server, certificate, hashes, (module.params["token"] or "").strip())
    seen: joining.Seen = {
        "has_joined": access.token is None,
        "version": access.version,
        "containerd": containerd.cri(),
        "containerd_version": containerd.version(),
        "keeps_exiting": joining.keeps_exiting(),
    }
    written = joining.admit(access, check_mode=module.check_mode) if module.params["step"] == "admit" else []
    return {"seen": seen, "done": [f"write {path}" for path in written]}


def _await(
    module: AnsibleModule,
    name: str,
    seconds: int,
    was_started: bool,
    labels: dict[str, str],
    taints: list[dict[str, str]],
    dns: list[str],
) -> dict[str, Any]:
    api, node = joining.await_ready(name, seconds, was_started=was_started)
    done = [f"remove {joining.BOOTSTRAP_FILE}"] if joining.BOOTSTRAP_FILE.exists() else []
    if not module.check_mode:
        joining.BOOTSTRAP_FILE.unlink(missing_ok=True)
    done += [f"label {each}" for each in joining.label(api, node, labels, check_mode=module.check_mode)]
    for caution in joining.cautions(api, node, taints, dns):
        module.warn(f"{name}: {caution}")
    return {"done": done}


_STEPS: dict[str, Any] = {"probe": _enter, "admit": _enter, "await": _await}

if __name__ == "__main__":
    main()
