# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _files
short_description: Write a role's files, folders and links
description:
  - Private to this collection's roles. It may change in any release.
  - The stock module C(copy) takes six SSH calls for each file.
author: The gpufleet.cluster maintainers
options:
  files:
    description:
      - Each has a C(path) and a C(state). A C(file) has its C(content) in base64 and a C(mode),
        a C(directory) an C(owner), and a C(link) a C(target).
    type: list
    elements: dict
    required: true
"""

import base64
import shutil
import tempfile
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._node.commands import run


class _QuietModule(AnsibleModule):
    def log(self, msg: object, log_args: object = None) -> None:
        """The files' contents do not belong in the node's journal."""


def main() -> None:
    module: AnsibleModule = _QuietModule(  # type: ignore[no-untyped-call]
        argument_spec={"files": {"type": "list", "elements": "dict", "required": True}},
        supports_check_mode=True,
    )
    diffs: list[dict[str, str]] = []
    has_new_units = False
    for entry in module.params["files"]:
        path, state = Path(entry["path"]), entry["state"]
        try:
            if state == "file":
                diff = _write(module, path, base64.b64decode(entry["content"]), entry["mode"])
            elif state == "directory":
                diff = _make_folder(module, path, entry["owner"])
            else:
                diff = _link(module, path, entry["target"]) if state == "link" else _remove(module, path)
        except (OSError, LookupError) as error:
            module.fail_json(msg=f"{path} cannot be changed: {error}.", changed=bool(diffs), invocation={})
        if diff:
            diffs.append(diff)
            has_new_units |= path.is_relative_to("/etc/systemd/system")
    if has_new_units and not module.check_mode:
        run("systemctl", "daemon-reload")  # It does not always notice a new folder of drop-ins.
    module.exit_json(changed=bool(diffs), diff=diffs, invocation={})


def _write(module: AnsibleModule, path: Path, content: bytes, mode: int) -> dict[str, str] | None:
    target = path.resolve()
    before = target.read_bytes() if target.exists() else None
    if before == content:
        is_changed = module.set_mode_if_different(str(target), mode, False)
        return _note(f"chmod {mode:o} {path}") if is_changed else None
    if not module.check_mode:
        _make_parents(target)
        with tempfile.NamedTemporaryFile(dir=module.tmpdir, delete=False) as draft:
            draft.write(content)
        module.atomic_move(draft.name, str(target))
        target.chmod(mode)
    if b"\0" in content:
        return _note(f"write {path}")
    old, new = (each.decode(errors="replace") for each in (before or b"", content))
    return {"before_header": str(path), "before": old, "after_header": str(path), "after": new}


def _make_folder(module: AnsibleModule, path: Path, owner: str) -> dict[str, str] | None:
    if path.is_dir() and path.owner() == owner:
        return None
    if not module.check_mode:
        _make_parents(path / "file")
        shutil.chown(path, owner)
    return _note(f"make the folder {path}, for {owner}")


def _link(module: AnsibleModule, path: Path, target: str) -> dict[str, str] | None:
    if path.is_symlink() and path.readlink() == Path(target):
        return None
    if not module.check_mode:
        _make_parents(path)
        if path.is_dir() and not path.is_symlink():
            path.rmdir()  # which fails if anything is in it
        draft = path.with_name(f".{path.name}.gpufleet")
        draft.unlink(missing_ok=True)
        draft.symlink_to(target)
        draft.replace(path)
    return _note(f"link {path} to {target}")


def _remove(module: AnsibleModule, path: Path) -> dict[str, str] | None:
    if not (path.exists() or path.is_symlink()):
        return None
    if not module.check_mode:
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    return _note(f"remove {path}")


def _make_parents(path: Path) -> None:
    for folder in reversed(path.parents):
        if not folder.exists():
            folder.mkdir()
            folder.chmod(0o755)  # whatever the umask


def _note(text: str) -> dict[str, str]:
    return {"prepared": f"{text}\n"}


if __name__ == "__main__":
    main()
