"""Usage: python static_inventory.py SOURCE TARGET

Writes the inventory SOURCE as the static YAML file TARGET. `ansible-inventory --yaml` will not do:
it drops the marks that keep a tag such as `{{ lookup('pipe', ...) }}` from being run.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml


class Data(str):
    """Text that Ansible must not take for a template."""


def represent(dumper: Any, text: Data) -> Any:
    # From ansible-core 2.19, `!unsafe '~'` is null. Text that YAML takes for another type is no template.
    is_text = dumper.resolve(yaml.ScalarNode, text, (True, False)) == dumper.DEFAULT_SCALAR_TAG
    return dumper.represent_scalar("!unsafe", str(text)) if is_text else dumper.represent_str(str(text))


def marked(entries: dict[str, Any]) -> Any:
    if list(entries) == ["__ansible_unsafe"]:
        return Data(entries["__ansible_unsafe"])
    # JSON has no mark for a key.
    return {key if re.fullmatch(r"[\w.:/-]+", key) else Data(key): value for key, value in entries.items()}


def listing(inventory: str) -> Any:
    # Without vars plugins, so that group_vars and host_vars are not copied, and their secrets not opened.
    settings = {"ANSIBLE_VARS_ENABLED": "", "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "true"}
    command = ["ansible-inventory", "--inventory", inventory, "--list", "--export"]
    listed = subprocess.run(command, env=os.environ | settings, stdout=subprocess.PIPE)
    if listed.returncode:
        sys.exit(listed.returncode)
    return json.loads(listed.stdout, object_hook=marked)


def main(source: str, target: str) -> None:
    groups = listing(source)
    variables = groups.pop("_meta")["hostvars"]
    for host in filter(re.compile(r"\[|^[^:]*:\d+$").search, variables):
        sys.exit(f"A static file would read the host name {host!r} as a range or a port. Change 'hostnames'.")
    for group in groups.values():
        group["hosts"] = {host: variables.pop(host, None) for host in group.get("hosts", ())}
        group["children"] = dict.fromkeys(group.get("children", ()))
    yaml.SafeDumper.add_representer(Data, represent)
    Path(target).write_text(yaml.safe_dump(groups, sort_keys=False))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
